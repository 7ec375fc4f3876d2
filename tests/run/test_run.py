import json

import pytest

from cnl_ray.config import RUN_VERSION
from cnl_ray.core.errors import InputError
from cnl_ray.files import Location
from cnl_ray.run.folder import Result, RunFolder
from cnl_ray.run.origin import Origin

ORIGIN = Origin(1, {}, {}, {}, {})


@pytest.fixture
def run(tmp_path):
    run = RunFolder(Location.parse(tmp_path))
    run.mark(complete=False)
    return run


def is_done(run, step):
    return run.is_done(step, run.manifest(step.name))


def finished(run, folder):
    step = Result(folder.name, folder, ORIGIN, "first")
    run.begin(step)
    for name in ("a.parquet", "b.parquet"):
        (folder / name).write_bytes(b"rows")
    run.finish(step, seconds=1.0, rows=2)
    return step


def test_a_new_folder_becomes_a_run_only_when_claimed(tmp_path):
    root = Location.parse(tmp_path / "new")
    run = RunFolder(root)
    assert not root.exists()
    with run.claimed():
        assert RunFolder(root).is_run
        assert not RunFolder(root).is_complete
        run.mark(complete=True)
    assert RunFolder(root).is_complete


@pytest.mark.parametrize(
    ("name", "content"),
    [("thesis.tex", "mine"), ("run.json", '{"product": "other"}'), ("run.json", "[1]"), ("run.json", "not JSON")],
)
def test_a_foreign_folder_is_refused_and_untouched(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match="not a cnl-ray run"), RunFolder(Location.parse(tmp_path)).claimed():
        pass
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: content}


def test_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        RunFolder(Location.parse(tmp_path / "file"))


def test_a_newer_run_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"product": "cnl-ray", "format_version": RUN_VERSION + 1}))
    with pytest.raises(InputError, match="Upgrade"):
        RunFolder(Location.parse(tmp_path))


def test_a_step_is_done_once_finished_and_only_for_its_own_inputs(run):
    step = Result("gold", run.gold, ORIGIN, "first")
    run.begin(step)
    (run.gold / "a.parquet").write_bytes(b"rows")
    (run.gold / ".b.parquet.1234.partial").write_bytes(b"ro")
    assert not is_done(run, step)
    run.finish(step, seconds=1.0, rows=1, skipped=3)
    assert is_done(RunFolder(run.root), step)
    assert not is_done(run, step._replace(fingerprint="second"))
    assert run.manifest("gold")["skipped"] == 3
    assert [entry.base_name for entry in run.gold.entries()] == ["a.parquet"]


@pytest.mark.parametrize(("fingerprint", "kept"), [("first", True), ("second", False)])
def test_beginning_again_keeps_only_work_from_the_same_inputs(run, fingerprint, kept):
    step = finished(run, run.gold)._replace(fingerprint=fingerprint)
    scratch = run.root / "scratch"
    (scratch / "checkpoint").write_bytes(b"weights")
    run.begin(step, scratch)
    assert (run.gold / "a.parquet").exists() == scratch.exists() == kept
    assert not is_done(run, step)


def test_a_lost_shard_reopens_its_step(run):
    step = finished(run, run.gold)
    (run.gold / "a.parquet").delete()
    assert not is_done(run, step)


@pytest.mark.parametrize("content", [b"", b'{"finger', b"\xff\x80 damaged", b"7"])
def test_a_damaged_manifest_reopens_its_step(run, content):
    step = finished(run, run.gold)
    (run.root / "manifests" / "gold.json").write_bytes(content)
    assert not is_done(run, step)


def test_silver_is_rebuilt_only_when_emptied(run):
    step = finished(run, run.silver)
    (run.silver / "a.parquet").delete()
    assert is_done(run, step)
    (run.silver / "b.parquet").delete()
    assert not is_done(run, step)


@pytest.mark.parametrize("content", [b"", b"{}"])
def test_silver_beside_a_damaged_manifest_is_rescued_before_a_rebuild(run, tmp_path, content):
    step = finished(run, run.silver)
    (run.root / "manifests" / "silver.json").write_bytes(content)
    (run.silver / "a.parquet").write_bytes(b"corrected")
    run.begin(step)
    assert [path.read_bytes() for path in tmp_path.glob("silver-edited-*/a.parquet")] == [b"corrected"]


def test_a_setting_that_is_newer_than_a_manifest_counts_once_it_is_used():
    assert ORIGIN._replace(options={"selection.oversample": 1}).changes_since(ORIGIN) == []
    assert ORIGIN._replace(options={"selection.oversample": 2}).changes_since(ORIGIN) == [
        "selection.oversample was 1 and is 2"
    ]


@pytest.mark.parametrize("edited", [True, False])
def test_edited_silver_is_rescued_before_a_rebuild(run, tmp_path, caplog, edited):
    step = finished(run, run.silver)
    (run.export / "silver.jsonl").write_bytes(b"old")
    if edited:
        (run.silver / "a.parquet").write_bytes(b"corrected")
    run.begin(step._replace(fingerprint="second"))
    rescued = {path.name: path.read_bytes() for path in tmp_path.glob("silver-edited-*/*")}
    assert rescued == ({"a.parquet": b"corrected", "b.parquet": b"rows"} if edited else {})
    assert ("silver-edited-" in caplog.text) == edited
    assert not run.silver.exists()
    assert not run.export.exists()
