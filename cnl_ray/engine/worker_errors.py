"""A worker's failure, told by its cause and without Ray's layers of tracebacks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ray
from ray.exceptions import RayError, RayTaskError

from cnl_ray.core.errors import DamagedFile, InputError, JobError
from cnl_ray.engine.ray_internals import WRAPPED_ERRORS

_LONGEST = 600  # characters of a cause
_PEER_GONE = re.compile(r"(?s)gloo.*by peer|NCCL.*remote process exited")
_DEATH = re.compile(r"Worker exit type: (.*?)(?: Some common causes| There are some potential|$)", re.S)


@contextmanager
def worker_errors(title: str) -> Iterator[None]:
    try:
        yield
    except (RayError, RuntimeError) as error:
        raise explained(title, error) from error


def explained(title: str, error: BaseException) -> BaseException:
    advice = "Finished work is kept: run the same command to go on."
    return our_error(error) or JobError(f"{title}: {cause_of(error)}\n{advice}")


def our_error(error: BaseException) -> BaseException | None:
    ours = [link for link in _chain(error) if type(link) in (DamagedFile, InputError, JobError)]
    return type(ours[-1])(str(ours[-1])) if ours else None


def cause_of(error: BaseException) -> str:
    chain = _chain(error)
    failure = next((link for link in reversed(chain) if isinstance(link, OSError)), chain[-1])
    text = str(failure).strip()
    if isinstance(failure, RayError) and not isinstance(failure, RayTaskError):
        told = " ".join((found[1] if (found := _DEATH.search(text)) else text).split())[:_LONGEST]
        return f"Ray lost a worker ({type(failure).__name__}): {told}\n{_logs(text)}"
    if _PEER_GONE.search(text):  # the others of a training may notice before Ray does
        return f"Ray lost a worker, and its peer says: {text[:_LONGEST]}\n{_logs('')}"
    subject = "a read or write failed" if isinstance(failure, OSError) else type(failure).__name__
    return f"{subject}: {text[-_LONGEST:]}"


def _logs(report: str) -> str:
    """Ray's report of a death may name the process and its node."""
    pid, node = (re.search(rf"(?i)\b{name}[:=] ?([\d.]+)", report) for name in ("pid", "ip"))
    folder = Path(ray.get_runtime_context().get_temp_dir(), ray.get_runtime_context().get_session_name(), "logs")
    own = f"worker-*-{pid[1]}.err" if pid else "worker-*.err"
    return f"Its log is {folder / own} on {f'node {node[1]}' if node else 'its node'}, and Ray's is raylet.out there."


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := _cause(chain[-1])) is not None and cause not in chain:
        chain.append(cause)
    return chain


def _cause(error: BaseException) -> BaseException | None:
    inner = [*(getattr(error, "worker_failures", None) or {}).values()]
    inner += [getattr(error, name, None) for name in WRAPPED_ERRORS]
    return next((each for each in inner if isinstance(each, BaseException)), error.__cause__)
