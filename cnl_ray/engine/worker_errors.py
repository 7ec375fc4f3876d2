"""A worker's failure, told by its cause and without Ray's layers of tracebacks."""

from collections.abc import Iterator
from contextlib import contextmanager

from ray.exceptions import RayError

from cnl_ray.core.errors import InputError, JobError


@contextmanager
def worker_errors(title: str) -> Iterator[None]:
    try:
        yield
    except (RayError, RuntimeError) as error:
        raise explained(title, error) from error


def explained(title: str, error: BaseException) -> Exception:
    chain = [error]
    while (cause := _cause(chain[-1])) is not None and cause not in chain:
        chain.append(cause)
    if ours := [link for link in chain if type(link) in (InputError, JobError)]:
        return (InputError if type(ours[-1]) is InputError else JobError)(str(ours[-1]))
    failure = next((link for link in reversed(chain) if isinstance(link, OSError)), chain[-1])
    subject = "a read or write failed" if isinstance(failure, OSError) else type(failure).__name__
    return JobError(
        f"{title}: {subject}: {str(failure).strip()[-600:]}\nFinished work is kept: run the same command to go on."
    )


def _cause(error: BaseException) -> BaseException | None:
    failures = getattr(error, "worker_failures", None) or {}
    wrapped = next(iter(failures.values()), None) or getattr(error, "cause", None) or getattr(error, "_base_exc", None)
    return wrapped if isinstance(wrapped, BaseException) else error.__cause__
