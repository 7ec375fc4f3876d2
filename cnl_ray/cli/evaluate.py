"""Measure whether a run's silver data makes a nested recogniser better."""

import argparse
import json
from typing import Any

from cnl_ray import api
from cnl_ray.cli.settings import add_set_argument, overrides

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
    )
    print(json.dumps(result, ensure_ascii=False, indent=1) if arguments.json else "\n".join(_summary(result)))
    return 0


def _summary(result: dict[str, Any]) -> list[str]:
    lines = [f"{'':<20}" + "".join(f"{name.replace('_f1', ' F1'):>11}" for name in _COLUMNS)]
    for name, scores in result["arms"].items():
        cells = ("–" if scores[column] is None else f"{scores[column]:.1f}" for column in _COLUMNS)
        lines.append(f"{name:<20}" + "".join(f"{cell:>11}" for cell in cells))
    lines += [
        f"{result['model']}, {result['steps']} steps, mean of {len(result['seeds'])} seeds, "
        f"{result['test_sentences']:,} test sentences ({result['test_in_train']} also in train).",
        "",
    ]
    if search := result["keep_rate_search"]:
        for row in search["rates"]:
            best = "  best" if row["keep_rate"] == search["best"] else ""
            lines.append(
                f"keep rate {row['keep_rate']:.2f}: {row['sentences']:,} sentences, dev F1 {row['micro_f1']:.1f}{best}"
            )
        lines.append("")
    for pair in result["comparisons"]:
        low, high = pair["interval"]
        lines.append(
            f"{pair['arm']} against {pair['baseline']}: {pair['difference']:+.1f} micro F1 "
            f"(95% interval {low:+.1f} to {high:+.1f}), {pair['verdict']}"
        )
    return [
        *lines,
        "",
        f"`cnl-ray predict` now takes: {result['best']}",
        f"Verdict on the silver data: {result['verdict']}",
    ]
