"""Each stage of the job beside its peer: the same weights, sentences and threads, warm, the median of several rounds.

python benchmarks/stages.py [--json] [--run RUN] [--only generate score ...]

A finished run gives the fine-tuned weights and the sentences. Without --run the job makes one under runs/, or
reuses it. Every side runs in a process of its own, whose peak memory is reported. Tokens are the corpus's words,
except in training, which counts subwords as the job does. The modules in peers/ describe each peer.
"""

import argparse
import json
import os
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

from peers.output import take_stdout

from cnl_ray import InputError, JobError
from cnl_ray.cli.settings import add_set_argument, overrides
from cnl_ray.recipe import recipe

CHECKOUT = Path(__file__).resolve().parents[1]
# The modules in peers/, the keys that each one measures, and the step that a run must have for each key.
MODULES = {
    "train": {"train": "tagger", "train_voter": "voters"},
    "write": {"write": "write"},
    "label": {"label": "write-label"},
    "generate": {"generate": "generate"},
    "score": {"score": "score", "score_exact": "score"},
    "keywords": {"keywords": "keywords"},
    "retrieve": {"retrieve": "retrieve"},
    "pool": {"ray": "embed", "startup": "embed"},
}
KEYS = {key: step for keys in MODULES.values() for key, step in keys.items()}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument(
        "--only", nargs="+", choices=list(KEYS), default=list(KEYS), metavar="KEY", help=", ".join(KEYS)
    )
    parser.add_argument("--device", choices=("cpu", "cuda"), help="default: cuda if there is one")
    parser.add_argument("--threads", type=int, help="of each side; default: all cores. `ray` keeps the job's plan")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the sample sizes")
    parser.add_argument("--cache", type=Path, default=CHECKOUT / "runs" / "benchmark-cache", help="for exact scores")
    parser.add_argument("--run", help="a finished run folder, on this machine")
    making = parser.add_argument_group("without --run")
    making.add_argument("--train", help="default: the embedded example")
    making.add_argument("--dev")
    making.add_argument("--preset", help="default: cpu")
    add_set_argument(making, "scorer.stride=6")
    arguments = parser.parse_args()
    if arguments.run and (arguments.train or arguments.dev or arguments.preset or arguments.set):
        parser.error("--run brings its own corpus and settings: leave out --train, --dev, --preset and --set.")
    if arguments.rounds < 1 or arguments.scale <= 0 or (arguments.threads is not None and arguments.threads < 1):
        parser.error("--rounds, --scale and --threads must be positive.")
    return arguments


def settings_for_new_run(arguments: argparse.Namespace) -> dict[str, Any]:
    flags = {"preset": arguments.preset, "data__train": arguments.train, "data__dev": arguments.dev}
    given = {"preset": "cpu"} | overrides(arguments, **flags)
    return {"out": str(CHECKOUT / "runs" / f"benchmark-{given['preset']}")} | given


def measure(arguments: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """A stage that fails is left out, and costs the others nothing."""
    if arguments.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the job's workers take a GPU wherever they see one
    from peers import bench as benches

    device = benches.choose_device(arguments.device)
    job = benches.open_run(arguments.run or benches.make_run(settings_for_new_run(arguments)))
    if lacking := [key for key in arguments.only if KEYS[key] not in {step.name for step in recipe(job.settings)}]:
        raise InputError(f"{job.root}: its settings switch off {', '.join(lacking)}. Name the others with --only.")
    threads, results = arguments.threads or benches.cores(), {}
    benches.say(f"{job.root}: preset {job.settings.preset}, {device}, {threads} threads, {arguments.rounds} rounds")
    for module, keys in MODULES.items():
        if not (wanted := tuple(key for key in keys if key in arguments.only)):
            continue
        with tempfile.TemporaryDirectory(prefix="cnl-ray-benchmark-") as scratch:
            bench = benches.Bench(
                job, device, threads, arguments.rounds, arguments.scale, wanted, Path(scratch), arguments.cache
            )
            try:
                measured = import_module(f"peers.{module}").measure(bench)
            except Exception:
                traceback.print_exc()
                continue
        for key in wanted:
            results[key] = measured[key]
            benches.say(f"{key}: {json.dumps(measured[key])}")
    return results


def main() -> None:
    arguments = parse_arguments()
    with take_stdout() as stdout:
        try:
            results = measure(arguments)
        except (InputError, JobError) as error:
            sys.exit(f"error: {error}")
        from peers.table import render

        print(json.dumps(results, indent=2) if arguments.json else render(results), file=stdout)
    if failed := [key for key in arguments.only if key not in results]:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
