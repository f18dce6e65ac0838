"""Finds all the operations that planning would refuse, where planning itself stops at the first."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from acl.core import AclError, TensorInfo, UnsupportedError, Value
from acl.core.types import Shape

from .graph import Call, Choice, Graph, Operation, ValueNeeded
from .planning.free_axes import FreeAxes, input_infos
from .planning.remainder import inlined
from .planning.size_folding import SizeFoldingBuilder


class Survey(NamedTuple):
    unsupported: dict[str, list[str]]  # the operations that are refused for each reason
    unchecked: int  # those that only a run could try, or whose inputs are unknown


def survey(graph: Graph, shapes: list[Shape], hints: Mapping[str, TensorInfo]) -> Survey:
    """`hints` stand in for tensors that no operation gave. The graph may lack the operations that write them."""
    builder, unsupported, unchecked = SizeFoldingBuilder(), dict[str, list[str]](), 0
    infos = input_infos(graph.inputs, FreeAxes(graph.inputs).numbers(shapes))
    values = {name: Value(name, info) for name, info in hints.items()} | dict(graph.constants)
    values |= {spec.name: Value(spec.name, info) for spec, info in zip(graph.inputs, infos)}
    pending = list(reversed(graph.operations))
    while pending:
        operation = pending.pop()
        try:
            pending += reversed(_tried(operation, builder, values))
        except UnsupportedError as error:
            unsupported.setdefault(f"{operation.kind}: {error}", []).append(operation.name)
        except (AclError, ValueNeeded, ArithmeticError, LookupError, TypeError, ValueError):
            unchecked += 1 + sum(body.operation_count for body in operation.bodies)
    return Survey(unsupported, unchecked)


def _tried(operation: Operation, builder: SizeFoldingBuilder, values: dict[str, Value]) -> list[Operation]:
    """Enters its results in `values`, or gives the operations of its bodies."""
    inputs, lower = [values[name] if name else None for name in operation.inputs], operation.lower
    if callable(lower):
        values.update(zip(operation.outputs, lower(builder, inputs)))
        return []
    if isinstance(lower, Call):
        bodies, arguments = [lower.body(inputs) if callable(lower.body) else lower.body], operation.inputs
    elif isinstance(lower, Choice):
        bodies, arguments = list(lower.bodies), operation.inputs[1:]
    else:
        raise LookupError("only a run gives its results")
    operations = []
    for index, body in enumerate(bodies):
        results = tuple(f"{name} ({index})" if index and name else name for name in operation.outputs)
        constants, inner = inlined(replace(operation, outputs=results), body, arguments)
        values.update(constants)
        operations += inner
    return operations
