import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cnl_ray.config import FORMAT_VERSION
from cnl_ray.core.errors import InputError
from cnl_ray.files import Location
from cnl_ray.run import shards
from tests.core.sentences import EMBASSY

ROW = EMBASSY.to_row() | {"id": "𠮷"}


def test_rows_come_back_and_the_file_holds_its_format_version(tmp_path):
    shard = Location.parse(tmp_path / "a.parquet")
    shards.write_rows([ROW, ROW], shards.SENTENCES, shard)
    assert list(shards.read_rows(shard.parent)) == [ROW, ROW]
    assert shards.count_rows(shard) == 2
    assert int(pq.read_metadata(shard.path).metadata[shards.VERSION_KEY]) == FORMAT_VERSION


def test_a_splits_shards_are_read_in_numeric_order(tmp_path):
    folder = Location.parse(tmp_path)
    for split, index in [("train", 100_000), ("dev", 0), ("train", 99_999), ("train", 2)]:
        shards.write_rows([ROW | {"id": str(index)}], shards.SENTENCES, folder / shards.shard_name(split, index))
    assert [row["id"] for row in shards.read_rows(folder, "train")] == ["2", "99999", "100000"]


def test_a_newer_shard_is_refused(tmp_path):
    table = pa.table({"id": ["a"]}).replace_schema_metadata({shards.VERSION_KEY: str(FORMAT_VERSION + 1)})
    pq.write_table(table, tmp_path / "a.parquet")
    with pytest.raises(InputError, match=r"a\.parquet: format version \d+ is newer"):
        shards.read_table(Location.parse(tmp_path / "a.parquet"))


DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "zeroed pages": lambda data: data[:4] + bytes(100) + data[104:],
    "zeroed footer": lambda data: data[:-800] + bytes(792) + data[-8:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_shard_is_named_with_the_remedy(tmp_path, damage):
    shard = Location.parse(tmp_path / "a.parquet")
    shards.write_rows([ROW], shards.SENTENCES, shard)
    shard.write_bytes(DAMAGE[damage](shard.read_bytes()))
    with pytest.raises(InputError, match=r"a\.parquet: a damaged shard .* Delete it"):
        shards.read_table(shard)


def test_a_missing_shard_is_not_called_damaged(tmp_path):
    with pytest.raises(FileNotFoundError):
        shards.read_table(Location.parse(tmp_path / "a.parquet"))
