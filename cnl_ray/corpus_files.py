"""Which files are train, dev and test. A folder that holds several splits gives each where its name says."""

import logging
from collections.abc import Iterator
from posixpath import basename
from typing import NamedTuple

from cnl_ray import formats
from cnl_ray.config import DataSettings
from cnl_ray.core.errors import InputError
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Location, without_secrets
from cnl_ray.formats.options import Options
from cnl_ray.formats.origins import FOR_PEOPLE, Marked, as_gold
from cnl_ray.formats.splits import SPLITS, files_by_split, sounds_held_out
from cnl_ray.run.folder import looks_like_a_run

log = logging.getLogger(__name__)


class Corpus(NamedTuple):
    path: str  # as the user gave it
    files: frozenset[str]
    is_part: bool  # of what lies at that path

    def read(self, format: str | None, problems: formats.Problems) -> Iterator[Sentence]:
        sentences = formats.read(self.path, format, problems=problems, only=self.files.__contains__)
        if _is_exported_for_training(self) and not Options.parse(format).trust:
            sentences = self._all_marked(sentences)
        return as_gold(sentences, self.path, format, problems)

    def _all_marked(self, sentences: Iterator[Sentence]) -> Iterator[Sentence]:
        for sentence in sentences:
            if not isinstance(sentence, Marked):
                raise InputError(
                    f"{without_secrets(self.path)}: is a run's export, in which silver cannot be told from gold. Give "
                    "the run's own corpus or its folder gold/, or pass --format trust=yes to take the silver as gold."
                )
            yield sentence

    def announce(self, split: str) -> None:
        if self.is_part:
            names = sorted(map(basename, self.files))
            more = f" and {len(names) - 3:,} more" * (len(names) > 3)
            log.info(f"{without_secrets(self.path)} holds several splits; {split} is {', '.join(names[:3])}{more}.")
        titled = sorted(basename(file) for file in self.files if sounds_held_out(file))
        if split == "train" and titled and len(self.files) > 1:
            way = "To hold a file out, name it dev or test and no more."
            log.info(f"{without_secrets(self.path)}: {titled[0]} and its like are documents of train. {way}")


def _is_exported_for_training(corpus: Corpus) -> bool:
    """Whether it is the train of RUN/export/FORMAT/."""
    folder = Location.parse(corpus.path)
    while folder.name and folder.parent.name != "export":
        folder = folder.parent
    has_train = any(basename(file).startswith("train") for file in corpus.files)
    return has_train and folder.name not in ("", *FOR_PEOPLE) and looks_like_a_run(folder.parent.parent)


def corpus_at(path: str, split: str, is_shared: bool = False) -> Corpus | None:
    """With `is_shared`, only what is named so: the path is another split's. Else also files that name no split."""
    found = files_by_split(path)
    every = frozenset().union(*found.values())
    if not is_shared and (found.keys() <= {split, None} or len(found) == 1):
        return Corpus(path, every, False)
    takes_unnamed = not is_shared and (split == "train" or split not in found)
    own = found.get(split, set()) | (found.get(None, set()) if takes_unnamed else set())
    if not own and not is_shared:
        held = " and ".join(name for name in SPLITS if name in found)
        raise InputError(f"{without_secrets(path)}: its files are named as {held}, and none as {split}. Name the file.")
    return Corpus(path, frozenset(own), True) if own and own != every else None


def corpora_of(data: DataSettings) -> dict[str, Corpus]:
    found = {}
    for split, path in zip(SPLITS, (data.train, data.dev, data.test), strict=True):
        if corpus := corpus_at(path or str(data.train), split, is_shared=not path):
            found[split] = corpus
    for other in found.keys() - {"test"} if "test" in found else ():
        if both := found[other].files & found["test"].files:
            raise InputError(f"{min(both)}: is given as {other} and as test. A test set must be sentences of its own.")
    return found
