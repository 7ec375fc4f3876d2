"""Measure whether a run's silver data makes a nested recogniser better."""

import argparse
import json
import textwrap

from cnl_ray import api
from cnl_ray.cli.settings import add_set_argument, overrides
from cnl_ray.files import Json, Location
from cnl_ray.progress import how_long

_COLUMNS = ("precision", "recall", "micro_f1", "macro_f1", "nested_f1", "flat_f1")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the folder that augment wrote")
    parser.add_argument("--test", metavar="PATH", help="the test corpus (default: the one that augment was given)")
    parser.add_argument("--format", help="the format of --test (default: recognised by content)")
    parser.add_argument("--skip-invalid", action="store_const", const=True, help="go on without bad test records")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--seeds", type=int, metavar="N", help="trainings of each arm (default: 3)")
    parser.add_argument("--with-dev", action="store_const", const=True, help="train on train plus dev")
    parser.add_argument("--search-keep-rate", action="store_true", help="also compare keep rates, on dev")
    parser.add_argument("--reselect", action="store_true", help="search, then rewrite silver/ at the best keep rate")
    parser.add_argument("--dry-run", action="store_true", help="check input and model, and say how long it will take")
    add_set_argument(parser, "evaluation.model=FacebookAI/roberta-base")


def run(arguments: argparse.Namespace) -> int:
    result = api.evaluate(
        arguments.run,
        arguments.test,
        settings=overrides(
            arguments,
            evaluation__seeds=arguments.seeds,
            evaluation__with_dev=arguments.with_dev,
            data__format=arguments.format,
            data__skip_invalid=arguments.skip_invalid,
        ),
        search_keep_rate=arguments.search_keep_rate,
        reselect=arguments.reselect,
        dry_run=arguments.dry_run,
    )
    if arguments.json:
        print(json.dumps(result, ensure_ascii=False, indent=1))
    elif arguments.dry_run:
        print("\n".join(_plan(result)))
    else:
        report = (Location.parse(arguments.run) / "report.json").read_json() | {"evaluation": result}
        print("\n".join([*_scores(result), *_verdict(report)]))
    return 0


def _plan(plan: Json) -> list[str]:
    return [
        f"Trainings to do: {plan['trainings']}, of {plan['model']} for {plan['steps']} steps.",
        how_long(plan["seconds"], plan["rough_guess"]),
        "Nothing was trained or written.",
    ]


def _scores(result: Json) -> list[str]:
    lines = [f"{'':<20}" + "".join(f"{name.replace('_f1', ' F1'):>11}" for name in _COLUMNS)]
    for name, scores in result["arms"].items():
        cells = ("–" if scores[column] is None else f"{scores[column]:.1f}" for column in _COLUMNS)
        lines.append(f"{name:<20}" + "".join(f"{cell:>11}" for cell in cells))
    lines += [
        f"{result['model']}, {result['steps']} steps, mean of {len(result['seeds'])} seeds, "
        f"{result['test_sentences']:,} test sentences, {result['silver_sentences']:,} silver sentences.",
        f"Test set: {result['test']}",
        f"Left out: {result['test_in_train']:,} test sentences that stand in train, and {result['silver_left_out']:,} "
        "silver sentences that are copies or near copies of test.",
        "",
    ]
    if search := result["keep_rate_search"]:
        for row in search["rates"]:
            best = "  best" if row["keep_rate"] == search["best"] else ""
            lines.append(
                f"keep rate {row['keep_rate']:.2f}: {row['sentences']:,} sentences, dev F1 {row['micro_f1']:.1f}{best}"
            )
        lines.append("")
    return lines


def _verdict(report: Json) -> list[str]:
    from cnl_ray.report.explanation import meaning, outcome, reason
    from cnl_ray.report.next_step import next_steps

    result, lines = report["evaluation"], list[str]()
    for pair in result["comparisons"]:
        low, high = pair["interval"]
        why = meaning(pair, result, report["run"]["models"]) if lines else reason(result)
        lines.append(
            f"{pair['arm']} against {pair['baseline']}: {pair['difference']:+.1f} micro F1 "
            f"(95% interval {low:+.1f} to {high:+.1f}), {outcome(pair)}"
        )
        lines.append(_indented(why))
    lines.append("")
    for rank, step in enumerate(next_steps(report)):
        lines += [f"{'Or' if rank else 'Next'}: {step.title.lower()}. {step.command}", _indented(step.why)]
    return [
        *lines,
        "",
        f"`cnl-ray predict` now takes: {result['best']}",
        f"Verdict on the silver data: {result['verdict']}",
    ]


def _indented(text: str) -> str:
    return textwrap.indent(textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False), "    ")
