"""The light install, which lacks the libraries that train."""

from collections.abc import Iterator
from contextlib import contextmanager

from cnl_ray.core.errors import InputError


@contextmanager
def naming_the_extra(work: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (library := (error.name or "cnl_ray").partition(".")[0]) == "cnl_ray":
            raise
        remedy = 'Add the extra cpu, or gpu on a machine with one: pip install "cnl-ray[cpu]"'
        raise InputError(f"{work} needs {library}, which this install lacks. {remedy}") from error
