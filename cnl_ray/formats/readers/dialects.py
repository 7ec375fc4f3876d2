"""What each tool calls the parts of a record. The first row that fits a record reads it."""

from dataclasses import dataclass, replace

from cnl_ray.formats.fields import Record
from cnl_ray.formats.options import Options

Keys = tuple[str, ...]

TEXTS = ("text", "data", "sentence", "content", "body", "document")
TOKENS = ("tokens", "tokenized_text", "words", "token", "sentence", "text")
PRODIGY = ("spans", "answer", "_task_hash")
_DOCCANO = ("entities", "label", "labels", "annotations")  # by project type and version
SPANS = (*_DOCCANO, "spans", "ner", "ents", "mentions", "entity_mentions", "entity_list")
_TAGS = ("ner_tags", "tags", "ner_labels", "bio_tags")
_START = ("start", "start_offset", "start_idx", "start_char", "start_pos", "startOffset", "begin", "token_start")
_END = ("end", "end_offset", "end_idx", "end_char", "end_pos", "endOffset", "token_end")
_LABEL = ("entity_type", "labels", "tag", "category", "entity_group", "entity")


@dataclass(frozen=True)
class Dialect:
    name: str
    unit: type  # of the body: `list` where offsets count tokens, `str` where they count characters
    body: Keys
    spans: Keys  # or tags, one for each token
    marks: Keys = ()  # a record has one of these, or else one of `spans`
    inclusive: bool | None = None  # None where the file's evidence decides
    id: Keys = ("id",)
    doc_id: Keys = ("doc_id",)
    meta: str = ""  # the field that holds what our own export added to a text
    start: Keys = _START
    end: Keys = _END
    label: Keys = ("type", "entity_type", "label", *_LABEL)

    def body_key(self, record: Record) -> str | None:
        return next((key for key in self.body if isinstance(record.get(key), self.unit)), None)

    def fits(self, record: Record) -> bool:
        return not record.keys().isdisjoint(self.marks or self.spans) and self.body_key(record) is not None


_TEXT = Dialect("text", str, TEXTS, SPANS, label=("label", "type", *_LABEL))
_LISTS = Dialect("tokens", list, TOKENS, (*_TAGS, *SPANS))
_DOCCANO_ROW = replace(
    _TEXT, name="doccano", spans=_DOCCANO, start=("start_offset", *_START), end=("end_offset", *_END)
)
_NATIVE = Dialect("jsonl", list, ("tokens",), ("entities",), (), False, ("id", "orig_id"), ("doc_id", "org_id"))
LABEL_STUDIO = replace(_TEXT, name="label-studio", label=("labels",))
DIALECTS = (
    Dialect("mentions", list, ("tokens",), ("entity_mentions",), inclusive=False, id=("sent_id",)),
    replace(_DOCCANO_ROW, name="doccano export", marks=("Comments",)),  # it repeats the imported file's other fields
    _NATIVE,
    Dialect("w2ner", list, ("sentence",), ("ner",), id=(), doc_id=()),
    Dialect("gliner", list, ("tokenized_text",), ("ner",), inclusive=True),
    Dialect("dygie", list, ("sentences",), ("ner",), inclusive=True, id=(), doc_id=("doc_key",)),
    replace(_TEXT, name="prodigy", spans=("spans", *_DOCCANO), marks=PRODIGY, meta="meta"),
    _DOCCANO_ROW,
    _LISTS,
    _TEXT,
    replace(_NATIVE, name="promptner"),
)


def candidates(options: Options) -> list[Dialect]:
    """The rows that may read a file, with the user's names in place of their own."""
    rows = [row for row in DIALECTS if row.name == options.name]
    if not rows and options.named:
        rows = [_TEXT] if options.text and not options.tokens else [_LISTS] if options.tokens else [_LISTS, _TEXT]
    names = {"body": options.tokens or options.text, "spans": options.spans or options.tags.partition("+")[0]}
    names |= {"start": options.start, "end": options.end, "label": options.label}
    return [replace(row, **{key: (name,) for key, name in names.items() if name}) for row in rows or DIALECTS]  # type: ignore[arg-type]
