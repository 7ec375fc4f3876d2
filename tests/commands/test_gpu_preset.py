import shutil
from pathlib import Path

import pytest

from cnl_ray.config import resolve
from tests.runs import steps_to_do

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


def test_its_voters_and_arms_have_the_taggers_encoder():
    settings = resolve({"preset": "gpu"})
    assert settings.voter.model == settings.evaluation.model == settings.tagger.model


@pytest.mark.parametrize("name", ["cpu", "evaluated"])  # of each release
def test_a_stored_run_of_gpu_keeps_its_finished_steps(name, tmp_path, monkeypatch):
    """A record holds every setting of its day, so one of another preset serves under this name."""
    for release in ("version-1", "version-1b"):
        monkeypatch.chdir(shutil.copytree(FIXTURES / release, tmp_path / "stored", dirs_exist_ok=True))
    config = Path(name, "config.toml")
    renamed = config.read_text().replace('preset = "cpu"', 'preset = "gpu"')
    assert 'preset = "gpu"' in renamed
    config.write_text(renamed)
    assert steps_to_do(out=name) == []
