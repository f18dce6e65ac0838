"""What an operator's lowering works with: shorthand for core operators, and checked reads of its operands."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from acl.core import (
    ActivationFunction,
    ActivationInfo,
    DataType,
    DataTypeError,
    ModelError,
    ProgramBuilder,
    ShapeError,
    TensorInfo,
    UnsupportedError,
    Value,
    limits,
    ops,
)
from acl.core.errors import printable
from acl.core.ir.constant import Constant
from acl.core.types import Array

from ...graph import known

Ints = tuple[int, ...]
Floats = tuple[float, ...]
E = TypeVar("E", bound=enum.Enum)


class Emitter:
    """Adds the core operators of one ONNX node. Those that would change nothing are left out."""

    def __init__(self, builder: ProgramBuilder, output_count: int) -> None:
        self.builder = builder
        self.output_count = output_count

    def __call__(self, op: ops.Operator, *inputs: Value | None) -> Value:
        return self.builder.add(op, *inputs)

    def constant(self, data: Any, data_type: DataType = DataType.S64) -> Value:
        return self.builder.constant(np.asarray(data).astype(data_type.dtype))

    def derive(self, recipe: object, info: TensorInfo, compute: Callable[..., Array], *operands: Value) -> Value:
        """A constant that NumPy computes from the operands' data when it is read. `recipe` tells `compute` apart."""
        require_constant(*operands)

        def result(*arrays: Array) -> Array:
            with np.errstate(all="ignore"):
                return np.asarray(compute(*arrays)).astype(info.dtype, copy=False).reshape(info.shape)

        sources = [operand.constant for operand in operands if operand.constant]
        return Value(self.builder.scope, info, Constant.derive((recipe, info), sources, result))

    def like(self, operand: Value | float, model: Value) -> Value:
        """`operand`, where a plain number becomes a constant of `model`'s type."""
        return operand if isinstance(operand, Value) else self.constant(operand, model.data_type)

    def cast(self, x: Value, data_type: DataType) -> Value:
        return x if x.data_type is data_type else self(ops.Convert(data_type), x)

    def apply(self, function: ActivationFunction | ActivationInfo, x: Value) -> Value:
        return self(ops.Activation(ActivationInfo.of(function)), x)

    def binary(self, kind: ops.BinaryKind, left: Value, right: Value | float) -> Value:
        return self(ops.Binary(kind), left, self.like(right, left))

    def add(self, left: Value, right: Value | float) -> Value:
        return self.binary(ops.BinaryKind.ADD, left, right)

    def subtract(self, left: Value, right: Value | float) -> Value:
        return self.binary(ops.BinaryKind.SUB, left, right)

    def multiply(self, left: Value, right: Value | float) -> Value:
        return self.binary(ops.BinaryKind.MUL, left, right)

    def divide(self, left: Value, right: Value | float) -> Value:
        return self.binary(ops.BinaryKind.DIV, left, right)

    def compare(self, kind: ops.CompareKind, left: Value, right: Value | float) -> Value:
        return self(ops.Compare(kind), left, self.like(right, left))

    def where(self, condition: Value, chosen: Value | float, otherwise: Value) -> Value:
        return self(ops.Where(), condition, self.like(chosen, otherwise), otherwise)

    def reshape(self, x: Value, shape: Iterable[int]) -> Value:
        shape = tuple(shape)
        return x if shape == x.shape else self(ops.Reshape(shape), x)

    def transpose(self, x: Value, permutation: Iterable[int]) -> Value:
        permutation = tuple(permutation)
        return x if permutation == tuple(range(x.info.rank)) else self(ops.Transpose(permutation), x)

    def broadcast(self, x: Value, shape: Iterable[int]) -> Value:
        shape = tuple(shape)
        return x if shape == x.shape else self(ops.Broadcast(shape), x)

    def slice(self, x: Value, cuts: dict[int, range]) -> Value:
        """The indices that `cuts` gives for some axes, and all of the others."""
        whole = tuple(map(range, x.shape))
        ranges = tuple(cuts.get(axis, indices) for axis, indices in enumerate(whole))
        return x if ranges == whole else self(ops.Slice(ranges), x)

    def aligned(self, vector: Value, axis: int, x: Value) -> Value:
        """`vector`, with an element for each index of `x`'s `axis`, shaped to broadcast over `x`."""
        if vector.shape != x.shape[axis : axis + 1]:
            raise ShapeError(f"a parameter of shape {vector.shape} does not fit axis {axis} of input {x.shape}")
        return self.reshape(vector, (*vector.shape, *[1] * (x.info.rank - axis - 1)))

    def channels_last(self, x: Value) -> Value:
        return self.transpose(x, (0, *range(2, x.info.rank), 1))

    def channels_first(self, x: Value) -> Value:
        return self.transpose(x, (0, x.info.rank - 1, *range(1, x.info.rank - 1)))

    def along_axis(self, x: Value, axis: int, transform: Callable[[Value], Value]) -> Value:
        """Applies an operator on NHWC images to one axis of any tensor, which it sees as the height."""
        before, after = x.shape[:axis], x.shape[axis + 1 :]
        result = transform(self.reshape(x, (math.prod(before), x.shape[axis], 1, math.prod(after))))
        return self.reshape(result, (*before, result.shape[1], *after))


def require_constant(*values: Value | None) -> None:
    """Has planning fetch the data of those operands that are not constant. It reads none of them."""
    for value in values:
        if value is not None and value.constant is None:
            known(value)


def require_least_rank(x: Value, rank: int) -> None:
    if x.info.rank < rank:
        raise ShapeError(f"the input must have at least {rank} axes, not shape {x.shape}")


def require_within(x: Value, indices: Value, extents: Ints) -> None:
    if ((known(indices) < -np.array(extents)) | (known(indices) >= np.array(extents))).any():
        raise ShapeError(f"an index lies outside shape {x.shape}")


def integers(value: Value, what: str) -> Ints:
    """The elements of an operand that lists sizes, axes or the like."""
    if value.info.dtype.kind != "i":
        raise DataTypeError(f"{what} must be integers, not {value.data_type.name}")
    return numbers(value, what)


def numbers(value: Value, what: str) -> tuple[Any, ...]:
    if value.info.rank > 1 or value.info.size > limits.MAX_NODES:
        raise ShapeError(f"{what} must be a short list, not of shape {value.shape}")
    return tuple(known(value).ravel().tolist())


def scalar(value: Value, what: str) -> Any:
    if value.info.size != 1:
        raise ShapeError(f"{what} must be one number, not of shape {value.shape}")
    return known(value).item()


def axis_of(axis: int, rank: int) -> int:
    """`axis` counted from the front."""
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} does not exist in a tensor of {rank} axes")
    return axis % rank


def axes_of(axes: Sequence[int], rank: int) -> Ints:
    result = tuple(axis_of(axis, rank) for axis in axes)
    if len(set(result)) < len(result):
        raise ShapeError(f"the axes {printable(str(tuple(axes)))} repeat")
    return result


def require_length(values: Sequence[Any], length: int, what: str) -> None:
    if len(values) != length:
        raise ModelError(f"{what} must have {length} elements, not {len(values)}")


def require_choice(attribute: str, value: object, choices: Iterable[object]) -> None:
    choices = tuple(choices)
    if value not in choices:
        listed = ", ".join(map(str, choices))
        raise UnsupportedError(f"{attribute}={printable(str(value))} is not supported (only {listed})")


def member(kind: type[E], attribute: str, value: str) -> E:
    """The member of a core enumeration whose values are ONNX's names."""
    require_choice(attribute, value, (each.value for each in kind))
    return kind(value)
