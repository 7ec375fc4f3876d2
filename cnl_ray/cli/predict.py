"""Label new text with a trained model, or a run's best."""

import argparse
import json
import sys
from contextlib import ExitStack
from functools import partial

from cnl_ray import formats
from cnl_ray.core.errors import InputError
from cnl_ray.files import without_secrets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="RUN", help="a folder that train wrote, a run, or one of its models")
    parser.add_argument("text", metavar="TEXT", help="lines of text, a table or records: a file, folder or glob")
    parser.add_argument("--format", help="how to read TEXT, such as text=COLUMN (default: by content)")
    parser.add_argument("--skip-invalid", action="store_true", help="go on without bad records, and list them")
    parser.add_argument("--arm", help="tagger, vote, gold, silver or mention_replacement (default: the best on dev)")
    parser.add_argument("--probabilities", action="store_true", help="give each entity its probability")
    parser.add_argument("--out", metavar="PATH", help="write here instead of printing JSONL")
    parser.add_argument(
        "--to",
        default="jsonl",
        metavar="FORMAT",
        help="jsonl (the default); documents, for each record with offsets in characters; or with --out, any format",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")


def run(arguments: argparse.Namespace) -> int:
    from cnl_ray.commands.predict import predict, splitter_of

    if arguments.to == "documents":
        return _documents(arguments)
    formats.check_writable(arguments.to)
    if arguments.to != "jsonl" and not arguments.out:
        raise InputError(f"--to {arguments.to} needs --out.")
    if arguments.to != "jsonl" and arguments.probabilities:
        raise InputError(f"--to {arguments.to} has no place for --probabilities; jsonl has.")
    splitter = splitter_of(arguments.model)
    problems, split_anew = formats.Problems(arguments.skip_invalid), splitter.split_anew if splitter else None
    text = formats.read_text(arguments.text, arguments.format, problems=problems, split_anew=split_anew, named=True)
    labelled = predict(arguments.model, text, arguments.arm, arguments.probabilities, as_command=True)
    if arguments.out:
        count = formats.write(labelled, arguments.out, arguments.to, overwrite=arguments.overwrite)
        print(f"{count:,} sentences labelled into {without_secrets(arguments.out)}")
    else:
        for sentence in labelled:
            print(json.dumps(sentence.to_row(), ensure_ascii=False))
    return 0


def _documents(arguments: argparse.Namespace) -> int:
    from cnl_ray.commands.predict import predict, splitter_of
    from cnl_ray.formats.containers.staging import staged
    from cnl_ray.formats.whole_records import json_line, read_whole
    from cnl_ray.inference.documents import labelled_documents

    problems, splitter, count = formats.Problems(arguments.skip_invalid), splitter_of(arguments.model), 0
    label = partial(predict, arguments.model, arm=arguments.arm, probabilities=True, as_command=True)
    records = read_whole(arguments.text, arguments.format, problems)
    with ExitStack() as stack:
        stack.callback(problems.tell)
        target = stack.enter_context(staged(arguments.out, arguments.overwrite, None)) if arguments.out else None
        file = stack.enter_context(target.open("wb")) if target else sys.stdout.buffer  # UTF-8 in any locale
        for record in labelled_documents(records, splitter, label, arguments.probabilities):
            file.write(json_line(record).encode() + b"\n")
            count += 1
        file.flush()
        if not count:
            raise InputError(f"{without_secrets(arguments.text)}: holds no records.")
    if arguments.out:
        print(f"{count:,} records labelled into {without_secrets(arguments.out)}")
    return 0
