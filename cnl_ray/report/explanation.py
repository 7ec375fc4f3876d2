"""An evaluation in words: why the verdict is what it is, and what each comparison can tell."""

from cnl_ray.core.verdict import LEAST_SEEDS
from cnl_ray.files import Json

_NEGLIGIBLE = 1.0  # points of micro F1
_STANDINGS = {"helps": "ahead", "hurts": "behind", "no clear effect": "no clear difference"}


def outcome(pair: Json) -> str:
    """Only against gold do the arms differ by the added data alone, so only there can it help or hurt."""
    return str(pair["verdict"] if pair["baseline"] == "gold" else _STANDINGS[pair["verdict"]])


def meaning(pair: Json, evaluation: Json, models: Json) -> str:
    """Of a comparison other than the verdict's own. `models` are the job's, by role."""
    if pair["arm"] == "mention_replacement":
        return "What merely swapping gold's mentions brings."
    if pair["baseline"] == "mention_replacement":
        return "Whether silver brings more than that cheap baseline."
    own = f"tagger, a {models.get('tagger', 'model')} trained in another way"
    if pair["baseline"] == "vote":
        encoders = dict.fromkeys(models[role] for role in ("tagger", "voter") if role in models)
        own = f"vote of several models ({' and '.join(encoders)})"
    return f"One {evaluation['model']} against the job's {own}. This compares models, and does not judge the data."


def reason(evaluation: Json) -> str:
    """For the verdict on silver against gold."""
    pair, seeds = evaluation["comparisons"][0], len(evaluation["seeds"])
    low, high = pair["interval"]
    if pair["verdict"] != "no clear effect":
        side, result = ("above", "better") if pair["verdict"] == "helps" else ("below", "worse")
        return f"The whole 95% interval lies {side} zero: in equal steps, the same model gets {result} with silver."
    if seeds < LEAST_SEEDS:
        where = "lies above zero" if low > 0 else "lies below zero" if high < 0 else "includes zero"
        return (
            f"A verdict needs {LEAST_SEEDS} seeds, and this evaluation has {seeds}. The interval {where}, but "
            + ("one seed cannot show" if seeds == 1 else "so few hardly show")
            + " how much a score moves from one training to the next."
        )
    if high < _NEGLIGIBLE:
        return f"The 95% interval includes zero and ends at {high:+.1f}, so any gain is under a point."
    text = f"The 95% interval includes zero, so this may be chance; it also allows a gain of {high:.1f} points."
    if not (margins := pair.get("margins")):  # an older result
        return text
    text += f" Seeds leave it unsure by {margins['seeds']:.1f} points, and the test set by {margins['test']:.1f}"
    if margins["seeds"] > margins["test"]:
        return f"{text}: more seeds would narrow it most."
    if not evaluation["test_documents"]:
        return f"{text}: a doc_id on every test sentence, or more test sentences, would narrow it most."
    return f"{text}: more test documents than these {evaluation['test_documents']:,} would narrow it most."
