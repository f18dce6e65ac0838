"""Random numbers."""

from __future__ import annotations

import enum

from ..errors import DataTypeError
from ..types import DataType, Shape, TensorInfo
from .base import CoreOperator
from .declaring import operator_fields


class Distribution(enum.Enum):
    UNIFORM = "uniform"  # from 0 up to, but without, 1
    NORMAL = "normal"  # of mean 0 and deviation 1


@operator_fields()
class Random(CoreOperator):
    """F32 numbers that follow from a constant S64 seed, the number of the draw and each one's place.

    A back end counts the draws: each run of a model takes the next. They are not fit for cryptography.
    """

    distribution: Distribution
    shape: Shape
    draw: int = 0

    operands = ("seed",)
    weight_operands = (0,)
    is_heavy = False
    is_random = True

    def _infer(self, seed: TensorInfo) -> TensorInfo:
        if seed.data_type is not DataType.S64 or seed.shape:
            raise DataTypeError(f"the seed must be one S64 number, not {seed}")
        return TensorInfo(self.shape)
