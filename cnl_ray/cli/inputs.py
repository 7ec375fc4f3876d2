"""The options that say what `check` and `convert` read, and how."""

import argparse
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from cnl_ray import formats
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.formats.splits import JOINED, SPLITS, files_by_split

PATH_HELP = "files, folders or quoted globs; local or URIs"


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
    splits: dict[str, list[Iterator[Sentence]]] = {name: [] for name in SPLITS}
    for path in paths:
        found = files_by_split(path, with_own_name=True)
        found["train"] = found.get("train", set()) | found.pop(None, set()) | found.pop(JOINED, set())
        for name in filter(found.get, SPLITS):
            splits[name].append(formats.read(path, arguments.format, problems=problems, only=found[name].__contains__))
    return {name.replace("dev", "validation"): chain(*parts) for name, parts in splits.items() if parts}
