"""Quantization whose scales are tensors, and not part of a type: found in each run, or given for each block."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..errors import ArgumentError, DataTypeError, ShapeError
from ..geometry import NO_PADDING, Padding, Pair
from ..types import DataType, Shape, TensorInfo
from .base import Builder, CoreOperator, V, broadcast, require_float, require_same_type
from .declaring import operator_fields
from .elementwise import Binary, BinaryKind, Convert
from .linear import Conv2D, MatMul
from .movement import Reshape


@operator_fields()
class QuantizeDynamically(CoreOperator):
    """U8 steps that span the input's range and zero; their scale; and their zero point. Each step is taken in F32.

    The scale is `(largest - least) / 255`, or 1 if that is 0. A step is `round(x / scale) + round(-least / scale)`,
    clamped, and NaN gives 0.
    """

    is_heavy = False

    def _infer(self, source: TensorInfo) -> tuple[TensorInfo, ...]:
        if source.data_type is not DataType.F32:
            raise DataTypeError(f"the input must be F32, not {source.data_type.name}")
        return source.with_type(DataType.U8), TensorInfo(()), TensorInfo((), DataType.U8)


class IntegerProduct(CoreOperator):
    """The exact S32 sums of `(input - its zero point) * (weights - theirs)`. Each of the two is U8 or S8."""

    operands = ("input", "weights", "input's zero point", "weights' zero point")
    optional_operands = 2
    sums_products = True

    def _output_shape(self, source: TensorInfo, weights: TensorInfo) -> Shape:
        raise NotImplementedError

    def _infer(self, source: TensorInfo, weights: TensorInfo, *zero_points: TensorInfo | None) -> TensorInfo:
        for info, zero_point in zip((source, weights), zero_points):
            if info.data_type not in (DataType.U8, DataType.S8):
                raise DataTypeError(f"the operands must be U8 or S8, not {info.data_type.name}")
            if zero_point is not None:
                require_same_type(info, zero_point, "an operand and its zero point")
                if broadcast(info.shape, zero_point.shape) != info.shape:
                    raise ShapeError(f"a zero point of shape {zero_point.shape} does not fit operand {info.shape}")
        return TensorInfo(self._output_shape(TensorInfo(source.shape), TensorInfo(weights.shape)), DataType.S32)


@operator_fields()
class IntegerMatMul(IntegerProduct):
    """With the shapes of `MatMul`. Each zero point broadcasts over its operand."""

    def multiply_adds(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> int:
        return output.size * inputs[0].shape[-1]

    def _output_shape(self, source: TensorInfo, weights: TensorInfo) -> Shape:
        return MatMul().infer([source, weights])[0].shape


@operator_fields(kw_only=True)
class IntegerConv2D(IntegerProduct):
    """With the shapes of `Conv2D`. Each zero point broadcasts over its operand, and padding adds nothing to a sum."""

    stride: Pair = (1, 1)
    padding: Padding = NO_PADDING
    dilation: Pair = (1, 1)
    groups: int = 1

    weight_operands = (1, 3)

    def multiply_adds(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> int:
        return math.prod(output.shape[:-1]) * inputs[1].size

    def _output_shape(self, source: TensorInfo, weights: TensorInfo) -> Shape:
        return Conv2D(**vars(self)).infer([source, weights])[0].shape


@operator_fields()
class DequantizeBlocks(CoreOperator):
    """`(field - zero point) * scale` for the unsigned fields of `bits` in U8 blocks of (..., blocks, bytes).

    The lowest field of a byte comes first. The scales and zero points are floats of (..., blocks), and the result is
    (..., all the blocks' fields).
    """

    bits: int

    operands = ("blocks", "scales", "zero points")
    is_heavy = False  # weights are folded, which leaves only the rows that are looked up

    def decompose(self, builder: Builder[V], inputs: Sequence[V | None]) -> Sequence[V]:
        blocks, scales, zero_points = filter(None, inputs)
        shape = self._infer(blocks.info, scales.info, zero_points.info).shape
        shifts = builder.constant(np.arange(0, 8, self.bits, dtype=np.uint8))
        fields = builder.add(Reshape((*blocks.info.shape, 1)), blocks)
        fields = builder.add(Binary(BinaryKind.SHIFT_RIGHT), fields, shifts)
        fields = builder.add(Binary(BinaryKind.BIT_AND), fields, builder.constant(np.uint8(2**self.bits - 1)))
        result = builder.add(Convert(scales.info.data_type), fields)
        for kind, numbers in (BinaryKind.SUB, zero_points), (BinaryKind.MUL, scales):
            result = builder.add(Binary(kind), result, builder.add(Reshape((*scales.info.shape, 1, 1)), numbers))
        return [builder.add(Reshape(shape), result)]

    def _infer(self, blocks: TensorInfo, scales: TensorInfo, zero_points: TensorInfo) -> TensorInfo:
        if self.bits not in (2, 4, 8):
            raise ArgumentError(f"a field has 2, 4 or 8 bits, not {self.bits}")
        if blocks.data_type is not DataType.U8:
            raise DataTypeError(f"the blocks must be U8, not {blocks.data_type.name}")
        require_float(scales, "the scales")
        require_same_type(scales, zero_points, "the scales and the zero points")
        if blocks.rank < 2 or not blocks.shape[:-1] == scales.shape == zero_points.shape:
            raise ShapeError(f"scales {scales.shape} and zero points {zero_points.shape} do not fit {blocks.shape}")
        return scales.with_shape((*blocks.shape[:-2], math.prod(blocks.shape[-2:]) * (8 // self.bits)))
