"""Which output goes back to which input, along which axis it grows, and what it starts as."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from acl.core import ArgumentError, DataTypeError, ShapeError, UnsupportedError
from acl.core.errors import printable
from acl.core.types import Array, Shape

from ..graph import Graph, TensorSpec, is_tensor
from ..planning.inputs import checked_inputs, fits


@dataclass(frozen=True)
class Carry:
    output: int  # positions among the graph's
    input: int
    spec: TensorSpec  # the input's
    growing_axis: int | None

    @property
    def title(self) -> str:
        return f"state '{printable(self.spec.name)}'"

    def zeros(self, named_sizes: Mapping[str, int]) -> Array | None:
        """With the growing axis empty. None if the size of another free axis is not among `named_sizes`."""
        spec = self.spec
        if spec.shape is None:
            return None
        shape = [named_sizes.get(_name(spec, axis)) if size is None else size for axis, size in enumerate(spec.shape)]
        if self.growing_axis is not None:
            shape[self.growing_axis] = 0
        sizes = [size for size in shape if size is not None]
        if len(sizes) < len(shape):
            return None
        zeros = np.zeros(sizes, spec.dtype)
        return zeros if spec.quantization is None else spec.quantization.quantize(zeros.astype(np.float32), spec.dtype)

    def check_result(self, shape: Shape) -> None:
        if self.spec.shape is not None and not fits(shape, self.spec.shape):
            raise ShapeError(f"{self.title} takes shape {_shown(self.spec)}, but its output has {shape}")

    def check_guess(self, start: Shape, result: Shape) -> None:
        """The file's names for free sizes may mislead: what started empty must grow, and nothing else may."""
        changed = [axis for axis, (before, after) in enumerate(zip(start, result)) if before != after]
        if changed != ([] if self.growing_axis is None else [self.growing_axis]):
            raise self.needs_initial(f"it went from zeros of shape {start} to {result}")

    def needs_initial(self, reason: str) -> ShapeError:
        return ShapeError(f"give {self.title}, of shape {_shown(self.spec)}, a value in `initial`: {reason}")


def carries_of(graph: Graph, carry: Mapping[str, str]) -> list[Carry]:
    if not isinstance(carry, Mapping):
        raise ArgumentError(f"carry must be a dict of input names by output name, not {type(carry).__name__}")
    if not all(is_tensor(spec) for spec in (*graph.inputs, *graph.outputs)):
        raise UnsupportedError("a session needs a model whose inputs and outputs are all tensors")
    inputs, outputs = (specs[: len(specs) - graph.variable_count] for specs in (graph.inputs, graph.outputs))
    carries = {
        target: Carry(source, target, graph.inputs[target], None)
        for source, target in enumerate(range(len(inputs), len(graph.inputs)), len(outputs))
    }
    for output_name, input_name in carry.items():
        source, target = _position(output_name, outputs, "output"), _position(input_name, inputs, "input")
        given, taken = graph.outputs[source], graph.inputs[target]
        pair = f"output '{printable(given.name)}' cannot be carried to input '{printable(taken.name)}'"
        if target in carries:
            raise ArgumentError(f"{pair}, since another output is")
        if given.dtype != taken.dtype:
            raise DataTypeError(f"{pair}: they have types {given.dtype} and {taken.dtype}")
        if given.quantization != taken.quantization:
            raise DataTypeError(f"{pair}: they have {given.quantization} and {taken.quantization}")
        if not _may_match(given, taken):
            raise ShapeError(f"{pair}: they have shapes {_shown(given)} and {_shown(taken)}")
        carries[target] = Carry(source, target, taken, _growing_axis(given, taken))
    return [carries[position] for position in sorted(carries)]


def checked_initial(initial: Mapping[str, Any], carries: Sequence[Carry]) -> dict[str, Array]:
    """Copies, since the caller may change the arrays."""
    if not isinstance(initial, Mapping):
        raise ArgumentError(f"initial must be a dict of arrays by input name, not {type(initial).__name__}")
    specs = [carry.spec for carry in carries]
    named = [specs[_position(name, specs, "carried input")] for name in initial]
    return {spec.name: np.array(data) for spec, data in zip(named, checked_inputs(initial, named))}


def named_sizes(specs: Sequence[TensorSpec], shapes: Sequence[Shape]) -> dict[str, int]:
    return {name: size for spec, shape in zip(specs, shapes) for name, size in zip(spec.size_names, shape) if name}


def _growing_axis(given: TensorSpec, taken: TensorSpec) -> int | None:
    """The last free axis that the file does not name alike on both sides. Those before it are batches."""
    free = [axis for axis, size in enumerate(taken.shape or ()) if size is None]
    changing = [axis for axis in free if not _name(taken, axis) or _name(taken, axis) != _name(given, axis)]
    return changing[-1] if changing else None


def _may_match(first: TensorSpec, second: TensorSpec) -> bool:
    if first.shape is None or second.shape is None:
        return True
    return len(first.shape) == len(second.shape) and all(
        a == b or None in (a, b) for a, b in zip(first.shape, second.shape)
    )


def _position(name: object, specs: Sequence[TensorSpec], kind: str) -> int:
    for position, spec in enumerate(specs):
        if isinstance(name, str) and spec.name == name:
            return position
    names = [printable(spec.name) for spec in specs]
    raise ArgumentError(f"there is no {kind} '{printable(str(name))}'; the {kind}s are {names}")


def _name(spec: TensorSpec, axis: int) -> str:
    return (spec.size_names[axis] or "") if spec.size_names else ""


def _shown(spec: TensorSpec) -> str:
    return str(spec.shape).replace("None", "any")
