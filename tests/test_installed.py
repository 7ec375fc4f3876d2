"""The package as users get it."""

import json
import os
import shutil
import site
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import cnl_ray
from tests.runs import assert_whole, copy_run
from tests.shipped import documented
from tests.tiny import EXAMPLE, as_arguments, example, tiny_settings

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).resolve().parents[1]
TEXT = " ".join(example("train")[0].tokens)


def call(*arguments, cwd, status=0):
    environment = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "RAY_ADDRESS")}
    done = subprocess.run(list(map(str, arguments)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT, cwd=folder)
    return next(folder.glob("*.whl"))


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


def test_a_job_runs_from_a_wheel_and_from_a_git_url(models, wheel, tmp_path):
    if not shutil.which("git") or not (CHECKOUT / ".git").exists():
        pytest.skip("needs git, and a clone")
    programs, clone = installed(wheel, tmp_path), tmp_path / "clone"
    call(programs / "cnl-ray", "augment", *on_the_embedded_example(models), cwd=tmp_path)
    assert_whole(tmp_path / "runs" / "example")

    clone.mkdir()
    programs, run = installed(f"git+{CHECKOUT.as_uri()}", clone), copy_run(tmp_path / "runs" / "example", clone)
    shutil.rmtree(run / "work" / "generate")
    call(programs / "cnl-ray", "augment", "--out", run, *on_the_embedded_example(models), cwd=clone)
    assert list(run.glob("work/generate/*.parquet"))
    assert_whole(run)


def test_the_light_install_is_small_labels_text_and_names_the_extra(wheel, shipped, tmp_path):
    call(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    python, program = (tmp_path / "venv" / "bin" / name for name in ("python", "cnl-ray"))
    call(sys.executable, "-m", "pip", "--python", python, "install", wheel, cwd=tmp_path)
    files = [file for file in (tmp_path / "venv").rglob("*") if file.is_file() and not file.is_symlink()]
    assert sum(file.stat().st_size for file in files) < 400e6
    assert not [name for name in ("torch", "ray", "deepspeed") if list(tmp_path.glob(f"venv/lib/*/*/{name}"))]

    (tmp_path / "text.txt").write_text(TEXT)
    code = "import sys, json, cnl_ray; print(json.dumps(cnl_ray.load(sys.argv[1])(sys.argv[2])))"
    expected = list(map(list, cnl_ray.load(shipped)(TEXT)))
    assert json.loads(call(python, "-c", code, shipped, TEXT, cwd=tmp_path)) == expected != []
    document = call(program, "predict", shipped, "text.txt", "--to", "documents", "--probabilities", cwd=tmp_path)
    assert [list(entity.values()) for entity in json.loads(document)["entities"]] == expected
    assert "predict" in call(program, "--help", cwd=tmp_path)
    call(program, "convert", EXAMPLE / "train.*", "train.parquet", "--to", "parquet", cwd=tmp_path)
    assert json.loads(call(program, "check", "train.parquet", "--json", cwd=tmp_path))["sentences"] == 80

    run = shutil.copytree(CHECKOUT / "tests" / "fixtures" / "version-1" / "cpu", tmp_path / "run")
    commands = [["augment"], ["doctor"], ["evaluate", run], ["train", run, "--out", "new"]]
    commands += [["predict", model, "text.txt"] for model in (run, run / "models" / "tagger")]
    for command in commands:
        message = call(program, *command, cwd=tmp_path, status=2)
        assert 'pip install "cnl-ray[cpu]"' in message and "Traceback" not in message


def test_spacy_finds_the_component_of_the_docs_by_its_entry_point(wheel, shipped, tmp_path):
    pytest.importorskip("spacy")
    code = documented("add_pipe", TEXT) + "print(len(doc.spans['sc']))"
    printed = call(installed(wheel, tmp_path) / "python", "-c", code, cwd=shipped.parent)
    assert int(printed.split()[-1]) == len(cnl_ray.load(shipped)(TEXT)) > 0
