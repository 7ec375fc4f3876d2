"""Exports that appear whole or not at all, and replace nothing unasked."""

import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pyarrow.fs import FileType

from cnl_ray.core.errors import InputError
from cnl_ray.files import Location

IsExport = Callable[[Location], bool]  # of a folder format: whether a folder holds nothing but that format


@contextmanager
def staged(path: str, overwrite: bool, is_export: IsExport | None) -> Iterator[Path]:
    """A local path to write a file or a folder to; it is published, with any files beside it, on success."""
    if (target := Location.parse(path)).is_local:
        target = Location.parse(os.path.realpath(target.path))
    try:
        _check_free(target, overwrite, is_export)
        if target.is_local:
            Path(target.parent.path).mkdir(parents=True, exist_ok=True)
        # On a local disk the stage lies beside the target, so that publishing is a rename.
        stage = tempfile.TemporaryDirectory(".partial", ".", target.parent.path if target.is_local else None)
    except OSError as error:
        raise InputError(f"{target}: cannot write here: {error.strerror or error}.") from None
    with stage:
        (folder := Path(stage.name, "new")).mkdir()
        yield folder / target.name
        written = sorted(folder.iterdir(), key=lambda file: file.name == target.name)  # the corpus comes last
        for file in written:
            _check_free(target.parent / file.name, overwrite, is_export)
        for file in written:
            if target.is_local:
                _rename(file, Path(target.parent.path, file.name), Path(stage.name, "old"))
            elif file.is_file():
                Location.parse(file).copy_to(target.parent / file.name)
            else:
                _upload_folder(file, target.parent / file.name)


def _check_free(target: Location, overwrite: bool, is_export: IsExport | None) -> None:
    kind = target.info().type
    if kind == FileType.NotFound or (is_export and kind == FileType.Directory and not target.entries()):
        return
    if kind != (FileType.Directory if is_export else FileType.File):
        raise InputError(f"{target}: this format needs a {'folder' if is_export else 'file'}; choose another name.")
    if is_export and not is_export(target):
        raise InputError(f"{target}: the folder holds other files, so it is never replaced; choose another name.")
    if not overwrite:
        raise InputError(f"{target} exists already; choose another name or pass --overwrite.")


def _rename(new: Path, target: Path, old: Path) -> None:
    if new.is_file():
        with new.open("r+b") as file:
            os.fsync(file.fileno())
    elif target.exists():
        target.rename(old)
    try:
        new.replace(target)
    except BaseException:
        if old.exists():
            old.rename(target)
        raise


def _upload_folder(new: Path, target: Location) -> None:
    """Object stores cannot rename a folder: upload it under a hidden name, then move its files on the server."""
    hidden = target.parent / f".{target.name}.{uuid.uuid4().hex[:8]}.partial"
    names = [file.relative_to(new).as_posix() for file in sorted(new.rglob("*")) if file.is_file()]
    try:
        for name in names:
            hidden.filesystem.create_dir((hidden / name).parent.path)
            Location.parse(new / name).copy_to(hidden / name)
        target.delete()
        try:
            target.filesystem.create_dir(target.path)
            for name in names:
                target.filesystem.create_dir((target / name).parent.path)
                (hidden / name).move_to(target / name)
        except BaseException:
            target.delete()
            raise
    finally:
        hidden.delete()
