"""Files that a full disk or a broken copy has cut short, and the way back from them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from cnl_ray.core.errors import DamagedFile, InputError
from cnl_ray.files import Location

_SIZE_BYTES = 8  # a safetensors file begins with the size of its header


@contextmanager
def remedied(way_back: str) -> Iterator[None]:
    try:
        yield
    except DamagedFile as error:
        raise InputError(f"{error} {way_back}") from None
    except FileNotFoundError as error:
        raise InputError(f"{str(error).partition('. Detail')[0]}: it is gone. {way_back}") from None


def damaged_files(folder: Location) -> list[Location]:
    """Among its JSON and its weights, at any depth."""
    return [file for file in folder.files(recursive=True) if not _is_whole(file)]


def require_whole(folder: Location) -> None:
    for file in damaged_files(folder):
        raise DamagedFile(f"{file}: is damaged or cut short.")


def _is_whole(file: Location) -> bool:
    try:
        if file.name.endswith(".json"):
            file.read_json()
        return not file.name.endswith(".safetensors") or _has_every_tensor(file)
    except (ValueError, LookupError, TypeError, AttributeError):
        return False


def _has_every_tensor(file: Location) -> bool:
    """By the header alone, since the file may lie on an object store."""
    with file.open() as stream:
        header_bytes = int.from_bytes(stream.read(_SIZE_BYTES), "little")
        if (data_bytes := stream.size() - _SIZE_BYTES - header_bytes) < 0:
            return False
        header = json.loads(stream.read(header_bytes))
    ends = (tensor["data_offsets"][1] for name, tensor in header.items() if name != "__metadata__")
    return bool(max(ends, default=0) == data_bytes)
