"""What became of the candidates: in all, and by the depth, types and strategy of their sources."""

from collections import Counter, defaultdict

from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Json
from cnl_ray.report.reasons import in_filter_order

Outcomes = Counter[str | None]  # by reason; None is kept


class Funnel:
    def __init__(self) -> None:
        self._by_strategy: defaultdict[str, Outcomes] = defaultdict(Counter)
        self._by_depth: defaultdict[int, Outcomes] = defaultdict(Counter)
        self._by_type: defaultdict[str, Outcomes] = defaultdict(Counter)

    def add(self, row: dict) -> None:
        reason = row["reason"]
        self._by_strategy[row.get("strategy") or "unknown"][reason] += 1
        # The sources, since a failed candidate may have no entities of its own.
        is_labelled_anew = row.get("strategy") in ("unlabelled", "continuation", "answered")
        was_read = bool(row.get("entities")) or reason is None or row.get("doubt") is not None  # it may have none
        labelled = (
            [row | {"entities": row.get("entities") or []}] * was_read if is_labelled_anew else row.get("sources")
        )
        if sources := list(map(Sentence.from_row, labelled or ())):
            self._by_depth[max(source.depth for source in sources)][reason] += 1
            for name in {entity.type for source in sources for entity in source.entities}:
                self._by_type[name][reason] += 1

    def merge(self, other: "Funnel") -> None:
        for name, theirs in vars(other).items():
            for key, outcomes in theirs.items():
                vars(self)[name][key] += outcomes

    def to_json(self) -> Json:
        return _summary(sum(self._by_strategy.values(), Counter()))

    def pass_rates(self) -> Json:
        commonest_first = sorted(self._by_type, key=lambda name: (-self._by_type[name].total(), name))
        return {
            "strategy": {name: _summary(outcomes) for name, outcomes in sorted(self._by_strategy.items())},
            "depth": {str(depth): _summary(outcomes) for depth, outcomes in sorted(self._by_depth.items())},
            "type": {name: _summary(self._by_type[name]) for name in commonest_first},
        }


def _summary(outcomes: Outcomes) -> Json:
    reasons = in_filter_order(reason for reason in outcomes if reason is not None)
    return {
        "candidates": outcomes.total(),
        "kept": outcomes[None],
        "rejected": {reason: outcomes[reason] for reason in reasons},
    }
