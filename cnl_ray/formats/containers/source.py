"""One input file as text, whatever its encoding and line ends."""

import gzip
import io
import posixpath
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import chardet

from cnl_ray.files import Location
from cnl_ray.formats.fields import MAX_RECORD_CHARACTERS, TOO_LARGE
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Invalid, Place

_HEAD_BYTES = 1 << 17
# Only these tell themselves apart. A guess among older encodings would change names without a word.
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")


@dataclass
class Source:
    location: Location
    place: Place
    options: Options
    batch: Container[str] = ()  # the paths of all files of its folder or glob; none where the user named it

    @property
    def stem(self) -> str:
        return posixpath.splitext(self.location.name)[0]

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.location.name)[1].lower()

    def beside(self, suffix: str) -> Self | None:
        """The file of the same name with another suffix, in either letter case."""
        for spelling in (suffix, suffix.upper()):
            if (location := self.location.parent / (self.stem + spelling)).exists():
                name = posixpath.splitext(self.place.file)[0] + spelling if location.is_local else str(location)
                return replace(self, location=location, place=self.place._replace(file=name))
        return None

    @contextmanager
    def _bytes(self) -> Iterator[Any]:
        try:
            with io.BufferedReader(self.location.open(), _HEAD_BYTES) as file:
                yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise Invalid("the gzip data is damaged or cut off.") from None
        except PermissionError:
            raise Invalid("there is no permission to read this file.") from None
        except UnicodeError:
            raise Invalid(f"the file begins as {self.encoding.upper()} but is damaged or cut off.") from None

    @cached_property
    def start(self) -> bytes:
        with self._bytes() as file:
            return bytes(file.read(_HEAD_BYTES))

    @cached_property
    def encoding(self) -> str:
        found = chardet.detect(self.start, max_bytes=4096, include_encodings=_UNICODE, no_match_encoding="utf-8")
        return self.options.encoding or found["encoding"] or "utf-8"

    @cached_property
    def head(self) -> str:
        """The start of the text, for recognising its format."""
        return _with_plain_line_ends(self.start.decode(self.encoding, "replace"))

    @property
    def head_lines(self) -> list[str]:
        lines = self.head.split("\n")
        return lines[:-1] if len(self.start) == _HEAD_BYTES and len(lines) > 1 else lines

    @property
    def not_text(self) -> str | None:
        """Why the file is no text, where it is none."""
        if self.start.startswith(b"PK\x03\x04"):
            return "this is a ZIP archive or a spreadsheet; unpack it, or save the sheet as tab-separated text."
        sample = self.head[:4096]
        return "this is a binary file in no known format." if sample.count("\0") > 4 + len(sample) / 50 else None

    @contextmanager
    def open(self, newline: str | None = "") -> Iterator[io.TextIOWrapper]:
        """Bytes that are not UTF-8 come through as surrogates, so that validation can name their line."""
        if self.not_text:
            raise Invalid(self.not_text)
        with self._bytes() as file:
            yield io.TextIOWrapper(file, self.encoding, "surrogateescape", newline)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines without their ends, split in batches since that is several times faster."""
        count = 0
        with self.open() as file:
            while text := file.read(_HEAD_BYTES) + file.readline(MAX_RECORD_CHARACTERS + 1):
                text += file.readline(MAX_RECORD_CHARACTERS + 1) if text.endswith("\r") else ""
                lines = _with_plain_line_ends(text).removesuffix("\n").split("\n")
                if len(lines[-1]) > MAX_RECORD_CHARACTERS:
                    raise Invalid((count + len(lines), TOO_LARGE))
                yield from enumerate(lines, count + 1)
                count += len(lines)


def _with_plain_line_ends(text: str) -> str:
    """Python's csv module on Windows ends lines with \\r\\r\\n, which is one line end."""
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
