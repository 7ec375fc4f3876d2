import os
import shutil
import threading

import pytest
import torch
from huggingface_hub import constants
from transformers import AutoModel, modeling_utils

from cnl_ray.config import resolve
from cnl_ray.engine.graph import Graph
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Location
from cnl_ray.models.loading import CPU, load_for_inference
from cnl_ray.models.retrieval.embedder import Embedder
from cnl_ray.preflight import revisions
from cnl_ray.steps.embed import Embed


@pytest.fixture
def publish(models, tmp_path, monkeypatch):
    """Makes a model the newest revision of `org/model`, in the hub's own cache."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def published(name, commit):
        shutil.copytree(models / name, tmp_path / "hub/models--org--model/snapshots" / commit)
        (tmp_path / "hub/models--org--model/refs").mkdir(exist_ok=True)
        (tmp_path / "hub/models--org--model/refs/main").write_text(commit)

    return published


def test_a_run_keeps_to_its_revision_and_a_new_run_takes_the_newest(publish, tmp_path):
    settings = resolve({"preset": "quick", "retrieval.model": "org/model"})

    def kinds_loaded_by(run):
        space = Workspace(Location.parse(tmp_path / run), settings.training, {"retrieval": "org/model"})
        space = revisions.pinned(space, settings, [Graph(settings).add("embed", Embed)])
        revisions.record(space, settings)
        name = space.pretrained("retrieval")
        loaded = load_for_inference(AutoModel, name, CPU), Embedder(name, CPU).model.transformers_model
        return {model.config.model_type for model in loaded}

    publish("roberta", "a" * 40)
    assert kinds_loaded_by("old") == {"roberta"}
    publish("xlmr", "b" * 40)
    assert (kinds_loaded_by("old"), kinds_loaded_by("new")) == ({"roberta"}, {"xlm-roberta"})
    assert revisions.recorded(Location.parse(tmp_path / "old")) == {"org/model": "org/model@" + "a" * 40}


def test_a_model_with_only_bin_weights_is_sent_to_no_conversion_service(publish, tmp_path, monkeypatch):
    publish("roberta", "a" * 40)
    snapshot, asked = tmp_path / "hub/models--org--model/snapshots" / ("a" * 40), threading.Event()
    torch.save(AutoModel.from_pretrained(snapshot).state_dict(), snapshot / "pytorch_model.bin")
    (snapshot / "model.safetensors").unlink()
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr(modeling_utils, "is_offline_mode", lambda: False)  # for this choice alone; the hub stays off
    monkeypatch.setattr(modeling_utils, "auto_conversion", lambda *_, **__: asked.set())
    load_for_inference(AutoModel, "org/model", CPU)
    assert not asked.wait(0.2)
    assert "DISABLE_SAFETENSORS_CONVERSION" not in os.environ
    AutoModel.from_pretrained("org/model")
    assert asked.wait(30)
