"""A graph's encoder in 8 bits.

A few of an encoder's channels and tokens are far larger than the rest, and one scale for all would blur the others. So
each channel's mean is multiplied exactly, and of the rest it hands part of its size over to the weights (SmoothQuant,
Xiao et al., 2023). Each token has its own scale, which also keeps a sentence's result from depending on its batch.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass
from onnx_ir.tape import Tape

from cnl_ray.inference.graph import inputs_of, session_of
from cnl_ray.models.subwords import Encoded

_TOP, _ZERO = 127, 128
_TINY = 1e-5
_RUNTIMES_OWN = "com.microsoft"


def quantise(source: Path, target: Path, sample: Iterable[Encoded]) -> None:
    """`sample` shows which channels are large."""
    seen, model = _observed(source, sample), ir.load(source)
    model.opset_imports[_RUNTIMES_OWN] = 1
    for states, products in _products(model.graph).items():
        _quantise_products(model.graph, states, products, seen[states.name])
    for node, _ in model.graph.inputs[0].uses():
        if node.op_type == "Gather" and _weights(node, 0) is not None:
            _quantise_embedding(model.graph, node)
    ir.save(ir.external_data.load_to_model(RemoveUnusedNodesPass()(model).model), target)


def _weights(node: ir.Node, place: int) -> np.ndarray | None:
    value = node.inputs[place]
    return value.const_value.numpy() if value and value.const_value is not None else None


def _products(graph: ir.Graph) -> dict[ir.Value, list[ir.Node]]:
    """The encoder's, of weights with states of [batch, tokens, width], by the states."""
    found = defaultdict(list)
    for node in graph:
        states = node.inputs[0] if node.op_type == "MatMul" and _weights(node, 1) is not None else None
        if states and states.shape and len(states.shape) == 3:
            found[states].append(node)
    return dict(list(found.items())[:-1])  # the last is the head's


class _Channels:
    """What the sample shows of each channel of some states."""

    def __init__(self) -> None:
        self.tokens, self.total, self.low, self.high = 0, np.zeros(1), np.full(1, np.inf), np.full(1, -np.inf)

    def add(self, rows: np.ndarray) -> None:
        self.tokens, self.total = self.tokens + len(rows), self.total + rows.sum(0)
        self.low, self.high = np.minimum(self.low, rows.min(0)), np.maximum(self.high, rows.max(0))

    def mean_and_reach(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self.total / self.tokens
        return mean.astype(np.float32), np.maximum(self.high - mean, mean - self.low).astype(np.float32) + _TINY


def _observed(source: Path, sample: Iterable[Encoded]) -> dict[str | None, _Channels]:
    model, probe = ir.load(source), source.with_suffix(".probe")  # beside the weights that it refers to
    model.graph.outputs.extend(watched := list(_products(model.graph)))
    ir.save(model, probe)
    session, seen = session_of(probe), {states.name: _Channels() for states in watched}
    probe.unlink()
    for window in sample:
        for channels, states in zip(seen.values(), session.run(list(seen), inputs_of([window])), strict=True):
            channels.add(states[0])
    return seen


class _Nodes(Tape):
    """That take the place of others."""

    def __init__(self, graph: ir.Graph) -> None:
        super().__init__()
        self.graph = graph

    def constant(self, values: object, kind: type = np.float32) -> ir.Value:
        name = f"int8_{len(self.graph.initializers)}"
        value = ir.Value(name=name, const_value=ir.tensor(np.array(values, kind, order="C"), name=name))
        self.graph.register_initializer(value)
        return value

    def replace(self, old: Sequence[ir.Node], outputs: Sequence[ir.Value]) -> None:
        before = [node.outputs[0] for node in old]
        ir.convenience.replace_nodes_and_values(self.graph, old[0], old, self.nodes, before, outputs)


def _rounded(weights: np.ndarray, largest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = np.maximum(largest, _TINY) / _TOP
    return np.rint(weights / scales), scales


def rounded_columns(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With each column's scale. Without VNNI, x86 adds the products of two rows in 16 bits, so their sum must fit."""
    pairs = np.add.reduceat(weights, np.arange(0, len(weights), 2))
    return _rounded(weights, np.maximum(abs(weights).max(0), abs(pairs).max(0)))


def _quantise_products(graph: ir.Graph, states: ir.Value, products: list[ir.Node], seen: _Channels) -> None:
    new, all_weights = _Nodes(graph), [np.asarray(_weights(node, 1)) for node in products]
    mean, reach = seen.mean_and_reach()
    moved = np.sqrt(reach / np.maximum(abs(np.hstack(all_weights)).max(1), _TINY))
    even = new.op("Mul", [new.op("Sub", [states, new.constant(mean)]), new.constant(1 / moved)])
    largest = new.op("ReduceMax", [new.op("Abs", [even]), new.constant([-1], np.int64)])
    sizes = new.op("Max", [largest, new.constant(_TINY)])
    step, zero = new.constant(1 / _TOP), new.constant(_ZERO, np.uint8)
    small, outputs = new.op("QuantizeLinear", [new.op("Div", [even, sizes]), step, zero]), []
    for weights in all_weights:
        rounded, scales = rounded_columns(weights * moved[:, None])
        inputs = [small, new.constant(rounded, np.int8), step, new.constant(scales), zero]
        product = new.op("Mul", [new.op("MatMulIntegerToFloat", inputs, domain=_RUNTIMES_OWN), sizes])
        outputs.append(new.op("Add", [product, new.constant(mean @ weights)]))
    new.replace(products, outputs)


def _quantise_embedding(graph: ir.Graph, node: ir.Node) -> None:
    new, weights = _Nodes(graph), np.asarray(_weights(node, 0))
    rounded, scales = _rounded(weights, abs(weights).max(1, keepdims=True))
    tables = new.constant(rounded, np.int8), new.constant(scales)
    rows, sizes = (new.op("Gather", [table, node.inputs[1]]) for table in tables)
    new.replace([node], [new.op("Mul", [new.op("Cast", [rows], {"to": ir.DataType.FLOAT}), sizes])])
