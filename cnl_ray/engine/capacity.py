"""Getting nodes, and waiting for room on them. Ray itself waits for ever, and silently."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import ray
from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group

from cnl_ray.config import ResourceSettings
from cnl_ray.core.errors import InputError, JobError
from cnl_ray.engine import cluster
from cnl_ray.engine.resources import Workers, room

log = logging.getLogger(__name__)

_QUIET_SECONDS = 5
_PLACING_SECONDS = 30
_WAIT_SECONDS = 30
_AUTOSCALING_WAIT_SECONDS = 1200


def wait_seconds(settings: ResourceSettings) -> int:
    is_one_machine = len(ray.nodes()) == 1 and _total("CPU") and not settings.gpus  # lost nodes are listed too
    return settings.wait_seconds or (_WAIT_SECONDS if is_one_machine else _AUTOSCALING_WAIT_SECONDS)


@contextmanager
def requested(settings: ResourceSettings, may_grow: bool) -> Iterator[bool]:
    """Has the autoscaler bring `resources.gpus`, or else a CPU, and keep them. Yields whether it waited for nodes.

    Placement groups are the demand, since Ray Data and Ray Train overwrite `request_resources` every 20 seconds.
    """
    kind, wanted = ("GPU", settings.gpus) if settings.gpus else ("CPU", 1)
    is_short = _total(kind) < wanted
    if is_short and not may_grow:
        raise InputError(f"resources.gpus = {wanted}, but this machine has {_total(kind):g}.")
    with ExitStack() as held:
        if is_short:
            _wait_for(kind, wanted, wait_seconds(settings))
        if may_grow and (is_short or settings.gpus):
            nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get(kind)]
            while nodes and wanted > 0:  # a node that holds a group is not idle
                wanted -= (node := nodes.pop())["Resources"][kind]
                there = [{"ray.io/node-id": node["NodeID"]}]
                held.enter_context(_group([{"memory": 1}], bundle_label_selector=there)).wait(_PLACING_SECONDS)
        yield is_short


def _wait_for(kind: str, wanted: int, seconds: int) -> None:
    log.info(f"Waiting up to {seconds} s for {wanted} × {kind}; the cluster has {_total(kind):g}.")
    with ExitStack() as demand:
        # One each: a group that cannot be met whole brings no node at all.
        groups = [demand.enter_context(_group([{kind: 1}])) for _ in range(wanted)]
        deadline = time.monotonic() + seconds
        while _total(kind) < wanted and time.monotonic() < deadline:
            time.sleep(1)
        if _total(kind) >= wanted:
            all(group.wait(_PLACING_SECONDS) for group in groups)  # another job may have taken the room
    if not _total(kind):
        subject = f"resources.gpus = {wanted}, but no GPU" if kind == "GPU" else "the cluster has no CPU, and none"
        raise InputError(f"{subject} joined in {seconds} s.")
    if _total(kind) < wanted:
        log.warning(f"only {_total(kind):g} of {wanted} GPUs joined; the job goes on with those.")


def has_room(pools: Sequence[Workers], seconds: float) -> bool:
    with _group([workers.bundle for workers in pools for _ in range(workers.number)]) as group:
        return bool(group.wait(seconds))


def require_room(workers: Workers, settings: ResourceSettings, or_fewer: bool = False) -> Workers:
    """Those asked for or, with `or_fewer` and once the wait is over, as many as there is room for."""
    seconds = wait_seconds(settings)
    if has_room([workers], first := min(_QUIET_SECONDS, seconds)):
        return workers
    log.info(f"Waiting up to {seconds} s for {workers}.")
    if has_room([workers], seconds - first):
        return workers
    if or_fewer and (fewer := _largest_part(workers)):
        log.warning(f"{workers} did not come free in {seconds} s; going on with {fewer}.")
        return fewer
    raise JobError(
        f"{workers} did not come free in {seconds} s. Nodes may be gone, or another job may hold "
        "them. Finished work is kept: run the same command later, or raise resources.wait_seconds."
    )


def require_nodes(workers: Workers, settings: ResourceSettings) -> None:
    """For work that is under way: it waits only where no node is left that could hold a worker."""
    if not room(cluster.nodes(), workers.cpus, workers.gpus):
        require_room(workers._replace(number=1), settings)


def _largest_part(workers: Workers) -> Workers | None:
    nodes = cluster.nodes()
    cpus = max(1, min(workers.cpus, int(max(node.cpus for node in nodes))))
    numbers = range(min(workers.number, room(nodes, cpus, workers.gpus)), 0, -1)
    return next((part for n in numbers if has_room([part := Workers(n, cpus, workers.gpus)], 1)), None)


@contextmanager
def _group(bundles: list[dict[str, float]], **options: object) -> Iterator[PlacementGroup]:
    """Wait for one that has room. Removed while Ray is placing it, it may keep its share of a node for good."""
    group = placement_group(bundles, **options)
    try:
        yield group
    finally:
        remove_placement_group(group)


def _total(kind: str) -> float:
    return sum(node["Resources"].get(kind, 0) for node in ray.nodes() if node["Alive"])
