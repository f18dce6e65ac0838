"""What the rules of both formats translate with: shorthand for core operators."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np
import numpy.typing as npt

from acl.core import (
    ActivationFunction,
    ActivationInfo,
    DataType,
    DataTypeError,
    ProgramBuilder,
    QuantizationInfo,
    ShapeError,
    TensorInfo,
    UnsupportedError,
    Value,
    ops,
)
from acl.core.ir.constant import Constant
from acl.core.ops.elementwise import BitCast
from acl.core.sizes import index_range, is_free, surely_equal
from acl.core.types import Array

from ..graph import size_value
from .operands import axes_of, index_of, integers, require_choice, require_constant, require_one_type

MAX_LISTED_INDICES = 4096  # more stay a tensor, and do not become part of an operator

# Indices along an axis. A slice's bounds are read as a range's: none is left out but the step, and none counts back.
# Unlike a range, it does not turn sizes into plain numbers.
Cut = range | slice

_UNROUNDED: WeakKeyDictionary[ProgramBuilder, dict[Value, Value]] = WeakKeyDictionary()  # the F32 of each BF16 result


@contextlib.contextmanager
def translating() -> Iterator[None]:
    """Surrounds a rule. A type that a core operator does not take is a gap in acl, and no fault of the caller's."""
    try:
        with np.errstate(all="ignore"):
            yield
    except DataTypeError as error:
        raise UnsupportedError(f"{error}: other types are not supported here") from None


class Emitter:
    """Adds the core operators of one node of a file. Those that would change nothing are left out.

    `outputs` are the node's names for its results, empty for one that is absent.
    """

    def __init__(self, builder: ProgramBuilder, outputs: Sequence[str]) -> None:
        self.builder = builder
        self.outputs = outputs

    @property
    def output_count(self) -> int:
        """Up to the last one that is present."""
        return max((index + 1 for index, name in enumerate(self.outputs) if name), default=0)

    def __call__(self, op: ops.Operator, *inputs: Value | None) -> Value:
        return self.several(op, *inputs)[0]

    def several(self, op: ops.Operator, *inputs: Value | None) -> tuple[Value, ...]:
        """All the outputs of an operator that has more than one."""
        if any(value and value.data_type is DataType.BF16 for value in inputs) and not isinstance(op, BitCast):
            return self._in_f32(op, inputs)
        return self.builder.add_node(op, inputs)

    def constant(self, data: npt.ArrayLike, data_type: DataType = DataType.S64) -> Value:
        return self.builder.constant(np.asarray(data).astype(data_type.dtype))

    def sizes(self, sizes: Sequence[int] | int, data_type: DataType = DataType.S64) -> Value:
        """A list of integers that may be free, or one of them."""
        shape, elements = ((len(sizes),), sizes) if isinstance(sizes, Sequence) else ((), [sizes])
        return self.cast(size_value(self.builder.scope, TensorInfo(shape, DataType.S64), elements), data_type)

    def derive(self, recipe: object, info: TensorInfo, compute: Callable[..., Array], *operands: Value) -> Value:
        """A constant that NumPy computes from the operands' data when it is read. `recipe` tells `compute` apart."""
        require_constant(*operands)
        info = info.with_shape(map(int, info.shape))

        def result(*arrays: Array) -> Array:
            with np.errstate(all="ignore"):
                return np.asarray(compute(*arrays)).astype(info.dtype, copy=False).reshape(info.shape)

        sources = [operand.constant for operand in operands if operand.constant]
        return Value(self.builder.scope, info, Constant.derive((recipe, info), sources, result))

    def indices(self, count: int) -> Value:
        """0, 1, 2 and so on, as S64."""
        return self(ops.Range(count), self.constant(0), self.constant(1))

    def like(self, operand: Value | float, model: Value) -> Value:
        """`operand`, where a plain number becomes a constant of `model`'s type."""
        if isinstance(operand, Value):
            return operand
        if is_free(operand):
            return self.sizes(cast(int, operand), model.data_type)
        return self.constant(operand, model.data_type)

    def cast(self, x: Value, data_type: DataType, quantization: QuantizationInfo | None = None) -> Value:
        """The same real numbers in another type. So it also quantizes, dequantizes and requantizes."""
        if (x.data_type, x.info.quantization) == (data_type, quantization):
            return x
        return self(ops.Convert(data_type, quantization), x)

    def widened(self, x: Value) -> Value:
        """As F32, unless it is F64."""
        return x if x.data_type is DataType.F64 else self.cast(x, DataType.F32)

    def as_quantized(self, x: Value, quantization: QuantizationInfo) -> Value:
        """The stored 8-bit integers of `x`, as steps of `quantization`."""
        require_choice("the quantized type", DataType.of(x.info.dtype).name, ("U8", "S8"))
        return self(ops.Reinterpret(DataType.of(x.info.dtype, quantized=True), quantization), x)

    def as_stored(self, x: Value) -> Value:
        """The stored integers of a quantized tensor, whatever they stand for."""
        return self(ops.Reinterpret(DataType.of(x.info.dtype)), x) if x.data_type.is_quantized else x

    def apply(self, function: ActivationFunction | ActivationInfo, x: Value) -> Value:
        return self(ops.Activation(ActivationInfo.of(function)), x)

    def binary(self, kind: ops.BinaryKind, left: Value, right: Value | float) -> Value:
        return self._on_alike(ops.Binary(kind), left, right)

    def add(self, left: Value, right: Value | float) -> Value:
        return self.binary(ops.BinaryKind.ADD, left, right)

    def subtract(self, left: Value, right: Value | float) -> Value:
        return self.binary(ops.BinaryKind.SUB, left, right)

    def multiply(self, left: Value, right: Value | float) -> Value:
        return self.binary(ops.BinaryKind.MUL, left, right)

    def divide(self, left: Value, right: Value | float) -> Value:
        return self.binary(ops.BinaryKind.DIV, left, right)

    def compare(self, kind: ops.CompareKind, left: Value, right: Value | float) -> Value:
        return self._on_alike(ops.Compare(kind), left, right)

    def where(self, condition: Value, chosen: Value | float, otherwise: Value) -> Value:
        chosen = self.like(chosen, otherwise)
        require_one_type(chosen, otherwise)
        return self(ops.Where(), condition, chosen, otherwise)

    def reduce(self, kind: ops.ReduceKind, x: Value, axes: Sequence[int], keep_axes: bool = True) -> Value:
        return self(ops.Reduce(kind, tuple(axes), keep_axes), x) if axes else x

    def reshape(self, x: Value, shape: Iterable[int]) -> Value:
        shape = tuple(shape)
        return x if surely_equal(shape, x.shape) else self(ops.Reshape(shape), x)

    def reshape_to_fit(self, x: Value, shape: Iterable[int]) -> Value:
        """One size may be -1, which stands for whatever the others leave."""
        wanted = tuple(shape)
        sizes = list(wanted)
        if sizes.count(-1) == 1 and (rest := -math.prod(sizes)) > 0:
            sizes[sizes.index(-1)] = x.info.size // rest
        if math.prod(sizes) != x.info.size or any(size < 0 for size in sizes):
            raise ShapeError(f"shape {x.shape} cannot be reshaped to {wanted}")
        return self.reshape(x, sizes)

    def squeeze(self, x: Value, axes: Sequence[int]) -> Value:
        """Without `axes`, it drops all those of size 1."""
        dropped = axes_of(axes, x.info.rank) or [axis for axis, size in enumerate(x.shape) if size == 1]
        if any(x.shape[axis] != 1 for axis in dropped):
            raise ShapeError(f"the axes {tuple(axes)} of shape {x.shape} are not all of size 1")
        return self.reshape(x, (size for axis, size in enumerate(x.shape) if axis not in dropped))

    def unsqueeze(self, x: Value, axes: Sequence[int]) -> Value:
        """`axes` are places in the result."""
        rank, sizes = x.info.rank + len(axes), iter(x.shape)
        added = set(axes_of(axes, rank))
        return self.reshape(x, (1 if axis in added else next(sizes) for axis in range(rank)))

    def transpose(self, x: Value, permutation: Iterable[int]) -> Value:
        permutation = tuple(permutation)
        return x if permutation == tuple(range(x.info.rank)) else self(ops.Transpose(permutation), x)

    def swap_last_axes(self, x: Value) -> Value:
        *leading, rows, columns = range(x.info.rank)
        return self.transpose(x, (*leading, columns, rows))

    def broadcast(self, x: Value, shape: Iterable[int]) -> Value:
        shape = tuple(shape)
        return x if surely_equal(shape, x.shape) else self(ops.Broadcast(shape), x)

    def tile(self, x: Value, counts: Sequence[int]) -> Value:
        for axis, count in enumerate(counts):
            if count != 1:
                before, after = x.shape[:axis], x.shape[axis:]
                rows = self.reshape(x, (math.prod(before), 1, math.prod(after)))
                copies = self.broadcast(rows, (rows.shape[0], count, rows.shape[2]))
                x = self.reshape(copies, (*before, count * after[0], *after[1:]))
        return x

    def concatenate(self, parts: Sequence[Value], axis: int) -> Value:
        require_one_type(*parts)
        return self(ops.Concat(axis), *parts) if len(parts) > 1 else parts[0]

    def split(self, x: Value, axis: int, sizes: Sequence[int]) -> list[Value]:
        if sum(sizes) != x.shape[axis] or any(size < 0 for size in sizes):
            raise ShapeError(f"axis {axis} of shape {x.shape} does not split into parts of {tuple(sizes[:16])}")
        return [self.slice(x, {axis: slice(end - size, end)}) for size, end in zip(sizes, itertools.accumulate(sizes))]

    def gather(self, x: Value, indices: Value, axis: int) -> Value:
        """A few constant indices become a slice or a `Take`, which stay on the back end."""
        if indices.constant is None or indices.info.size > MAX_LISTED_INDICES:
            return self(ops.Gather(axis), x, indices)
        picked = tuple(index_of(index, x.shape[axis]) for index in integers(indices, "the indices", indices.info.size))
        start = picked[0] if picked else 0
        if surely_equal(picked, [start + offset for offset in range(len(picked))]):
            result = self.slice(x, {axis: slice(start, start + len(picked))})
        else:
            result = self(ops.Gather(axis), x, indices) if is_free(picked) else self(ops.Take(axis, picked), x)
        return self.reshape(result, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))

    def slice(self, x: Value, cuts: Mapping[int, Cut]) -> Value:
        """The indices that `cuts` gives for some axes, and all of the others."""
        whole = [(0, size, 1) for size in x.shape]
        bounds = list(whole)
        for axis, cut in cuts.items():
            bounds[axis] = cut.start, cut.stop, cut.step or 1
        return x if surely_equal(bounds, whole) else self(ops.Slice(tuple(index_range(*each) for each in bounds)), x)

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

    def _in_f32(self, op: ops.Operator, inputs: Sequence[Value | None]) -> tuple[Value, ...]:
        """No back end computes in BF16. Results are rounded to it only where they leave the program."""
        builder, unrounded = self.builder, _UNROUNDED.setdefault(self.builder, {})

        def wide(value: Value) -> Value:
            if value.data_type is not DataType.BF16:
                return value
            return unrounded.get(value) or builder.add(ops.Convert(DataType.F32), value)

        infos = op.infer([value.info if value else None for value in inputs])
        results = list(builder.add_node(op, [value and wide(value) for value in inputs]))
        for index, (result, info) in enumerate(zip(results, infos)):
            if result.data_type is not info.data_type:
                results[index] = builder.add(ops.Convert(info.data_type), result)
                unrounded[results[index]] = result
        return tuple(results)

    def _on_alike(self, op: ops.Operator, left: Value, right: Value | float) -> Value:
        right = self.like(right, left)
        require_one_type(left, right)
        return self(op, left, right)
