import json
from dataclasses import replace

import pytest
import torch

from cnl_ray.config import RecogniserSettings, TrainingSettings
from cnl_ray.core.errors import InputError
from cnl_ray.files import Location
from cnl_ray.models.recognisers.courses import recogniser_course
from cnl_ray.models.training import collapse
from cnl_ray.models.training.loop import fit_alone
from tests.models.corpus import NESTED

PLAIN = TrainingSettings(precision="fp32")
RATE, STEPS = 1e-2, 60


@pytest.fixture
def watched(monkeypatch):
    """A tiny model and a short training count as real ones."""
    monkeypatch.setattr(collapse, "_LEAST_WIDTH", 32)
    monkeypatch.setattr(collapse, "_LEAST_STEPS", STEPS)


def course(models, rate):
    settings = RecogniserSettings(model="tiny", learning_rate=rate, steps=STEPS, batch_size=4)
    return recogniser_course(str(models / "roberta"), settings, NESTED, [], seed=0)


def fitted(course, folder):
    return fit_alone(course, PLAIN, Location.parse(folder / "scratch"), Location.parse(folder / "model"))


def test_a_collapsed_training_starts_afresh_at_half_the_rate(models, tmp_path, watched):
    wanted, doomed = course(models, RATE), course(models, 2 * RATE)
    loss, steps = doomed.task.loss, iter(range(2 * STEPS))
    doomed.task.loss = lambda *given: loss(*given) * (-1 if next(steps) < STEPS else 1)  # unlearns, the first time
    assert not fitted(wanted, tmp_path / "wanted")["collapsed"]
    assert not fitted(doomed, tmp_path)["collapsed"]
    torch.testing.assert_close(doomed.task.model.state_dict(), wanted.task.model.state_dict(), atol=0, rtol=0)
    assert json.loads((tmp_path / "model" / "training.json").read_text())["collapses"] == 1
    assert not (tmp_path / "wanted" / "model" / "training.json").exists()


def test_one_that_keeps_collapsing_stops_and_leaves_no_model(models, tmp_path, watched):
    with pytest.raises(InputError, match=r"tiny collapsed 3 times.*another learning rate"):
        fitted(course(models, 1e-9), tmp_path)
    assert not (tmp_path / "model").exists()


def test_a_dev_set_that_scores_zero_is_no_collapse(models, tmp_path, watched):
    sound = course(models, RATE)
    foreign = [replace(each, entities=[e._replace(type="OTHER") for e in each.entities]) for each in NESTED]
    summary = fitted(replace(sound, dev=list(map(sound.task.example, foreign))), tmp_path)
    assert (summary["dev_scores"], summary["collapsed"]) == ([0.0], False)


@pytest.mark.parametrize("lowered", ["_LEAST_WIDTH", "_LEAST_STEPS"])
def test_a_short_training_or_a_toy_may_score_zero(models, tmp_path, monkeypatch, lowered):
    monkeypatch.setattr(collapse, lowered, 0)
    assert not fitted(course(models, 1e-9), tmp_path)["collapsed"]
