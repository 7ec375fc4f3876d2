"""The arms' scores on test, the verdict, and the model that dev chooses."""

import numpy as np

from cnl_ray.core import metrics
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.verdict import compare, margins, units_of
from cnl_ray.evaluation.trials import Arm, Data, Given, Trials
from cnl_ray.files import Json

_COMPARISONS = (
    *(("silver", "gold"), ("mention_replacement", "gold")),
    *(("silver", baseline) for baseline in ("mention_replacement", "tagger", "vote")),
)


def compare_arms(
    trials: Trials, gold: list[Sentence], silver: Data, given: list[Given], test: list[Sentence], dev: list[Sentence]
) -> Json:
    """Without `dev` nothing may choose, and the job's own model stays the best."""
    base, units = trials.stage(gold), units_of([sentence.doc_id for sentence in test])
    trained = (Arm("gold", base), Arm("silver", base, silver), Arm("mention_replacement", base))
    arms: dict[str, Arm | Given] = {arm.name: arm for arm in trained} | {arm.name: arm for arm in given}
    predicted, *on_dev = trials.predictions(arms, [trials.stage(each) for each in (test, dev) if each], True)
    counts = {name: np.stack([metrics.match_counts(test, one) for one in runs]) for name, runs in predicted.items()}
    comparisons = [
        {"arm": arm, "baseline": baseline, "difference": found[0], "interval": list(found[1]), "verdict": found[2]}
        | {"margins": margins(counts[arm], counts[baseline], units)._asdict()}
        for arm, baseline in _COMPARISONS
        if baseline in arms and (found := compare(counts[arm], counts[baseline], units))
    ]
    folders = {arm.name: f"{trials.folder(arm, trials.seeds[0])}/model" for arm in trained}
    folders |= {arm.name: "models" if arm is given[-1] else "models/tagger" for arm in given}
    # Of the first seed, which is the model in that folder.
    dev_f1 = {name: metrics.score(dev, runs[0])["micro_f1"] for each in on_dev for name, runs in each.items()}
    return {key: comparisons[0][key] for key in ("verdict", "difference", "interval")} | {
        "arms": {
            name: metrics.score_seeds(test, runs) | {"dev_micro_f1": dev_f1.get(name), "model": folders[name]}
            for name, runs in predicted.items()
        },
        "comparisons": comparisons,
        "best": max(dev_f1, key=dev_f1.__getitem__, default=given[-1].name if given else "silver"),
        "test_documents": None if units is None else int(units.max()) + 1,
    }
