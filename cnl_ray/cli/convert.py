"""Write a corpus, or a run's gold or silver folder, in another format."""

from __future__ import annotations

import argparse

from cnl_ray import formats
from cnl_ray.cli import inputs
from cnl_ray.files import without_secrets
from cnl_ray.formats.splits import SPLITS, files_by_split


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="IN", help=inputs.PATH_HELP)
    parser.add_argument("output", metavar="OUT", help="the file to write, or the folder for brat and datasets")
    parser.add_argument("--to", required=True, metavar="FORMAT", help=f"one of {', '.join(formats.FORMATS)}")
    inputs.add_arguments(parser)
    parser.add_argument("--skip-invalid", action="store_true", help="go on without bad records, and list them")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")


def run(arguments: argparse.Namespace) -> int:
    problems = formats.Problems(skip_invalid=arguments.skip_invalid)
    read = inputs.read_splits if arguments.to == "datasets" else inputs.read
    sentences = read(arguments.inputs, arguments, problems)
    count = formats.write(sentences, arguments.output, arguments.to, overwrite=arguments.overwrite)
    counts = {"Invalid records skipped": problems.skipped, "Warnings about the input": problems.warnings.total()}
    notes = "".join(f" {what}: {number:,}." for what, number in counts.items() if number)
    if arguments.to != "datasets" and arguments.role == "corpus":
        notes += "".join(map(_joined, arguments.inputs))
    print(f"Wrote {count:,} sentence{'s' * (count != 1)} to {without_secrets(arguments.output)}.{notes}")
    return 0


def _joined(path: str) -> str:
    """Whoever trains on the result should know that dev or test is in it."""
    if len(splits := list(filter(files_by_split(path).get, SPLITS))) < 2:
        return ""
    return f" That joins {' and '.join(splits)} of {without_secrets(path)}; a glob such as 'FOLDER/train*' takes one."
