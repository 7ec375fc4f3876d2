"""Fine-tuning on Ray Train and DeepSpeed."""

import pytest
import ray
import torch
from transformers import AutoModelForTokenClassification

from cnl_ray.config import resolve
from cnl_ray.core.seeding import rng_for
from cnl_ray.files import Location
from cnl_ray.models.loading import CPU
from cnl_ray.models.training import Engine, dev_score, length_pooled_batches, train_step
from cnl_ray.pipeline import preflight, train
from cnl_ray.pipeline.resources import Workers
from cnl_ray.pipeline.train_worker import make_task, sample_rows
from tests.tiny import tiny_settings


def tagger_job(run, models, **changes):
    # Without dropout, since each worker draws its own.
    settings = tiny_settings(models, tagger__model=str(models / "still_roberta"), tagger__epochs=2, **changes)
    job = preflight.locate_models(resolve(settings | {"tagger.learning_rate": 3e-3}), Location.parse(run), ["tagger"])
    job.folder("tagger").delete()
    return job


def in_one_process(job):
    """The weights and dev score after each epoch, without Ray or DeepSpeed."""
    settings, (task, example) = job.settings.tagger, make_task(job, "tagger")
    training, dev = ([example(row, 0) for row in sample_rows(job, "tagger", split, 999)] for split in ("train", "dev"))
    engine, weights, scores = Engine(task, settings, CPU, job.settings.training), [], []
    for epoch in range(settings.epochs):
        batches = length_pooled_batches(training, task.length, settings.batch_size, rng_for(0, epoch))
        for index, batch in enumerate(batches):
            train_step(task, engine, batch, settings, (epoch + (index + 0.5) / len(batches)) / settings.epochs, 0)
        weights.append({name: tensor.clone() for name, tensor in task.tagger.state_dict().items()})
        scores.append(dev_score(task, engine, dev))
    return weights, scores


def assert_matches_one_process(job, summary):
    weights, scores = in_one_process(job)
    assert summary["dev_scores"] == pytest.approx(scores)
    saved = AutoModelForTokenClassification.from_pretrained(job.folder("tagger").path).state_dict()
    # The key's bias has no true gradient, so Adam moves it by rounding noise alone.
    wanted = {name: tensor for name, tensor in weights[summary["best_epoch"] - 1].items() if "key.bias" not in name}
    torch.testing.assert_close({name: saved[name] for name in wanted}, wanted, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("stage", "accumulation"), [(2, 2), (3, 1)])
def test_two_workers_match_one_process(stage, accumulation, run, models):
    if ray.cluster_resources()["CPU"] < 2:
        pytest.skip("needs two CPUs")
    job = tagger_job(run, models, training__zero_stage=stage, training__accumulation=accumulation)
    summary = train.fine_tune(job, "tagger", Workers(2, 1, 0))
    assert len(summary["nodes"]) == 2
    assert_matches_one_process(job, summary)


def test_a_batch_that_runs_out_of_memory_is_split(run, models, monkeypatch):
    def with_little_memory(config):
        from cnl_ray.models.tagger_task import TaggerTask
        from cnl_ray.pipeline.train_worker import train

        loss = TaggerTask.loss

        def greedy_loss(self, model, batch, device):
            torch.empty(1 << 50 if len(batch) > 4 else 1)
            return loss(self, model, batch, device)

        TaggerTask.loss = greedy_loss
        train(config)

    monkeypatch.setattr(train, "_train", with_little_memory)
    job = tagger_job(run, models)
    summary = train.fine_tune(job, "tagger", Workers(1, 1, 0))
    assert summary["accumulation"] == 2
    assert_matches_one_process(job, summary)
