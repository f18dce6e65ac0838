"""The layer functions as single calls: arrays in, a new array out. Pairs are (height, width).

An 8-bit operand is a `Tensor` with a quantization. `layout` is "NHWC" unless it, or such a tensor, says "NCHW".
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, Unpack

import numpy as np
import numpy.typing as npt

from ..errors import ArgumentError
from ..geometry import DimensionRoundingType, PadStrideInfo, same_padding
from ..ops import ConvolutionMethod, PaddingMode, PoolingType
from ..tensor import Tensor
from ..types import Array, DataLayout, DataType, Shape, TensorInfo
from . import elementwise, linear, normalization, pooling, spatial
from .arguments import ActivationLike, PairLike, margins, member, pair
from .attending import Attention
from .binding import Caller, one_call
from .function import Function
from .infos import InterpolationPolicy, NormalizationLayerInfo, PoolingLayerInfo, SamplingPolicy, ScaleKernelInfo
from .layer import Options

Data = npt.ArrayLike | Tensor
Layout = DataLayout | str | None
PaddingLike = int | Sequence[PairLike] | Literal["same", "valid"]

_CONVOLUTIONS = {
    ConvolutionMethod.DIRECT: linear.DirectConvolutionLayer,
    ConvolutionMethod.GEMM: linear.GEMMConvolutionLayer,
    ConvolutionMethod.WINOGRAD: linear.WinogradConvolutionLayer,
}


@one_call
def conv2d(
    call: Caller,
    x: Data,
    w: Data,
    bias: Data | None = None,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    groups: int = 1,
    activation: ActivationLike = None,
    layout: Layout = None,
    *,
    method: ConvolutionMethod | str | None = None,
    **options: Unpack[Options],
) -> Array:
    """A convolution. `w` is OHWI for NHWC and OIHW for NCHW. `method` forces "direct", "gemm" or "winograd".

    `padding` is a number, (rows, columns), ((top, bottom), (left, right)), "same" or "valid".
    """
    src, weights = _tensor(x, layout), _tensor(w)
    info = _sliding(src, _pixels(src, weights.shape), stride, padding, dilation)
    layer = linear.ConvolutionLayer if method is None else _CONVOLUTIONS[member(method, ConvolutionMethod, "method")]
    settings = {"dilation": dilation, "groups": groups, "activation": activation}
    return call(layer, options, src, weights, _optional(bias), Tensor(), info, **settings)


@one_call
def depthwise_conv2d(
    call: Caller,
    x: Data,
    w: Data,
    bias: Data | None = None,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    activation: ActivationLike = None,
    layout: Layout = None,
    *,
    depth_multiplier: int | None = None,
    tuned: bool = True,
    **options: Unpack[Options],
) -> Array:
    """A depthwise convolution. `w` is (kh, kw, C * M) for NHWC and (C * M, kh, kw) for NCHW."""
    src, weights = _tensor(x, layout), _tensor(w)
    info = _sliding(src, _pixels(src, (1, *weights.shape)), stride, padding, dilation)
    settings = {"depth_multiplier": depth_multiplier, "dilation": dilation, "activation": activation, "tuned": tuned}
    return call(linear.DepthwiseConvolutionLayer, options, src, weights, _optional(bias), Tensor(), info, **settings)


@one_call
def conv_transpose2d(
    call: Caller,
    x: Data,
    w: Data,
    bias: Data | None = None,
    stride: PairLike = 1,
    padding: int | Sequence[PairLike] = 0,
    *,
    output_padding: PairLike = 0,
    dilation: PairLike = 1,
    groups: int = 1,
    activation: ActivationLike = None,
    layout: Layout = None,
    **options: Unpack[Options],
) -> Array:
    """A transposed convolution. `w` has its output channels first, as for `conv2d`; `padding` crops the result."""
    src = _tensor(x, layout)
    info = _sliding(src, (), stride, margins(padding, 2, "padding"), dilation)
    settings = {"output_padding": output_padding, "dilation": dilation, "groups": groups, "activation": activation}
    return call(linear.DeconvolutionLayer, options, src, _tensor(w), _optional(bias), Tensor(), info, **settings)


@one_call
def dense(
    call: Caller,
    x: Data,
    w: Data,
    bias: Data | None = None,
    activation: ActivationLike = None,
    **options: Unpack[Options],
) -> Array:
    """`x @ w.T + bias`, with `w` (outputs, inputs). A batch of items with `inputs` elements each is flattened first."""
    operands = _tensor(x), _tensor(w), _optional(bias), Tensor()
    return call(linear.FullyConnectedLayer, options, *operands, activation=activation)


@one_call
def gemm(
    call: Caller,
    a: Data,
    b: Data,
    c: Data | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    **options: Unpack[Options],
) -> Array:
    """`alpha * a @ b + beta * c`."""
    return call(linear.GEMM, options, _tensor(a), _tensor(b), _optional(c), Tensor(), alpha, beta)


@one_call
def max_pool2d(
    call: Caller,
    x: Data,
    kernel: PairLike | None,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    *,
    dilation: PairLike = 1,
    ceil_mode: bool = False,
    layout: Layout = None,
    **options: Unpack[Options],
) -> Array:
    """The maximum of each window. The stride is the kernel's size by default; a kernel of None is the whole map."""
    src = _tensor(x, layout)
    info = PoolingLayerInfo(PoolingType.MAX, *_windows(src, kernel, stride, padding, dilation, ceil_mode))
    return call(pooling.PoolingLayer, options, src, Tensor(), info, dilation=dilation)


@one_call
def avg_pool2d(
    call: Caller,
    x: Data,
    kernel: PairLike | None,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    *,
    count_padding: bool = False,
    ceil_mode: bool = False,
    layout: Layout = None,
    **options: Unpack[Options],
) -> Array:
    """The average of each window, with the arguments of `max_pool2d`. Padding counts only if `count_padding`."""
    src = _tensor(x, layout)
    size, geometry = _windows(src, kernel, stride, padding, 1, ceil_mode)
    info = PoolingLayerInfo(PoolingType.AVG, size, geometry, exclude_padding=not count_padding)
    return call(pooling.PoolingLayer, options, src, Tensor(), info)


@one_call
def resize(
    call: Caller,
    x: Data,
    size: PairLike,
    interpolation: InterpolationPolicy | str = "linear",
    *,
    sampling: SamplingPolicy | str = "center",
    align_corners: bool = False,
    layout: Layout = None,
    **options: Unpack[Options],
) -> Array:
    """The image at `size`, by "nearest", "linear" or "cubic" interpolation."""
    info = ScaleKernelInfo(interpolation, sampling, align_corners)
    return call(spatial.Scale, options, _tensor(x, layout), Tensor(), info, size=size)


@one_call
def activate(call: Caller, x: Data, activation: ActivationLike, **options: Unpack[Options]) -> Array:
    """A function of each element, such as "relu", "gelu" or `ActivationInfo.leaky_relu(0.1)`."""
    return call(elementwise.ActivationLayer, options, _tensor(x), Tensor(), activation)


@one_call
def prelu(call: Caller, x: Data, alpha: Data, *, layout: Layout = None, **options: Unpack[Options]) -> Array:
    """`x if x > 0 else alpha * x`. An `alpha` of one axis has a slope for each channel."""
    src = _tensor(x, layout)
    return call(elementwise.PReluLayer, options, src, _like(alpha, src), Tensor())


@one_call
def batch_norm(
    call: Caller,
    x: Data,
    mean: Data,
    var: Data,
    *,
    beta: Data | None = None,
    gamma: Data | None = None,
    epsilon: float = 0.001,
    activation: ActivationLike = None,
    layout: Layout = None,
    **options: Unpack[Options],
) -> Array:
    """`gamma * (x - mean) / sqrt(var + epsilon) + beta` for each channel."""
    operands = _tensor(x, layout), Tensor(), _tensor(mean), _tensor(var), _optional(beta), _optional(gamma)
    return call(normalization.BatchNormalizationLayer, options, *operands, epsilon, activation=activation)


@one_call
def layer_norm(
    call: Caller,
    x: Data,
    weight: Data | None = None,
    bias: Data | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    **options: Unpack[Options],
) -> Array:
    """`(x - mean) / sqrt(variance + epsilon) * weight + bias` over the axes from `axis` on."""
    operands = _tensor(x), _optional(weight), _optional(bias), Tensor()
    return call(normalization.LayerNorm, options, *operands, axis=axis, epsilon=epsilon)


@one_call
def rms_norm(
    call: Caller,
    x: Data,
    weight: Data | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    **options: Unpack[Options],
) -> Array:
    """`x / sqrt(mean of squares + epsilon) * weight` over the axes from `axis` on."""
    operands = _tensor(x), _optional(weight), None, Tensor()
    return call(normalization.RmsNorm, options, *operands, axis=axis, epsilon=epsilon)


@one_call
def attention(
    call: Caller,
    query: Data,
    key: Data,
    value: Data,
    mask: Data | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    **options: Unpack[Options],
) -> Array:
    """`softmax(scale * query @ key.T + mask) @ value`, on (..., heads, tokens, depth).

    The key and the value may have fewer heads, which consecutive heads of the query share. A boolean mask is true for
    the keys that count. With `causal`, query i sees keys 0 to i. `scale` is `depth ** -0.5` by default.
    """
    operands = _tensor(query), _tensor(key), _tensor(value), _optional(mask), Tensor()
    return call(Attention, options, *operands, causal=causal, scale=scale)


@one_call
def local_response_norm(
    call: Caller,
    x: Data,
    size: int = 5,
    *,
    alpha: float = 0.0001,
    beta: float = 0.5,
    kappa: float = 1.0,
    layout: Layout = None,
    **options: Unpack[Options],
) -> Array:
    """`x / (kappa + alpha / size * sum of squares) ** beta`, summed over `size` neighbouring channels."""
    info = NormalizationLayerInfo(norm_size=size, alpha=alpha, beta=beta, kappa=kappa)
    return call(normalization.NormalizationLayer, options, _tensor(x, layout), Tensor(), info)


@one_call
def softmax(call: Caller, x: Data, axis: int = -1, *, beta: float = 1.0, **options: Unpack[Options]) -> Array:
    """`softmax(beta * x)` along `axis`."""
    return call(normalization.SoftmaxLayer, options, _tensor(x), Tensor(), beta, axis)


@one_call
def pad(
    call: Caller,
    x: Data,
    padding: int | Sequence[PairLike],
    mode: PaddingMode | str = "constant",
    *,
    value: float = 0,
    **options: Unpack[Options],
) -> Array:
    """`x` with (before, after) more elements along each axis. The modes have `numpy.pad`'s names."""
    return call(spatial.PadLayer, options, _tensor(x), Tensor(), padding, value, mode)


@one_call
def concatenate(call: Caller, arrays: Sequence[Data], axis: int = 0, **options: Unpack[Options]) -> Array:
    """`arrays` joined along `axis`."""
    return call(spatial.ConcatenateLayer, options, [_tensor(array) for array in arrays], Tensor(), axis)


@one_call
def reduce_mean(
    call: Caller, x: Data, axes: int | Sequence[int], *, keep_dims: bool = False, **options: Unpack[Options]
) -> Array:
    """The mean over `axes`."""
    return call(spatial.ReduceMean, options, _tensor(x), axes, keep_dims, Tensor())


@one_call
def add(call: Caller, a: Data, b: Data, activation: ActivationLike = None, **options: Unpack[Options]) -> Array:
    """`activation(a + b)`, broadcast as in NumPy."""
    return _arithmetic(call, elementwise.ArithmeticAddition, a, b, activation, options)


@one_call
def subtract(call: Caller, a: Data, b: Data, activation: ActivationLike = None, **options: Unpack[Options]) -> Array:
    """`activation(a - b)`, broadcast as in NumPy."""
    return _arithmetic(call, elementwise.ArithmeticSubtraction, a, b, activation, options)


@one_call
def multiply(call: Caller, a: Data, b: Data, activation: ActivationLike = None, **options: Unpack[Options]) -> Array:
    """`activation(a * b)`, broadcast as in NumPy."""
    return _arithmetic(call, elementwise.PixelWiseMultiplication, a, b, activation, options)


@one_call
def divide(call: Caller, a: Data, b: Data, activation: ActivationLike = None, **options: Unpack[Options]) -> Array:
    """`activation(a / b)`, broadcast as in NumPy."""
    return _arithmetic(call, elementwise.ElementwiseDivision, a, b, activation, options)


@one_call
def quantize(call: Caller, x: Data, data_type: DataType = DataType.QASYMM8, **options: Unpack[Options]) -> Array:
    """The 8-bit values that stand for `x` under `quantization=`."""
    return call(elementwise.QuantizationLayer, options, _tensor(x), Tensor(), data_type=data_type)


@one_call
def dequantize(call: Caller, x: Tensor, data_type: DataType = DataType.F32, **options: Unpack[Options]) -> Array:
    """The real numbers that an 8-bit tensor stands for."""
    return call(elementwise.DequantizationLayer, options, _tensor(x), Tensor(), data_type=data_type)


def _tensor(data: Any, layout: Layout = None) -> Tensor:
    """A new `Tensor` object over `data`."""
    if data is None:
        raise ArgumentError("an operand that is needed is None")
    if isinstance(data, TensorInfo):
        raise ArgumentError("a one-call form takes arrays, not infos")
    return Tensor(data, layout)


def _optional(data: Data | None) -> Tensor | None:
    return None if data is None else _tensor(data)


def _like(data: Data, other: Tensor) -> Tensor:
    """As in NumPy, a Python number takes the other operand's float type."""
    return _tensor(np.asarray(data, other.dtype) if isinstance(data, int | float) and other.dtype.kind == "f" else data)


def _arithmetic(
    call: Caller, layer: type[Function], a: Data, b: Data, activation: ActivationLike, options: Options
) -> Array:
    left = _like(a, _tensor(b)) if isinstance(a, int | float) else _tensor(a)
    return call(layer, options, left, _like(b, left), Tensor(), activation=activation)


def _pixels(src: Tensor, shape: Shape) -> Shape:
    """The height and width in a shape that has the layout of `src`."""
    return shape[2:4] if src.info.layout is DataLayout.NCHW else shape[1:3]


def _sliding(
    src: Tensor, kernel: Shape, stride: PairLike, padding: PaddingLike, dilation: PairLike, ceil_mode: bool = False
) -> PadStrideInfo:
    strides = pair(stride, "stride")
    if not isinstance(padding, str):
        sides = margins(padding, 2, "padding")
    elif padding.lower() == "same" and src.info.rank == 4 and len(kernel) == 2:
        sides = tuple(map(same_padding, _pixels(src, src.shape), kernel, strides, pair(dilation, "dilation")))
    elif padding.lower() in ("same", "valid"):  # the function itself reports a wrong rank
        sides = (0, 0), (0, 0)
    else:
        raise ArgumentError(f"padding must be numbers, 'same' or 'valid', not {padding!r}")
    (top, bottom), (left, right) = sides
    rounding = DimensionRoundingType.CEIL if ceil_mode else DimensionRoundingType.FLOOR
    return PadStrideInfo(*strides[::-1], left, top, pad_right=right, pad_bottom=bottom, rounding=rounding)


def _windows(
    src: Tensor, kernel: PairLike | None, stride: PairLike | None, padding: PaddingLike, dilation: PairLike, ceil: bool
) -> tuple[Shape | None, PadStrideInfo]:
    size = None if kernel is None else pair(kernel, "kernel")
    return size, _sliding(src, size or (), (size or 1) if stride is None else stride, padding, dilation, ceil)
