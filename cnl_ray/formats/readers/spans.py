"""A record's spans, in the shapes that tools give them."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from cnl_ray.core.sentence import Entity
from cnl_ray.formats import fields
from cnl_ray.formats.containers.tables import decoded
from cnl_ray.formats.problems import Invalid, Place, shown
from cnl_ray.formats.readers.dialects import LENGTH, Dialect
from cnl_ray.formats.text.offsets import Body, Span, covered, same_text
from cnl_ray.formats.text.segmentation import Range

_PAIRS = ("span", "offset", "offsets", "position", "pos")
_FOR_TAGS = " For a tag on each word, pass --format tokens=FIELD,tags=FIELD."
_SHIFTS = ((0, 0), (0, 1), (-1, -1), (-1, 0))  # exclusive and inclusive, counted from 0 and from 1


def looks_like_spans(value: object, depth: int = 3) -> bool:
    """Whether a value is or holds a list of tags, or of items with two whole numbers."""
    if isinstance(value := decoded(value), dict):
        return depth > 0 and any(looks_like_spans(inner, depth - 1) for inner in value.values())
    if not (isinstance(value, list) and value and isinstance(first := value[0], list | dict)):
        return isinstance(value, list) and ({*map(str, value)} == {"O"} or any(str(t).startswith("B-") for t in value))
    numbers = sum(str(part).isdecimal() for part in (first.values() if isinstance(first, dict) else first))
    return numbers > 1 or (depth > 0 and looks_like_spans(first if isinstance(first, dict) else [*first], depth - 1))


def plain(items: list[Any], length: int) -> list[Entity]:
    """A short cut for faultless entities in our own layout, as most large corpora have them; none for any others."""
    rows = [map(i.get, Entity._fields) for i in items[: fields.MAX_DEPTH] if type(i) is dict and len(i) == 3]
    found = [Entity(s, e, fields.label(t)) for s, e, t in rows if t and type(s) is type(e) is int and 0 <= s < e]
    return found if len(found) == len(items) and all(entity.end <= length for entity in found) else []


def parse(items: object, dialect: Dialect, body: Body, place: Place, words: Sequence[Range] = ()) -> list[Span]:
    items = items.get("sc", items) if isinstance(items := decoded(items), dict) else items  # spaCy's span group
    if isinstance(items, dict) and items.keys().isdisjoint(dialect.start) and not _is_span(items, dialect):
        items = [{dialect.label[0]: label} | span for label in items for span in _of_one_type(items[label])]
    if isinstance(items, dict) and all(isinstance(column, list) for column in items.values()):  # as in `datasets`
        items = [dict(zip(items, row, strict=True)) for row in zip_longest(*items.values())]
    if not isinstance(items, list):
        raise Invalid(f"the spans must be a list, not {shown(items)}." + _FOR_TAGS * isinstance(items, str))
    if len(items) > fields.MAX_ENTITIES:
        raise Invalid(f"{len(items):,} entities in one record; the limit is {fields.MAX_ENTITIES:,}.")
    kept = [i for i in items if dialect.name != "prodigy" or fields.get(i, "answer", str) in ("", "accept")]
    if len(kept) < len(items):
        place.warn("not_gold", "spans that were not accepted are left out.")
    for item in kept:  # the list grows by the spans inside each
        kept += _inner(item, dialect) if isinstance(item, dict) else []
    return [span for spans in fields.each(lambda item: _spans(item, dialect, body, words), kept) for span in spans]


def _is_span(item: object, dialect: Dialect) -> bool:
    keys = item.keys() if isinstance(item, dict) else set()
    return bool(keys & set(dialect.label) and keys & {*dialect.start, *_PAIRS, "index"})


def _of_one_type(found: object) -> Iterator[fields.Record]:
    """Pairs of offsets or objects. CLUENER groups the pairs once more, by their text."""
    for quote, spans in found.items() if isinstance(found, dict) else [(None, found)]:
        for span in spans if isinstance(spans, list) else [spans]:
            yield span if isinstance(span, dict) else {"span": span, "text": quote}


def _inner(item: fields.Record, dialect: Dialect) -> list[fields.Record]:
    """The labelled spans that a span lists under any key."""
    found = [inner for value in item.values() if type(value) is list for inner in value if _is_span(inner, dialect)]
    if early := [inner for inner in found if _parts(inner, dialect)[0][0] < _parts(item, dialect)[0][0]]:
        raise Invalid(f"the inner span {shown(early[0])} starts before its outer one; count from the text's start.")
    return found


def _spans(item: object, dialect: Dialect, body: Body, words: Sequence[Range]) -> list[Span]:
    """One for each of the item's labels."""
    if isinstance(item, list) and len(item) == 3:
        return [Span(((fields.offset(item[0]), fields.offset(item[1])),), fields.label(item[2]))]
    if not isinstance(item, dict):
        raise Invalid(f"a span must be [start, end, label] or an object, not {shown(item)}.{_FOR_TAGS}")
    if "startOffset" in item and "start" in item:
        raise Invalid("the spans point into HTML or paragraphs; only the <Text> tag's plain text can be read.")
    quote = item["text"] if isinstance(item.get("text"), str) else None
    if words and "token_start" in item and "token_end" in item:  # Prodigy's, with an inclusive end
        first, last = fields.offset(item["token_start"]), fields.offset(item["token_end"])
        if 0 <= first <= last < len(words):
            item = {"start": words[first][0], "end": words[last][1]} | item
            quote = quote or covered(body, (words[first][0], words[last][1]))
        elif "start" not in item:
            raise Invalid(f"tokens {shown(first)}–{shown(last)} are not among the task's {len(words)}.")
    parts, labels = _parts(item, dialect), fields.required(item, *dialect.label, option="label")
    if quote is None and len(item) > 3:
        quote = _other_quote([value for value in item.values() if value is not labels], body, parts)
    labels = labels if isinstance(labels, list) and labels else [labels]
    return [Span(parts, fields.label(label), quote) for label in labels]


def _parts(item: fields.Record, dialect: Dialect) -> tuple[Range, ...]:
    if not any(key in item and not isinstance(item[key], list) for key in dialect.start):
        if isinstance(index := item.get("index"), list) and index:  # W2NER lists every token
            return tuple((at, at + 1) for at in sorted(set(map(fields.offset, index))))
        for pair in map(item.get, _PAIRS):
            if isinstance(pair, list) and len(pair) == 2:
                return ((fields.offset(pair[0]), fields.offset(pair[1])),)
    start = fields.offset(fields.required(item, *dialect.start, option="start"))
    end = fields.offset(fields.required(item, *dialect.end, option="end"))
    return ((start, start + end if next(filter(item.__contains__, dialect.end)) in LENGTH else end),)


def _other_quote(values: list[object], body: Body, parts: tuple[Range, ...]) -> str | None:
    """A field of any name is a quote where it holds what the span covers, in one way of counting or another."""
    texts = (covered(body, (parts[0][0] + left, parts[0][1] + right)) for left, right in _SHIFTS if len(parts) == 1)
    strings = [value for value in values if isinstance(value, str) and value.strip() and not value.isdecimal()]
    return next((value for text in texts for value in strings if same_text(text, value)), None)
