"""A path on a local disk or on any pyarrow file system, with writes that are whole or absent."""

from __future__ import annotations

import json
import os
import posixpath
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias
from urllib.parse import quote, unquote

import pyarrow as pa
from pyarrow import fs

from cnl_ray.core.errors import DamagedFile, InputError

Json: TypeAlias = dict[str, Any]  # a stored document or row, whose layout the docs give
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://")
_USER_INFO = re.compile(r"(?<=://)[^\s/:]*:[^\s@]*@(?:[^\s/]*@)?")  # a password may hold / and @, a name only @
_SECRET_OPTION = re.compile(r"(?i)[?&][\w-]*(?:secret|token|password|key|sig)[\w-]*=[^&\s]*")
_RESERVED = re.compile(r"[%?#\s]|[^\x00-\x7f]")
_CHUNK = 1 << 22
_STATUS_BYTES = 1024
_LARGEST_MOVE = 5 * 10**9  # on S3 a move is one CopyObject, which AWS limits


def without_secrets(text: str) -> str:
    """The text with credentials taken out of every URI in it."""
    if "://" not in text:
        return text
    text = _SECRET_OPTION.sub(lambda found: "?" if found[0][0] == "?" else "", _USER_INFO.sub("", text))
    return text.replace("?&", "?").removesuffix("?")


@cache
def _open(uri: str) -> tuple[fs.FileSystem, str]:
    try:
        return fs.FileSystem.from_uri(uri)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(without_secrets(f"{uri}: cannot open this storage: {error}")) from None


@dataclass(frozen=True)
class Location:
    filesystem: fs.FileSystem
    path: str
    origin: str = field(default="", repr=False)  # the URI up to its path; empty on a local disk
    origin_path: str = ""  # what `origin` stands for in `path`: a bucket, or nothing where it names a host
    options: str = field(default="", repr=False)  # the URI's query

    @classmethod
    def parse(cls, text: str | os.PathLike[str]) -> Location:
        text = os.fspath(text)
        if not _SCHEME.match(text):
            return cls(fs.LocalFileSystem(), os.path.abspath(Path(text).expanduser()))  # noqa: PTH100 keeps links
        filesystem, path = _open(text)
        if isinstance(filesystem, fs.LocalFileSystem):
            return cls(filesystem, path)
        return cls.on(filesystem, path, text)

    @classmethod
    def on(cls, filesystem: fs.FileSystem, path: str, uri: str) -> Location:
        """`path` is what the file system made of the URI."""
        address, _, options = uri.partition("?")
        origin, origin_path = address.rstrip("/"), path.rstrip("/")
        while "/" in origin_path and unquote(posixpath.basename(origin)) == posixpath.basename(origin_path):
            origin, origin_path = origin.rpartition("/")[0], origin_path.rpartition("/")[0]
        return cls(filesystem, path.rstrip("/"), origin, origin_path, options)

    def __truediv__(self, name: str) -> Location:
        return self._at(posixpath.join(self.path, name))

    def __str__(self) -> str:
        """Safe to show and to store: it holds no credentials."""
        return without_secrets(self.uri)

    @property
    def uri(self) -> str:
        """What `parse` reads back, credentials included."""
        if self.is_local:
            return self.path
        rest = _RESERVED.sub(lambda found: quote(found[0]), self.path.removeprefix(self.origin_path))
        return self.origin + rest + (f"?{self.options}" if self.options else "")

    def _at(self, path: str) -> Location:
        return replace(self, path=path)

    @property
    def is_local(self) -> bool:
        return not self.origin

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> Location:
        return self._at(posixpath.dirname(self.path))

    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self.info().type == fs.FileType.Directory)

    def entries(self, recursive: bool = False) -> list[fs.FileInfo]:
        """What the folder holds, sorted; nothing where it is missing."""
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return sorted(self.filesystem.get_file_info(selector), key=lambda entry: entry.path)

    def files(self, suffix: str = "", recursive: bool = False) -> list[Location]:
        """The folder's files, sorted, without hidden ones such as unfinished writes."""
        return [
            self._at(entry.path)
            for entry in self.entries(recursive)
            if entry.is_file and entry.base_name.endswith(suffix) and not entry.base_name.startswith(".")
        ]

    def open(self) -> pa.NativeFile:
        """A seekable binary file."""
        return self.filesystem.open_input_file(self.path)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    def read_json(self) -> Any:
        try:
            return json.loads(self.read_bytes())
        except ValueError as error:
            raise DamagedFile(f"{self}: is damaged ({error}).") from None

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        """A binary file that takes this name only once it is complete."""
        partial = self.parent / f".{self.name}.{uuid.uuid4().hex[:8]}.partial"
        try:
            if self.is_local:
                Path(self.parent.path).mkdir(parents=True, exist_ok=True)
                with Path(partial.path).open("wb") as file:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
            else:
                with self.filesystem.open_output_stream(partial.path, compression=None) as stream:
                    yield stream
            partial.move_to(self)
        except BaseException:
            with suppress(OSError):
                self.filesystem.delete_file(partial.path)
            raise

    def move_to(self, target: Location) -> None:
        if self.is_local or self.info().size <= _LARGEST_MOVE:
            return self.filesystem.move(self.path, target.path)
        try:
            with self.open() as source, self.filesystem.open_output_stream(target.path, compression=None) as sink:
                shutil.copyfileobj(source, sink, _CHUNK)
        except BaseException:
            target.delete()  # closing the stream has completed the upload of a part
            raise
        return self.delete()

    def write_bytes(self, data: bytes) -> None:
        if self.is_local:
            with self.writing() as file:
                file.write(data)
        else:  # an object store shows a single upload whole or not at all
            with self.filesystem.open_output_stream(self.path, compression=None) as stream:
                stream.write(data)

    def write_json(self, value: object) -> None:
        self.write_bytes(json.dumps(value, ensure_ascii=False, indent=1).encode() + b"\n")

    def write_status(self, value: object) -> None:
        """JSON that is read while it is rewritten. Arrow asks S3 for a file's size first, so that must not change."""
        self.write_bytes(json.dumps(value).encode().ljust(_STATUS_BYTES))

    def copy_to(self, target: Location) -> None:
        """Copy a file, or a folder's files, each of them whole or not at all."""
        if self.is_folder():
            for file in self.files(recursive=True):
                file.copy_to(target / posixpath.relpath(file.path, self.path))
            return
        with self.open() as source, target.writing() as sink:
            shutil.copyfileobj(source, sink, _CHUNK)

    def delete(self) -> None:
        """Remove the file or the folder, if it is there."""
        with suppress(FileNotFoundError):
            if self.is_folder():
                self.filesystem.delete_dir(self.path)
            elif self.exists():
                self.filesystem.delete_file(self.path)
