"""A traced graph run by NumPy on many cases at once, and what can be told from its form."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ewa_agents.compiler.graph import COMPARISONS, ELEMENTWISE, LOGIC, REDUCTIONS, Node, ancestors
from games.arrays import Floats

_LINEAR = ("add", "subtract", "negative", "sum", "reshape", "broadcast")


class ArrayFunction:
    """A function from the graph's leaves to `roots`. Each array has its node's axes and then `case_axes` more."""

    def __init__(self, roots: Sequence[Node], constants: Floats, case_axes: int) -> None:
        self._roots, self._known = roots, dict[Node, Any]()
        self._steps: list[tuple[Node, Callable[..., Any]]] = []
        for node in ancestors(roots):
            if node.args:
                self._steps.append((node, _operation(node, case_axes)))
            elif (value := _constant(node, constants)) is not None:
                self._known[node] = np.reshape(value, node.shape + (1,) * case_axes)

    def __call__(self, leaves: Mapping[Node, Floats]) -> list[Floats]:
        values = {**self._known, **leaves}
        with np.errstate(all="ignore"):
            for node, operation in self._steps:
                values[node] = operation(*[values[arg] for arg in node.args])
        return [values[root] for root in self._roots]


def is_affine(roots: Sequence[Node], leaves: Collection[Node]) -> bool:
    """Whether the mean of the roots, as the leaves vary, is their value at the leaves' mean."""
    degree: dict[Node, float] = {}
    for node in ancestors(roots):
        of_args = [degree[arg] for arg in node.args]
        if not any(of_args):
            degree[node] = node in leaves
        elif node.op == "multiply":
            degree[node] = sum(of_args)
        elif node.op in _LINEAR or (node.op, 0) in (("where", of_args[0]), ("divide", of_args[-1])):
            degree[node] = max(of_args)
        else:
            degree[node] = math.inf
    return all(degree[root] <= 1 for root in roots)


def _constant(node: Node, constants: Floats) -> Any:
    match node.op:
        case "constant":
            return constants[node.value :][: node.size]
        case "positions":
            return np.arange(node.size, dtype=float)
    return node.value if node.op == "literal" else None


def _operation(node: Node, case_axes: int) -> Callable[..., Any]:
    if node.op in REDUCTIONS:
        return lambda value: REDUCTIONS[node.op](value, axis=node.value, keepdims=True)
    if node.op in COMPARISONS or node.op in LOGIC:
        return lambda *values: ELEMENTWISE[node.op](*values) * 1.0
    match node.op:
        case "reshape":
            return lambda value: value.reshape(node.shape + value.shape[-case_axes:])
        case "broadcast":
            return lambda value: np.broadcast_to(value, node.shape + value.shape[-case_axes:])
        case "softmax":
            return _softmax
    return ELEMENTWISE[node.op]


def _softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=0))
    return weights / weights.sum(axis=0)
