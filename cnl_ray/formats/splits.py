"""Which of a folder's files are train, dev and test, going by their names and their subfolders'."""

import re
from collections import defaultdict
from posixpath import basename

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
_MOST_UNNAMED = 2  # files, for each that has a split's word in its name; among more, it is a document's title


def files_by_split(path: str, with_own_name: bool = False) -> dict[str | None, set[str]]:
    """The paths of its files; under None, those whose names say nothing."""
    root = Location.parse(path)
    while not root.exists() and root.name:  # a glob
        root = root.parent
    above = root.parent.path if with_own_name else root.path
    files = [source.location.path for source in find_sources(path, Options(), Problems(quiet=True))]
    documents = {file.removesuffix(".ann") for file in files if file.endswith(".ann")}
    paths = {file: _lower(file.removeprefix(above)) for file in files}
    splits = {file: _split_of(own) for file, own in paths.items()}
    others = [file for file in files if not splits[file] and file.rpartition(".")[0] not in documents]
    splits |= _by_a_word({file: basename(paths[file]) for file in others})
    found: dict[str | None, set[str]] = {}
    for file, split in splits.items():
        found.setdefault(split, set()).add(file)
    if JOINED in found and "train" not in found:
        found["train"] = found.pop(JOINED)
    return found


def sounds_held_out(file: str) -> bool:
    return _named_in(_lower(basename(file))) in ("dev", "test")


def _lower(path: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", path).lower()


def _split_of(path: str) -> str | None:
    """A whole name decides, then the nearest folder: `test/training_camp.tsv` is test."""
    *folders, name = path.split("/")
    if whole := _WHOLE_NAME.fullmatch(name):
        return whole.lastgroup
    return next(filter(None, map(_named_in, reversed(folders))), None)


def _by_a_word(names: dict[str, str]) -> dict[str, str]:
    """Among many documents, only those whose names differ by that word alone: `blood_test.tsv` is then a title."""
    named = {file: split for file, name in names.items() if (split := _named_in(name))}
    if len(names) - len(named) <= _MOST_UNNAMED * len(named):
        return named
    rests, splits = {file: _IN_A_NAME.sub("", names[file]) for file in named}, defaultdict(set)
    for file, split in named.items():
        splits[rests[file]].add(split)
    return {file: split for file, split in named.items() if len(splits[rests[file]]) > 1}


def _named_in(name: str) -> str | None:
    words = [word.lastgroup for word in _IN_A_NAME.finditer(name)]
    return JOINED if "train" in words and len(set(words)) > 1 else next(reversed(words), None)
