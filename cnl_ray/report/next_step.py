"""The one thing to do next with a run, and its command."""

import json
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from cnl_ray.core.verdict import LEAST_SEEDS


class NextStep(NamedTuple):
    title: str
    why: str
    command: str


def next_step(report: Mapping[str, Any]) -> NextStep:
    about, evaluation = report["run"], report["evaluation"]
    folder, mark, options = about["out"].partition("?")
    run, config = shlex.quote(about["out"]), shlex.quote(f"{folder}/config.toml{mark}{options}")
    test = "" if about.get("has_test") else " --test TEST_FILE"
    if not report["silver"]["sentences"]:
        why = "Every candidate was rejected, and the funnel shows why. Your own text passes most often."
        return NextStep("Bring unlabelled text", why, f"cnl-ray augment --config {config} --unlabelled TEXT_FILE")
    if not evaluation:
        why = "Sentences that read well can still make a recogniser worse."
        return NextStep("Find out whether the data helps", why, f"cnl-ray evaluate {run}{test}")
    if len(evaluation["seeds"]) < LEAST_SEEDS:
        why = f"A gain counts only over {LEAST_SEEDS} seeds. With the same settings, no training is repeated."
        options = test and f" --test {shlex.quote(evaluation['test'])}"
        options += " --with-dev" * evaluation["with_dev"]
        # An older result names only its steps, which may be fewer than today's default.
        for key, value in evaluation.get("settings", {"evaluation.steps": evaluation["steps"]}).items():
            options += " --set " + shlex.quote(f"{key}={value if isinstance(value, str) else json.dumps(value)}")
        return NextStep("Evaluate with more seeds", why, f"cnl-ray evaluate {run}{options} --seeds {LEAST_SEEDS}")
    if evaluation["verdict"] == "helps":
        best = str(evaluation.get("best", "silver")).replace("_", " ")
        why = f"It takes the model that is best on dev: {best}. To train your own, fill half of each batch with silver."
        return NextStep("Label new text", why, f"cnl-ray predict {run} TEXT_FILE")
    if all(step["name"] != "text" for step in about["steps"]):
        why = "No gain is shown. Text of your domain may add a little, and lets cnl-ray suggest what to label next."
        return NextStep("Bring unlabelled text", why, f"cnl-ray augment --config {config} --unlabelled TEXT_FILE")
    why = "No gain is shown. These are the sentences that the models doubt most, with their labels."
    return NextStep("Label more gold", why, f"cnl-ray suggest {run} --count 100 --out next.json --to label-studio")
