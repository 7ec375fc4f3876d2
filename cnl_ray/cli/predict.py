"""Label new text with a run's best recogniser."""

import argparse
import json

from cnl_ray import formats
from cnl_ray.core.errors import InputError
from cnl_ray.files import without_secrets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="RUN", help="a finished run, or one of its model folders")
    parser.add_argument("text", metavar="TEXT", help="lines of text, a table or records: a file, folder or glob")
    parser.add_argument("--format", help="how to read TEXT, such as text=COLUMN (default: by content)")
    parser.add_argument("--skip-invalid", action="store_true", help="go on without bad records, and list them")
    parser.add_argument("--arm", help="tagger, vote, gold, silver or mention_replacement (default: the best on dev)")
    parser.add_argument("--probabilities", action="store_true", help="give each entity its probability")
    parser.add_argument("--out", metavar="PATH", help="write here instead of printing JSONL")
    parser.add_argument("--to", default="jsonl", metavar="FORMAT", help="the format of --out (default: jsonl)")
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")


def run(arguments: argparse.Namespace) -> int:
    from cnl_ray.evaluation.predict import predict, splitter_of

    formats.check_writable(arguments.to)
    if arguments.to != "jsonl" and not arguments.out:
        raise InputError(f"--to {arguments.to} needs --out.")
    if arguments.to != "jsonl" and arguments.probabilities:
        raise InputError(f"--to {arguments.to} has no place for --probabilities; jsonl has.")
    splitter = splitter_of(arguments.model)
    problems, split_anew = formats.Problems(arguments.skip_invalid), splitter.split_anew if splitter else None
    text = formats.read_text(arguments.text, arguments.format, problems=problems, split_anew=split_anew, named=True)
    labelled = predict(arguments.model, text, arguments.arm, arguments.probabilities, at_scale=True)
    if arguments.out:
        count = formats.write(labelled, arguments.out, arguments.to, overwrite=arguments.overwrite)
        print(f"{count:,} sentences labelled into {without_secrets(arguments.out)}")
    else:
        for sentence in labelled:
            print(json.dumps(sentence.to_row(), ensure_ascii=False))
    return 0
