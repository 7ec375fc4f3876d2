"""The spaCy component `cnl_ray`, which spaCy finds by this package's entry point."""

from collections.abc import Iterable, Iterator
from itertools import tee

from spacy.language import Language
from spacy.tokens import Doc, Span

from cnl_ray.api import load
from cnl_ray.core.sentence import Mention


@Language.factory("cnl_ray", default_config={"spans_key": "sc"}, assigns=["doc.spans"])
class Spans:
    """Fills `doc.spans`, with the probabilities in the group's `attrs["scores"]`, as spaCy's `spancat` does."""

    def __init__(self, nlp: Language, name: str, model: str, spans_key: str) -> None:
        self.path, self.model, self.spans_key = model, load(model), spans_key

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """An ONNX session cannot be pickled, so another process loads the model anew."""
        return type(self), (None, "", self.path, self.spans_key)

    def __call__(self, doc: Doc) -> Doc:
        return self._filled(doc, self.model(doc.text))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 0) -> Iterator[Doc]:
        ours, read_ahead = tee(docs)
        return map(self._filled, ours, self.model.many(doc.text for doc in read_ahead))

    def _filled(self, doc: Doc, mentions: list[Mention]) -> Doc:
        """An entity grows to spaCy's whole tokens. Of those that then coincide, the likeliest stays."""
        scores: dict[tuple[int, int, str], float] = {}
        for start, end, kind, _, probability in mentions:
            if (span := doc.char_span(start, end, alignment_mode="expand")) is not None:
                scores[span.start, span.end, kind] = max(probability, scores.get((span.start, span.end, kind), 0))
        doc.spans[self.spans_key] = [Span(doc, *key) for key in scores]
        doc.spans[self.spans_key].attrs["scores"] = list(scores.values())
        return doc
