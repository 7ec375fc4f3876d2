"""A function over many items as Ray tasks, for work that one process would otherwise do alone."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_WATCH_SECONDS = 3
_MOST_IN_FLIGHT = 64  # their items and results pass through the caller's memory


def spread(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, on the cluster where there is one and more than one item. It reserves no core, so it cannot be starved."""
    import ray  # a step can be read without it

    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or not ray.is_initialized():
        return map(function, chain(first, items))
    in_flight = min(int(ray.cluster_resources().get("CPU", 0)) + 1, _MOST_IN_FLIGHT)
    return as_tasks(function, chain(first, items), in_flight, num_cpus=0, scheduling_strategy="SPREAD")


def as_tasks(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    in_flight: int,
    while_waiting: Callable[[], object] = bool,
    title: str = "a task",
    **options: object,
) -> Iterator[Result]:
    """Results come in the items' order, and a task whose node is lost runs again."""
    import ray

    from cnl_ray.engine.worker_errors import worker_errors

    task, shared, running = ray.remote(max_calls=0, **options)(_call), ray.put(function), deque[ray.ObjectRef]()

    def oldest() -> Result:
        with worker_errors(title):
            while not ray.wait([running[0]], timeout=_WATCH_SECONDS)[0]:
                while_waiting()
            return ray.get(running.popleft())

    try:
        for item in items:
            running.append(task.remote(shared, item))
            if len(running) >= in_flight:
                yield oldest()
        while running:
            yield oldest()
    finally:
        for call in running if ray.is_initialized() else ():
            ray.cancel(call)


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    return function(item)
