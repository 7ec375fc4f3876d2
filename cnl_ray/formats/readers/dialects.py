"""What each tool calls the parts of a record. The first row that fits a record reads it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from cnl_ray.formats.fields import Record, get
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Invalid, shown
from cnl_ray.formats.readers import label_studio

Keys = tuple[str, ...]

TEXTS = ("text", "data", "sentence", "content", "body", "document")
TOKENS = ("tokens", "tokenized_text", "words", "token", "sentence", "text")
_PRODIGY = ("spans", "answer", "_task_hash")
_LISTS = ("entities", "label", "labels", "annotations")  # doccano's, by project type and version
SPANS = (*_LISTS, "spans", "ner", "ents", "mentions", "entity_mentions", "entity_list")
TAGS = ("ner_tags", "tags", "ner_labels", "bio_tags")
_START = ("start", "start_offset", "start_idx", "start_char", "start_pos", "startOffset", "begin", "token_start")
LENGTH = ("length", "len")
_END = ("end", "end_offset", "end_idx", "end_char", "end_pos", "endOffset", "token_end")
_LABEL = ("entity_type", "labels", "tag", "category", "entity_group")


@dataclass(frozen=True)
class Dialect:
    name: str
    unit: type  # of the body: `list` where offsets count tokens, `str` where they count characters
    body: Keys
    spans: Keys
    marks: Keys = ()  # a record has one of these, or else one of `spans`
    inclusive: bool | None = None  # None where the file's evidence decides
    id: Keys = ("id",)
    doc_id: Keys = ("doc_id",)
    tagged: bool = False  # `spans` may hold a tag for each token instead
    tokenised: Keys = _PRODIGY  # a text with one of these has its own tokens in 'tokens'
    test: Callable[[Record], bool] | None = None  # for a tool whose keys do not tell
    start: Keys = (*_START, "offset")
    end: Keys = (*_END, *LENGTH)
    label: Keys = ("type", "entity_type", "label", *_LABEL)


def _has_only_tags(record: Record) -> bool:
    """A text beside its tokens and their tags is only there to be looked at."""
    shapes = {(type(found[0]), len(found)) for key in (*TAGS, *SPANS) if (found := get(record, key, list))}
    return bool(shapes) and shapes <= {(kind, len(get(record, "tokens", list))) for kind in (str, int)}


_TEXT = Dialect("text", str, TEXTS, SPANS, label=("label", "type", *_LABEL), tokenised=("tokens",))
_TOKENS = Dialect("token", list, TOKENS, (*TAGS, *SPANS), tagged=True)
NATIVE = Dialect("jsonl", list, ("tokens",), ("entities",), (), False, ("id", "orig_id"), ("doc_id", "org_id"))
_TASK = replace(_TEXT, name="label-studio", spans=("spans",), label=("labels",), tokenised=(), test=label_studio.fits)
_DOCCANO = replace(_TEXT, name="doccano", spans=_LISTS, tokenised=_PRODIGY)
_DOCCANO = replace(_DOCCANO, start=("start_offset", *_TEXT.start), end=("end_offset", *_TEXT.end))
DIALECTS = (
    Dialect("mentions", list, ("tokens",), ("entity_mentions",), inclusive=False, id=("sent_id",)),
    replace(_DOCCANO, marks=("Comments",)),  # an export repeats the imported file's other fields
    NATIVE,
    Dialect("w2ner", list, ("sentence",), ("ner",), id=(), doc_id=(), tagged=True),
    Dialect("gliner", list, ("tokenized_text",), ("ner",), inclusive=True),
    Dialect("dygie", list, ("sentences",), ("ner",), inclusive=True, id=(), doc_id=("doc_key",)),
    replace(_TOKENS, test=_has_only_tags),
    _TASK,
    replace(_TEXT, name="marked-text", spans=("PubTator mentions", "XML elements")),
    replace(_TEXT, name="prodigy", spans=("spans", *_LISTS), marks=_PRODIGY, tokenised=_PRODIGY),
    _DOCCANO,
    _TOKENS,
    _TEXT,
)


def candidates(options: Options) -> list[Dialect]:
    """The rows that may read a file, with the user's names in place of their own."""
    rows = [row for row in DIALECTS if row.name == options.name.replace("promptner", "jsonl")][-1:]
    if not rows and options.named:
        rows = [_TOKENS] if options.tokens or options.tags else [_TEXT] if options.text else [_TOKENS, _TEXT]
        rows = rows if options.spans else [_TASK, *rows]
    given = {"body": options.tokens or options.text, "spans": options.spans or options.tags.partition("+")[0]}
    given |= {"start": options.start, "end": options.end, "label": options.label}
    changes: dict[str, Any] = {key: (name,) for key, name in given.items() if name}
    return [replace(row, **changes) if changes or options.ends else row for row in rows or DIALECTS]


def of(record: Record, rows: list[Dialect]) -> tuple[Dialect, str]:
    """The record's dialect, and the key of its text or tokens."""
    for row in rows:
        if len(rows) == 1 or (row.test(record) if row.test else not record.keys().isdisjoint(row.marks or row.spans)):
            bodies = [key for key in row.body if isinstance(record.get(key), row.unit)]
            if bodies or row.test or len(rows) == 1:
                return row, (bodies or row.body)[0]
    raise Invalid(
        f"a record with the keys {shown(list(record))} is in no known format. A text must be a string, and tokens "
        "must be a list of strings; --format text=FIELD,spans=FIELD or tokens=FIELD,tags=FIELD names the fields."
    )
