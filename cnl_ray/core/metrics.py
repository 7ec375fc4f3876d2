"""Scores by exact span and type, in points from 0 to 100."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from cnl_ray.core.sentence import Sentence


def match_counts(truth: Sequence[Sentence], predicted: Sequence[Sentence]) -> np.ndarray:
    """For each sentence: correct, predicted and true entities."""
    rows = [
        (len(set(true.entities) & set(guess.entities)), len(guess.entities), len(true.entities))
        for true, guess in zip(truth, predicted, strict=True)
    ]
    return np.array(rows, dtype=np.int64).reshape(-1, 3)


def f1(counts: np.ndarray) -> np.ndarray:
    """Over the last axis of summed `match_counts`."""
    return np.asarray(200 * counts[..., 0] / np.maximum(counts[..., 1] + counts[..., 2], 1))


def score(truth: Sequence[Sentence], predicted: Sequence[Sentence]) -> dict[str, Any]:
    """Macro F1 is the mean over the types in `truth`.

    A correct entity counts as nested or flat by the truth, a wrong one by the prediction that it stands in.
    """
    by_type: Counter[tuple[str, str]] = Counter()
    by_nesting: Counter[tuple[str, str]] = Counter()
    for true, guess in zip(truth, predicted, strict=True):
        true_entities, guessed = set(true.entities), set(guess.entities)
        nested = true.nested_entities() | (guess.nested_entities() - true_entities)
        for role, entities in (("correct", true_entities & guessed), ("predicted", guessed), ("true", true_entities)):
            by_type.update((entity.type, role) for entity in entities)
            by_nesting.update(("nested" if entity in nested else "flat", role) for entity in entities)
    types = {name: _scores(by_type, name) for name in sorted({name for name, role in by_type if role == "true"})}
    nested_scores, flat_scores = _scores(by_nesting, "nested"), _scores(by_nesting, "flat")
    micro = _scores(by_nesting, "nested", "flat")
    return {
        "precision": micro["precision"],
        "recall": micro["recall"],
        "micro_f1": micro["f1"],
        "macro_f1": sum(scores["f1"] for scores in types.values()) / max(len(types), 1),
        "nested_f1": nested_scores["f1"] if nested_scores["support"] else None,
        "flat_f1": flat_scores["f1"] if flat_scores["support"] else None,
        "types": types,
    }


def score_seeds(truth: Sequence[Sentence], runs: Sequence[Sequence[Sentence]]) -> dict[str, Any]:
    scores = [score(truth, predicted) for predicted in runs]
    return dict(mean_scores(scores)) | {"micro_f1_by_seed": [each["micro_f1"] for each in scores]}


def mean_scores(runs: Sequence[Any]) -> Any:
    """The mean of several results of `score` on the same truth."""
    first = runs[0]
    if isinstance(first, dict):
        return {key: mean_scores([run[key] for run in runs]) for key in first}
    return sum(runs) / len(runs) if isinstance(first, float) else first


def _scores(counts: Counter[tuple[str, str]], *names: str) -> dict[str, float]:
    correct, predicted, true = (sum(counts[name, role] for name in names) for role in ("correct", "predicted", "true"))
    return {
        "precision": 100 * correct / max(predicted, 1),
        "recall": 100 * correct / max(true, 1),
        "f1": float(f1(np.array([correct, predicted, true]))),
        "support": true,
    }
