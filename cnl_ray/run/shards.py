"""Parquet shards and their schemas."""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from cnl_ray.config import FORMAT_VERSION
from cnl_ray.core.errors import InputError
from cnl_ray.files import Json, Location

Row: TypeAlias = Json
VERSION_KEY = b"cnl_ray.format_version"

_BUNDLE_BYTES = 1_000_000  # some ten thousand rows
_TEXT = pa.string()
_ENTITY = pa.struct([("start", pa.int32()), ("end", pa.int32()), ("type", _TEXT)])
_SENTENCE = [("id", _TEXT), ("tokens", pa.list_(_TEXT)), ("entities", pa.list_(_ENTITY))]
_OUTCOME = [("reason", _TEXT), ("detail", _TEXT)]
_KEYWORDS = ("keywords", pa.list_(pa.int32()))
_NUMBER = ("number", pa.int64())  # a source's position among all sources
_KEY = ("key", pa.int64())
_PROVENANCE = [("source_id", _TEXT), ("partner_id", _TEXT), ("strategy", _TEXT), ("template", _TEXT)]

SENTENCES = pa.schema(_SENTENCE)
GOLD = pa.schema(
    [
        *_SENTENCE,
        ("doc_id", _TEXT),
        ("spaces", pa.list_(pa.bool_())),
        ("incomplete", pa.bool_()),
        ("left_out", _TEXT),
        _NUMBER,
        _KEY,
    ]
)
SOURCES = pa.schema([*_SENTENCE, _NUMBER, _KEY, _KEYWORDS, *_OUTCOME])
PAIRED = pa.schema([*SOURCES, ("partners", pa.list_(pa.struct([*_SENTENCE, _KEYWORDS])))])
EMBEDDINGS = pa.schema([("id", _TEXT), _NUMBER, ("vector", pa.binary()), *_OUTCOME])
SILVER = pa.schema([*_SENTENCE, *_PROVENANCE, ("pll", pa.float64())])
CANDIDATES = pa.schema(
    [
        *SILVER,
        *_OUTCOME,
        ("doubt", pa.float64()),
        ("raw_text", _TEXT),
        ("sources", pa.list_(pa.struct([*_SENTENCE, _KEYWORDS]))),
    ]
)
# Candidates on their way, with the few numbers that selection reads.
DRAFTS = pa.schema([*CANDIDATES, ("group", pa.int64()), ("entity_count", pa.int16()), ("nested", pa.int16())])
_BOUNDS = [("start", pa.int32()), ("end", pa.int32())]
_DOUBT = pa.struct([("probability", pa.float64()), *_BOUNDS, ("types", pa.list_(_TEXT))])
LABELLED = pa.schema([*DRAFTS, ("doubts", pa.list_(_DOUBT))])
ANSWERED = pa.schema([*DRAFTS, ("answers", pa.list_(pa.struct([*_BOUNDS, ("type", _TEXT), ("by_model", pa.bool_())])))])


def shard_name(split: str, index: int) -> str:
    return f"{split}-{index:05d}.parquet"


def shard_size(count: int, asked: int | None) -> int:
    """Shards grow with the root of the corpus: enough of them to share out, and few enough to list."""
    size = asked or min(4096, max(16, round(2.5 * math.sqrt(count))))
    return math.ceil(count / math.ceil(count / size))


def list_shards(folder: Location, split: str = "") -> list[Location]:
    shards = [file for file in folder.files(".parquet") if file.name.startswith(split)]
    return sorted(shards, key=lambda shard: (len(shard.name), shard.name))


def bundles(files: Iterable[Location]) -> list[list[Location]]:
    """Neighbours, in bundles that are each worth a task. A small run is one bundle."""
    found, size = list[list[Location]](), _BUNDLE_BYTES
    for file in files:
        if size >= _BUNDLE_BYTES:
            found.append([])
            size = 0
        found[-1].append(file)
        size += file.info().size
    return found


def write_table(table: pa.Table, shard: Location) -> None:
    buffer = pa.BufferOutputStream()
    pq.write_table(table.replace_schema_metadata({VERSION_KEY: str(FORMAT_VERSION)}), buffer, compression="zstd")
    shard.write_bytes(buffer.getvalue().to_pybytes())


def write_rows(rows: Iterable[Row], schema: pa.Schema, shard: Location) -> None:
    write_table(pa.Table.from_pylist(list(rows), schema), shard)


def write_split(rows: Iterable[Row], schema: pa.Schema, folder: Location, split: str, size: int) -> int:
    """In shards of `size` rows, of which those that exist are kept. Returns the number of rows."""
    rows, written = iter(rows), 0
    while block := list(itertools.islice(rows, size)):
        if not (shard := folder / shard_name(split, written // size)).exists():
            write_rows(block, schema, shard)
        written += len(block)
    return written


def read_columns(shard: Location, columns: list[str]) -> pa.Table:
    """Of candidates. A column that the shard is too old to have is null."""
    table = read_table(shard, columns)
    held = (
        table[name] if name in table.column_names else pa.nulls(len(table), LABELLED.field(name).type)
        for name in columns
    )
    return pa.table(dict(zip(columns, held, strict=True)))


def read_table(shard: Location, columns: list[str] | None = None) -> pa.Table:
    with suppress(pa.ArrowInvalid, OSError), shard.open() as file:
        return _parse(file, shard, columns)
    # Arrow raises OSError for damage and for a storage fault alike. Once the bytes are in memory, it is damage.
    data = shard.read_bytes()
    try:
        return _parse(pa.BufferReader(data), shard, columns)
    except (pa.ArrowInvalid, OSError) as error:
        cause = " ".join(str(error).split())
        doomed = "the whole silver folder" if shard.parent.name == "silver" else "it"  # a lone gap counts as an edit
        raise InputError(f"{shard}: a damaged shard ({cause}). Delete {doomed} and run the job again.") from None


def _parse(file: pa.NativeFile, shard: Location, columns: list[str] | None) -> pa.Table:
    parquet = pq.ParquetFile(file)
    version = int((parquet.schema_arrow.metadata or {}).get(VERSION_KEY, FORMAT_VERSION))
    if version > FORMAT_VERSION:
        raise InputError(f"{shard}: format version {version} is newer than this cnl-ray reads. Upgrade it.")
    return parquet.read(columns, use_threads=False)


def count_rows(shard: Location) -> int:
    return len(read_table(shard, ["tokens"]))


def read_rows(folder: Location, split: str = "", columns: list[str] | None = None) -> Iterator[Row]:
    """Streams a folder's rows, a shard at a time."""
    return rows_of(list_shards(folder, split), columns)


def rows_of(files: Iterable[Location], columns: list[str] | None = None) -> Iterator[Row]:
    for shard in files:
        yield from read_table(shard, columns).to_pylist()
