"""Loading and predicting in a caller's process."""

import json
import logging
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers

from cnl_ray.config import RecogniserSettings
from cnl_ray.core.voting import Ballot
from cnl_ray.models import loading
from cnl_ray.models.recognisers.committee import load_predictor
from cnl_ray.models.recognisers.courses import new_tagger, recogniser_course
from tests.models.corpus import GOLD, LABELS

THREADS = 6
IN_A_NEW_PROCESS = """
import json, sys
from concurrent.futures import ThreadPoolExecutor
from cnl_ray import Sentence
from cnl_ray.core.voting import Ballot

def predict(_):
    from cnl_ray.models.loading import best_device
    from cnl_ray.models.recognisers.committee import load_predictor

    [found] = load_predictor(sys.argv[1:], Ballot(threshold=0.0), best_device())([Sentence(("Rain", "in", "Lima"))])
    return sorted(found.probabilities.items())

found = list(ThreadPoolExecutor(6).map(predict, range(6)))
import torch, transformers
switches = str(torch.get_default_dtype()), transformers.logging.get_verbosity()
print(json.dumps([found, *switches, transformers.logging.is_progress_bar_enabled()]))
"""


@pytest.fixture(scope="module")
def folders(models, tmp_path_factory):
    """A tagger, a span classifier and PromptNER."""
    name, settings = str(models / "roberta"), RecogniserSettings(model="-", learning_rate=1, steps=1)
    torch.manual_seed(0)
    tasks = [new_tagger(name, LABELS, GOLD)]
    tasks += [recogniser_course(name, settings, GOLD, [], 0, kind).task for kind in ("span", "promptner")]
    tasks[1].model.head.classify.bias.data[0] = 0  # so that it finds entities untrained
    saved = [tmp_path_factory.mktemp("recogniser") for _ in tasks]
    for task, folder in zip(tasks, saved, strict=True):
        task.save(task.model.state_dict(), folder)
    return list(map(str, saved))


@pytest.fixture(params=["vote", "span", "promptner"])
def load(request, folders, monkeypatch):
    monkeypatch.setattr(loading, "fastest_dtype", lambda _: torch.bfloat16)  # as on a recent CPU
    monkeypatch.setattr("cnl_ray.models.linears.packing_pays", lambda: False)  # which an older one lacks
    members = {"vote": folders[:2], "span": folders[1:2], "promptner": folders[2:]}[request.param]
    return lambda: load_predictor(members, Ballot(threshold=0.0) if members[1:] else None, loading.best_device())


def answers(predict):
    return [sentence.probabilities for sentence in predict(GOLD[:4])]


def switches():
    return {
        "dtype": torch.get_default_dtype(),
        "threads": torch.get_num_threads(),
        "gradients": (torch.is_grad_enabled(), torch.is_inference_mode_enabled()),
        "kernels": (torch.get_float32_matmul_precision(), torch.backends.cuda.cudnn_sdp_enabled()),
        "output": (transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()),
    }


def global_state():
    return switches() | {
        "random": (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()),
        "patched": (torch.linspace, torch.nn.init.normal_, transformers.PreTrainedModel.tie_weights),
        "filters": [list(handler.filters) for handler in logging.getLogger("transformers").handlers],
        "environment": dict(os.environ),
    }


def test_threads_get_equal_results_and_change_nothing_even_meanwhile(load):
    before, together = global_state(), threading.Barrier(THREADS)
    shared, meanwhile = load(), []

    def work():
        together.wait()
        return answers(load()), answers(shared)

    with ThreadPoolExecutor(THREADS) as pool:
        calls = [pool.submit(work) for _ in range(THREADS)]
        while not all(call.done() for call in calls):
            if (seen := switches()) not in meanwhile:
                meanwhile.append(seen)
            threading.Event().wait(0.001)
    assert any(expected := answers(shared))
    assert [call.result() for call in calls] == [(expected, expected)] * THREADS
    assert meanwhile == [switches()]
    assert global_state() == before


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_the_callers_own_default_type_stays_and_changes_no_result(load, dtype):
    expected = answers(load())
    torch.set_default_dtype(dtype)
    try:
        assert (answers(load()), torch.get_default_dtype()) == (expected, dtype)
    finally:
        torch.set_default_dtype(torch.float32)


def test_choosing_a_gpu_sets_no_switch(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    before = switches()
    assert (loading.best_device().type, switches()) == ("cuda", before)


def test_threads_may_be_the_first_to_import_and_print_nothing(folders):
    own = ("TRANSFORMERS_VERBOSITY", "HF_HUB_DISABLE_PROGRESS_BARS")
    environment = {name: value for name, value in os.environ.items() if name not in own}
    command = [sys.executable, "-c", IN_A_NEW_PROCESS, *folders[:2]]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    found, *left = json.loads(done.stdout)
    assert found[0] and found == [found[0]] * THREADS
    assert left == ["torch.float32", logging.WARNING, True]
