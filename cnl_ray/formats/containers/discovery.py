"""From a path that the user gave to the files it means."""

import glob
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from pyarrow.fs import FileType

from cnl_ray.core.errors import InputError
from cnl_ray.files import Location, without_secrets
from cnl_ray.formats.containers.source import Source
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Place, Problems

BRAT_TOKENS = ".cnl-ray"  # our exports keep each line's tokens in a third file, which brat ignores
_COMPANIONS = (".conf", "_config.xml", "_SUCCESS", BRAT_TOKENS)


def find_sources(path: str, options: Options, problems: Problems) -> Iterator[Source]:
    """The files of a file, folder or glob, in name order."""
    name = without_secrets(path)
    if not path or "\0" in path:
        raise InputError(f"{name!r} is not a path.")
    try:
        kind = (root := Location.parse(path)).info().type
        if kind == FileType.Unknown:
            raise InputError(f"{name}: this is a pipe or a device; save its content to a file first.")
        if kind == FileType.NotFound and not glob.has_magic(root.path):
            raise InputError(f"{name}: no such file or folder.")
        files = {} if kind == FileType.File else {f.path: f for f in (_files if root.is_folder() else _glob)(root)}
    except (OSError, UnicodeError) as error:
        raise InputError(without_secrets(f"{name}: cannot be read: {error}")) from None
    if kind == FileType.File:
        yield Source(root, Place(problems, name), options)
    elif not files:
        raise InputError(f"{name}: {'the folder has no files' if kind == FileType.Directory else 'no file matches'}.")
    relative = root.is_local and "://" not in path and not path.startswith(("/", "~"))
    for key in sorted(key for key in files if not key.endswith(_COMPANIONS)):
        if key.endswith("/profile.json") and key.removesuffix("profile.json") + "train-00000.parquet" in files:
            continue  # of a run's gold/
        name = posixpath.relpath(key) if relative else str(files[key])
        yield Source(files[key], Place(problems, name), options, files)


def _files(folder: Location) -> Iterator[Location]:
    if (folder / "run.json").exists() and (folder / "silver").is_folder():
        raise InputError(f"{folder}: this is a whole run folder; its sentences are in {folder / 'silver'}/ and gold/.")
    for entry in folder.entries():
        if not (entry.base_name.startswith(".") or entry.base_name == "__MACOSX"):
            found = folder / entry.base_name
            yield from _files(found) if entry.type == FileType.Directory else [found] if entry.is_file else []


def _glob(pattern: Location) -> Iterator[Location]:
    from fsspec.implementations.arrow import ArrowFSWrapper

    folder = pattern
    while not folder.exists() and folder.name:  # a folder that exists is meant literally, as "data [1]" is
        folder = folder.parent
    rest = re.sub(r"\*\*(?=[^/])|(?<=[^/])\*\*", "*", pattern.path.removeprefix(folder.path))
    for path in ArrowFSWrapper(folder.filesystem).glob(glob.escape(folder.path) + rest):
        if "/." not in "/" + path.removeprefix(folder.path):
            yield from _files(match) if (match := replace(folder, path=path)).is_folder() else [match]
