"""The confidence filter's last step: keep the most fluent share without filtering the nesting away."""

import numpy as np


def duplicates(keys: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Marks all but the best-scored row of each key."""
    order = np.lexsort((-scores, keys))
    repeated = np.zeros(len(keys), dtype=bool)
    repeated[order[1:]] = keys[order[1:]] == keys[order[:-1]]
    return repeated


def may_contradict(keys: np.ndarray, is_answered: np.ndarray, answered_keys: np.ndarray) -> np.ndarray:
    """Marks the rows of an answered sentence that lack some of its answers: all but its own row, and that too where
    it was answered in two splittings."""
    distinct, counts = np.unique(answered_keys, return_counts=True)
    return (np.isin(keys, distinct) & ~is_answered) | np.isin(keys, distinct[counts > 1])


def keep_best(scores: np.ndarray, keep_rate: float) -> np.ndarray:
    """The paper's rule: one cut over all rows."""
    return _lowest(-scores, keep_rate)


def keep_balanced(
    scores: np.ndarray,
    groups: np.ndarray,
    entities: np.ndarray,
    nested: np.ndarray,
    keep_rate: float,
    nested_share: float,
) -> np.ndarray:
    """The best of each group, leaning to nested sentences as far as it takes to reach `nested_share`.

    `entities` and `nested` count each row's entities and nested entities.
    """
    standing = _standing(scores, groups)
    for lean in np.linspace(1, 0, 21):
        kept = _lowest(np.where(nested > 0, standing * max(lean, 1e-9), standing), keep_rate)
        if nested[kept].sum() >= nested_share * entities[kept].sum():
            break
    return kept


def least_fluent(pll: np.ndarray, groups: np.ndarray, share: float) -> np.ndarray:
    """Marks that share of each group."""
    return _standing(pll, groups) > 1 - share


def _standing(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Within the group, from 0 (best) to 1."""
    order = np.lexsort((-scores, groups))
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    standing = np.empty(len(scores))
    standing[order] = (np.arange(len(scores)) - np.repeat(starts, sizes) + 0.5) / np.repeat(sizes, sizes)
    return standing


def _lowest(values: np.ndarray, share: float) -> np.ndarray:
    kept = np.zeros(len(values), dtype=bool)
    kept[np.argsort(values, kind="stable")[: max(1, round(share * len(values)))]] = True
    return kept
