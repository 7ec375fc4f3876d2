"""Score a model, a run or a file of predictions against gold, and list the errors by kind."""

import argparse
import io
import json
import sys

from cnl_ray import api
from cnl_ray.files import Json

_MEANINGS = {
    "missed": "in gold, and not predicted",
    "invented": "predicted, and not in gold",
    "wrong_type": "the right words",
    "wrong_bounds": "the right type on words that overlap gold's",
}
_COMMONEST = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scored", metavar="MODEL_OR_PREDICTIONS", help="a model, a run, or labels in any format")
    parser.add_argument("--gold", required=True, metavar="PATH", help="the true labels")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--examples", type=int, default=3, metavar="N", help="of each kind of error (default: 3)")
    parser.add_argument("--arm", help="which of a run's models, as for predict")
    parser.add_argument("--format", help="the format of --gold (default: recognised by content)")
    parser.add_argument("--predictions-format", metavar="FORMAT", help="as --format, such as spans=FIELD or tags=3")
    parser.add_argument(
        "--skip-invalid", action="store_true", help="go on without bad records; gold that lacks a prediction is missed"
    )


def run(arguments: argparse.Namespace) -> int:
    options = ("arm", "format", "predictions_format", "skip_invalid", "examples")
    result = api.score(arguments.scored, arguments.gold, **{name: getattr(arguments, name) for name in options})
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # text in any script, on any terminal
    print(json.dumps(result, indent=1) if arguments.json else "\n".join(_summary(result)))
    return 0


def _summary(result: Json) -> list[str]:
    lines = [f"The predictions were read as {reading}.\n" for reading in result["read_as"]]
    width = max(map(len, ["Type", *result["types"]]))
    lines.append(f"{'Type':<{width}}{'in gold':>11}{'precision':>11}{'recall':>11}{'F1':>11}")
    for name, own in sorted(result["types"].items(), key=lambda item: -item[1]["support"]):
        scores = "".join(f"{own[key]:>11.1f}" for key in ("precision", "recall", "f1"))
        lines.append(f"{name:<{width}}{own['support']:>11,}{scores}")
    for kind, errors in result["errors"].items():
        lines += ["", f"{kind.replace('_', ' ').capitalize()} ({_MEANINGS[kind]}): {errors['count']:,}"]
        if commonest := errors["types"][:_COMMONEST]:
            named = (" as ".join(dict.fromkeys(filter(None, (row["gold"], row["predicted"])))) for row in commonest)
            lines[-1] += ", most of all " + ", ".join(f"{next(named)} {row['count']:,}" for row in commonest)
        for example in errors["examples"]:
            sides = (f"{side} {it['text']!r} {it['type']}" for side in ("gold", "predicted") if (it := example[side]))
            lines += [f"  {', '.join(sides)}", f"    in {example['context']!r} ({example['sentence']!r})"]
    notes = {
        "Gold sentences that were trained on": result["in_train"],
        "Gold sentences without a prediction": result["unpredicted"],
        "Predicted sentences that gold lacks": result["spare_predictions"],
        "Invalid records skipped": result["skipped_records"],
    }
    lines += ["", *(f"{what}: {count:,}." for what, count in notes.items() if count)]
    lines.append(
        f"{result['correct_entities']:,} of {result['predicted_entities']:,} predicted entities are right; "
        f"gold has {result['entities']:,} in {result['sentences']:,} sentences."
    )
    keys = ("micro_f1", "precision", "recall", "macro_f1", "nested_f1", "flat_f1")
    totals = ", ".join(f"{key.replace('_f1', ' F1')} {result[key]:.1f}" for key in keys if result[key] is not None)
    return [*lines, totals[0].upper() + totals[1:]]
