"""Which of a folder's files are train, dev and test, going by their names and their subfolders'."""

import re

from cnl_ray.files import Location
from cnl_ray.formats.containers.discovery import find_sources
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Problems

_WORDS = (
    r"(?P<train>train(?:ing)?)"
    r"|(?P<dev>dev(?:el(?:opment)?)?|val(?:id|idation)?|eval(?:uation)?|testa)"
    r"|(?P<test>(?:dev)?test(?:ing|[bc])?|tst|h[eo]ld[_-]?out)"
)
_IN_A_NAME = re.compile(rf"(?<![a-z])(?:{_WORDS})(?:set|data)?(?![a-z])")
_WHOLE_NAME = re.compile(rf"(?:{_WORDS})(?:[\d_-]|of)*\.[\w.]+")
SPLITS = tuple(_IN_A_NAME.groupindex)
JOINED = "joined"  # such as train_dev.tsv beside train.tsv, whose sentences it repeats


def files_by_split(path: str, with_own_name: bool = False) -> dict[str | None, set[str]]:
    """The paths of its files; under None, those whose names say nothing."""
    root = Location.parse(path)
    while not root.exists() and root.name:  # a glob
        root = root.parent
    above = root.parent.path if with_own_name else root.path
    files = [source.location.path for source in find_sources(path, Options(), Problems(quiet=True))]
    documents = {file.removesuffix(".ann") for file in files if file.endswith(".ann")}
    found: dict[str | None, set[str]] = {}
    for file in files:
        split = _split_of(file.removeprefix(above), is_titled=file.rpartition(".")[0] in documents)
        found.setdefault(split, set()).add(file)
    if JOINED in found and "train" not in found:
        found["train"] = found.pop(JOINED)
    return found


def _split_of(file: str, is_titled: bool) -> str | None:
    """A whole name decides, then the nearest folder, then a word in the name: `test/training_camp.tsv` is test."""
    *folders, name = re.sub("(?<=[a-z])(?=[A-Z])", "_", file).lower().split("/")
    if whole := _WHOLE_NAME.fullmatch(name):
        return whole.lastgroup
    for part in [*reversed(folders), *[name] * (not is_titled)]:
        if words := [word.lastgroup for word in _IN_A_NAME.finditer(part)]:
            return JOINED if "train" in words and len(set(words)) > 1 else words[-1]
    return None
