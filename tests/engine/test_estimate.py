import pytest
import torch

from cnl_ray.config import ROLES, resolve
from cnl_ray.engine import estimate as estimates
from cnl_ray.engine.estimate import Countdown, Estimate, estimate, share_left
from cnl_ray.engine.resources import Node, Planner
from cnl_ray.engine.step import Amounts
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Location
from cnl_ray.models import speed
from cnl_ray.models.linears import int8_is_available
from cnl_ray.models.speed import core_flops
from cnl_ray.progress import ProgressFile, how_long, spoken
from cnl_ray.recipe import recipe
from cnl_ray.run.folder import RunFolder, result_of
from cnl_ray.run.origin import Origin

AMOUNTS = Amounts(dict.fromkeys(ROLES, 5e9), sentences=200, sources=200, dev=100)
TWO_CORES, CORE_FLOPS = Node(2, 0, 16e9), 1e11


def expected(node=TWO_CORES, amounts=AMOUNTS, only=None, **changes):
    settings = resolve({"preset": "cpu"} | {key.replace("__", "."): value for key, value in changes.items()})
    steps = recipe(settings)
    planner = Planner(settings.resources, settings.training, dict.fromkeys(ROLES, 10**8), [node], amounts.sources)
    return estimate(steps, {step: 1 for step in steps if only is None or step.name in only}, planner, amounts)


@pytest.fixture(autouse=True)
def core_of_known_speed(monkeypatch):
    monkeypatch.setattr(speed, "core_flops", lambda _: CORE_FLOPS)


@pytest.fixture
def no_start_up(monkeypatch):
    monkeypatch.setattr(estimates, "start_seconds", lambda _: 0)


@pytest.mark.parametrize(
    ("step", "key", "value"),
    [("tagger", "tagger__epochs", 5), ("voters", "voter__steps", 300), ("write-label", "writer__samples", 3)],
)
def test_twice_the_work_takes_twice_as_long(no_start_up, step, key, value):
    once, twice = (expected(only=[step], **{key: times * value}).seconds for times in (1, 2))
    assert twice == pytest.approx(2 * once, rel=0.01)


def test_a_step_that_declares_nothing_counts_each_model_that_it_reads(no_start_up):
    one, three = (expected(only=["write-label"], voter__count=count).seconds for count in (1, 3))
    assert three == pytest.approx(2 * one, rel=0.02)


def test_only_waiting_steps_count_and_cores_help_as_far_as_there_are_shards():
    assert expected(only=[]).seconds == 0 < expected(only=["silver"]).seconds < 5
    two, many, more = (expected(Node(cores, 0, 1e12), only=["score"]).seconds for cores in (2, 16, 64))
    assert two > many == more


def test_text_adds_a_pass_of_each_member_of_the_vote_shared_among_the_cores():
    with_text = expected(amounts=AMOUNTS._replace(text=10**5), data__unlabelled="text").seconds
    one_pass = AMOUNTS.flops["tagger"] / CORE_FLOPS
    assert with_text - expected().seconds == pytest.approx(10**5 * 2 * one_pass / TWO_CORES.cpus, rel=0.05)


@pytest.mark.skipif(not int8_is_available(), reason="this torch has no x86 kernels")
def test_a_job_without_bf16_is_estimated_within_a_third_of_a_measured_one(monkeypatch):
    """GENIA's 200 sentences took 1,549 seconds, and its voter 560, on two cores of 88 GFLOP/s."""
    monkeypatch.setattr("cnl_ray.models.loading.fastest_dtype", lambda _: torch.float32)
    monkeypatch.setattr(speed, "core_flops", core_flops)
    monkeypatch.setattr(speed, "_measured", lambda _: 88e9)
    flops = dict.fromkeys(ROLES, 6.7e9) | {"writer": 11e9, "scorer": 3.3e9, "retrieval": 0.9e9, "generator": 10.7e9}
    measured = expected(amounts=Amounts(flops, sentences=200, sources=173, dev=100, boost=1.5))
    assert measured.seconds == pytest.approx(1549, rel=1 / 3)
    assert measured.steps["voters"] == pytest.approx(560, rel=0.1)


def test_on_a_gpu_it_is_called_a_guess():
    assert not expected().is_guess
    assert (on_gpu := expected(Node(8, 1, 64e9))).is_guess
    assert "rough guess" in how_long(on_gpu.seconds, on_gpu.is_guess)


def test_a_restored_training_counts_by_its_steps_left(tmp_path):
    settings, run = resolve({"preset": "cpu"}), RunFolder(Location.parse(tmp_path))
    tagger = next(step for step in recipe(settings) if step.name == "tagger")
    space = Workspace(run.root, settings.training)
    begun, other = (result_of("tagger", tagger.folder_in(run.root), Origin(n, {}, {}, {}, {}), {}) for n in (1, 2))
    run.begin(begun)
    ProgressFile(space.scratch("tagger")).tell(30, 40)
    assert [share_left(tagger, result, run, space, AMOUNTS) for result in (begun, other)] == [0.25, 1]


def test_the_time_left_follows_the_pace():
    first, second = recipe(resolve({"preset": "cpu"}))[:2]
    countdown = Countdown(Estimate(batches={first.name: 3000, second.name: 1000}))
    assert countdown.begin([first]) == pytest.approx(4000, rel=0.05)
    countdown.started -= 6000
    assert countdown.begin([second]) == pytest.approx(2000, rel=0.05)


def test_times_are_spoken_roughly():
    assert list(map(spoken, (5, 70, 700, 9000))) == [
        "under a minute",
        "about 1 minute",
        "about 12 minutes",
        "about 2.5 hours",
    ]


def test_measuring_leaves_the_callers_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert speed._measured.__wrapped__(torch.float32) > 1e8
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
