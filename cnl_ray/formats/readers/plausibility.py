"""Whether what a reader made of a file makes sense. Its first records settle a repair, or the file is refused."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import regex

from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.problems import Invalid, Place, shown
from cnl_ray.formats.readers import evidence
from cnl_ray.formats.text import tags
from cnl_ray.formats.text.documents import Document, Item, attempt
from cnl_ray.formats.text.offsets import Span, covered

_MANY_TYPES = 20
_ADDRESS = regex.compile(r"(?:\w+://|\.{0,2}/\w+/)\S+|(?:[A-Z]:\\.*|\S+)\w\.(?:txt|html?|pdf|docx?|json|xml)")
_SENTENCE = regex.compile(r"(?:\S+\s+){4}\S|.{12,}[.!?。！？]$|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}，、]{12}")
_POSITION = regex.compile(r"(?=\d\d?$)(?<=^[^\x00-\x7f]+|^.)\d+")  # of a character in its word, as in Weibo NER


def checked(reader: Callable[[Source], Iterable[Item]], source: Source) -> Iterator[Item]:
    items = attempt(source.place, reader, source)
    sample = list(islice(items, evidence.SAMPLE))
    documents = [item for _, item in sample if isinstance(item, Document)]
    repairs = [evidence.exclusive_ends(documents, source)]
    if not source.options.trust:
        if fault := _fault(documents):
            raise Invalid((sample[0][0].line, f"{fault} If the file is meant so, pass --format trust=yes."))
        repairs += _repairs(documents, source.place)
    for place, item in chain(sample, items):
        if isinstance(item, Document):
            for repair in repairs:
                repair(item)
        yield place, item


def _fault(documents: list[Document]) -> str | None:
    parts = [part for d in documents for part in (d.body if isinstance(d.body, list) else [d.body.strip()])]
    if 2 * len(found := [part for part in parts if _ADDRESS.fullmatch(part)]) > len(parts):
        hint = 'Label Studio does that with valueType="url"; put the text in its place, or name another field'
        return f"the file holds addresses such as {shown(found[0])} instead of text. {hint}."
    tokens = [token for d in documents if isinstance(d.body, list) for token in d.body]
    if 2 * len(found := [token for token in tokens if _SENTENCE.match(token)]) > len(tokens):
        return f"whole sentences such as {shown(found[0])} are one token each; export the text with its spans instead."
    named = [(covered(d.body, *span.parts).strip(), span.label) for d in documents for span in d.all_spans()]
    if 2 * len(found := [label for name, label in named if label == name]) > len(named) and len(set(found)) > 1:
        return f"labels such as {shown(found[0])} only repeat their text; name the type's key with --format label=KEY."
    names, labels = {name for name, _ in named}, {label for _, label in named}
    if min(len(names), len(labels)) > max(_MANY_TYPES, len(named) / 2, 0.9 * len(names)):
        found_types = f"{len(named):,} entities have {len(labels):,} types, such as {shown(named[0][1])}"
        return f"the first {found_types}; is the right field read as the label?"
    return None


def _repairs(documents: list[Document], place: Place) -> Iterator[Callable[[Document], None]]:
    tokens = [token for d in documents if isinstance(d.body, list) for token in d.body]
    if all(map(_POSITION.search, tokens)) and 2 * sum(not token.isascii() for token in tokens) > len(tokens) > 3:
        place.warn("repaired_tokens", f"each character has its position, as in {shown(tokens[0])}; that is dropped.")
        yield _drop_positions
    labels = {span.label for d in documents for span in d.all_spans()} - {"O"}
    prefixed = sorted(label for label in labels if tags.has_prefix(label) and label[0].isupper())
    # B-cell is a type, unless it has an I-cell beside it.
    is_continued = any(label[0] in "IEL" and f"B{label[1:]}" in labels for label in prefixed)
    all_begin = len(labels) > 1 and all(label[0] in "BSU" and label[2:].isupper() for label in prefixed)
    if is_continued or (len(prefixed) == len(labels) and all_begin):
        place.warn("repaired_labels", f"labels such as {prefixed[0]!r} are tags; their spans are joined to entities.")
        yield _join_tagged_spans


def _drop_positions(document: Document) -> None:
    document.body = [_POSITION.sub("", token) for token in document.body]


def _join_tagged_spans(document: Document) -> None:
    joined, opened = list[Span](), dict[str, int]()
    for span in sorted(document.all_spans(), key=lambda span: span.parts):
        for prefix, label in tags.parse(span.label) if tags.is_tag(span.label) else [("S", span.label)]:
            at = opened.get(label) if prefix in "IE" else None
            if at is not None and not covered(document.body, (joined[at].parts[0][1], span.parts[0][0])).strip(" \n-"):
                joined[at] = Span(((joined[at].parts[0][0], span.parts[-1][1]),), label, None, span.line)
            elif label:
                opened[label] = len(joined)
                joined.append(span._replace(label=label))
    document.spans, document.entities = joined, ()
