"""The options that say what `check` and `convert` read, and how."""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from cnl_ray import formats
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.files import Location
from cnl_ray.formats.containers.discovery import find_sources
from cnl_ray.formats.options import Options

PATH_HELP = "files, folders or quoted globs; local or URIs"
_SPLIT = re.compile(
    r"(?<![a-z])(?:(?P<train>train(?:ing)?)|(?P<validation>dev(?:el)?|val(?:id|idation)?)|(?P<test>test))(?![a-z])"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--as",
        dest="role",
        choices=("corpus", "unlabelled", "names"),
        default="corpus",
        help="read as augment reads --train (the default), --unlabelled or --names",
    )
    parser.add_argument(
        "--format",
        metavar="FORMAT",
        help="a format's name, or settings such as text=body,spans=marks,ends=inclusive or tokens=2,tags=4+5 "
        "(default: recognised by content)",
    )


def read(paths: list[str], arguments: argparse.Namespace, problems: formats.Problems) -> Iterator[Sentence]:
    def one(path: str) -> Iterator[Sentence]:
        if arguments.role == "names":  # there is no corpus to take the types and the tokens from
            return formats.read_names(path, None, Splitter.learn(Counter()).split, problems, arguments.format)
        reader = formats.read_text if arguments.role == "unlabelled" else formats.read
        return reader(path, arguments.format, problems=problems)

    return chain.from_iterable(map(one, paths))


def read_splits(
    paths: list[str], arguments: argparse.Namespace, problems: formats.Problems
) -> dict[str, Iterator[Sentence]]:
    """A corpus's files by the split that their names or their folders' give; `train` where they give none."""
    if arguments.role != "corpus":
        return {"train": read(paths, arguments, problems)}
    splits: dict[str, list[Iterator[Sentence]]] = {name: [] for name in _SPLIT.groupindex}
    for path in paths:
        root = Location.parse(path)
        while not root.exists() and root.name:  # a glob
            root = root.parent
        found = find_sources(path, Options(), problems)
        names = {source.location.path: _split_of(source.location.path, root.parent.path) for source in found}
        for name in set(names.values()):
            files = {file for file, split in names.items() if split == name}
            splits[name].append(formats.read(path, arguments.format, problems=problems, only=files.__contains__))
    return {name: chain(*parts) for name, parts in splits.items() if parts}


def _split_of(file: str, above: str) -> str:
    """The last word that names a split decides: `train/test.tsv` is a test set."""
    found = [match.lastgroup for match in _SPLIT.finditer(file.removeprefix(above).lower())]
    return str(found[-1]) if found else "train"
