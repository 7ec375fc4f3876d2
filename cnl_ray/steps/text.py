"""The user's unlabelled text, as candidates that have no labels yet."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cnl_ray.core.seeding import fingerprint
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.engine.spread import spread
from cnl_ray.engine.step import Amounts, Source, Work
from cnl_ray.formats import spaced
from cnl_ray.inputs import Inputs
from cnl_ray.run import shards


class Text(Source[Inputs]):
    inputs = ("text",)

    def essence(self, inputs: Inputs) -> str:
        """Of gold it needs only the words, by which it splits."""
        data, words = inputs.data, sorted(inputs.profile.words.items())
        return fingerprint(self.version, inputs.hashes["text"], data.max_words, data.shard_size, words)

    def work(self, rows: float, amounts: Amounts) -> Work:
        return Work(amounts.text)

    def __call__(self, inputs: Inputs) -> int:
        drafts, splitter = partial(_drafts, inputs.data.max_words), Splitter.learn(inputs.profile.words)
        size, held, written = shards.shard_size(inputs.text_sentences, inputs.data.shard_size), [], 0
        for table in inputs.text(drafts, spread, split_anew=splitter.split_anew):
            held.append(table)
            while sum(map(len, held)) >= min(size, inputs.text_sentences - written) > 0:
                whole = pa.concat_tables(held)
                if not (shard := self.folder / shards.shard_name("train", written // size)).exists():
                    shards.write_table(_numbered(whole[:size], written), shard)
                held, written = [whole[size:]], written + min(size, len(whole))
        return written


def _drafts(max_words: int, sentences: list[Sentence]) -> pa.Table:
    rows = []
    for sentence in sentences:
        row = {"tokens": list(sentence.tokens), "entities": [], "source_id": sentence.id, "strategy": "unlabelled"}
        is_running_text = sentence.spaces and not all(sentence.spaces[:-1])
        row["raw_text"] = "".join(spaced(sentence)) if is_running_text else None  # as `suggest` shows it
        rows.append(row | {"reason": "too_long" if len(sentence.tokens) > max_words else None})
    return pa.Table.from_pylist(rows, shards.DRAFTS)


def _numbered(table: pa.Table, before: int) -> pa.Table:
    positions = pa.array(np.arange(before + 1, before + 1 + len(table))).cast(pa.string())
    ids, names = (pc.binary_join_element_wise(prefix, positions, "") for prefix in ("silver-text-", "text-"))
    for name, column in (("id", ids), ("source_id", pc.coalesce(table["source_id"], names))):
        table = table.set_column(table.column_names.index(name), name, column)
    return table.combine_chunks()
