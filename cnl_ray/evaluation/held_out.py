"""The sentences that score and choose, kept apart from those that train."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cnl_ray import formats
from cnl_ray.config import DataSettings
from cnl_ray.core.errors import InputError
from cnl_ray.core.filters import text_key
from cnl_ray.core.near_copies import HeldOut
from cnl_ray.core.sentence import Sentence
from cnl_ray.corpus_files import Corpus, corpus_at
from cnl_ray.files import without_secrets
from cnl_ray.run import shards
from cnl_ray.run.folder import RunFolder

log = logging.getLogger(__name__)


class TestSet(NamedTuple):
    name: str
    sentences: list[Sentence]


def read_test(run: RunFolder, path: str | None, data: DataSettings, format: str | None) -> TestSet:
    """The given one, or the run's own as it is now, or else the copy that the run keeps."""
    stored = list(map(Sentence.from_row, shards.read_rows(run.test)))
    if corpus := corpus_at(path, "test") if path else _runs_own(data) if stored else None:
        corpus.announce("test")
        read = corpus.read(format if path else format or data.format, formats.Problems(data.skip_invalid))
        test = TestSet(without_secrets(corpus.path), list(read))
        if not path and [(s.tokens, s.entities) for s in test.sentences] != [(s.tokens, s.entities) for s in stored]:
            log.info(f"{test.name} has changed since the job read it, and is scored as it is now.")
    elif stored:
        test = TestSet(str(run.test), stored)
        log.warning(
            f"{data.test or data.train}: the run's test set is not there now, so its copy in {run.test} is scored."
        )
    else:
        raise InputError(f"{run.root}: the run was made without a test set. Give --test PATH.")
    return test


def _runs_own(data: DataSettings) -> Corpus | None:
    try:
        return corpus_at(data.test or str(data.train), "test", is_shared=not data.test)
    except (InputError, OSError):  # such as a store whose credentials were in its URI
        return None


def apart_from(sentences: Iterable[Sentence], *others: Iterable[Sentence]) -> list[Sentence]:
    known = {text_key(sentence.tokens) for other in others for sentence in other}
    return [sentence for sentence in sentences if text_key(sentence.tokens) not in known]


def untouched_by(test: Sequence[Sentence], learnt: Iterable[Sentence]) -> list[Sentence]:
    """Those of which no copy or near copy has been learnt."""
    held_out = HeldOut(sentence.tokens for sentence in test)
    touched = {index for sentence in learnt for found in held_out.copies(sentence.tokens) for index in found}
    return [sentence for index, sentence in enumerate(test) if index not in touched]


class LeakFilter:
    """Leaves copies and near copies of test sentences out of training data, and counts them."""

    def __init__(self, test: Sequence[Sentence]) -> None:
        self._test = HeldOut(sentence.tokens for sentence in test)
        self._copied, self._nearly_copied, self.left_out = set[int](), set[int](), 0

    def __call__(self, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
        for sentence in sentences:
            same, near = self._test.copies(sentence.tokens)
            self._copied.update(same)
            self._nearly_copied.update(near)
            if same or near:
                self.left_out += 1
            else:
                yield sentence

    def counts(self) -> dict[str, int]:
        return {
            "silver_left_out": self.left_out,
            "test_in_silver": len(self._copied),
            "test_near_silver": len(self._nearly_copied),
        }
