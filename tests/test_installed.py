"""The package as users get it."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.runs import assert_whole, copy_run
from tests.tiny import as_arguments, tiny_settings

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).resolve().parents[1]


def call(*arguments, cwd):
    environment = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "RAY_ADDRESS")}
    done = subprocess.run(list(map(str, arguments)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def installed(requirement, folder):
    """The programs of a new environment, which borrows this one's libraries but not its link to the checkout."""
    call(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    programs = folder / "venv" / "bin"
    call(sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-deps", requirement, cwd=folder)
    libraries = Path(sysconfig.get_path("purelib", vars={"base": folder / "venv"}))
    (libraries / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert str(libraries) in call(programs / "python", "-c", "import cnl_ray; print(cnl_ray.__file__)", cwd=folder)
    return programs


def on_the_embedded_example(models):
    return as_arguments({key: value for key, value in tiny_settings(models).items() if not key.startswith("data.")})


def test_a_job_runs_from_a_wheel_and_from_a_git_url(models, tmp_path):
    if not shutil.which("git") or not (CHECKOUT / ".git").exists():
        pytest.skip("needs git, and a clone")
    wheel, clone = tmp_path / "wheel", tmp_path / "clone"
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", wheel, CHECKOUT, cwd=tmp_path)
    programs = installed(*wheel.glob("*.whl"), wheel)
    call(programs / "cnl-ray", "augment", *on_the_embedded_example(models), cwd=wheel)
    assert_whole(wheel / "runs" / "example")

    clone.mkdir()
    programs, run = installed(f"git+{CHECKOUT.as_uri()}", clone), copy_run(wheel / "runs" / "example", clone)
    shutil.rmtree(run / "work" / "generate")
    call(programs / "cnl-ray", "augment", "--out", run, *on_the_embedded_example(models), cwd=clone)
    assert list(run.glob("work/generate/*.parquet"))
    assert_whole(run)
