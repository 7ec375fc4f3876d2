"""Fine-tuning on Ray Train and DeepSpeed."""

import os
import threading

import pytest
import ray
import torch
from safetensors.torch import load_file
from transformers import AutoModelForTokenClassification

from cnl_ray.engine import capacity, training
from cnl_ray.engine.resources import Workers
from cnl_ray.models.training.loop import fit_alone
from tests.runs import opened

pytestmark = pytest.mark.slow  # each starts Ray Train's six processes, most of them twice or for two workers


def assert_trains_like_one_process(run, models, workers, **changes):
    # Without dropout, since each worker draws its own.
    changes |= {"tagger__model": str(models / "still_roberta"), "tagger__epochs": 2, "tagger__learning_rate": 3e-3}
    settings, steps, space = opened(run, **changes)
    step, alone = steps["tagger"], space.root / "alone"
    step.folder_in(space.root).delete()
    summary = training.fine_tune(step, space, workers, settings.resources, threading.Event())
    expected = fit_alone(step.started(space).course()[0], settings.training, space.root / "scratch", alone)
    assert summary["dev_scores"] == pytest.approx(expected["dev_scores"])
    saved, wanted = (
        AutoModelForTokenClassification.from_pretrained(at.path).state_dict()
        for at in (step.folder_in(space.root), alone)
    )
    # The key's bias has no true gradient, so Adam moves it by rounding noise alone.
    names = [name for name in wanted if "key.bias" not in name]
    torch.testing.assert_close([saved[name] for name in names], [wanted[name] for name in names], atol=1e-4, rtol=0)
    return summary


@pytest.mark.parametrize(("stage", "accumulation"), [(2, 2), (3, 1)])
def test_two_workers_match_one_process(stage, accumulation, run, models):
    if ray.cluster_resources()["CPU"] < 2:
        pytest.skip("needs two CPUs")
    changes = {"training__zero_stage": stage, "training__accumulation": accumulation}
    assert len(assert_trains_like_one_process(run, models, Workers(2, 1, 0), **changes)["nodes"]) == 2


def test_a_batch_that_runs_out_of_memory_is_split(run, models, monkeypatch):
    def with_little_memory(config):
        from cnl_ray.engine.training_worker import train
        from cnl_ray.models.recognisers.recogniser import Recogniser

        loss = Recogniser.loss

        def greedy_loss(self, model, batch, device):
            torch.empty(1 << 50 if len(batch) > 4 else 1)
            return loss(self, model, batch, device)

        Recogniser.loss = greedy_loss
        train(config)

    monkeypatch.setattr(training, "_train", with_little_memory)
    assert assert_trains_like_one_process(run, models, Workers(1, 1, 0))["accumulation"] == 2


@pytest.mark.parametrize("role", ["tagger", "generator"])
def test_adapters_resume_from_a_small_checkpoint_to_the_weights_of_one_process(run, monkeypatch, tmp_path, role):
    def dying_once(config):
        from cnl_ray.engine import training_worker

        keep = training_worker._RayHost.keep

        def keep_and_die(host, checkpoint):
            keep(host, checkpoint)
            if not (tmp_path / "bytes").exists():
                ray.train.get_all_reported_checkpoints()  # waits until Ray has noted this one
                (tmp_path / "bytes").write_text(str(sum(file.stat().st_size for file in checkpoint.rglob("*.pt"))))
                os._exit(1)

        training_worker._RayHost.keep = keep_and_die
        training_worker.train(config)

    monkeypatch.setattr(training, "_train", dying_once)
    whole = (run / "models" / role / "model.safetensors").stat().st_size
    own = {f"{role}__epochs": 1, f"{role}__adapter_rank": 2, f"{role}__freeze_embeddings": True}
    settings, steps, space = opened(run, training__checkpoint_seconds=0, **own)
    summary = training.fine_tune(steps[role], space, Workers(1, 1, 0), settings.resources, threading.Event())
    fit_alone(steps[role].started(space).course()[0], settings.training, space.root / "x", space.root / "one")
    assert summary["resumed_at"] == {"epoch": 0, "batch": 1}
    assert int((tmp_path / "bytes").read_text()) < whole / 2
    resumed, alone = (load_file(run / at / "adapter" / "adapter_model.safetensors") for at in (f"models/{role}", "one"))
    assert all(value.any() for value in alone.values())
    torch.testing.assert_close(resumed, alone, atol=1e-4, rtol=0)


def test_a_collapsed_training_starts_over_at_half_the_rate(run, monkeypatch, caplog):
    def collapsing_at_the_full_rate(config):
        from cnl_ray.engine.training_worker import train
        from cnl_ray.models.training import loop

        loop.has_collapsed = lambda learner, *_: learner.settings.learning_rate != 5e-3
        train(config)

    monkeypatch.setattr(training, "_train", collapsing_at_the_full_rate)
    settings, steps, space = opened(run, tagger__epochs=1, tagger__learning_rate=1e-2, training__checkpoint_seconds=0)
    summary = training.fine_tune(steps["tagger"], space, Workers(1, 1, 0), settings.resources, threading.Event())
    assert (summary["collapses"], summary["collapsed"], summary["resumed_at"]) == (1, False, None)
    assert "train tagger collapsed" in caplog.text


def test_training_goes_on_with_fewer_workers_once_the_wait_is_over(run, monkeypatch, caplog):
    if (cpus := ray.cluster_resources()["CPU"]) < 2:
        pytest.skip("needs two CPUs")

    def with_a_mortal_worker(config):
        from cnl_ray.engine import training_worker

        keep = training_worker._RayHost.keep

        def keep_and_die(host, checkpoint):
            keep(host, checkpoint)
            if not host.is_first:
                os._exit(1)

        training_worker._RayHost.keep = keep_and_die
        training_worker.train(config)

    def take_the_room(*arguments, **options):
        """As another job would, between the two attempts."""
        if attempts:
            taken.append(ray.util.placement_group([{"CPU": cpus - 1}]))
            assert taken[0].wait(30)
        attempts.append(require_room(*arguments, **options))
        return attempts[-1]

    attempts, taken, require_room = [], [], capacity.require_room
    monkeypatch.setattr(training, "_train", with_a_mortal_worker)
    monkeypatch.setattr(capacity, "require_room", take_the_room)
    changes = {"tagger__epochs": 1, "tagger__grow_batch": True, "training__checkpoint_seconds": 0}
    settings, steps, space = opened(run, resources__wait_seconds=2, **changes)
    try:
        summary = training.fine_tune(steps["tagger"], space, Workers(2, 1, 0), settings.resources, threading.Event())
    finally:
        for group in taken:
            ray.util.remove_placement_group(group)
    assert attempts == [Workers(2, 1, 0), Workers(1, 1, 0)]
    assert (summary["resumed_at"], summary["batch_size"]) == ({"epoch": 0, "batch": 1}, 16)
    assert "did not come free in 2 s; going on with 1 × 1 CPU" in caplog.text
    assert "Ray lost a worker" in caplog.text
