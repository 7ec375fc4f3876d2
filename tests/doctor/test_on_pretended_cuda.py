"""Every model's work keeps its tensors on the device, and seldom makes the host wait."""

from types import SimpleNamespace

import pytest
import torch

from cnl_ray.doctor.examination import difference, probed
from cnl_ray.doctor.works import WORKS
from cnl_ray.models.loading import in_float32
from tests.doctor.pretended_cuda import CUDA, PretendedCuda

pytestmark = pytest.mark.filterwarnings("ignore:.*CUDA is not available")


@pytest.fixture
def pretended(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=16 << 30))
    return PretendedCuda()


def test_the_pretence_finds_a_tensor_on_the_wrong_device(pretended):
    with pretended:
        there, here = torch.ones(3, device=CUDA)[1:], torch.ones(2)
        assert (there + here.to(CUDA)).device == CUDA
        assert (there.cpu() + here).numpy().sum() == 4
        for mistake in (
            lambda: there + here,
            lambda: torch.cat([there, here]),
            lambda: here[there.long()],
            there.numpy,
        ):
            with pytest.raises((RuntimeError, TypeError), match=r"same device|numpy"):
                mistake()


@pytest.mark.parametrize("work", WORKS)
def test_a_work_gives_the_numbers_of_the_cpu(work, stand_ins, pretended):
    reference = probed(stand_ins, work)
    with pretended, in_float32():
        ready = WORKS[work](stand_ins, CUDA)
        assert difference(ready.probe(), reference) < 1e-2
        ready.run(stand_ins.sentences[:2])
    assert pretended.waits.total()


@pytest.mark.parametrize("work", ["keywords", "write", "label", "score"])
def test_the_host_does_not_wait_for_each_sentence(work, stand_ins, pretended):
    probed(stand_ins, work)  # builds its models
    waits = []
    with pretended, in_float32():
        ready = WORKS[work](stand_ins, CUDA)
        for count in (2, 24):
            pretended.waits.clear()
            ready.run(stand_ins.sentences[:count])
            waits.append(pretended.waits.total())
    assert waits[1] < waits[0] + 12
