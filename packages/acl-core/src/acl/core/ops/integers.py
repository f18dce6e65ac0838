"""Real functions of plain integers. Their results are rounded towards zero, and never pass through F32."""

from __future__ import annotations

from ..errors import DataTypeError
from ..types import TensorInfo
from .base import CoreOperator, broadcast, require_axes, require_float
from .declaring import operator_fields


@operator_fields()
class IntegerPower(CoreOperator):
    """Integers to the power of floats, broadcast as in NumPy. It is exact for whole exponents, and else float64."""

    operands = ("base", "exponent")
    is_heavy = False
    is_elementwise = is_step = True

    def _infer(self, base: TensorInfo, exponent: TensorInfo) -> TensorInfo:
        _require_integers(base)
        require_float(exponent, "the exponent")
        return base.with_shape(broadcast(base.shape, exponent.shape))


@operator_fields()
class IntegerNorm(CoreOperator):
    """The root of the sum of squares over `axes`, which are kept. The sum does not overflow."""

    axes: tuple[int, ...]

    is_heavy = False

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_axes(self.axes, source)
        _require_integers(source)
        return source.with_shape(1 if axis in self.axes else size for axis, size in enumerate(source.shape))


def _require_integers(info: TensorInfo) -> None:
    if info.dtype.kind not in "iu" or info.data_type.is_quantized:
        raise DataTypeError(f"the input must be plain integers, not {info.data_type.name}")
