from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.nn.functional import cosine_similarity

from cnl_ray.config import TrainingSettings, resolve
from cnl_ray.core.template import labelled_words
from cnl_ray.models.generators.generator_task import GeneratorTask, label_words
from cnl_ray.models.loading import CPU
from cnl_ray.models.training.learner import Learner
from tests.core.sentences import sentence
from tests.models.corpus import LABELS, NESTED, save_generator


def test_a_label_is_described_in_plain_words():
    assert label_words("I-FAC+B-cell_line") == ["inside", "facility", "begin", "cell", "line"]


@pytest.mark.parametrize("name", ["bart", "mbart"])
@torch.no_grad()
def test_a_new_tag_starts_near_its_labels_words_and_apart_from_them(models, name):
    words = {"B-mayor": "begin mayor", "I-bridge": "inside bridge"}
    task = GeneratorTask(str(models / name), list(words), "en")
    for table in (task.model.get_input_embeddings().weight, task.model.get_output_embeddings().weight):
        for label, text in words.items():
            rows = table[task.tokenizer(" " + text, add_special_tokens=False)["input_ids"]]
            tag = table[task.tokenizer.convert_tokens_to_ids(f"<{label}>")]
            assert 0.4 < cosine_similarity(tag, rows.mean(0), dim=0) < 0.85
            assert tag.norm() > rows.norm(dim=1).mean()


def test_tags_have_a_fixed_order_and_survive_awkward_names(models):
    labels = ["I-a b+B-<c>", "B-CD4\\+", "B-地名"]
    first, second = (GeneratorTask(str(models / "bart"), order, "en").codec.tags for order in (labels, labels[::-1]))
    assert first == second
    assert first.keys() == set(labels)


@pytest.mark.parametrize("name", ["bart", "mbart"])
def test_a_saved_generator_keeps_its_tags_when_more_are_added(models, tmp_path, name):
    saved = save_generator(models / name, tmp_path)
    tags = GeneratorTask(str(models / name), LABELS, "en").codec.tags
    extended = GeneratorTask(saved, ["B-AAA", *LABELS], "en").codec.tags
    assert extended == tags | {"B-AAA": max(tags.values()) + 1}


def test_a_generator_is_stored_in_float16_with_its_embeddings_once(models, tmp_path):
    stored = load_file(Path(save_generator(models / "bart", tmp_path), "model.safetensors"))
    assert {value.dtype for value in stored.values()} == {torch.float16}
    assert sum(name.endswith(("shared.weight", "embed_tokens.weight", "lm_head.weight")) for name in stored) == 1


def test_unknown_labels_and_overlong_sentences_make_no_example(models):
    task = GeneratorTask(str(models / "bart"), LABELS, "en")
    golds = [
        sentence("Ann", (0, 1, "PER")),
        sentence("Ann", (0, 1, "NEW")),
        sentence("Ann" + " a" * 300, (0, 1, "PER")),
    ]
    assert [task.example(gold, labelled_words(gold)) is not None for gold in golds] == [True, False, False]


@pytest.mark.parametrize("name", ["bart", "mbart"])
def test_under_gpu_the_tags_learn_and_no_other_embedding_and_the_saved_model_has_it_all(models, tmp_path, name):
    settings = resolve({"preset": "gpu", "generator.adapter_learning_rate": 1e-2}).generator
    task = GeneratorTask(str(models / name), LABELS, "en", settings)
    before = task.input_embeddings().weight.detach().clone()
    learner = Learner(task, settings, TrainingSettings(precision="fp32"), CPU)
    batch = [task.example(gold, labelled_words(gold)) for gold in NESTED]
    untrained = learner.score(batch)
    for _ in range(10):
        learner.step(batch, 0.5, 0)
    assert all("lora_" in key or "tag_rows" in key for key, own in task.model.named_parameters() if own.requires_grad)
    task.save(learner.weights(), tmp_path)
    saved = GeneratorTask(str(tmp_path), LABELS, "en")
    changed = (saved.input_embeddings().weight - before).abs().amax(1) > 1e-3
    assert changed.nonzero().flatten().tolist() == sorted(task.codec.tags.values())
    assert learner.score(batch) > untrained + 0.3
    reloaded = Learner(saved, settings, TrainingSettings(), CPU).score(batch)
    assert reloaded == pytest.approx(learner.score(batch), abs=1e-3)  # it is saved in float16


def test_under_cpu_the_upper_adapters_learn_from_the_whole_loss_and_the_saved_model_has_them(models, tmp_path):
    settings = resolve({"preset": "cpu", "generator.adapter_learning_rate": 1e-2}).generator
    task = GeneratorTask(str(models / "bart"), LABELS, "en", settings)
    learner = Learner(task, settings, TrainingSettings(precision="fp32"), CPU)
    batch = [task.example(gold, labelled_words(gold)) for gold in NESTED]
    untrained = learner.score(batch)
    for _ in range(10):
        learner.step(batch, 0.5, 0)
    learning = [key for key, own in task.model.named_parameters() if own.requires_grad]
    assert learning
    assert all("lora_" in key for key in learning)
    assert learner.score(batch) > untrained + 0.02
    task.save(learner.weights(), tmp_path)
    saved, total, forced = GeneratorTask(str(tmp_path), LABELS, "en").model.eval(), 0.0, len(task.codec.opening)
    for ids, targets, *_ in batch:
        logits = saved(torch.tensor([ids]), decoder_input_ids=torch.tensor([targets[:-1]])).logits[0, forced - 1 :]
        total += logits.log_softmax(-1).gather(1, torch.tensor(targets[forced:])[:, None]).sum().item()
    assert total / sum(example.weight for example in batch) == pytest.approx(learner.score(batch), abs=2e-3)
