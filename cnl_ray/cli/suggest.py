"""Write the unlabelled sentences that are most worth labelling, with the models' labels as a start."""

import argparse
import logging
import shlex

from cnl_ray import formats
from cnl_ray.core.errors import InputError
from cnl_ray.files import without_secrets

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run that was given --unlabelled")
    parser.add_argument("--count", type=int, required=True, metavar="N", help="how many sentences")
    parser.add_argument("--out", required=True, metavar="PATH", help="the file to write, or the folder for brat")
    parser.add_argument("--to", default="jsonl", metavar="FORMAT", help="such as label-studio (default: jsonl)")
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")


def run(arguments: argparse.Namespace) -> int:
    from cnl_ray.commands.suggest import suggest
    from cnl_ray.run.folder import finished_run
    from cnl_ray.run.profile import Profile

    formats.check_writable(arguments.to)
    if arguments.count < 1:
        raise InputError(f"--count {arguments.count}: must be at least 1.")
    if not (chosen := suggest(arguments.run, arguments.count)):
        raise InputError(f"{arguments.run}: all of its text is in train, dev or test already, or too long to label.")
    if len(chosen) < arguments.count:
        log.warning(f"{arguments.run}: its text has only {len(chosen):,} sentences to offer.")
    folder = finished_run(arguments.run)
    types = Profile.load(folder.gold).types
    formats.write(chosen, arguments.out, arguments.to, overwrite=arguments.overwrite, types_to_offer=types)
    words = sum(len(sentence.tokens) for sentence in chosen)
    print(f"Wrote {len(chosen):,} model-labelled sentences ({words:,} words) to {without_secrets(arguments.out)}.")
    train = shlex.quote(str(folder.recorded().settings.data.train))
    print("Once they are corrected, join them to your gold and run the job on that:")
    print(f"  cnl-ray convert {train} CORRECTED more-gold.jsonl --to jsonl")
    print(f"  {folder.command} --train more-gold.jsonl")
    return 0
