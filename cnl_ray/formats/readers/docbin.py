"""spaCy's DocBin, with the entities in the span group that spancat trains on."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from cnl_ray.core.errors import InputError
from cnl_ray.formats import fields
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.origins import mark_in
from cnl_ray.formats.problems import Invalid, Place
from cnl_ray.formats.text.documents import Document, Item, attempt
from cnl_ray.formats.text.offsets import Span

GROUP = "sc"


def require_spacy(what: str) -> None:
    if find_spec("spacy") is None:
        raise InputError(f"{what} needs spaCy: pip install spacy")


def recognise(source: Source) -> bool:
    with suppress(zlib.error):
        return b"version" in zlib.decompressobj().decompress(source.start, 64)
    return False


def read(source: Source) -> Iterator[Item]:
    require_spacy(f"{source.place}: reading a DocBin")
    from spacy import tokens, vocab

    data = source.location.read_bytes()
    try:
        for number, doc in enumerate(tokens.DocBin(store_user_data=True).from_bytes(data).get_docs(vocab.Vocab()), 1):
            yield from attempt(place := source.place.at(None, number), _document, doc, place)
    except Exception as error:  # spaCy passes on whatever zlib, msgpack or numpy raise
        raise Invalid(f"not a DocBin that spaCy can read ({type(error).__name__}); was the file cut off?") from None


def _document(doc: Any, place: Place) -> Iterator[Item]:
    groups = [GROUP] if GROUP in doc.spans else sorted(doc.spans)
    if len(groups) > 1:
        place.warn("span_groups", f"there is no span group {GROUP!r}, so {', '.join(groups)} are read together.")
    place.read_as("spacy: tokens with their span groups, or else their `ents`")
    found = [span for group in groups for span in doc.spans[group]] or doc.ents
    spans = fields.each(lambda s: Span(((s.start_char, s.end_char),), fields.label(s.label_), s.text), found)
    name, doc_id = (fields.identifier(doc.user_data, key) for key in ("cnl_ray_sentence", "doc_id"))
    document = Document(
        doc.text, spans, name, doc_id, [(t.idx, t.idx + len(t)) for t in doc], mark=mark_in(doc.user_data)
    )
    if doc.has_annotation("SENT_START"):  # a sentence of spaCy's may begin with white space, which ours do not have
        document.starts = {next((token.idx for token in part if token.text.strip()), -1) for part in doc.sents}
    yield place, document
