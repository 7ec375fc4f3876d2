"""Each record of a file, with the entities of its text."""

from collections.abc import Iterable, Iterator
from itertools import tee

from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.files import Json
from cnl_ray.formats.problems import Invalid
from cnl_ray.formats.whole_records import Whole
from cnl_ray.inference.labeller import Passage, Stream, mentions_in


def labelled_documents(
    records: Iterable[Whole], splitter: Splitter | None, label: Stream, probabilities: bool
) -> Iterator[Json]:
    """A bad record that may be skipped keeps its line, with null for `entities`."""
    ours, read_ahead = tee((record.fields, _passage(record, splitter)) for record in records)
    found = mentions_in((passage or Passage("", []) for _, passage in read_ahead), label)
    names = ("start", "end", "type", "text", *["probability"] * probabilities)
    for (fields, passage), mentions in zip(ours, found, strict=True):
        entities = [{name: getattr(mention, name) for name in names} for mention in mentions]
        text = {} if "text" in fields else {"text": passage and passage.text}
        yield fields | text | {"entities": passage and entities}


def _passage(record: Whole, splitter: Splitter | None) -> Passage | None:
    try:
        if isinstance(record.body, Invalid):
            raise record.body
        if isinstance(record.body, str):
            return Passage.of(record.body, splitter, record.bias)
        return Passage(" ".join(record.body), [Sentence(tuple(filter(None, record.body)))])
    except Invalid as error:
        record.place.reject(error)
        return None
