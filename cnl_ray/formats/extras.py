"""What a user may bring beside a corpus: unlabelled text, and lists of names."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.formats import fields, reading
from cnl_ray.formats.containers import marked_text, tables
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.origins import marked
from cnl_ray.formats.problems import Invalid, Place, Problems, shown
from cnl_ray.formats.readers import columns, dialects, docbin, records, spans, three_line, webanno
from cnl_ray.formats.text import wrapping
from cnl_ray.formats.text.documents import Document, Item, attempt
from cnl_ray.formats.text.segmentation import tokenised_bias

_TYPES = ("type", "label", "entity_type", "tag", "category", "class", "entity type")
_NAMES = ("name", "text", "entity", "mention", "pattern", "entity_name", "entity name")
TEXTS, _LISTS = ("text", "sentence", "content", "body"), (*dialects.TOKENS, "sentences")
_HEADER = re.compile(r'[\w "#]{0,30}(?:[\t,;|](?!\d)[\w"][\w "#]{0,30})+\n')
# Prose can look like labels, but seldom so.
_LABELS = re.compile(r'(?m)[\t ,;|]"?(?:O|[BI]-[A-Z][\w.-]+)"?(?:[\t,;|]|$)|\t(?i:other|out)$|^\d+,\d+ .+\n\n')
_BROKEN_WORD = re.compile(r"(?<=\w)-\n *")
Split = Callable[[str], list[str]]


def read_text(
    path: str,
    format: str | None = None,
    *,
    problems: Problems | None = None,
    split_anew: Callable[[Sentence], Sentence] | None = None,
    named: bool = False,
) -> Iterator[Sentence]:
    """Stream sentences without entities, from lines of text, a field of records, or a labelled corpus.

    With `named`, one that has no id gets its place in the input.
    """
    for sentence in reading.stream(path, format, problems or Problems(), text, split_anew=split_anew, named=named):
        yield marked(replace(sentence, entities=()) if sentence.entities else sentence, None)


def text(source: Source) -> Iterator[Item]:
    if reader := corpus_reader(source):
        yield from reader(source)
    elif found := records.structured(source) or table(source) or marked_text.records(source):
        for place, record in found:
            yield from attempt(place, _field, record, source, place)
    elif is_prose(source):
        bias, width = tokenised_bias(source.head_lines), wrapping.width_of(source.head_lines)
        source.place.read_as("plain text" + ", in wrapped paragraphs" * bool(width))
        for lines in wrapping.paragraphs(islice(source.lines(), _header_lines(source), None), width):
            body = _BROKEN_WORD.sub("-", "\n".join(lines.values())).replace("\n", " ")
            yield source.place.at(min(lines)), Document(body, bias=bias, wrapped=bool(width))


def corpus_reader(source: Source) -> reading.Reader | None:
    reader, head = reading.recognise(source), source.head
    has_labels = reader in (columns.read, three_line.read) and 9 * len(_LABELS.findall(head)) > head.count("\n")
    return reader if has_labels or reader in (docbin.read, webanno.read) else None


def is_prose(source: Source) -> bool:
    """Of a file that holds no records."""
    head = source.head
    if source.batch and (source.suffix == ".ann" or (source.stem == "README" and head.startswith("---"))):
        return False
    if _HEADER.match(head) or 2 * sum("\t" in line.strip() for line in source.head_lines) > head.count("\n"):
        source.place.warn("unread_field", "this looks like a table but is read as prose; see --format text=COLUMN.")
    return True


def table(source: Source, verbatim: bool = False) -> Iterator[tuple[Place, object]] | None:
    header = tables.find_header(source, source.options.named or (*TEXTS, "tokens"), dialects.TEXTS)
    is_sheet = source.location.name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))
    # Prose has commas too, so a file of another name needs a first line that no sentence is like.
    is_header = header and (header.separator == "\t" or "id" in header.names or _HEADER.match(source.head))
    if header and (is_sheet or source.options.named or (is_header and header.separator == tables.separator_of(source))):
        return tables.records(source, header, (*dialects.TEXTS, source.options.text), verbatim)
    if source.options.named or (is_sheet and (tables.separator_of(source) or _HEADER.match(source.head))):
        raise Invalid(f"no column is called {source.options.text or 'text'!r}; choose one: --format text=COLUMN.")
    if source.suffix == ".csv" and all(len(tables.cells(line, ",")) == 1 for line in source.head_lines):
        return tables.records(source, tables.Header(_header_lines(source), "\t", ["text"]), ["text"], verbatim)
    return None


def _header_lines(source: Source) -> int:
    """One where a sheet of one column has a word or two above its sentences."""
    first, *rest = [line.strip('" \t') for line in source.head_lines[:100]]
    is_short = 2 * sum(len(line) > 1.5 * len(first) for line in rest) >= len(list(filter(None, rest))) > 0
    if is_header := is_short and source.suffix in (".csv", ".tsv") and bool(re.fullmatch(r"\w+(?: \w+)?", first)):
        source.place.at(1).warn("title_row", f"{shown(first)} is read as the header of the only column.")
    return int(is_header)


def _field(value: object, source: Source, place: Place) -> list[Item]:
    is_bare = isinstance(value, str) or (isinstance(value, list) and set(map(type, value)) == {str})
    record = {"text": value} if is_bare else records.as_object(value, source.options)
    record = record | fields.get(record, "data", dict)  # a Label Studio task
    lists = [key for key in _LISTS if type(value := record.get(key)) is list and dict not in map(type, value)]
    texts = [key for key in (*TEXTS, *dialects.TEXTS) if key in record]
    if not (keys := source.options.named or (lists if "tokens" in lists else texts) or lists):
        raise Invalid(f"a record with the keys {shown(list(record))} has no 'text'; name it with --format text=FIELD.")
    place.read_as(f"records: the text in {keys[0]!r}")
    name, doc_id = fields.identifier(record, "id"), fields.identifier(record, "doc_id")
    if not isinstance(body := fields.required(record, keys[0]), list):
        body = [fields.text(body, repr(keys[0]))]
    elif "token" in keys[0] or 2 * sum(isinstance(part, list) or " " in str(part) for part in body) <= len(body):
        return [(place, Document(fields.tokens(body), (), name, doc_id))]
    parts = (fields.tokens(part) if isinstance(part, list) else fields.text(part, "a text") for part in body)
    return [(place, Document(part, doc_id=doc_id or name)) for part in parts]


def read_names(
    path: str, types: Collection[str] | None, split: Split, problems: Problems, format: str | None = None
) -> Iterator[Sentence]:
    """Each name as a sentence. `types` are those that the corpus has, and `split` tokenises as it does."""

    def check(sentence: Sentence) -> None:
        if types is not None and (unknown := sorted({entity.type for entity in sentence.entities}.difference(types))):
            raise Invalid(f"the corpus has no type {shown(unknown[0])}, only {', '.join(sorted(types))}.")
        if sentence.crosses:
            raise Invalid("its entities cross, so neither can replace a mention.")

    return reading.stream(path, format, problems, lambda source: _names(source, split, types or ()), check)


def _names(source: Source, split: Split, types: Collection[str]) -> Iterable[Item]:
    """Rows of a type and a name, or else labelled records whose entities are the names."""
    kinds, names = [source.options.label or "type", *_TYPES], [source.options.text or "name", *_NAMES]

    def name(value: object, place: Place) -> list[Item]:
        if not isinstance(value, list):
            record = records.as_object(value, source.options)
            value = [fields.required(record, *kinds, option="label"), fields.required(record, *names, option="text")]
        if len(value) < 2 or any(value[2:]) or not (tokens := split(fields.text(value[1], "a name").strip())):
            raise Invalid(f"expected a type, a tab and a name, and found {shown(value)}.")
        return [(place, Document(tokens, entities=[Entity(0, len(tokens), fields.label(value[0]))]))]

    first = [record for _, record in islice(records.structured(source) or (), 1) if isinstance(record, dict)]
    if first and (spans.looks_like_spans(first[0]) or not any(fields.get(first[0], key, str) for key in kinds)):
        return records.read(source)
    source.place.read_as("rows of a type and a name")
    rows = records.structured(source)
    if (header := tables.find_header(source, names, kinds)) and set(kinds).intersection(header.names):
        rows = rows or tables.records(source, header, header.names)
    return (item for place, row in rows or _pairs(source, types) for item in attempt(place, name, row, place))


def _pairs(source: Source, types: Collection[str]) -> Iterator[tuple[Place, list[str]]]:
    """Rows without a header, with the type first. Types are the corpus's, in capitals, or repeat; names are not."""
    mark = "\t" if "\t" in source.head else min(",;|", key=f"{source.head},;|".index)
    rows = [row for line in source.head_lines if len(row := tables.cells(line.rstrip(), mark)) > 1]
    first, second = (Counter(row[at].strip() for row in rows) for at in (0, 1))
    fit = [sum(4 * (c in types) + c.isupper() + (cells[c] > 1) for c in cells.elements()) for cells in (first, second)]
    is_prose = mark == "," and not re.search(r",\S", source.head) and second.keys().isdisjoint(types)
    if is_prose and rows and 2 * fit[0] <= len(rows):
        raise Invalid((1, f"expected a type before each name; {shown(rows[0][0])} seems part of a name."))
    if is_swapped := fit[1] > fit[0] and not is_prose:
        source.place.warn("swapped_columns", "the second column holds the types, so the first is read as the names.")
    for number, line in source.lines():
        if line.replace(mark, "").strip():
            row = tables.cells(line.rstrip(), mark)
            yield source.place.at(number), row[1::-1] + row[2:] if is_swapped else row
