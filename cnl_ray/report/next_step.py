"""What to do next with a run, and the commands."""

import json
import shlex
from typing import NamedTuple

from cnl_ray.core.verdict import LEAST_SEEDS, Margins, seeds_to_settle
from cnl_ray.files import Json


class NextStep(NamedTuple):
    title: str
    why: str
    command: str


def next_step(report: Json) -> NextStep:
    return next_steps(report)[0]


def next_steps(report: Json) -> list[NextStep]:
    """The likeliest first."""
    about, evaluation = report["run"], report["evaluation"]
    folder, mark, options = about["out"].partition("?")
    run, config = shlex.quote(about["out"]), shlex.quote(f"{folder}/config.toml{mark}{options}")
    test, augment = "" if about["has_test"] else " --test TEST_FILE", f"cnl-ray augment --config {config}"
    if not report["silver"]["sentences"]:
        why = "Every candidate was rejected, and the funnel shows why. Your own text passes most often."
        return [NextStep("Bring unlabelled text", why, f"{augment} --unlabelled TEXT_FILE")]
    why = "It learns from half gold and half silver, needs no test set, and stands alone."
    train = NextStep("Train one model to ship", why, f"cnl-ray train {run} --out MODEL{_as_evaluated(evaluation)}")
    why = "Your answers about the spans that the models doubt most go into the next round."
    review = NextStep("Answer the models' doubts", why, f"cnl-ray review {run}")
    if not evaluation:
        why = "Sentences that read well can still make a recogniser worse."
        return [NextStep("Find out whether the data helps", why, f"cnl-ray evaluate {run}{test}"), train, review]
    if len(evaluation["seeds"]) < LEAST_SEEDS:
        return [_more_seeds(report, LEAST_SEEDS, f"A gain or a loss counts only over {LEAST_SEEDS} seeds.")]
    best = str(evaluation["best"] or "the job’s own").replace("_", " ")
    why = f"It takes the model that is best on dev: {best}."
    predict = NextStep("Label new text", why, f"cnl-ray predict {run} TEXT_FILE")
    if evaluation["verdict"] == "helps":
        return [train, predict, review]
    steps = [review]
    if seeds := _seeds_worth_training(evaluation):
        steps.insert(0, _more_seeds(report, seeds, "If the gain holds, that many would show it."))
    if about["has_text"]:
        why = "These are the sentences that the models doubt most, with their labels."
        suggest = f"cnl-ray suggest {run} --count 100 --out next.json --to label-studio"
        steps.append(NextStep("Label more gold", why, suggest))
    else:
        why = "Text of your domain may add a little, and lets cnl-ray suggest what to label next."
        steps.append(NextStep("Bring unlabelled text", why, f"{augment} --unlabelled TEXT_FILE"))
    if not about.get("has_related"):
        why = "The models learn first from a labelled corpus that you already have, whose types may differ."
        steps.append(NextStep("Bring a related corpus", why, f"{augment} --related CORPUS"))
    if evaluation["verdict"] == "hurts":
        return [*steps, predict._replace(why=f"Until then, do not train on this silver. {predict.why}")]
    return steps


def _seeds_worth_training(evaluation: Json) -> int | None:
    """Only where the seeds, and not the test set, keep a gain from showing."""
    pair = evaluation["comparisons"][0]
    if pair["verdict"] != "no clear effect" or not (margins := pair.get("margins")):
        return None
    return seeds_to_settle(pair["difference"], Margins(**margins), len(evaluation["seeds"]))


def _more_seeds(report: Json, seeds: int, why: str) -> NextStep:
    run, evaluation = shlex.quote(report["run"]["out"]), report["evaluation"]
    options = "" if report["run"]["has_test"] else f" --test {shlex.quote(evaluation['test'])}"
    options += " --with-dev" * evaluation["with_dev"] + _as_options(evaluation["settings"])
    why += " With the same settings, no training is repeated."
    return NextStep("Evaluate with more seeds", why, f"cnl-ray evaluate {run}{options} --seeds {seeds}")


def _as_evaluated(evaluation: Json | None) -> str:
    """The options by which `train` ships the very model that was measured. It can ship only a span head."""
    if not evaluation or evaluation["architecture"] != "span":
        return ""
    return _as_options(evaluation["settings"] | ({"evaluation.with_dev": True} if evaluation["with_dev"] else {}))


def _as_options(settings: Json) -> str:
    values = {key: value if isinstance(value, str) else json.dumps(value) for key, value in settings.items()}
    return "".join(" --set " + shlex.quote(f"{key}={value}") for key, value in values.items())
