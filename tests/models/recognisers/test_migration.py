import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from cnl_ray.config import OptimiserSettings, RecogniserSettings, TrainingSettings
from cnl_ray.core.sentence import Sentence
from cnl_ray.doctor.libraries import deepspeed_learner
from cnl_ray.models.loading import CPU
from cnl_ray.models.recognisers.courses import new_tagger, recogniser_course
from cnl_ray.models.recognisers.recogniser import Recogniser
from cnl_ray.models.recognisers.stored import SETTINGS_FILE
from tests.models.corpus import GOLD, LABELS, NESTED

BIAFFINE = Path(__file__).parents[2] / "fixtures/version-1/run/evaluation/silver-0-7279a11981/model"
SECOND_RELEASE = Path(__file__).parents[2] / "fixtures/version-1b"


def test_a_biaffine_head_scores_each_span_by_its_bilinear_form():
    weights, head = load_file(BIAFFINE / "span_head.safetensors"), Recogniser.load(str(BIAFFINE), CPU).model.head
    words = torch.randn(3, weights["start.1.weight"].shape[1])
    start, end = (
        torch.cat(
            [torch.nn.functional.gelu(weights[f"{side}.1.weight"] @ word + weights[f"{side}.1.bias"]), torch.ones(1)]
        )
        for side, word in (("start", words[0]), ("end", words[2]))
    )
    expected = weights["bilinear"] @ end @ start + weights["by_width"][2]
    torch.testing.assert_close(head.of_words(words[None])[0, 0, 2], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("then", [{}, {"architecture": "span", "least_bound": 0.7}])
def test_a_span_head_loads_with_the_settings_of_each_release(models, tmp_path, then):
    settings = RecogniserSettings(model="-", learning_rate=1, steps=1)
    task = recogniser_course(str(models / "roberta"), settings, GOLD, [], 0).task
    task.save(task.model.state_dict(), tmp_path)
    stored = {"format_version": 1, "classes": task.model.head.classes, "crossing": False}
    (tmp_path / SETTINGS_FILE).write_text(json.dumps(stored | then))
    assert Recogniser.load(str(tmp_path), CPU).read([["Lima"]], least=0.0) == task.read([["Lima"]], least=0.0) != [[]]


def test_promptner_without_anchors_predicts_as_it_did():
    lines = map(json.loads, (SECOND_RELEASE / "predicted.jsonl").read_text().splitlines())
    [rows] = (line["sentences"] for line in lines if line["model"] == "promptner")
    found = Recogniser.load(str(SECOND_RELEASE / "promptner"), CPU).predict(
        [Sentence(tuple(r["tokens"])) for r in rows]
    )
    then = [{(e["start"], e["end"], e["type"]): e["probability"] for e in row["entities"]} for row in rows]
    assert any(then)
    assert [sentence.probabilities for sentence in found] == [pytest.approx(each, abs=2e-4) for each in then]


def as_released(weights):
    renamed = {"encoder": "tagger", "head": "span_head"}
    return {renamed[name.partition(".")[0]] + name[name.index(".") :]: value for name, value in weights.items()}


def test_a_taggers_checkpoint_with_the_earlier_names_goes_on_to_the_same_weights(models, tmp_path):
    settings = OptimiserSettings(model="-", learning_rate=1e-2, freeze_embeddings=True)
    training = TrainingSettings(precision="fp32", zero_stage=2)  # which stores the frozen weights a second time
    with deepspeed_learner(CPU, tmp_path) as make:
        whole, resumed = (
            make(new_tagger(str(models / "roberta"), LABELS, GOLD), settings, training, CPU) for _ in "ab"
        )
        batch = list(map(whole.task.example, NESTED))
        whole.step(batch, 0.3, 0)
        whole.save_checkpoint(tmp_path, {"batch": 1})
        [file] = tmp_path.glob("state/*model_states.pt")
        stored = torch.load(file, weights_only=False)
        torch.save(stored | {part: as_released(stored[part]) for part in ("module", "frozen_param_fragments")}, file)
        assert resumed.load_checkpoint(tmp_path) == {"batch": 1}
        for learner in (whole, resumed):
            learner.step(batch, 0.6, 0)
        torch.testing.assert_close(resumed.weights(), whole.weights(), atol=0, rtol=0)
