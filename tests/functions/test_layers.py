"""Every layer function, in both layouts and all types, against the reference back end and a formula in NumPy."""

import dataclasses
import importlib
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import acl.core.functions as reference
from acl.core import AclError, DataType, DimensionRoundingType, PadStrideInfo, QuantizationInfo, Tensor, TensorInfo
from acl.core.functions import NormalizationLayerInfo, PoolingLayerInfo, ScaleKernelInfo
from acl.core.functions.function import Function
from acl.core.testing import assert_matches

from .running import SPOILERS

DST = object()
TYPES = [DataType.F32, DataType.F16, DataType.QASYMM8, DataType.QASYMM8_SIGNED]
PADDED = PadStrideInfo(1, 1, 1, 1)


@dataclasses.dataclass
class Use:
    """The arguments of `configure`, and what they mean in NumPy, in NHWC."""

    args: tuple
    expected: np.ndarray
    keywords: dict = dataclasses.field(default_factory=dict)


class Maker:
    """Makes operands in one type and layout, each with its real values in NHWC order."""

    def __init__(self, data_type, layout):
        self.data_type, self.layout, self.planar = data_type, layout, layout == "NCHW"
        self.random = np.random.default_rng(0)

    def quantization(self, reach):
        middle = 128 if self.data_type is DataType.QASYMM8 else 0
        return QuantizationInfo(reach / 110, middle - 9) if self.data_type.is_quantized else None

    def axis(self, nhwc_axis):
        return (0, 2, 3, 1)[nhwc_axis] if self.planar else nhwc_axis

    def tensor(self, *shape, low=-1.0, high=1.0, filters=None):
        real, quantization = self.random.uniform(low, high, shape), self.quantization(max(-low, high))
        if quantization and filters is not None:
            quantization = QuantizationInfo(
                self.random.uniform(0.008, 0.012, shape[filters]), quantization.zero_point, filters
            )
        stored = quantization.quantize(real, self.data_type) if quantization else real.astype(self.data_type.dtype)
        real = (quantization.dequantize(stored) if quantization else stored).astype(np.float64)
        if self.planar and (len(shape) == 4 or filters == 2):
            stored = np.moveaxis(stored, -1, -3)
            quantization = quantization and quantization.on_axis(0)
        return Tensor(np.ascontiguousarray(stored), self.layout, quantization), real

    def image(self, **bounds):
        return self.tensor(2, 5, 6, 3, **bounds)

    def floats(self, low=-1.0):
        values = self.random.uniform(low, 1, 3).astype(np.float32)
        return Tensor(values), values

    def bias(self, x, w, count):
        if not self.data_type.is_quantized:
            return self.tensor(count)
        stored = self.random.integers(-9000, 9000, count, dtype=np.int32)
        return Tensor(stored), stored * x.info.quantization.scale * np.array(w.info.quantization.scales)


def windows(x, size, pad=0, fill=0.0):
    """(N, rows, columns, C, kh, kw)."""
    padded = np.pad(x, ((0, 0), (pad, pad), (pad, pad), (0, 0)), constant_values=fill)
    return sliding_window_view(padded, size, (1, 2))


def convolution(m):
    (x, real_x), (w, real_w) = m.image(), m.tensor(4, 3, 3, 3, filters=0)
    b, real_b = m.bias(x, w, 4)
    sums = np.einsum("nhwcyx,oyxc->nhwo", windows(real_x, (3, 3), 1), real_w) + real_b
    return Use((x, w, b, DST, PADDED), np.maximum(sums, 0), {"activation": "relu"})


def convolution_rounding_up(m):
    (x, real_x), (w, real_w) = m.image(), m.tensor(4, 2, 3, 3)
    sums = np.einsum("nhwcyx,oyxc->nhwo", windows(real_x, (2, 3), 2)[:, 2:7:2, 2:7:2], real_w)
    return Use((x, w, None, DST, PadStrideInfo(2, 2, rounding=DimensionRoundingType.CEIL)), sums)


def depthwise(m):
    (x, real_x), (w, real_w) = m.image(), m.tensor(3, 3, 6, filters=2)
    b, real_b = m.bias(x, w, 6)
    sums = np.einsum("nhwcyx,yxc->nhwc", windows(real_x.repeat(2, 3), (3, 3), 1), real_w) + real_b
    return Use((x, w, b, DST, PadStrideInfo(2, 1, 1, 1)), sums[:, :, ::2], {"depth_multiplier": 2})


def deconvolution(m):
    (x, real_x), (w, real_w) = m.image(), m.tensor(4, 2, 2, 3, filters=0)
    b, real_b = m.bias(x, w, 4)
    whole = np.einsum("nhwc,oyxc->nhywxo", real_x, real_w).reshape(2, 10, 12, 4) + real_b
    return Use((x, w, b, DST, PadStrideInfo(2, 2, 1, 0)), whole[:, :, 1:], {"output_padding": (0, 1)})


def fully_connected(m):
    (x, real_x), (w, real_w) = m.image(), m.tensor(7, 90, filters=0)
    b, real_b = m.bias(x, w, 7)
    return Use((x, w, b, DST), np.moveaxis(real_x, 3, m.axis(3)).reshape(2, 90) @ real_w.T + real_b)


def gemm(m, constant_b=False):
    (a, real_a), (b, real_b) = m.tensor(2, 4, 9), m.tensor(9, 5)
    keywords = {"constant_b": constant_b, "activation": "relu"}
    if m.data_type.is_quantized:
        c, real_c = m.bias(a, b, 5) if constant_b else (None, 0)
        return Use((a, b, c, DST), np.maximum(real_a @ real_b + real_c, 0), keywords)
    c, real_c = m.tensor(4, 1)
    return Use((a, b, c, DST, 0.5, -2), np.maximum(0.5 * real_a @ real_b - 2 * real_c, 0), keywords)


def pooling(m, kind="max", exclude_padding=False):
    x, real = m.image()
    patches = windows(real, (3, 2), 1, np.nan if kind == "max" or exclude_padding else 0)[:, ::2]
    info = PoolingLayerInfo(kind, (3, 2), PadStrideInfo(1, 2, 1, 1), exclude_padding)
    return Use((x, DST, info), (np.nanmax if kind == "max" else np.nanmean)(patches, (4, 5)))


def unary(formula, *more):
    def use(m):
        x, real = m.image()
        return Use((x, DST, *(item(m) if callable(item) else item for item in more)), formula(real))

    return use


def binary(formula, low=-1.0):
    def use(m):
        (left, real_left), (right, real_right) = m.image(low=low), m.tensor(2, 1, 6, 3, low=low)
        return Use((left, right, DST), formula(real_left, real_right))

    return use


def prelu(m):
    (x, real), (alpha, slopes) = m.image(), m.tensor(3)
    return Use((x, alpha, DST), np.where(real > 0, real, real * slopes))


def batch_normalization(m, flat=False):
    x, real = m.tensor(5, 3) if flat else m.image()
    tensors, (mean, var, beta, gamma) = zip(m.floats(), m.floats(0.3), m.floats(), m.floats())
    if flat:
        return Use((x, DST, *tensors[:2]), (real - mean) / np.sqrt(var + 0.001))
    expected = np.maximum(gamma * (real - mean) / np.sqrt(var + 0.1) + beta, 0)
    return Use((x, DST, *tensors, 0.1), expected, {"activation": "relu"})


def local_norm(kind, axes, is_scaled=True):
    def formula(x):
        padded = np.pad(x**2, [(1, 1) if axis in axes else (0, 0) for axis in range(4)])
        sums = sliding_window_view(padded, (3,) * len(axes), axes).reshape(*x.shape, -1).sum(-1)
        return x / (1.5 + 0.9 / (3 ** len(axes) if is_scaled else 1) * sums) ** 0.75

    return unary(formula, NormalizationLayerInfo(kind, 3, 0.9, 0.75, 1.5, is_scaled))


def softmax(x):
    return np.exp(2 * x) / np.exp(2 * x).sum(3, keepdims=True)


def scale(m):
    x, real = m.image()
    rows = np.stack([real, (real + np.roll(real, -1, 1)) / 2], 2).reshape(2, 10, 6, 3)[:, :9]
    return Use((x, DST, ScaleKernelInfo(align_corners=True)), rows, {"size": (9, 6)})


def padding(m):
    (x, real), sides = m.image(), [(0, 0), (1, 2), (0, 1), (2, 0)]
    given = [sides[axis] for axis in ((0, 3, 1, 2) if m.planar else range(4))]
    return Use((x, DST, given, 0.5), np.pad(real, sides, constant_values=0.5))


def border(m, mode):
    x, real = m.image()
    more = {"mode": "edge"} if mode == "replicate" else {"constant_values": -0.5}
    return Use((x, ((1, 2), (0, 3)), mode, -0.5), np.pad(real[:, 1:3, :3], ((0, 0), (1, 2), (0, 3), (0, 0)), **more))


def concatenation(m):
    tensors, reals = zip(m.image(), m.tensor(2, 5, 6, 2, low=-3, high=3), m.image())
    return Use((list(tensors), DST, m.axis(3) - 4), np.concatenate(reals, 3))


def mean(m):
    x, real = m.image()
    return Use((x, (m.axis(2), m.axis(1)), False, DST), real.mean((1, 2)))


USES = {
    "ConvolutionLayer": convolution,
    "ConvolutionLayer-ceil": convolution_rounding_up,
    "DirectConvolutionLayer": convolution,
    "GEMMConvolutionLayer": convolution,
    "WinogradConvolutionLayer": convolution,
    "DepthwiseConvolutionLayer": depthwise,
    "DeconvolutionLayer": deconvolution,
    "FullyConnectedLayer": fully_connected,
    "GEMM": gemm,
    "GEMM-constant": lambda m: gemm(m, constant_b=True),
    "PoolingLayer-max": pooling,
    "PoolingLayer-avg": lambda m: pooling(m, "avg"),
    "PoolingLayer-exclude": lambda m: pooling(m, "avg", exclude_padding=True),
    "PoolingLayer-global": unary(lambda x: x.mean((1, 2), keepdims=True), PoolingLayerInfo("avg")),
    "ActivationLayer": unary(np.tanh, "tanh"),
    "PReluLayer": prelu,
    "BatchNormalizationLayer": batch_normalization,
    "BatchNormalizationLayer-flat": lambda m: batch_normalization(m, flat=True),
    "NormalizationLayer-cross": local_norm("cross_map", (3,)),
    "NormalizationLayer-row": local_norm("in_map_1d", (2,), is_scaled=False),
    "NormalizationLayer-square": local_norm("in_map_2d", (1, 2)),
    "SoftmaxLayer": unary(softmax, 2, lambda m: m.axis(3)),
    "LogSoftmaxLayer": unary(lambda x: np.log(softmax(x)), 2, lambda m: m.axis(3)),
    "Scale": scale,
    "PadLayer": padding,
    "FillBorder-constant": lambda m: border(m, "constant"),
    "FillBorder-replicate": lambda m: border(m, "replicate"),
    "ConcatenateLayer": concatenation,
    "ReduceMean": mean,
    "ArithmeticAddition": binary(np.add),
    "ArithmeticSubtraction": binary(np.subtract),
    "PixelWiseMultiplication": binary(np.multiply),
    "ElementwiseDivision": binary(np.divide, low=0.3),
    "ElementwiseMax": binary(np.maximum),
    "ElementwiseMin": binary(np.minimum),
    "ElementwiseSquaredDiff": binary(lambda left, right: (left - right) ** 2),
    "ElementwisePower": binary(np.power, low=0.3),
}
THROUGH_FLOATS = ("BatchNormalizationLayer", "NormalizationLayer", "LogSoftmaxLayer")


def runs():
    """All of them on the CPU. A GPU compiles for each, so it takes each use in one layout and type, in rotation."""
    combinations = [(data_type, layout) for layout in ("NHWC", "NCHW") for data_type in TYPES]
    slow = pytest.mark.slow
    for index, name in enumerate(USES):
        possible = [each for each in combinations if each[0].is_float or not name.startswith("Winograd")]
        for target, marks in (("neon", []), ("cl", [pytest.mark.cl, slow]), ("gles", [pytest.mark.gles, slow])):
            for data_type, layout in [possible[3 * index % len(possible)]] if marks else possible:
                yield pytest.param(
                    target, name, data_type, layout, marks=marks, id=f"{target}-{name}-{data_type.name}-{layout}"
                )


def filled(args, dst, convert=lambda tensor: tensor):
    def fill(item):
        if isinstance(item, list):
            return [fill(each) for each in item]
        return dst if item is DST else convert(item) if isinstance(item, Tensor) else item

    return [fill(item) for item in args]


def run(package, name, data_type, layout, given_dst):
    maker, layer = Maker(data_type, layout), getattr(package, name.partition("-")[0])
    use = USES[name](maker)
    expected = np.moveaxis(use.expected, 3, 1) if maker.planar and use.expected.ndim == 4 else use.expected
    info = TensorInfo(expected.shape, data_type, layout, maker.quantization(np.abs(expected).max()))
    dst = Tensor(np.zeros(info.shape, info.dtype), layout, info.quantization) if given_dst else Tensor()
    if layer.__name__ == "FillBorder":
        dst, info = use.args[0], use.args[0].info
    keywords = use.keywords if given_dst else {**use.keywords, "quantization": info.quantization}

    status = layer.validate(*filled(use.args, info if given_dst else None, lambda tensor: tensor.info), **keywords)
    assert status, status.reason
    with layer() as function:
        function.configure(*filled(use.args, dst), **keywords)
        function.run()
        assert {step.target for step in function.steps} == {layer._backend_class.name}
    assert dst.info == info
    return dst, expected


@pytest.mark.parametrize(("target", "name", "data_type", "layout"), list(runs()))
def test_layer(target, name, data_type, layout):
    oracle, expected = run(reference, name, data_type, layout, given_dst=False)
    result, _ = run(importlib.import_module(f"acl.{target}"), name, data_type, layout, given_dst=layout == "NCHW")
    if data_type.is_float:
        tolerance = 1e-5 if data_type is DataType.F32 else 2e-3
        assert_matches(result.numpy(), oracle.numpy(), tolerance)
        assert_matches(result.numpy().astype(np.float64), expected, tolerance)
    else:
        assert np.abs(result.numpy().astype(int) - oracle.numpy()).max() <= name.startswith(THROUGH_FLOATS)
        assert np.abs(result.numpy().astype(int) - result.info.quantization.quantize(expected, data_type)).max() <= 1


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(("real_type", "stored_type"), [(TYPES[0], TYPES[2]), (TYPES[1], TYPES[3])])
def test_quantization_and_back(backend, real_type, stored_type, layout):
    x, quantization = Maker(real_type, layout).image()[0], QuantizationInfo(1 / 64, 70)
    stored, real = Tensor(TensorInfo(x.shape, stored_type, layout, quantization)), Tensor()
    there, back = backend.QuantizationLayer(), backend.DequantizationLayer()
    there.configure(x, stored)
    back.configure(stored, real, data_type=real_type)
    there.run()
    back.run()
    expected = np.minimum(np.rint(x.numpy().astype(float) * 64) + 70, np.iinfo(stored_type.dtype).max)
    assert np.array_equal(stored.numpy(), expected)
    assert np.array_equal(real.numpy(), (expected - 70) / 64)
    assert real.info == x.info


@pytest.mark.parametrize("data_type", TYPES[:2])
def test_dequantization_per_channel(backend, data_type):
    weights, real = Maker(DataType.QASYMM8_SIGNED, "NHWC").tensor(4, 2, 2, 3, filters=0)
    assert_matches(backend.dequantize(weights, data_type), real.astype(data_type.dtype), 0)


def test_every_function_is_tested():
    offered = [getattr(reference, name) for name in reference.__all__]
    layers = {item.__name__ for item in offered if isinstance(item, type) and issubclass(item, Function)}
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    assert layers <= {name.partition("-")[0] for name in USES} | set(re.findall(r"(?:package|backend)\.(\w+)", tests))


@pytest.mark.parametrize("name", USES)
@pytest.mark.parametrize("data_type", [DataType.F32, DataType.QASYMM8])
def test_validate_accepts_exactly_what_configure_accepts(name, data_type):
    """With each argument in turn replaced by each spoiler. What is accepted must also run."""
    layer = getattr(importlib.import_module("acl.neon"), name.partition("-")[0])
    use, refusals = USES[name](Maker(data_type, "NHWC")), 0
    for position in (*range(len(use.args)), *use.keywords):
        for spoiler in SPOILERS:
            if spoiler is None and isinstance(position, int) and use.args[position] is DST:
                continue
            value = Tensor(spoiler) if isinstance(spoiler, TensorInfo) else spoiler
            if isinstance(value, Tensor):
                value.numpy()
            args = [value if index == position else item for index, item in enumerate(use.args)]
            keywords = {key: value if key == position else item for key, item in use.keywords.items()}
            status = layer.validate(*filled(args, Tensor(), lambda tensor: tensor.info), **keywords)
            function = layer()
            if status:
                function.configure(*filled(args, Tensor()), **keywords)
                function.run()
            else:
                refusals += 1
                with pytest.raises(type(status.error)) as caught:
                    function.configure(*filled(args, Tensor()), **keywords)
                assert isinstance(caught.value, AclError)
                assert status.reason
    assert refusals
