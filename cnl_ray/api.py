"""The Python API. Ray and torch are imported only when a function needs them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from cnl_ray.core.sentence import Sentence

PathOrUri: TypeAlias = str | os.PathLike[str]


def augment(
    train: PathOrUri | None = None,
    *,
    dev: PathOrUri | None = None,
    test: PathOrUri | None = None,
    unlabelled: PathOrUri | None = None,
    out: PathOrUri | None = None,
    preset: str | None = None,
    config: PathOrUri | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Run the job, as `cnl-ray augment` does, and return what `report.json` holds; with `dry_run`, the plan.

    `settings` takes dotted keys, as `--set` does. Bad input or settings raise `InputError`.
    """
    from cnl_ray.config import flatten, read_config

    given = read_config(os.fspath(config)) if config else {}
    data = {"data.train": train, "data.dev": dev, "data.test": test, "data.unlabelled": unlabelled}
    named = {**data, "out": out, "preset": preset, "seed": seed}
    given |= flatten(settings or {}) | flatten({key: value for key, value in named.items() if value is not None})

    from cnl_ray.job.augment import augment

    return augment(given, dry_run)


def evaluate(
    run: PathOrUri,
    test: PathOrUri | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    search_keep_rate: bool = False,
    reselect: bool = False,
) -> dict[str, Any]:
    """Measure whether a run's silver data helps, and return what `cnl-ray evaluate --json` prints.

    `test` defaults to the run's own. `reselect` searches the keep rate on dev, then rewrites `silver/` at the best.
    """
    from cnl_ray.config import flatten
    from cnl_ray.evaluation.evaluate import evaluate

    path = None if test is None else os.fspath(test)
    return evaluate(os.fspath(run), path, flatten(settings or {}), search_keep_rate or reselect, reselect)


def predict(
    model: PathOrUri,
    sentences: Iterable[Sentence | Sequence[str]],
    *,
    arm: str | None = None,
    probabilities: bool = False,
) -> Iterator[Sentence]:
    """Label sentences, each a list of tokens. `model` is a run, or one of its model folders. It starts no Ray.

    With `probabilities`, each sentence has its entities' in `Sentence.probabilities`.
    """
    from cnl_ray.evaluation.predict import predict

    def as_sentence(item: Sentence | Sequence[str]) -> Sentence:
        if isinstance(item, str):
            raise TypeError("each sentence must be a list of tokens, not a string")
        return item if isinstance(item, Sentence) else Sentence(tuple(item))

    return predict(os.fspath(model), map(as_sentence, sentences), arm, probabilities)
