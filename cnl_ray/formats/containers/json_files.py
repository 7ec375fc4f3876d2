"""Records in JSON lines or in a JSON array, streamed, each with its line."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain

import pyjson5

from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.fields import MAX_RECORD_CHARACTERS, TOO_LARGE
from cnl_ray.formats.problems import Invalid, Place, shown

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_OBJECT = re.compile(r"""(?:\[\s*)?\{\s*["'][^"'\n]*["']\s*:""")
_STRINGS = re.compile(rf'(?:\[\s*){{1,2}}{_STRING}\s*(?:,\s*["{{]|\]\s*$)')
_WHOLE_LINE = re.compile(r"\{.*\}[ \t]*(?:\n|$)|\{.+[^\[,:\s]\s*\n\s*\{")  # an object, whole or followed by the next
_LIST_A_LINE = re.compile(rf'\[\s*{_STRING}\s*,\s*\{{|\[".*\]\s*\n\s*\[')  # spaCy's pairs, or tokens
_PIECE = 4096
_CUT_OFF = "the JSON stops in the middle of a record; was the file cut off?"
_TOO_DEEP = "the JSON is nested too deeply."


def recognise(source: Source) -> bool:
    # A few lines may come first, such as a comment or a code fence: they get a message of their own.
    lines = [line.strip() for line in source.head_lines if line.strip()][:8]
    if any(_OBJECT.match("\n".join(lines[first:])) for first in range(4)) or _STRINGS.match(source.head.lstrip()):
        return True
    return "".join(lines) in ("[]", "{}") or (".json" in source.suffix and any(line[0] in '["' for line in lines[:4]))


def records(source: Source) -> Iterator[tuple[Place, object]]:
    """A line that is no JSON comes as an `Invalid`, so that reading can go on after it."""
    head = source.head.lstrip()
    if head.startswith(("[", "{")) and not (_WHOLE_LINE.match(head) or _LIST_A_LINE.match(head)):
        yield from _streamed(source)
        return
    for number, line in source.lines():
        if line := line.lstrip("\ufeff").strip():  # files joined with `cat` keep their byte-order marks
            try:
                record = json.loads(line)
            except json.JSONDecodeError as error:
                record = Invalid(_cause(line[error.pos :].strip(), error.msg))
            except (ValueError, RecursionError) as error:
                record = Invalid(_TOO_DEEP if isinstance(error, RecursionError) else "a number here is too long.")
            yield source.place.at(number), record


def _cause(rest: str, message: str) -> str:
    if not rest or message.startswith("Unterminated"):
        return _CUT_OFF
    if rest.startswith(("//", "/*", "#")):
        return "JSON allows no comments; remove this one."
    return f"not valid JSON at {shown(rest[:30])}: {message.removesuffix(' at').lower()}."


def _streamed(source: Source) -> Iterator[tuple[Place, object]]:
    """pyjson5 takes one value at a time from a stream, and allows the NaN that Python writes."""
    place, line, size, count, in_array = source.place, 1, 0, 0, False

    def pieces() -> Iterator[str]:
        nonlocal line, size
        with source.open(newline=None) as file:
            while piece := file.readline(_PIECE):
                if (size := size + len(piece)) > MAX_RECORD_CHARACTERS:
                    raise Invalid((place.line, TOO_LARGE))
                yield piece
                line += piece.endswith("\n")

    characters = chain.from_iterable(pieces())
    for character in characters:
        if character == ("]" if in_array else "["):
            in_array = not in_array
        elif character not in ",\ufeff" and not character.isspace():
            place, size = source.place.at(line, count := count + 1), _PIECE
            try:
                yield place, pyjson5.decode_callback(partial(next, chain(character, characters), None), 200, some=True)
            except pyjson5.Json5DecoderException as error:
                causes = {pyjson5.Json5EOF: _CUT_OFF, pyjson5.Json5NestingTooDeep: _TOO_DEEP}
                cause = causes.get(type(error), f"not valid JSON at {shown(getattr(error, 'character', ''))}.")
                raise Invalid((line, f"{cause} The rest of the file cannot be read.")) from None
    if in_array:
        raise Invalid((line, "the JSON array never closes; was the file cut off?"))
