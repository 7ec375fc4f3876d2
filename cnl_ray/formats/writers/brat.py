"""A brat folder: a text of one sentence a line for each document, with its annotations."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Location
from cnl_ray.formats.containers.discovery import BRAT_TOKENS
from cnl_ray.formats.origins import marks_of
from cnl_ray.formats.writers.common import Losses, render, text_file

_FORBIDDEN = re.compile(r"[^\w-]", re.ASCII)  # by brat in a type; `visual.conf` holds what it shows
_LINE_BREAK = re.compile(r"[^\S ]|\ufeff")
_SENTENCES_A_FILE = 100
_SETTINGS = "[relations]\n<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>\n\n[events]\n\n[attributes]\n"


def is_export(folder: Location) -> bool:
    names = {entry.base_name if entry.is_file else "" for entry in folder.entries()}
    stems = {name.removesuffix(".ann") for name in names if name.endswith(".ann")}
    expected = {stem + suffix for stem in stems for suffix in (".ann", ".txt", BRAT_TOKENS)}
    return names <= expected | {"annotation.conf", "visual.conf", ".stats_cache", ".DS_Store"}


def _free_name(wanted: str, taken: set[str]) -> str:
    """A name that is safe as a file's, also where the file system ignores letter case."""
    name = re.sub(r"[^\w.-]|^\.", "_", unicodedata.normalize("NFC", wanted)).encode()[:200].decode(errors="ignore")
    while name.casefold() in taken:
        name = f"{name[:50]}-{len(taken)}"
    taken.add(name.casefold())
    return name


def write(sentences: Iterable[Sentence], path: Path, losses: Losses, types: Iterable[str] = ()) -> None:
    path.mkdir()
    names, taken = dict[str | tuple[str, int], str](), set[str]()
    for label in sorted(types):
        losses.label(label, _FORBIDDEN)
    characters, spans_so_far, loose = Counter[str](), Counter[str](), Counter[str]()
    for sentence in sentences:
        stem = marks_of(sentence).get("origin", "sentences")
        part = loose[stem] // _SENTENCES_A_FILE + 1
        key = sentence.doc_id or (stem, part)
        loose[stem] += not sentence.doc_id
        name = names[key] = names.get(key) or _free_name(sentence.doc_id or f"{stem}-{part:05}", taken)
        text, tokens, spans = render(sentence, losses)
        if _LINE_BREAK.search(text):
            losses["tabs, line breaks and other special spaces inside tokens are written as spaces"] += 1
            text = _LINE_BREAK.sub(" ", text)
        annotations, at = "", characters[name]
        for number, (start, end, label) in enumerate(spans, spans_so_far[name] + 1):
            annotations += f"T{number}\t{losses.label(label, _FORBIDDEN)} {at + start} {at + end}\t{text[start:end]}\n"
        characters[name], spans_so_far[name] = at + len(text) + 1, spans_so_far[name] + len(spans)
        kept = json.dumps({"doc_id": sentence.doc_id, "cnl_ray_tokens": [text[start:end] for start, end in tokens]})
        for suffix, content in ((".txt", text + "\n"), (".ann", annotations), (BRAT_TOKENS, kept + "\n")):
            with text_file(path / (name + suffix), append=True) as file:
                file.write(content)
    with text_file(path / "annotation.conf") as file:
        file.write("\n".join(["[entities]", *sorted(losses.labels), "", _SETTINGS]))
    if renamed := {written: label for written, label in losses.labels.items() if written != label}:
        shown = "".join(f"{written} | {label.replace('|', '¦')}\n" for written, label in renamed.items())
        (path / "visual.conf").write_text(f"[labels]\n{shown}\n[drawing]\n", encoding="utf-8")
        for name in names.values():  # a reviewer may use any label in any document
            with text_file(path / (name + BRAT_TOKENS), append=True) as file:
                file.write(json.dumps({"cnl_ray_tokens": [], "labels": renamed}) + "\n")
