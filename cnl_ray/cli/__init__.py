"""The command line: arguments, messages and exit codes."""

from __future__ import annotations

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from cnl_ray.core.errors import InputError, JobError
from cnl_ray.core.installation import naming_the_extra
from cnl_ray.files import without_secrets

# Each is a module here with `add_arguments(parser)` and `run(arguments) -> int`, light to import.
_COMMANDS = ("augment", "evaluate", "train", "predict", "score", "suggest", "review", "check", "convert", "doctor")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        return prefix + without_secrets(record.getMessage())


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    """Only of the chosen command, so that `doctor` runs where the others' libraries are missing."""
    parser = argparse.ArgumentParser(prog="cnl-ray", description="Data augmentation for nested named entities.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in {*argv[:1]}.intersection(_COMMANDS) or _COMMANDS:
        module = import_module(f"cnl_ray.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(command=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code: 0 done, 2 bad input or settings, 1 anything else."""
    argv = sys.argv[1:] if argv is None else argv
    arguments = _parser(argv).parse_args(argv)
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    log = logging.getLogger("cnl_ray")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        with naming_the_extra(f"`cnl-ray {argv[0]}`"):
            return int(arguments.command(arguments))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # the reader left, as `head` does
        return 1
    except (InputError, JobError, OSError) as error:
        print(f"error: {without_secrets(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept: run the same command to go on.", file=sys.stderr)
        return 1
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate
