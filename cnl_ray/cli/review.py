"""Ask about the spans that the models doubt most: on a page, in a file, or of your own language model."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
import threading
import webbrowser
from contextlib import suppress
from typing import TYPE_CHECKING

from cnl_ray import api
from cnl_ray.cli.settings import add_set_argument, overrides
from cnl_ray.core.errors import InputError
from cnl_ray.files import without_secrets

if TYPE_CHECKING:
    from cnl_ray.commands.review import Questions
    from cnl_ray.run.folder import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the folder that augment wrote")
    parser.add_argument("--count", type=int, default=api.QUESTIONS, metavar="N", help="at most (default: %(default)s)")
    way = parser.add_mutually_exclusive_group()
    way.add_argument("--port", type=int, default=0, metavar="N", help="of the page, on 127.0.0.1 (default: a free one)")
    way.add_argument("--out", metavar="PATH", help="write the questions as JSONL, for augment --answers")
    way.add_argument("--by-model", action="store_true", help="ask the model at writer.url, if it beats the vote on dev")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")
    parser.add_argument("--types", metavar="FILE", help="for --by-model: a line `TYPE: description` for each type")
    add_set_argument(parser, "writer.url=http://localhost:11434/v1, for --by-model")


def run(arguments: argparse.Namespace) -> int:
    from cnl_ray.commands.questions import questions
    from cnl_ray.core.answers import Answer
    from cnl_ray.run.folder import finished_run

    if arguments.count < 1:
        raise InputError(f"--count {arguments.count}: must be at least 1.")
    if arguments.by_model and not arguments.types:
        raise InputError("--by-model needs --types FILE, with a line `TYPE: description` for each type.")
    if not arguments.by_model and (arguments.types or arguments.set):
        raise InputError("--types and --set are for --by-model.")
    folder = finished_run(arguments.run)

    def chosen() -> list[Answer]:
        if not (found := questions(folder, arguments.count)):
            raise InputError(f"{arguments.run}: no span is left to ask about. Run: {folder.command} --unlabelled FILE")
        return found

    way = _by_model if arguments.by_model else _on_page if arguments.out is None else _to_file
    way(folder, chosen, arguments)
    return 0


def _to_file(run: RunFolder, questions: Questions, arguments: argparse.Namespace) -> None:
    from cnl_ray.commands.review import write_questions

    count, out = write_questions(run, questions, arguments.out, arguments.overwrite), without_secrets(arguments.out)
    print(f"Wrote {count:,} questions to {out}. Each line's `type` is the model's guess, or null for no entity.")
    print("Correct those, delete the lines that nobody has answered, and learn from the rest:")
    print(f"  {run.command} --answers {shlex.quote(out)}")


def _on_page(run: RunFolder, questions: Questions, arguments: argparse.Namespace) -> None:
    from cnl_ray.answering.server import Server
    from cnl_ray.commands.review import desk_for

    desk = desk_for(run, questions())
    with Server(desk, arguments.port) as server, suppress(KeyboardInterrupt):
        print(f"{len(desk.questions):,} questions wait at {server.url}")
        print("Each answer is stored at once. End with the page's Finish, or Ctrl-C.", flush=True)
        # Without a display, a text browser would take over the terminal.
        has_display = sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        if has_display and sys.stdout.isatty() and not arguments.no_browser:
            threading.Thread(target=webbrowser.open, args=(server.url_for_once(),), daemon=True).start()
        server.serve_forever()
    with server.lock:  # an answer may be on its way to the disk
        print(f"{desk.answered:,} answered and {desk.skipped:,} skipped.")
    if desk.answered:
        print(f"Learn from the answers, which are in {desk.sitting.file}:\n  {run.command}")


def _by_model(run: RunFolder, questions: Questions, arguments: argparse.Namespace) -> None:
    from cnl_ray.commands.questions import dev_questions
    from cnl_ray.commands.review import TRIAL_SPANS, answer_by_model, answerer_for

    answerer = answerer_for(run, arguments.types, overrides(arguments))
    trial, answers = answer_by_model(run, answerer, asked := questions(), dev_questions(run, TRIAL_SPANS))
    print(
        f"Of {trial.spans:,} doubtful spans in dev, the model got {trial.model_right:,} right "
        f"(F1 {trial.model_f1:.1f}), and the vote {trial.vote_right:,} (F1 {trial.vote_f1:.1f})."
    )
    if not trial.is_won:
        print("It does not clearly beat the vote, so it was asked nothing more, and no answer is stored.")
    else:
        print(f"Stored {len(answers):,} model-labelled answers to {len(asked):,} questions. Learn from them:")
        print(f"  {run.command}")
