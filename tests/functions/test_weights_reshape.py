"""The weights reshape kernel, and a convolution assembled from it, im2col and GEMM."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import acl.core.functions as reference
from acl.core import AclError, ArgumentError, DataType, QuantizationInfo, StateError, Tensor, TensorInfo, Window
from acl.core.testing import assert_matches
from acl.neon import GEMM, WeightsReshapeKernel, gemm, im2col, reshape_weights

RANDOM = np.random.default_rng(0)
WEIGHTS, BIAS = RANDOM.standard_normal((37, 3, 2, 5), np.float32), RANDOM.standard_normal(37, np.float32)


@pytest.mark.parametrize("dtype", ["f4", "f2", ">f4"])
def test_each_filter_becomes_a_column(dtype):
    weights, bias = np.asfortranarray(WEIGHTS, dtype), BIAS.astype(dtype)
    matrix = reshape_weights(weights, bias)
    for c, y, x in np.ndindex(3, 2, 5):
        assert np.array_equal(matrix[(c * 2 + y) * 5 + x], weights[:, c, y, x])
    assert np.array_equal(matrix[30:], [bias])
    assert np.array_equal(reshape_weights(weights), matrix[:30])


def test_plain_bytes_are_moved_too():
    stored = np.arange(24, dtype=np.uint8).reshape(2, 3, 2, 2)
    assert np.array_equal(reshape_weights(stored), stored.reshape(2, 12).T)


def test_a_sub_window_writes_only_its_columns():
    matrix, kernel = np.full((31, 37), np.nan, np.float32), WeightsReshapeKernel()
    kernel.configure(Tensor(WEIGHTS), Tensor(BIAS), Tensor(matrix))
    assert kernel.window == Window(0, 37)
    kernel.run(Window(3, 22))
    assert np.array_equal(np.isnan(matrix), np.broadcast_to([not 3 <= each < 22 for each in range(37)], (31, 37)))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(kernel.run, kernel.window.split(5)))
    assert np.array_equal(matrix, reshape_weights(WEIGHTS, BIAS))
    with pytest.raises(ArgumentError, match="outside"):
        kernel.run(Window(30, 38))


def test_run_needs_configure():
    with pytest.raises(StateError, match="not configured"):
        WeightsReshapeKernel().run()


@pytest.mark.parametrize(
    ("weights", "bias", "dst", "words"),
    [
        (Tensor(WEIGHTS[0]), None, Tensor(), "4 axes"),
        (Tensor(WEIGHTS), Tensor(BIAS[1:]), Tensor(), "the bias has shape"),
        (Tensor(WEIGHTS), Tensor(BIAS.astype("f2")), Tensor(), "one type"),
        (Tensor(WEIGHTS), Tensor(BIAS), Tensor(TensorInfo((30, 37))), r"\(31, 37\)"),
        (Tensor(WEIGHTS), None, Tensor(np.empty((37, 30), "f4").T), "contiguous"),
        (Tensor(WEIGHTS), None, Tensor(WEIGHTS.reshape(30, 37)), "shares memory"),
        (Tensor(WEIGHTS.astype("i1"), quantization=QuantizationInfo(1)), Tensor(BIAS), Tensor(), "S32"),
        (Tensor(WEIGHTS.astype("i8")), None, Tensor(), "S64"),
    ],
)
def test_validate_and_configure_refuse_alike(weights, bias, dst, words):
    with pytest.raises(AclError, match=words) as caught:
        WeightsReshapeKernel().configure(weights, bias, dst)
    assert WeightsReshapeKernel.validate(weights, bias, dst).reason == str(caught.value)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_a_convolution_can_be_assembled(layout):
    x, geometry = RANDOM.standard_normal((2, 3, 9, 11), np.float32), ((2, 1), ((1, 0), (2, 3)), (3, 2))
    expected = np.moveaxis(reference.conv2d(x, WEIGHTS, BIAS, *geometry, layout="NCHW"), 1, 3)
    x, weights = (np.moveaxis(array, 1, layout.index("C")) for array in (x, WEIGHTS))
    assembled = gemm(im2col(x, (2, 5), *geometry, has_bias=True, layout=layout), reshape_weights(weights, BIAS))
    assert_matches(assembled, expected, 1e-5)


def test_an_8_bit_convolution_can_be_assembled():
    x = Tensor(RANDOM.integers(0, 256, (1, 5, 5, 3), np.uint8), quantization=QuantizationInfo(0.02, 120))
    weights = Tensor(RANDOM.integers(-128, 128, (2, 3, 3, 3), np.int8), quantization=QuantizationInfo([0.01, 0.02]))
    bias, wanted, matrix, dst = np.int32([500, -900]), QuantizationInfo(0.2, 128), Tensor(), Tensor()
    kernel, product = WeightsReshapeKernel(), GEMM()
    kernel.configure(weights, None, matrix)
    kernel.run()
    patches = Tensor(im2col(x, 3, padding=1), quantization=x.info.quantization)
    product.configure(patches, matrix, bias, dst, constant_b=True, quantization=wanted)
    product.run()
    assert matrix.info.data_type is DataType.QASYMM8_SIGNED
    assert np.array_equal(dst, reference.conv2d(x, weights, bias, padding=1, quantization=wanted))
