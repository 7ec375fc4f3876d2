import pytest
from pyarrow import fs

from cnl_ray import files
from cnl_ray.core.errors import InputError
from cnl_ray.files import Location, without_secrets


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("before", [{}, {"data": b"old"}])
def test_a_failed_write_leaves_the_folder_as_it_was(tmp_path, before, error):
    for name, content in before.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(error), Location.parse(tmp_path / "data").writing() as file:
        file.write(b"half")
        raise error
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_write_that_cannot_take_its_name_leaves_nothing(tmp_path):
    (tmp_path / "data" / "inner").mkdir(parents=True)
    with pytest.raises(OSError):
        Location.parse(tmp_path / "data").write_bytes(b"new")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_a_file_appears_only_once_it_is_whole(tmp_path):
    folder = Location.parse(tmp_path / "new" / "folder")
    with (folder / "data").writing() as file:
        file.write(b"whole")
        assert folder.files() == []
    assert [file.read_bytes() for file in folder.files()] == [b"whole"]


def test_a_folder_is_copied_and_deleted_with_all_below_it(tmp_path):
    root = Location.parse(tmp_path)
    (root / "from" / "deep" / "a.json.gz").write_json({"name": "𠮷田"})
    (root / "from").copy_to(root / "to")
    for _ in range(2):  # the second time it is missing
        (root / "from").delete()
    assert not (root / "from").exists()
    assert (root / "to" / "deep" / "a.json.gz").read_json() == {"name": "𠮷田"}


def test_relative_paths_and_file_uris_name_the_same_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "my run"
    assert {str(Location.parse(text)) for text in ("my run", "./my run/", path.as_uri())} == {str(path)}


def test_unknown_storage_is_refused_without_showing_its_password():
    with pytest.raises(InputError, match="cannot open this storage") as caught:
        Location.parse("nosuchscheme://name:hunter2@bucket/run")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3://name:secret@bucket/run", "s3://bucket/run"),
        ("s3://name:se/cr+et@bucket/run", "s3://bucket/run"),
        ("s3://name:se@cr@et@bucket/run", "s3://bucket/run"),
        ("s3://ann@home:secret@bucket/run", "s3://bucket/run"),
        ("s3://name:secret@bucket/run@2", "s3://bucket/run@2"),
        ("s3://bucket/run?secret_key=x", "s3://bucket/run"),
        ("s3://bucket/run?access_key=x&Session-Token=y&region=z", "s3://bucket/run?region=z"),
        ("abfs://box/run?sv=1&sig=x", "abfs://box/run?sv=1"),
        ("copy s3://a:b@one/x to gs://c:d@two/y failed", "copy s3://one/x to gs://two/y failed"),
    ],
)
def test_credentials_are_taken_out(text, shown):
    assert without_secrets(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "/data/a:b@c?key=1",
        "s3://bucket/run?endpoint_override=store:9000",
        "abfs://box@account/run",
        "s3://bucket/2024-01-01T10:30/ann@home/train.jsonl",
        "file:///data/10:30/ann@home",
    ],
)
def test_text_without_credentials_is_unchanged(text):
    assert without_secrets(text) == text


@pytest.mark.parametrize(
    ("uri", "path", "child"),
    [
        ("s3://key:secret@bucket/run/?region=x", "bucket/run", "s3://key:secret@bucket/run/a%20b?region=x"),
        ("s3://bucket/bucket/my%20run", "bucket/bucket/my run", "s3://bucket/bucket/my%20run/a%20b"),
        ("hdfs://host:8020/data/run", "/data/run", "hdfs://host:8020/data/run/a%20b"),
        ("abfs://box@account.example/run", "box/run", "abfs://box@account.example/run/a%20b"),
    ],
)
def test_a_uri_keeps_its_host_and_account(uri, path, child):
    assert (Location.on(None, path, uri) / "a b").uri == child


def test_a_file_too_large_for_a_stores_own_copy_is_still_written(tmp_path, monkeypatch):
    class SmallCopies(fs.LocalFileSystem):
        def move(self, source, target):
            assert self.get_file_info(source).size <= 4
            super().move(source, target)

    monkeypatch.setattr(files, "_LARGEST_MOVE", 4)
    for name in ("tiny", "a large one"):
        with Location(SmallCopies(), str(tmp_path / name), origin="store://").writing() as file:
            file.write(name.encode())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "tiny": "tiny",
        "a large one": "a large one",
    }
