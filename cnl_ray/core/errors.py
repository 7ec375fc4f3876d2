"""Errors whose message is written for the user."""


class InputError(Exception):
    """Bad input or settings. The message names the place and the cause; the command line exits with 2."""


class DamagedFile(InputError, ValueError):
    """A stored file is cut short, garbled or missing. The command that meets it adds the way back."""


class JobError(Exception):
    """The job could not go on for a reason outside its input, such as a full disk. The command line exits with 1."""
