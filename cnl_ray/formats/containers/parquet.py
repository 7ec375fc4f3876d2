"""Records in Parquet, such as a run's `silver/` shards or a Hugging Face data set."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from cnl_ray.core.errors import InputError
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.problems import Invalid, Place, shown

VERSION_KEY = b"cnl_ray.format_version"
VERSION = 1
BATCH_ROWS = 4096


def recognise(source: Source) -> bool:
    return source.start.startswith(b"PAR1\x15")  # Thrift follows the magic; a token may be "PAR1"


def records(source: Source) -> Iterator[tuple[Place, object]]:
    import pyarrow.parquet as pq

    try:
        with source.location.open() as stream:
            file = pq.ParquetFile(stream, pre_buffer=False)
            metadata = file.schema_arrow.metadata or {}
            if not ((version := metadata.get(VERSION_KEY, b"1")).isdigit() and int(version) <= VERSION):
                found = shown(version.decode(errors="replace"))
                raise InputError(f"{source.place}: its format version is {found}, not {VERSION}; upgrade cnl-ray.")
            described = metadata.get(b"huggingface", b"")
            features = json.loads(described).get("info", {}).get("features") if b"ClassLabel" in described else None
            rows = (row for batch in file.iter_batches(BATCH_ROWS, use_threads=False) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield source.place.at(None, number), _with_class_names(row, features)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise Invalid(f"the Parquet data is damaged or cut off: {shown(str(error))}.") from None


def _with_class_names(value: object, feature: Any) -> object:
    """`datasets` stores a class as a number, and the names in a description of the same shape as the row."""
    if not feature:
        return value
    if isinstance(feature, list) or "feature" in feature:
        return _with_class_names(value, feature[0] if isinstance(feature, list) else feature["feature"])
    if isinstance(value, list):
        return [_with_class_names(item, feature) for item in value]
    if isinstance(value, dict):
        return {key: _with_class_names(item, feature.get(key)) for key, item in value.items()}
    names = feature.get("names", ())
    return names[value] if type(value) is int and 0 <= value < len(names) else value
