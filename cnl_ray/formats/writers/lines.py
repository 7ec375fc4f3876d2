"""Plain text: columns of tags, and three lines a sentence."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from cnl_ray.core.sentence import Sentence
from cnl_ray.formats.origins import marks_of
from cnl_ray.formats.text import tags
from cnl_ray.formats.writers.common import Losses, text_file

_NOT_IN_A_CELL = re.compile(r"^[\s\ufeff]|\s$|[\t\r\n]|^-(?=DOCSTART)")
_NOT_IN_A_SPAN = re.compile(r"[\s|]")


def columns(scheme: str, sentences: Iterable[Sentence], path: Path, losses: Losses, indexed: bool = False) -> None:
    """Every line needs as many layers as the deepest sentence, so the lines wait on disk until that is known."""
    depth = 2 if indexed else 1
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n", dir=path.parent) as spool:
        for sentence in sentences:
            tokens = [_NOT_IN_A_CELL.sub("_", token) for token in sentence.tokens]
            if tuple(tokens) != sentence.tokens:
                losses["a tab, a line break or white space at the edge of a token is written as '_'"] += 1
            if any(map(tags.FORMULA.match, tokens)):
                losses["a token that a spreadsheet would compute gets a ' before it, which cnl-ray reads past"] += 1
                tokens = ["'" * bool(tags.FORMULA.match(token)) + token for token in tokens]
            entities = [e._replace(type=losses.label(e.type, tags.JOINER)) for e in sentence.entities]
            layers = [tags.encode(layer, len(tokens), scheme) for layer in tags.layers(entities)]
            depth = max(depth, len(layers))
            if indexed:  # the rest of its comment; no token begins with a tab
                spool.write("\tcnl-ray" + (f"\t{marks['origin']}\n" if (marks := marks_of(sentence)) else "\n"))
            spool.write("\n".join(map("\t".join, zip(tokens, *layers, strict=True))) + "\n\n")
        spool.seek(0)
        with text_file(path) as file:
            index = 0
            for line in spool:
                index = 0 if line[0] in "\t\n" else index + 1
                if indexed and line != "\n":
                    file.write(f"{index}\t" if index else "#")
                file.write(line[:-1] + "\tO" * (depth - line.count("\t")) + "\n" if index else line)


def three_line(sentences: Iterable[Sentence], path: Path, losses: Losses) -> None:
    with text_file(path) as file:
        for sentence in sentences:
            tokens = tuple("\xa0".join(token.lstrip("\ufeff").split()) or "_" for token in sentence.tokens)
            if tokens != sentence.tokens:
                losses["white space in a token is written as a no-break space, and a blank token as '_'"] += 1
            spans = (f"{start},{end} {losses.label(label, _NOT_IN_A_SPAN)}" for start, end, label in sentence.entities)
            file.write(f"{' '.join(tokens)}\n{'|'.join(spans)}\n\n")
