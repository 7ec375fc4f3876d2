from contextlib import closing

import pytest

from tests.faults.jobs import augment
from tests.faults.sandbox import Sandbox


@pytest.fixture
def sandbox(tmp_path):
    with closing(Sandbox(tmp_path)) as opened:
        yield opened


@pytest.fixture(scope="package")
def unbroken(models, tmp_path_factory):
    """A run that met no fault, and the sandbox in which it ran."""
    folder = tmp_path_factory.mktemp("unbroken")
    with closing(Sandbox(folder)) as opened:
        augment(opened, models, folder / "run", resources__actors=None).succeed()
        yield folder / "run", opened
