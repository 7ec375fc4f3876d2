import shutil
import threading
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from cnl_ray.answering.desk import Desk
from cnl_ray.answering.precedents import Precedents
from cnl_ray.answering.server import Server
from cnl_ray.files import Location
from cnl_ray.run.answers import Sitting
from cnl_ray.run.folder import finished_run
from tests.answering.material import GOLD, QUESTIONS, TYPES


@pytest.fixture
def root(tmp_path):
    return Location.parse(tmp_path / "run")


@pytest.fixture
def serve(root):
    def serve(questions=QUESTIONS, types=TYPES, gold=GOLD):
        desk = Desk(questions, Counter(types), Precedents(gold), Sitting(root, "page"), "cnl-ray augment --config <c>")
        server = stack.enter_context(Server(desk))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield serve


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A finished run with a vote, dev and unlabelled text, whose types are PER and GPE."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "fixtures" / "version-1", tmp_path / "stored"))
    return finished_run("cpu")
