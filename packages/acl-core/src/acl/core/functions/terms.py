"""Formulas over a layer's values, written as in NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from .. import ops
from ..activation import ActivationInfo
from ..errors import DataTypeError, ShapeError
from ..ir.program import Value
from ..ops import BinaryKind
from ..types import DataType, Shape
from .layer import Layer


@dataclass(frozen=True, eq=False)
class Term:
    """A value whose arithmetic adds nodes to its layer. Numbers and arrays become constants of its type."""

    layer: Layer
    value: Value

    @classmethod
    def real(cls, layer: Layer, value: Value) -> Term:
        """The numbers that `value` stands for, in F32."""
        if value.data_type is DataType.BOOL:
            raise DataTypeError(f"{value.name} must hold numbers, not BOOL")
        return cls(layer, value).to(DataType.F32)

    @property
    def shape(self) -> Shape:
        return self.value.shape

    def __add__(self, other: TermLike) -> Term:
        return self.through(ops.Binary(BinaryKind.ADD), other)

    def __sub__(self, other: TermLike) -> Term:
        return self.through(ops.Binary(BinaryKind.SUB), other)

    def __rsub__(self, other: float) -> Term:
        return self.alike(other) - self

    def __mul__(self, other: TermLike) -> Term:
        return self.through(ops.Binary(BinaryKind.MUL), other)

    def __truediv__(self, other: TermLike) -> Term:
        return self.through(ops.Binary(BinaryKind.DIV), other)

    def __lt__(self, other: TermLike) -> Term:
        return self.through(ops.Compare(ops.CompareKind.LESS), other)

    def __gt__(self, other: TermLike) -> Term:
        return self.through(ops.Compare(ops.CompareKind.GREATER), other)

    def at_least(self, other: TermLike) -> Term:
        return self.through(ops.Binary(BinaryKind.MAX), other)

    def at_most(self, other: TermLike) -> Term:
        return self.through(ops.Binary(BinaryKind.MIN), other)

    def clamped(self, lower: float, upper: float) -> Term:
        return self.activated(ActivationInfo.clamp(lower, upper))

    def activated(self, activation: ActivationInfo | str) -> Term:
        return self.through(ops.Activation(ActivationInfo.of(activation)))

    def rounded(self) -> Term:
        """Halves go up."""
        return (self + 0.5).activated("floor")

    def where(self, condition: Term, otherwise: TermLike) -> Term:
        return condition.through(ops.Where(), self, self.alike(otherwise))

    def reduced(self, kind: ops.ReduceKind, axis: int) -> Term:
        return self.through(ops.Reduce(kind, (axis,), keep_axes=False))

    def to(self, data_type: DataType) -> Term:
        return Term(self.layer, self.layer.converted(self.value, data_type))

    def reshaped(self, *shape: int) -> Term:
        return self if shape == self.shape else self.through(ops.Reshape(shape))

    def spread(self, *shape: int) -> Term:
        return self if shape == self.shape else self.through(ops.Broadcast(shape))

    def columns(self, start: int, end: int) -> Term:
        """`[..., start:end]`."""
        return self.through(ops.Slice((*map(range, self.shape[:-1]), range(start, end))))

    def column(self, index: int) -> Term:
        """`[..., index]`."""
        return self.columns(index, index + 1).reshaped(*self.shape[:-1])

    def beside(self, *others: Term) -> Term:
        """Joined along the last axis."""
        return self.through(ops.Concat(len(self.shape) - 1), *others)

    def through(self, op: ops.Operator, *others: TermLike) -> Term:
        return self.through_all(op, *others)[0]

    def through_all(self, op: ops.Operator, *others: TermLike) -> Sequence[Term]:
        """The outputs of `op`, with this as its first operand."""
        outputs = self.layer.add_node(op, [self.value, *(self.alike(other).value for other in others)])
        return [Term(self.layer, output) for output in outputs]

    def alike(self, other: TermLike) -> Term:
        if isinstance(other, Term):
            return other
        with np.errstate(over="ignore"):
            return Term(self.layer, self.layer.constant(np.asarray(other, self.value.info.dtype)))


TermLike = Term | npt.ArrayLike


def require_shape(value: Value, meaning: str, *shape: int | None) -> None:
    """None stands for any extent."""
    if len(shape) != value.info.rank or any(size not in (None, own) for size, own in zip(shape, value.shape)):
        sizes = ", ".join("any" if size is None else str(size) for size in shape)
        raise ShapeError(f"{value.name} must be {meaning} = ({sizes}), not {value.shape}")
