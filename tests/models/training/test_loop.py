from dataclasses import replace
from itertools import chain

import pytest

from cnl_ray.config import RecogniserSettings, TrainingSettings
from cnl_ray.files import Location
from cnl_ray.models.recognisers.courses import recogniser_course
from cnl_ray.models.training.loop import fit_alone
from cnl_ray.progress import ProgressFile
from tests.models.corpus import GOLD
from tests.runs import contents

EVERY_STEP = TrainingSettings(checkpoint_seconds=0, precision="fp32")


def course(models):
    settings = RecogniserSettings(model="tiny", learning_rate=1e-2, steps=12)
    return recogniser_course(str(models / "roberta"), settings, GOLD, [], seed=0)


def test_a_small_model_goes_on_from_its_checkpoint_to_the_same_weights(models, tmp_path):
    scratch, whole, resumed = (Location.parse(tmp_path / name) for name in ("scratch", "whole", "resumed"))
    assert fit_alone(course(models), EVERY_STEP, scratch, whole)["resumed_at"] is None
    assert not scratch.exists()

    doomed = course(models)
    with pytest.raises(TypeError):
        broken = [*doomed.batches(0)[:-1], None]
        fit_alone(replace(doomed, batches=lambda _: broken), EVERY_STEP, scratch, resumed)
    assert not resumed.exists()
    step, steps = ProgressFile(scratch).read()
    assert 0 < step < steps
    assert fit_alone(course(models), EVERY_STEP, scratch, resumed)["resumed_at"]["batch"] > 0
    assert contents(tmp_path / "resumed") == contents(tmp_path / "whole")


def test_a_grown_course_has_the_same_examples_in_fewer_steps_at_a_higher_rate(models):
    plain = course(models)
    grown = plain.grown(9)
    assert list(map(len, grown.batches(0))) == [72, 24]
    assert list(chain(*grown.batches(0))) == list(chain(*plain.batches(0)))
    assert (grown.settings.learning_rate, grown.settings.head_learning_rate) == (pytest.approx(2e-2), None)  # capped
    assert plain.grown(2).settings.learning_rate == pytest.approx(2**0.5 * 1e-2)
