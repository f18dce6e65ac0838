"""Volumes, L2 pooling, pooling's indices and their reverse, and area resizing, against ONNX Runtime and NumPy."""

import numpy as np
import pytest

from acl import neon
from acl.core import DataType, PadStrideInfo, QuantizationInfo, Tensor, TensorInfo
from acl.core.testing import assert_matches

from .running import (
    OUT,
    assert_refuses_cleanly,
    channels_first,
    channels_last,
    everywhere,
    noise,
    on_cpus,
    onnx_runtime,
    run,
)

IMAGES, VOLUMES, FILTERS = noise(2, 7, 6, 3), noise(2, 5, 6, 7, 3), noise(2, 3, 2, 3, 4)
PADDING, PADS = ((1, 0), (0, 1), (1, 1)), [1, 0, 1, 0, 1, 1]
HALVING = neon.PoolingLayerInfo("max", 2, PadStrideInfo(2, 2))
LEVELS = QuantizationInfo(1 / 120, 125)


def peer(kind, x, *others, **attributes):
    return channels_last(onnx_runtime(kind, channels_first(x), *others, **attributes))


def convolved(x, filters, bias, **attributes):
    return peer("Conv", x, filters.transpose(4, 3, 0, 1, 2), bias, **attributes)


@everywhere
def test_conv3d(package):
    info = package.Conv3dInfo((2, 1, 3), PADDING, "relu", (1, 2, 1))
    expected = convolved(VOLUMES, FILTERS, noise(4), strides=(2, 1, 3), pads=PADS, dilations=(1, 2, 1))
    assert_matches(run(package.Conv3D, VOLUMES, FILTERS, noise(4), OUT, info), expected.clip(0), 1e-5)


@on_cpus
def test_conv3d_of_8_bits_rounded_up(package):
    of_filters, of_result = QuantizationInfo([0.008, 0.01, 0.009, 0.02], axis=4), QuantizationInfo(0.06, 130)
    x, filters = LEVELS.quantize(VOLUMES), of_filters.quantize(FILTERS, np.int8)
    real = convolved(
        LEVELS.dequantize(x), of_filters.dequantize(filters), None, strides=[2] * 3, pads=[0] * 3 + [1] * 3
    )
    operands = Tensor(x, quantization=LEVELS), Tensor(filters, quantization=of_filters), None
    result = run(package.Conv3D, *operands, OUT, package.Conv3dInfo(2, round_type="ceil"), quantization=of_result)
    assert np.abs(result.astype(int) - of_result.quantize(real)).max() <= 1


@on_cpus
@pytest.mark.parametrize("ceil", [False, True])
@pytest.mark.parametrize(("kind", "excluded"), [("max", False), ("avg", False), ("avg", True)])
def test_pooling_3d(package, kind, excluded, ceil):
    settings = {"kernel_shape": (3, 2, 3), "strides": (2, 3, 2), "pads": PADS, "ceil_mode": ceil}
    counting = {} if kind == "max" else {"count_include_pad": not excluded}
    expected = peer("MaxPool" if kind == "max" else "AveragePool", VOLUMES, **settings, **counting)
    info = package.Pooling3dLayerInfo(kind, (3, 2, 3), (2, 3, 2), PADDING, excluded, "ceil" if ceil else "floor")
    assert_matches(run(package.Pooling3dLayer, VOLUMES, OUT, info), expected, 1e-5)


@everywhere
def test_l2_pooling_of_a_whole_volume_whose_squares_overflow_f16(package):
    x = (VOLUMES * 900).astype(np.float16)
    expected = np.sqrt(np.square(x.astype(float)).mean(axis=(1, 2, 3), keepdims=True)).astype(np.float16)
    assert_matches(run(package.Pooling3dLayer, x, OUT, package.Pooling3dLayerInfo("l2")), expected, 1e-3)


@on_cpus
@pytest.mark.parametrize("excluded", [False, True])
def test_l2_pooling_is_the_root_of_the_mean_square(package, excluded):
    window = {"kernel_shape": (3, 2), "strides": (2, 1), "pads": [1] * 4}
    norms, ones = peer("LpPool", IMAGES, **window), peer("LpPool", np.ones_like(IMAGES), **window)
    info = package.PoolingLayerInfo("l2", (3, 2), PadStrideInfo(1, 2, 1, 1), excluded)
    assert_matches(run(package.PoolingLayer, IMAGES, OUT, info), norms / (ones if excluded else 6**0.5), 1e-5)


@on_cpus
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_indices_are_those_of_each_first_maximum(package, layout):
    x = np.round(channels_first(IMAGES) * 2) - 3  # negative, with many ties
    window = {"kernel_shape": (3, 2), "strides": (2, 1), "pads": [1] * 4, "dilations": (1, 2)}
    maxima, places = onnx_runtime("MaxPool", x, outputs=2, **window)
    _, channel, row, column = np.unravel_index(places, x.shape)
    expected = [maxima, np.int32((channel * 7 + row) * 6 + column)]
    if layout == "NHWC":
        x, *expected = map(channels_last, (x, maxima, np.int32((row * 6 + column) * 3 + channel)))
    info = package.PoolingLayerInfo("max", (3, 2), PadStrideInfo(1, 2, 1, 1))
    for result, wanted in zip(run(package.PoolingLayer, Tensor(x, layout), OUT, info, OUT, dilation=(1, 2)), expected):
        assert_matches(result, wanted, 0)


@everywhere
def test_unpooling_of_windows_that_overlap_agrees_with_onnx_runtime(package):
    x, window = channels_first(IMAGES), {"kernel_shape": (3, 2), "strides": (2, 2), "pads": (1, 0, 1, 0)}
    info = package.PoolingLayerInfo("max", (3, 2), PadStrideInfo(2, 2, 0, 1))
    expected = onnx_runtime("MaxUnpool", *onnx_runtime("MaxPool", x, outputs=2, **window), **window)
    maxima, places = run(package.PoolingLayer, Tensor(x, "NCHW"), OUT, info, OUT)
    assert_matches(run(package.MaxUnpoolingLayer, Tensor(maxima, "NCHW"), places, OUT, info), expected, 0)


@on_cpus
def test_unpooling_of_8_bits_fills_an_odd_size_with_the_zero_point(package):
    x = np.full((1, 3, 3, 1), 10, np.uint8)
    x[0, 1, 0] = 200
    maxima, places = run(package.PoolingLayer, Tensor(x, quantization=LEVELS), OUT, HALVING, OUT)
    dst = Tensor(TensorInfo(x.shape, DataType.QASYMM8, quantization=LEVELS))
    run(package.MaxUnpoolingLayer, Tensor(maxima, quantization=LEVELS), places, dst, HALVING)
    assert np.array_equal(dst, np.where(x == 200, 200, 125))


def area_means(x, height, width):
    """Each pixel is first cut into `height` x `width` equal parts."""
    parts = x.astype(float).repeat(height, axis=1).repeat(width, axis=2)
    return parts.reshape(len(x), height, x.shape[1], width, x.shape[2], -1).mean(axis=(2, 4))


@everywhere
def test_area_resizing_keeps_a_nan_to_the_pixels_that_cover_it(package):
    x = IMAGES.copy()
    x[0, 3, 2] = np.nan
    result = run(package.Scale, x, OUT, package.ScaleKernelInfo("area"), size=(5, 4))
    assert_matches(result, area_means(x, 5, 4).astype(np.float32), 1e-5)


@on_cpus
@pytest.mark.parametrize("size", [(1, 2), (3, 4), (2, 9)])
def test_area_resizing_of_bytes(package, size):
    x = LEVELS.quantize(IMAGES)
    result = run(package.Scale, Tensor(channels_first(x), "NCHW"), OUT, package.ScaleKernelInfo("area"), size=size)
    assert result.dtype == np.uint8
    assert np.abs(channels_last(result) - area_means(x, *size)).max() <= 0.5001


def test_area_resizing_enlarges_as_the_nearest_pixel_does():
    result = run(neon.Scale, IMAGES, OUT, neon.ScaleKernelInfo("area"), size=(9, 13))
    assert np.array_equal(result, neon.resize(IMAGES, (9, 13), "nearest"))


USES = {
    "Conv3D": (VOLUMES, FILTERS, noise(4), OUT, neon.Conv3dInfo()),
    "Pooling3dLayer": (VOLUMES, OUT, neon.Pooling3dLayerInfo("l2", 2)),
    "PoolingLayer": (IMAGES, OUT, HALVING, OUT),
    "MaxUnpoolingLayer": (IMAGES, np.zeros(IMAGES.shape, np.int32), OUT, HALVING),
    "Scale": (IMAGES, noise(2, 3, 4, 3), neon.ScaleKernelInfo("area")),
}


@pytest.mark.parametrize("name", USES)
def test_bad_arguments(name):
    assert_refuses_cleanly(name, *USES[name])
