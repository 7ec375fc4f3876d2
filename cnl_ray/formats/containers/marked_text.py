"""Records in a text file that holds its own labels: PubTator, inline XML, and words with a tag each."""

import html
import re
from collections.abc import Iterator
from itertools import chain, groupby

from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.problems import Invalid, Place, shown

Records = Iterator[tuple[Place, object]]

_PASSAGE = re.compile(r"[^\s|]+\|[ta]\|(.*)")
_RELATION = re.compile(r"[^\t]+\t[A-Za-z_-]+\t")
_TAGGED_WORD = re.compile(r"\S+([/_|])(?:O|[BIESLU]-[^\s/|]+)")
_STYLES = {"a", "b", "i", "u", "em", "strong", "sub", "sup", "code", "br", "w", "tok"}
_MARKUP = re.compile(r"<[?!][^<>]*>|<(/?)([^\W\d][\w:.-]*+)(\s[^<>]*?)?(/?)>")
_BESIDE_TEXT = re.compile(r"[^\s>] *<([\w:.-]++)[^<>]*(?<!/)>|</([\w:.-]+)>(?= *[^\s<])")
_TYPE = re.compile(r"""(?i)\s(?:type|label|sem|category|class)\s*=\s*["']?((?<=")[^"]+|(?<=')[^']+|[^\s"']+)""")
_LONGEST_ELEMENT = 100_000


def records(source: Source) -> Records | None:
    head, lines = source.head, list(filter(str.strip, source.head_lines[:100]))
    words = " ".join(lines).split()
    if _PASSAGE.match(head.lstrip()) and "|t|" in head:
        return _pubtator(source)
    marks = [found[1] for found in map(_TAGGED_WORD.fullmatch, words) if found]
    parts = min(word.count(marks[0]) for word in words) if marks else 0
    if (parts or len(marks) > 0.75 * len(words)) and len(words) > 2 * len(lines):  # or else a token a line
        return _tagged_words(source, marks[0], parts)
    names = [name for name in map("".join, _BESIDE_TEXT.findall(head)) if name not in _STYLES and f"</{name}>" in head]
    is_xml = 25 * len(names) > head.count("\n") and source.suffix not in (".md", ".html", ".htm")
    return _inline_xml(source, set(re.findall(r"<(\w[\w:.-]*)", head)) - {*names, *_STYLES}) if is_xml else None


def _pubtator(source: Source) -> Records:
    """Offsets run through the title, one character between, and the abstract."""
    lines = ((number, line) for number, line in source.lines() if line.strip() and not _RELATION.match(line))
    for name, group in groupby(lines, lambda row: re.split(r"[|\t]", row[1], maxsplit=1)[0]):
        numbers, rows = zip(*group, strict=True)
        text = "\n".join(found[1] for found in map(_PASSAGE.match, rows) if found)
        mentions = (row.split("\t")[1:] for row in rows if not _PASSAGE.match(row))
        spans = [dict(zip(("start", "end", "text", "label"), cells, strict=False)) for cells in mentions]
        fault = Invalid(f"{shown(rows[0])} follows no title of its own, such as '123|t|A title'.")
        yield source.place.at(numbers[0]), {"doc_id": name, "text": text, "PubTator mentions": spans} if text else fault


def _tagged_words(source: Source, mark: str, parts: int) -> Records:
    """Where every word has several `parts` after it, the last is its tag, as in Riga/NNP/B-LOC."""
    for number, line in source.lines():
        if words := [word.rsplit(mark, max(1, parts)) for word in line.split()]:
            tags = [word[-1] if word[1:] else None for word in words]
            fault = None in tags and Invalid(f"{shown(words[tags.index(None)][0])} has no tag after a {mark!r}.")
            yield source.place.at(number), fault or {"tokens": [word[0] for word in words], "ner_tags": tags}


def _inline_xml(source: Source, structure: set[str]) -> Records:
    """No XML parser fits: most such files have no root element, and a bare & in their text."""
    if structure:
        source.place.warn("ignored_markup", f"{shown(sorted(structure))} stand beside no text, so are no entities.")
    text, spans, opened, first = "", list[object](), list[tuple[str, str, int, int]](), 0
    for number, line in chain(source.lines(), [(0, "")]):
        at, first = 0, first if text.strip() else number
        for tag in _MARKUP.finditer(line):
            closes, name, attributes, is_empty = tag.groups("")
            text, at = text + html.unescape(line[at : tag.start()]), tag.end()
            if not name or is_empty or name in _STYLES or (name in structure and not opened):
                text += "\n" * (name in structure or name == "br")
            elif not closes:
                kind = _TYPE.search(attributes)
                opened.append((name, html.unescape(kind[1]) if kind else name, len(text), number))
            elif opened and opened[-1][0] == name:
                _, label, start, _ = opened.pop()
                spans.append({"start": start, "end": len(text), "label": label, "text": text[start:]})
            else:
                raise Invalid((number, f"{tag[0]} does not close the last open element. The rest cannot be read."))
        text += html.unescape(line[at:]) + (" " if opened else "\n")
        is_over = not line.strip() or len(text) > _LONGEST_ELEMENT
        if opened and is_over:
            raise Invalid((opened[-1][3], f"<{opened[-1][0]}> is never closed. The rest cannot be read."))
        if text.strip() and (is_over or (not opened and text.rstrip()[-1] in ".!?。")):
            yield source.place.at(first), {"text": text, "XML elements": spans}
            text, spans = "", []
