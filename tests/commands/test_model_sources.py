import shutil

import pytest
from transformers import AutoModelForMaskedLM

from cnl_ray.config import resolve
from cnl_ray.core.errors import InputError
from cnl_ray.engine.graph import Graph
from cnl_ray.engine.workspace import Workspace
from cnl_ray.evaluation.trials import Trial
from cnl_ray.files import Location
from cnl_ray.models.recognisers.courses import new_tagger
from cnl_ray.preflight import model_sources
from cnl_ray.recipe import recipe
from tests.models.corpus import LABELS, save_generator
from tests.runs import cut


def check(role, folder, labels=LABELS, **changes):
    settings = resolve({"preset": "quick", "language": "en", f"{role}.model": str(folder)}).changed(changes)
    steps = [
        step for step in (*recipe(settings), Graph(settings).add("evaluation", Trial)) if role in step.needed_models
    ]
    space = Workspace(Location.parse(folder), settings.training, {role: Location.parse(folder)})
    return model_sources.check(steps, settings, space, labels)[role]


@pytest.mark.parametrize("role", ["tagger", "retrieval", "scorer", "evaluation"])
def test_an_encoder_passes_with_about_its_size(models, role):
    size = AutoModelForMaskedLM.from_pretrained(models / "roberta").num_parameters()
    assert check(role, models / "roberta") == pytest.approx(size, rel=0.3)


@pytest.mark.parametrize(
    ("role", "name", "changes", "cause"),
    [
        ("generator", "roberta", {}, "a roberta model is not a sequence-to-sequence model"),
        ("tagger", "bart", {}, "a bart model is not an encoder"),
        ("evaluation", "mbart", {}, "a mbart model is not an encoder"),
        ("scorer", "bart", {}, "a bart model is not a masked language model"),
        ("tagger", "roberta", {"keywords": {"layers": [2, -3]}}, "it has 2 layers"),
        ("tagger", "roberta", {"tagger": {"trained": True}}, "its labels are not composite"),
        ("generator", "bart", {"generator": {"trained": True}}, "it has no tag for the label"),
    ],
)
def test_the_wrong_kind_of_model_is_refused(models, role, name, changes, cause):
    with pytest.raises(InputError) as caught:
        check(role, models / name, **changes)
    assert str(caught.value).startswith(f"{role}.model = {models / name}: {cause}")


@pytest.mark.parametrize(
    ("lost", "cause"),
    [("config.json", "no such model"), ("*.safetensors", "no weights"), ("tokenizer*", "no tokenizer")],
)
def test_an_incomplete_folder_is_refused(models, tmp_path, lost, cause):
    shutil.copytree(models / "roberta", tmp_path / "model", ignore=shutil.ignore_patterns(lost))
    with pytest.raises(InputError, match=cause):
        check("tagger", tmp_path / "model")


def test_cut_weights_are_named(models, tmp_path):
    cut(shutil.copytree(models / "roberta", tmp_path / "model") / "model.safetensors")
    with pytest.raises(InputError, match=r"model\.safetensors: is damaged or cut short\. Copy or download tagger"):
        check("tagger", tmp_path / "model")


def test_a_trained_tagger_passes_as_a_tagger_but_not_as_a_scorer(models, tmp_path):
    task = new_tagger(str(models / "roberta"), LABELS, None)
    task.save(task.model.state_dict(), tmp_path)
    assert check("tagger", tmp_path, tagger={"trained": True})
    with pytest.raises(InputError, match="without a masked-language-model head"):
        check("scorer", tmp_path)


def test_a_trained_generator_passes_only_for_its_labels_and_languages(models, tmp_path):
    saved = save_generator(models / "mbart", tmp_path)
    assert check("generator", saved, generator={"trained": True})
    with pytest.raises(InputError, match="no tag for the label B-NEW"):
        check("generator", saved, ["B-NEW"], generator={"trained": True})
    with pytest.raises(InputError, match="language 'da'"):
        check("generator", saved, language="da")
