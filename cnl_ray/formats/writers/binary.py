"""Parquet, a folder of it that `datasets.load_dataset` opens, and spaCy's DocBin."""

import json
from collections.abc import Iterable, Mapping
from itertools import islice, pairwise
from pathlib import Path

import pyarrow as pa

from cnl_ray.core.markdown import code
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.statistics import CorpusStatistics
from cnl_ray.files import Location
from cnl_ray.formats.containers.parquet import BATCH_ROWS, VERSION, VERSION_KEY
from cnl_ray.formats.readers.docbin import GROUP
from cnl_ray.formats.writers.common import Losses, meta_of, render

_ENTITY = pa.struct({"start": pa.int32(), "end": pa.int32(), "type": pa.string()})
_COLUMNS = {"id": pa.string(), "doc_id": pa.string(), "tokens": pa.list_(pa.string()), "entities": pa.list_(_ENTITY)}
_OPTIONAL = {"spaces": pa.list_(pa.bool_()), "incomplete": pa.bool_(), "origin": pa.string(), "repeat": pa.int32()}
_SCHEMA = pa.schema(_COLUMNS | _OPTIONAL, {VERSION_KEY: str(VERSION)})
_SIGNATURE = "Exported by cnl-ray, a sentence a row. `entities` may nest; they count `tokens`, with `end` exclusive."


def parquet(sentences: Iterable[Sentence], path: Path, losses: Losses) -> None:
    import pyarrow.parquet as pq

    rows = (sentence.to_row() | {"incomplete": sentence.incomplete} for sentence in sentences)
    with path.open("wb") as file, pq.ParquetWriter(file, _SCHEMA) as writer:
        while batch := list(islice(rows, BATCH_ROWS)):
            writer.write_table(pa.Table.from_pylist(batch, _SCHEMA))


def dataset(splits: Mapping[str, Iterable[Sentence]], path: Path, losses: Losses) -> None:
    path.mkdir()
    files, table = "", "| Split | Sentences | Nested entities | Entities |\n|---|---|---|---|\n"
    for name, sentences in splits.items():
        counts = CorpusStatistics()
        parquet(counts.counting(sentences), path / f"{name}.parquet", losses)
        types = ", ".join(f"{count:,} {code(label)}" for label, count in counts.types.most_common())
        files += f"  - split: {json.dumps(name)}\n    path: {json.dumps(f'{name}.parquet')}\n"
        table += f"| {code(name)} | {counts.sentences:,} | {counts.nested_entities:,} | {types} |\n"
    settings = f"task_categories:\n- token-classification\nconfigs:\n- config_name: default\n  data_files:\n{files}"
    card = f"---\n{settings}---\n\n# {code(path.name, in_table=False)}\n\n{_SIGNATURE}\n\n{table}"
    (path / "README.md").write_text(card, encoding="utf-8")


def is_dataset(folder: Location) -> bool:
    names = {entry.base_name for entry in folder.entries() if not (entry.is_file and entry.extension == "parquet")}
    return names - {".DS_Store"} == {"README.md"} and _SIGNATURE.encode() in (folder / "README.md").read_bytes()


def docbin(sentences: Iterable[Sentence], path: Path, losses: Losses) -> None:
    from spacy import tokens, vocab

    words, docs = vocab.Vocab(), tokens.DocBin(store_user_data=True)
    for number, sentence in enumerate(sentences, 1):
        spaces = [end < start for (_, end), (start, _) in pairwise(render(sentence, losses)[1])]
        doc = tokens.Doc(words, list(sentence.tokens), [*spaces, False], user_data=meta_of(sentence, number))
        doc.spans[GROUP] = [tokens.Span(doc, *entity) for entity in sentence.entities]
        docs.add(doc)
    docs.to_disk(path)
