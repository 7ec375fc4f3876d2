"""Train one recogniser on a run's gold and silver, into a folder that needs neither torch nor Ray."""

import argparse
import json
import shlex

from cnl_ray import api
from cnl_ray.cli.settings import add_set_argument, overrides
from cnl_ray.files import Json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the folder that augment wrote")
    parser.add_argument("--out", required=True, metavar="MODEL", help="the folder to write")
    parser.add_argument("--model", metavar="NAME", help="the encoder: a hub name or a folder (default: the run's)")
    parser.add_argument("--overwrite", action="store_true", help="replace a model that train left in --out")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_set_argument(parser, "evaluation.steps=1600")


def run(arguments: argparse.Namespace) -> int:
    settings = overrides(arguments)
    result = api.train(
        arguments.run, arguments.out, model=arguments.model, settings=settings, overwrite=arguments.overwrite
    )
    print(json.dumps(result, ensure_ascii=False, indent=1) if arguments.json else "\n".join(_summary(result)))
    return 0


def _summary(result: Json) -> list[str]:
    lines = [
        f"{result['model']}, {result['steps']:,} steps on {result['gold_sentences']:,} gold and "
        f"{result['silver_sentences']:,} silver sentences. Left out: {result['silver_left_out']:,} near dev or test."
    ]
    for name, graph in result["graphs"].items():
        size, used = f"{graph['bytes'] / 1e6:,.0f} MB", "  is used" * (name == result["graph"])
        lines.append(f"{name:<18}{size:>9}  {result['scored_on']} F1 {graph['dev']['micro_f1']:.1f}{used}")
    return [*lines, f"Next: cnl-ray predict {shlex.quote(result['out'])} TEXT --to documents"]
