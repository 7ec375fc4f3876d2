import os

import pytest

import cnl_ray
from tests.runs import copy_run

os.environ.setdefault("OMP_NUM_THREADS", "1")  # on tiny models and a busy machine, threads only wait for each other


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    from tests.tiny import build_models  # imports torch, which many tests do without

    return build_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def writer_model(models):
    from tests.tiny import build_writer

    return str(build_writer(models / "llama", models / "roberta"))


@pytest.fixture(scope="session")
def local_ray():
    from cnl_ray.engine.connection import connected

    with connected():
        yield


@pytest.fixture(scope="session")
def finished(local_ray, models, tmp_path_factory):
    """A whole run on the embedded corpus, to read only."""
    from tests.tiny import tiny_settings

    out = tmp_path_factory.mktemp("finished") / "run"
    cnl_ray.augment(out=out, settings=tiny_settings(models, export=["jsonl"], resources__actors=None))
    return out


@pytest.fixture
def run(finished, tmp_path):
    """A copy of that run, to change."""
    return copy_run(finished, tmp_path)


@pytest.fixture(scope="session")
def shipped(models, tmp_path_factory):
    """A folder named `recogniser` with both graphs, to read only."""
    from tests.shipped import ship

    ship(models / "roberta", folder := tmp_path_factory.mktemp("shipped") / "recogniser")
    return folder
