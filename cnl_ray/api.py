"""The Python API. Ray and torch are imported only when a function needs them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from cnl_ray.core.errors import InputError
from cnl_ray.core.installation import naming_the_extra
from cnl_ray.core.sentence import Sentence

if TYPE_CHECKING:
    from cnl_ray.inference.labeller import Labeller

PathOrUri: TypeAlias = str | os.PathLike[str]
QUESTIONS = 100  # of a round of `review`


@naming_the_extra("augment")
def augment(
    train: PathOrUri | None = None,
    *,
    dev: PathOrUri | None = None,
    test: PathOrUri | None = None,
    unlabelled: PathOrUri | None = None,
    related: PathOrUri | Iterable[PathOrUri] = (),
    answers: PathOrUri | Iterable[PathOrUri] = (),
    out: PathOrUri | None = None,
    preset: str | None = None,
    config: PathOrUri | None = None,
    seed: int | None = None,
    settings: Mapping[str, object] | None = None,
    unset: Iterable[str] = (),
    dry_run: bool = False,
) -> dict[str, Any]:
    """Run the job, as `cnl-ray augment` does, and return what `report.json` holds; with `dry_run`, the plan.

    `settings` takes dotted keys, as `--set` does. A run keeps what it was given before, but for the keys and sections
    in `unset`. Bad input or settings raise `InputError`.
    """
    from cnl_ray.config import flatten, with_implied
    from cnl_ray.preflight.request import with_config

    data = {"data.train": train, "data.dev": dev, "data.test": test, "data.unlabelled": unlabelled}
    named = {**data, "data.related": _paths(related) or None, "out": out, "preset": preset, "seed": seed}
    given = flatten(settings or {}) | flatten({key: value for key, value in named.items() if value is not None})

    dropped = [unset] if isinstance(unset, str) else list(unset)
    given = with_implied(with_config(os.fspath(config), with_implied(given), dropped) if config else given)
    from cnl_ray.commands.augment import augment

    return augment(given, dropped, dry_run, _paths(answers))


def _paths(given: PathOrUri | Iterable[PathOrUri]) -> list[str]:
    return [os.fspath(given)] if isinstance(given, str | os.PathLike) else [os.fspath(path) for path in given]


@naming_the_extra("train")
def train(
    run: PathOrUri,
    out: PathOrUri,
    *,
    model: PathOrUri | None = None,
    settings: Mapping[str, object] | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train one recogniser on a run's gold and silver into `out`, and return what `cnl-ray train --json` prints.

    `model` is the encoder, and `settings` takes the keys `evaluation.*` and `resources.*`.
    """
    from cnl_ray.commands.train import train
    from cnl_ray.config import flatten

    given = flatten(settings or {}) | flatten({} if model is None else {"evaluation.model": model})
    return train(os.fspath(run), os.fspath(out), given, overwrite)


def load(model: PathOrUri, *, arm: str | None = None) -> Labeller:
    """A recogniser to call on texts or tokens: from `train`'s folder or, with torch, a run or one of its models."""
    from cnl_ray.commands.predict import load

    return load(os.fspath(model), arm)


@naming_the_extra("evaluate")
def evaluate(
    run: PathOrUri,
    test: PathOrUri | None = None,
    *,
    settings: Mapping[str, object] | None = None,
    search_keep_rate: bool = False,
    reselect: bool = False,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Measure whether a run's silver data helps, and return what `cnl-ray evaluate --json` prints.

    `test` defaults to the run's own. `reselect` searches the keep rate on dev, then rewrites `silver/` at the best.
    `dry_run` returns only the number of trainings that are left, and their seconds.
    """
    from cnl_ray.commands.evaluate import evaluate
    from cnl_ray.config import flatten

    path = None if test is None else os.fspath(test)
    return evaluate(os.fspath(run), path, flatten(settings or {}), search_keep_rate or reselect, reselect, dry_run)


@naming_the_extra("review")
def review(run: PathOrUri, count: int = QUESTIONS) -> list[dict[str, Any]]:
    """The lines that `cnl-ray review --out` writes. An answer is the same line with the right `type`."""
    from cnl_ray.commands.questions import questions
    from cnl_ray.commands.review import as_record
    from cnl_ray.run.folder import finished_run

    if count < 1:
        raise InputError(f"count = {count}: must be at least 1.")
    return [as_record(question) for question in questions(finished_run(os.fspath(run)), count)]


def predict(
    model: PathOrUri,
    sentences: Iterable[Sentence | Sequence[str]],
    *,
    arm: str | None = None,
    probabilities: bool = False,
) -> Iterator[Sentence]:
    """Label sentences, each a list of tokens. `model` is a run or a model's folder. It starts no Ray.

    With `probabilities`, each sentence has its entities' in `Sentence.probabilities`.
    """
    from cnl_ray.commands.predict import predict

    def as_sentence(item: Sentence | Sequence[str]) -> Sentence:
        if isinstance(item, str):
            raise TypeError("each sentence must be a list of tokens, not a string; `cnl_ray.load` labels strings")
        return item if isinstance(item, Sentence) else Sentence(tuple(item))

    return predict(os.fspath(model), map(as_sentence, sentences), arm, probabilities)


def score(
    scored: PathOrUri | Iterable[Sentence],
    gold: PathOrUri | Iterable[Sentence],
    *,
    arm: str | None = None,
    format: str | None = None,
    predictions_format: str | None = None,
    skip_invalid: bool = False,
    examples: int = 3,
) -> dict[str, Any]:
    """Score a model, a run or predictions against gold, and return what `cnl-ray score --json` prints."""
    from cnl_ray.commands.score import Given, score

    def given(source: PathOrUri | Iterable[Sentence], read_as: str | None) -> Given:
        return Given(os.fspath(source) if isinstance(source, str | os.PathLike) else list(source), read_as)

    return score(given(scored, predictions_format), given(gold, format), arm, skip_invalid, examples)
