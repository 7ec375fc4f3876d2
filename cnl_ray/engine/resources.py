"""How many workers each step gets, and with what."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from cnl_ray.config import FineTuneSettings, ResourceSettings, Role, TrainingSettings
from cnl_ray.core.errors import InputError
from cnl_ray.engine.step import Pieces, Step, Training

_PROCESS_BYTES = 900e6  # Python, torch and a batch
_INFERENCE_BYTES = 5  # a parameter
_TRAINING_BYTES = 18
_SMALLEST_GPU_BYTES = 16e9
_MOST_TRAINING_THREADS = 16
_PARAMETERS_A_THREAD = 2e6  # with fewer, threads mostly wait for each other
_PLAIN_PARAMETERS = 1e6  # a step without a model costs about as much as one with these
_CORES_A_GPU = 50
_SHORT_TRAINING = 1000  # sources; with more, the small trainings end long before a large one
_LEAST_BUSY = 0.8  # of their time, for actors in separate pools; else neighbours share an actor


class Node(NamedTuple):
    cpus: float
    gpus: float
    memory: float

    @classmethod
    def of(cls, resources: Mapping[str, float]) -> "Node":
        return cls(*(resources.get(name, 0) for name in ("CPU", "GPU", "memory")))


class Workers(NamedTuple):
    number: int
    cpus: float  # each
    gpus: float

    @property
    def bundle(self) -> dict[str, float]:
        return {name: amount for name, amount in (("CPU", self.cpus), ("GPU", self.gpus)) if amount}

    def __str__(self) -> str:
        return f"{self.number} × {self.cpus:g} CPU" + (f" + {self.gpus:g} GPU" if self.gpus else "")


class Pool(NamedTuple):
    steps: Sequence[Step]
    workers: Workers

    @property
    def name(self) -> str:
        return " + ".join(step.title for step in self.steps)


@dataclass(frozen=True)
class Planner:
    """Batches of steps run one after another, so each may use the whole cluster."""

    asked: ResourceSettings
    training: TrainingSettings
    parameters: Mapping[Role, int]  # of each model
    first_nodes: Sequence[Node] = ()  # when the job began
    sources: int = 0

    def pools(self, nodes: Sequence[Node], batch: Sequence[Step]) -> list[Pool]:
        nodes = self._usable(nodes)
        if batch[0].trains:
            return self._trainings(nodes, batch)
        groups = [[step] for step in batch]
        while len(groups) > 1:
            if not self.asked.actors and (pools := self._apart(nodes, groups)):
                return pools
            cheapest = min(range(len(groups) - 1), key=lambda i: self._cost(groups[i] + groups[i + 1]))
            groups[cheapest : cheapest + 2] = [groups[cheapest] + groups[cheapest + 1]]
        return [self.fused(nodes, batch)]

    def fused(self, nodes: Sequence[Node], batch: Sequence[Step]) -> Pool:
        workers = self._actors(self._usable(nodes), [batch])
        pieces = len(batch[0].pieces()) if isinstance(batch[0], Pieces) else 0
        return Pool(batch, workers._replace(number=min(workers.number, pieces or workers.number)))

    def small_trainings(self, nodes: Sequence[Node], step: Step, count: int, share: float = 1.0) -> Workers:
        """For so many pieces. Where they are too few for their share of the cores, each gets more threads."""
        most = self._actors(nodes := self._usable(nodes), [[step]])
        workers = most._replace(number=min(most.number, count or most.number))
        if workers.gpus or self.asked.cpus_per_actor:
            return workers
        due = share * sum(node.cpus for node in nodes) / workers.number
        fitting = (n for n in self._threads(step) if n <= due and room(nodes, n, 0) >= workers.number)
        return workers._replace(cpus=max([workers.cpus, *fitting]))

    def _threads(self, step: Step) -> range:
        return range(1, min(_MOST_TRAINING_THREADS, int(self._size(step) // _PARAMETERS_A_THREAD)) + 1)

    def _usable(self, nodes: Sequence[Node]) -> list[Node]:
        nodes = [node for node in nodes if node.cpus >= 1]
        if not nodes:
            raise InputError("the cluster has no node with a CPU.")
        if self.asked.gpus != 0 and any(node.gpus for node in nodes):
            return _with_gpus(nodes, self.asked.gpus or math.inf)
        if self.asked.gpus_per_actor:
            raise InputError("resources.gpus_per_actor is set, but the cluster has no GPU.")
        if self.training.precision == "fp16":
            raise InputError("training.precision = fp16 needs a GPU. Use bf16 or fp32.")
        return [node._replace(gpus=0) for node in nodes]

    def _apart(self, nodes: Sequence[Node], groups: Sequence[list[Step]]) -> list[Pool] | None:
        """A pool for each group, sized by its cost. Actors are of one size, so Ray can place them in any order."""
        size, costs = self._actors(nodes, groups), list(map(self._cost, groups))
        sharing = [i for i, group in enumerate(groups) if self._gpu_share(group) or not size.gpus]
        if size.number < 2 * len(sharing):
            return None
        numbers = dict.fromkeys(sharing, 1)
        for _ in range(size.number - len(sharing)):
            numbers[max(sharing, key=lambda i: costs[i] / numbers[i])] += 1
        pace = min(numbers[i] / costs[i] for i in sharing)
        plain = {
            i: Workers(math.ceil(costs[i] * pace * size.gpus * _CORES_A_GPU), 1, 0)
            for i in range(len(groups))
            if i not in sharing
        }
        spare = min(node.cpus - size.cpus * room([node], size.cpus, size.gpus) for node in nodes)
        is_busy = pace * sum(costs[i] for i in sharing) >= _LEAST_BUSY * size.number
        if not is_busy or sum(workers.number for workers in plain.values()) > spare:
            return None
        return [Pool(group, plain.get(i) or size._replace(number=numbers[i])) for i, group in enumerate(groups)]

    def _actors(self, nodes: Sequence[Node], groups: Sequence[Sequence[Step]]) -> Workers:
        """As many as fit of an actor that can hold any of the groups."""
        asked, needed, gpus = self.asked, max(map(self._bytes, groups)), 0.0
        if nodes[0].gpus and (least := max(map(self._gpu_share, groups))):
            share = next((s for s in (0.25, 0.5) if s >= least and needed <= s * _SMALLEST_GPU_BYTES), 1.0)
            gpus = asked.gpus_per_actor or share
        cpus = asked.cpus_per_actor or threads_for(nodes, needed)
        fitting = room(nodes, cpus, gpus)
        workers = Workers(asked.actors or max(fitting, 1), cpus, gpus)
        if workers.number > fitting:
            raise InputError(
                f"the resources settings ask for {workers}, and the cluster has room for {fitting}. "
                "Lower resources.actors or resources.cpus_per_actor."
            )
        return workers

    def _trainings(self, nodes: list[Node], steps: Sequence[Step]) -> list[Pool]:
        """Two threads train less than twice as fast as one, so short trainings share even two cores."""
        pools = self._side_by_side(nodes, steps, 1.0)
        if nodes[0].gpus or self.asked.actors or self.sources > _SHORT_TRAINING or _all_fit(nodes, pools):
            return pools
        shared = self._side_by_side(nodes, steps, 0.5)
        return shared if _all_fit(nodes, shared) and not self._small_ones_lag(shared) else pools

    def _small_ones_lag(self, pools: Sequence[Pool]) -> bool:
        """Their pool keeps its size, so the large training's cores would idle once it is through."""
        small, large = [0.0], [0.0]
        for (step,), workers in pools:
            if isinstance(step, Pieces):
                small.append(math.ceil(len(step.pieces()) / workers.number) * self._size(step))
            else:
                large.append(self._size(step))
        return max(small) > max(large)

    def _side_by_side(self, nodes: list[Node], steps: Sequence[Step], share: float) -> list[Pool]:
        """A large training leaves room for the small ones, where that costs it no worker and at most half its cores."""
        small, rest = dict[Step, Workers](), nodes
        sizes = {step: self._size(step) * (len(step.pieces()) if isinstance(step, Pieces) else 1) for step in steps}
        for step in steps:
            if isinstance(step, Pieces):
                most = self._actors(nodes, [[step]])
                number = min(max(1, int(share * most.number)), len(step.pieces()) or most.number)
                small[step] = self.small_trainings(nodes, step, number, sizes[step] / (sum(sizes.values()) or 1))
                rest = _without(rest, small[step], self._bytes([step]))

        def trainers(step: Training) -> Workers:
            alone = self._trainers(nodes, step)
            with suppress(InputError):
                if rest and max(node.memory for node in rest) >= self._bytes([step]):
                    beside = self._trainers(rest, step)
                    return beside if beside.number == alone.number and 2 * beside.cpus >= alone.cpus else alone
            return alone

        return [Pool([step], trainers(step) if isinstance(step, Training) else small[step]) for step in steps]

    def _trainers(self, nodes: Sequence[Node], step: Training) -> Workers:
        wanted, spread = self.asked.train_workers, self._most_over_nodes(step.tuning, bool(nodes[0].gpus))
        if nodes[0].gpus:
            fitting, useful = room(nodes, 1, 1), step.tuning.most_workers(self.sources)
            on_one_node = max(room([node], 1, 1) for node in nodes)
            workers = Workers(wanted or max(min(on_one_node, useful), min(fitting, spread)), 1, 1)
        else:
            # On CPUs, threads beat workers, so a further worker must bring further cores.
            fitting, numbers = room(nodes, 1, 0), [wanted] if wanted else range(1, min(spread, len(nodes)) + 1)
            threads = self._threads(step)
            cpus = {number: max((n for n in threads if room(nodes, n, 0) >= number), default=1) for number in numbers}
            workers = Workers(*max(cpus.items(), key=math.prod), 0)
        if workers.number > fitting:
            raise InputError(f"resources.train_workers = {wanted} needs {workers}; the cluster has room for {fitting}.")
        return workers

    def _most_over_nodes(self, tuning: FineTuneSettings, on_gpus: bool) -> int:
        """A step moves every gradient: megabytes with adapters, else gigabytes. A GPU gains only if the batch grows."""
        if not tuning.adapter_rank or (on_gpus and not tuning.grow_batch):
            return 1
        with_enough_steps = tuning.model_copy(update={"grow_batch": True}).most_workers(self.sources)
        return min(tuning.most_workers(self.sources), with_enough_steps)

    def _size(self, step: Step) -> float:
        return sum(self.parameters.get(role, 0) for role in step.needed_models)

    def _cost(self, steps: Sequence[Step]) -> float:
        return sum(step.cost * (self._size(step) or _PLAIN_PARAMETERS) for step in steps)

    def _bytes(self, steps: Sequence[Step]) -> float:
        return _PROCESS_BYTES + sum(self._size(s) * (_TRAINING_BYTES if s.trains else _INFERENCE_BYTES) for s in steps)

    def _gpu_share(self, steps: Sequence[Step]) -> float:
        return max(step.gpu_share(self.sources) for step in steps)


def threads_for(nodes: Sequence[Node], needed_bytes: float) -> int:
    """Fewer actors with more threads each, where memory would not hold one a core."""
    for_memory = max(math.ceil(node.cpus / max(1, node.memory // needed_bytes)) for node in nodes)
    return min(for_memory, int(max(node.cpus for node in nodes)))


def zero_stage(training: TrainingSettings, workers: Workers) -> int:
    """One CPU worker has nothing to partition, and ZeRO would only copy its gradients."""
    if training.zero_stage != "auto":
        return training.zero_stage
    return 2 if workers.gpus or workers.number > 1 else 0


def largest_pool(workers: Workers, asked: ResourceSettings) -> float:
    """How far a pool may grow past its plan when nodes come."""
    if asked.actors:
        return workers.number
    return asked.gpus * int(1 / workers.gpus) if asked.gpus and workers.gpus else math.inf


def _all_fit(nodes: Sequence[Node], pools: Sequence[Pool]) -> bool:
    return sum(pool.workers.number * pool.workers.cpus for pool in pools) <= sum(node.cpus for node in nodes)


def _with_gpus(nodes: Sequence[Node], most: float) -> list[Node]:
    """The nodes that have GPUs, with no more than `most` of those in all."""
    taken = []
    for node in sorted(nodes, key=lambda node: -node.gpus):
        if gpus := min(node.gpus, most):
            taken.append(node._replace(gpus=gpus))
            most -= gpus
    return taken


def _without(nodes: Sequence[Node], workers: Workers, needed_bytes: float) -> list[Node]:
    """The nodes that are left, with their whole GPUs, once these workers have filled the smallest."""
    left, waiting = [], workers.number
    for node in sorted(nodes):
        waiting -= (taken := min(waiting, room([node], workers.cpus, workers.gpus)))
        gpus = int(node.gpus - taken * workers.gpus)
        if (cpus := node.cpus - taken * workers.cpus) >= 1 and (gpus or not node.gpus):
            left.append(Node(cpus, gpus, node.memory - taken * needed_bytes))
    return left


def room(nodes: Sequence[Node], cpus: float, gpus: float) -> int:
    """How many such workers fit; none can span two nodes, or two GPUs."""
    return sum(int(min(node.cpus // cpus, node.gpus * int(1 / gpus) if gpus else math.inf)) for node in nodes)
