import random

import pytest
import torch

from cnl_ray.config import OptimiserSettings, TrainingSettings
from cnl_ray.core import cnlc
from cnl_ray.core.errors import JobError
from cnl_ray.models.generators.generator_task import GeneratorTask
from cnl_ray.models.loading import CPU
from cnl_ray.models.recognisers.courses import new_tagger
from cnl_ray.models.recognisers.recogniser import Recogniser
from cnl_ray.models.training.batches import length_pooled_batches
from cnl_ray.models.training.learner import Learner, freeze_lower_layers
from tests.models.corpus import GOLD, LABELS, NESTED, train


def tagger_task(model):
    torch.manual_seed(0)
    return new_tagger(str(model), LABELS, None)


def weights(task):
    return torch.nn.utils.parameters_to_vector(task.model.parameters()).detach()


@pytest.mark.parametrize(("size", "accumulation"), [(5, 2), (2, 4)])
def test_accumulation_does_not_change_the_weights(models, size, accumulation):
    whole, parted = (tagger_task(models / "still_roberta") for _ in range(2))
    start, batch = weights(whole), [whole.example(gold) for gold in GOLD[:size]]
    losses = train(whole, batch, 3, learning_rate=1e-3)
    assert train(parted, batch, 3, accumulation, learning_rate=1e-3) == pytest.approx(losses, abs=1e-5)
    assert (weights(whole) - start).abs().max() > 1e-3
    torch.testing.assert_close(weights(parted), weights(whole), atol=1e-5, rtol=0)


class CrampedTask(Recogniser):
    """Has memory for `room` subwords at once."""

    def loss(self, model, batch, device):
        if sum(len(example.ids) for example in batch) > self.room:
            torch.empty(1 << 50)
        return super().loss(model, batch, device)


def test_a_step_that_runs_out_of_memory_is_split_and_gives_the_same_weights(models):
    settings, trained = OptimiserSettings(model="tiny", learning_rate=1e-3), []
    for halves_fit in (True, False):
        tagger = tagger_task(models / "still_roberta")
        task = CrampedTask(tagger.model.encoder, tagger.tokenizer, None)
        batch = [task.example(gold) for gold in GOLD[:4]]
        lengths = sorted(len(example.ids) for example in batch)
        task.room = sum(lengths[2:]) - (not halves_fit)  # the short half always fits, and leaves gradients behind
        learner = Learner(task, settings, TrainingSettings(precision="fp32"), CPU)
        learner.step(batch, 0.5, 0)
        assert learner.accumulation == (2 if halves_fit else 4)
        trained.append(weights(task))
    torch.testing.assert_close(*trained, atol=1e-5, rtol=0)
    task.room = 0
    with pytest.raises(RuntimeError, match="allocate"):
        learner.step(batch, 0.5, 0)


def test_a_trained_tagger_scores_and_tags_its_sentences_right(models, tmp_path):
    task = tagger_task(models / "still_roberta")
    batch = [task.example(gold) for gold in NESTED]
    learner = Learner(task, OptimiserSettings(model="tiny", learning_rate=1.0), TrainingSettings(), CPU)
    assert learner.score(batch) < 20
    train(task, batch, 50)
    assert learner.score(batch) == 100
    task.save(learner.weights(), tmp_path)
    for gold, tagging in zip(NESTED, Recogniser.load(str(tmp_path), CPU).tag([s.tokens for s in NESTED]), strict=True):
        assert tagging.labels == cnlc.encode(gold)
        assert all(0.5 < certainty <= 1 for certainty in tagging.certainties)


def test_a_loss_that_is_no_number_stops_training(models):
    task = tagger_task(models / "still_roberta")
    with pytest.raises(JobError, match="Lower the learning rate"):
        train(task, [task.example(GOLD[0])], 5, learning_rate=1e30)


def test_an_epoch_holds_every_example_once():
    batches = length_pooled_batches(range(301), lambda number: number % 17, 4, random.Random(0))
    assert sorted(number for batch in batches for number in batch) == list(range(301))
    assert sorted(map(len, batches)) == [1] + [4] * 75


@pytest.mark.parametrize("half", ["bf16", "fp16"])
def test_half_precision_follows_float32_closely_but_not_exactly(models, half):
    losses = {}
    for precision in ("fp32", half):
        task = tagger_task(models / "still_roberta")
        losses[precision] = train(task, [task.example(gold) for gold in NESTED], 3, precision=precision)
    assert losses[half] != losses["fp32"]
    assert losses[half] == pytest.approx(losses["fp32"], rel=0.05)


@pytest.mark.parametrize(("share", "still"), [(0.4, ()), (0.5, ("embeddings.", "layer.0."))])
def test_frozen_layers_stay_as_they_were_and_all_others_learn(models, share, still):
    task = tagger_task(models / "roberta")
    learner = Learner(
        task, OptimiserSettings(model="tiny", learning_rate=1e-2, frozen_layers=share), TrainingSettings(), CPU
    )
    before = learner.weights()
    learner.step([task.example(gold) for gold in NESTED], 0.5, 0)
    unchanged = {name for name, weight in learner.weights().items() if weight.equal(before[name])}
    frozen = {name for name in before if any(part in name for part in still)}
    assert frozen <= unchanged
    assert all(name.endswith("bias") for name in unchanged - frozen)  # a key's has no gradient


def test_each_stack_of_a_generator_has_its_own_share_frozen(models):
    model = GeneratorTask(str(models / "bart"), LABELS, "en").model
    freeze_lower_layers(model, 0.5)
    learning = {
        name.rsplit(".", 2)[0] for name, each in model.named_parameters() if each.requires_grad and "fc1" in name
    }
    assert learning == {"model.encoder.layers.0", "model.decoder.layers.1"}
