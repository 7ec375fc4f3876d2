"""Gathers the sources' mentions and the user's names, for replacement."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from cnl_ray.core.mentions import MentionPool, cut_out
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.step import Source
from cnl_ray.files import Location
from cnl_ray.inputs import Inputs
from cnl_ray.run import shards

_MOST_MENTIONS = 20_000  # of a type, from each of the corpus and the user's names
_MENTIONS, _NAMES = "mentions", "names"


class Mentions(Source[Inputs]):
    inputs = ("names",)

    def __call__(self, inputs: Inputs) -> int:
        sources, count = (Sentence.from_row(row) for row in self.rows("train") if not row["left_out"]), 0
        for kind, sentences in ((_MENTIONS, sources), (_NAMES, inputs.names())):
            mentions = [mention.to_row() for mention in _sample_mentions(sentences)]
            shards.write_rows(mentions, shards.SENTENCES, self.folder / f"{kind}.parquet")
            count += len(mentions)
        return count


def load_mentions(folder: Location) -> MentionPool:
    return MentionPool(*(map(Sentence.from_row, shards.read_rows(folder, kind)) for kind in (_MENTIONS, _NAMES)))


def _sample_mentions(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """The distinct outermost mentions; of a type with too many, those whose hashes are lowest."""
    by_type: defaultdict[str, dict[int, Sentence]] = defaultdict(dict)
    for sentence in sentences:
        for entity in sentence.outermost():
            mention, found = cut_out(sentence, entity), by_type[entity.type]
            found[seed_for(mention.tokens, mention.entities)] = mention
            if len(found) > 2 * _MOST_MENTIONS:
                by_type[entity.type] = dict(sorted(found.items())[:_MOST_MENTIONS])
    for _, found in sorted(by_type.items()):
        yield from (found[key] for key in sorted(found)[:_MOST_MENTIONS])
