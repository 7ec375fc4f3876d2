"""A stdout that holds the results alone."""

import os
from typing import TextIO


def take_stdout() -> TextIO:
    """The real stdout. Whatever else writes there, in any child process too, now goes to stderr."""
    stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return stdout
