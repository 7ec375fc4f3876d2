"""A file that is cut short gets one message with its name and the way back, and that way leads back."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cnl_ray
from cnl_ray.cli import main
from tests.commands.test_refusals import refusal
from tests.commands.test_stored_runs import fixtures  # noqa: F401
from tests.runs import contents, cut, steps_to_do

RUN = Path("evaluated")
PREDICT, EVALUATE = ("predict", "evaluated", "text.txt", "--arm", "vote"), ("evaluate", "evaluated")
pytestmark = pytest.mark.usefixtures("fixtures")


@pytest.mark.parametrize(
    ("name", "command", "steps"),
    [
        ("run.json", PREDICT, []),
        ("report.json", EVALUATE, []),
        ("models/vote.json", ("predict", "evaluated/models", "text.txt"), []),
        ("models/profile.json", ("predict", "evaluated/models", "text.txt"), []),
        ("gold/profile.json", PREDICT, ["gold"]),
        ("gold/profile.json", ("suggest", "evaluated", "--count", "1", "--out", "next.jsonl"), ["gold"]),
        ("work/vote/ballot.json", PREDICT, ["vote"]),
        ("models/tagger/model.safetensors", PREDICT, ["tagger"]),
        ("models/tagger/tokenizer.json", EVALUATE, ["tagger"]),
        ("models/voters/0/span_head.safetensors", PREDICT, ["voters"]),
    ],
)
def test_the_file_is_named_and_only_its_step_is_repeated(name, command, steps, capsys):
    cut(RUN / name)
    message = refusal(capsys, *command)
    assert f"{RUN / name}: is damaged" in message
    assert f"cnl-ray augment --config {RUN.absolute()}/config.toml" in message
    assert steps_to_do(out=RUN) == steps


@pytest.mark.slow
def test_the_named_command_repairs_them(capsys):
    silver, labelled = contents(RUN / "silver"), list(cnl_ray.predict(RUN / "models", [["The", "mayor", "of", "Oslo"]]))
    for name in (
        "run.json",
        "report.json",
        "models/vote.json",
        "gold/profile.json",
        "models/voters/0/model.safetensors",
    ):
        cut(RUN / name)
    assert main(shlex.split(refusal(capsys, *PREDICT).partition("cnl-ray ")[2])) == 0
    assert list(cnl_ray.predict(RUN / "models", [["The", "mayor", "of", "Oslo"]])) == labelled
    assert json.loads((RUN / "report.json").read_text())["evaluation"]
    assert contents(RUN / "silver") == silver


@pytest.mark.parametrize("lost", ["tokenizer.json", "span_head.safetensors", "recogniser.json", "model.safetensors"])
def test_a_copied_model_that_lacks_a_part_is_refused(lost, capsys):
    (shutil.copytree(RUN / "models", "shared") / Path("tagger", lost)).unlink()
    assert "Copy the folder from its run again" in refusal(capsys, "predict", "shared", "text.txt")


@pytest.mark.parametrize(
    ("is_migrated", "lost", "cause"),
    [
        (False, r"(?s)\[voter\].*", "is cut short"),
        (True, r"(?s)\[voter\].*", "is cut short"),
        (True, r"(?s)\ndev = .*", "is cut short"),
        (True, r"\nmodel = .*", "lacks evaluation."),
    ],
)
def test_a_cut_config_does_not_turn_into_other_settings(is_migrated, lost, cause, capsys):
    if is_migrated:
        cnl_ray.augment(out=RUN)
    (RUN / "config.toml").write_text(re.sub(lost, "", (RUN / "config.toml").read_text()))
    assert f"config.toml: {cause}" in refusal(capsys, "augment", "--out", str(RUN))
    (RUN / "config.toml").unlink()
    assert "config.toml: is gone" in refusal(capsys, "augment", "--out", str(RUN))


@pytest.mark.slow
def test_a_ray_that_cannot_start_gets_one_message(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path / ("long" * 40)))  # for a socket's path
    done = subprocess.run([sys.executable, "-m", "cnl_ray", "augment", "--out", RUN], capture_output=True, text=True)
    assert done.returncode == 1
    assert "error: Ray did not start on this machine" in done.stderr
    assert "Traceback" not in done.stderr
