"""The parts from which a convolution can be assembled by hand: `im2col(x) @ reshape_weights(w)`.

`ConvolutionLayer` uses neither: it packs weights for its own tiles, and reads the input where it lies.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from acl.core import (
    ArgumentError,
    DataLayout,
    DataTypeError,
    ShapeError,
    StateError,
    Status,
    Tensor,
    TensorInfo,
    Window,
)
from acl.core.functions.arguments import PairLike, expect, margins, pair
from acl.core.functions.layer import Operand, host_array, known_info
from acl.core.geometry import span, window_count
from acl.core.ops.base import require_rank, require_real, require_same_type
from acl.core.tensor import conform
from acl.core.types import Array

from .kernels.weights_reshape import filters_to_columns


class WeightsReshapeKernel:
    """Turns each filter into one column, with the bias as an optional last row.

    A column keeps its filter's order: row `(c * kh + y) * kw + x` for OIHW weights, `(y * kw + x) * I + c` for OHWI.
    """

    def __init__(self) -> None:
        self._tensors: tuple[Tensor, Tensor | None, Tensor] | None = None

    @staticmethod
    def validate(weights: Operand, bias: Operand | None, dst: Operand | None) -> Status:
        """Whether `configure` would accept tensors with these infos, and if not, why. `dst` may be None."""
        return Status.of(lambda: _matrix_info(weights, bias, dst))

    def configure(self, weights: Tensor, bias: Tensor | None, dst: Tensor) -> None:
        """Check the arguments, and give an empty `dst` its info."""
        for name, tensor in (("weights", weights), ("dst", dst), ("bias", weights if bias is None else bias)):
            expect(tensor, Tensor, name)
        info = _matrix_info(weights, bias, dst)
        if not dst.has_info:
            dst.init(info)
        dst.numpy()  # allocated now, since threads that run sub-windows would race to do it
        self._tensors = weights, bias, dst

    @property
    def window(self) -> Window:
        """All the filters."""
        return Window(0, self._configured()[0].shape[0])

    def run(self, window: Window | None = None) -> None:
        """Write the columns of the filters in `window`, all by default. Threads may run disjoint windows at once."""
        weights, bias, dst = self._configured()
        window = self.window if window is None else expect(window, Window, "the window")
        if not self.window.contains(window):
            raise ArgumentError(f"{window} lies outside the kernel's {self.window}")
        bits = np.dtype(f"u{dst.dtype.itemsize}")
        filters = conform(weights.numpy(), weights.info, "the weights").reshape(weights.shape[0], -1).view(bits)
        last_row = np.empty(0, bits) if bias is None else conform(bias.numpy(), bias.info, "the bias").view(bits)
        filters_to_columns(filters, last_row, dst.numpy().view(bits), window.start, window.end)

    def _configured(self) -> tuple[Tensor, Tensor | None, Tensor]:
        if self._tensors is None:
            raise StateError("this kernel is not configured: call configure() first")
        return self._tensors


def reshape_weights(weights: npt.ArrayLike | Tensor, bias: npt.ArrayLike | Tensor | None = None) -> Array:
    """The matrix (I * kh * kw, O) with one column for each filter, and `bias` as one more row."""
    kernel, matrix = WeightsReshapeKernel(), Tensor()
    kernel.configure(_tensor(weights), None if bias is None else _tensor(bias), matrix)
    kernel.run()
    return matrix.numpy()


def im2col(
    x: npt.ArrayLike | Tensor,
    kernel: PairLike,
    stride: PairLike = 1,
    padding: int | Sequence[PairLike] = 0,
    dilation: PairLike = 1,
    *,
    has_bias: bool = False,
    layout: DataLayout | str | None = None,
) -> Array:
    """The patches of `x` as (N, output height, output width, taps), in the order of weights of the same layout.

    `has_bias` ends each patch with a 1, to meet the bias row. An 8-bit `Tensor` is padded with its zero point.
    """
    image = _tensor(x)
    info, planar = image.info, DataLayout.of(layout or image.info.layout) is DataLayout.NCHW
    require_rank(info, 4, "the image")
    require_real(info, "the image")
    if has_bias and not info.data_type.is_float:
        raise DataTypeError("an 8-bit product takes its bias as S32, not as a row of the matrix")
    size, steps, gaps = pair(kernel, "kernel"), pair(stride, "stride"), pair(dilation, "dilation")
    sides = margins(padding, 2, "padding")
    pixels = conform(image.numpy(), info, "the image").transpose((0, 2, 3, 1) if planar else (0, 1, 2, 3))
    counts, taps = (
        tuple(map(window_count, pixels.shape[1:3], size, steps, sides, gaps)),
        size[0] * size[1] * pixels.shape[3],
    )
    result = np.ones(info.with_shape((len(pixels), *counts, taps + bool(has_bias))).shape, info.dtype)

    padded = np.pad(
        pixels, ((0, 0), *sides, (0, 0)), constant_values=info.quantization.zero_point if info.quantization else 0
    )
    windows = np.lib.stride_tricks.sliding_window_view(padded, tuple(map(span, size, gaps)), (1, 2))
    patches = windows[:, :: steps[0], :: steps[1], :, :: gaps[0], :: gaps[1]]
    patches = patches if planar else np.moveaxis(patches, 3, 5)
    result[..., :taps].reshape(patches.shape)[...] = patches  # splitting the last axis gives a view
    return result


def _tensor(data: npt.ArrayLike | Tensor) -> Tensor:
    return data if isinstance(data, Tensor) else Tensor(data)


def _matrix_info(weights: Operand, bias: Operand | None, dst: Operand | None) -> TensorInfo:
    filters, last_row, given = known_info(weights, "weights"), known_info(bias, "bias"), known_info(dst)
    if filters is None or filters.size == 0 or (bias is not None and last_row is None):
        raise ArgumentError("the weights or the bias are empty")
    require_rank(filters, 4, "the weights")
    count, quantization = filters.shape[0], filters.quantization
    if filters.dtype.itemsize > 4:
        raise DataTypeError(f"the weights must have elements of at most 32 bits, not {filters.data_type.name}")
    if quantization is not None and quantization.axis != 0:
        raise ArgumentError(f"the weights' scales run along axis {quantization.axis}, not the filters")
    if quantization is not None and last_row is not None:
        raise DataTypeError("8-bit weights take their bias as S32, not as a row of the matrix")
    if last_row is not None:
        require_same_type(filters, last_row, "the weights and the bias")
        if last_row.shape != (count,):
            raise ShapeError(f"the bias has shape {last_row.shape}, but {(count,)} is expected")
    shape = filters.size // count + (last_row is not None), count
    info = TensorInfo(shape, filters.data_type, quantization=quantization and quantization.on_axis(1))
    if given is not None and (given.shape, given.data_type, given.quantization) != (
        shape,
        info.data_type,
        info.quantization,
    ):
        raise ShapeError(f"dst is {given}, but the matrix is {info}, quantized as the weights are")
    if isinstance(dst, Tensor) and dst.has_data:
        array = host_array(dst)
        if array is None or array.dtype != info.dtype or not array.flags.carray:
            raise ArgumentError(f"dst must wrap a contiguous, writable {info.dtype} array on the host")
        sources = [host_array(each) for each in (weights, bias) if isinstance(each, Tensor)]
        if any(source is not None and np.may_share_memory(array, source) for source in sources):
            raise ArgumentError("dst shares memory with the weights or the bias")
    return info
