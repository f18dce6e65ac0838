"""Gathers, scatters, selection, reversal, ranges and bits, against NumPy."""

import operator

import numpy as np
import pytest

from acl import neon
from acl.core import ArgumentError, DataType, QuantizationInfo, Tensor, TensorInfo

from .running import GPUS, OUT, assert_refuses_cleanly, everywhere, noise, on_cpus, run

X = np.round(noise(4, 3, 5) * 64) / 64  # so that sums are exact
BYTES = np.random.default_rng(0).integers(0, 256, (2, 4, 3, 5), np.uint8)
LEVELS = QuantizationInfo(0.5, 7)
equal = lambda actual, expected: np.testing.assert_array_equal(actual, expected, strict=True)  # noqa: E731


@on_cpus
@pytest.mark.parametrize("dtype", [np.int32, np.uint8, np.int64])
def test_gather(package, dtype):
    indices = np.array([[2, 0], [1, 1]], dtype)
    equal(run(package.Gather, X, indices, OUT), X[..., indices])
    equal(run(package.Gather, Tensor(BYTES[0], quantization=LEVELS), indices[0], OUT, 1), BYTES[0][:, [2, 0]])
    with pytest.raises(ArgumentError, match="index 4 lies outside"):
        run(package.Gather, X, indices * 2, OUT, 0)


@on_cpus
@pytest.mark.parametrize("source", [X, BYTES[0]], ids=["f32", "u8"])
@pytest.mark.parametrize("function", ["update", "add", "sub", "max", "min"])
def test_scatter_goes_in_order_and_skips_what_lies_outside(package, source, function):
    combine = {"update": lambda old, new: new, "add": np.add, "sub": np.subtract, "max": np.maximum, "min": np.minimum}
    indices = np.int32([[[1, 2], [4, 0], [1, 2]], [[0, -1], [3, 0], [0, 3]]])
    updates, expected = source[::-1][:2].copy(), source.copy()
    for (row, column), update in zip(indices.reshape(-1, 2), updates.reshape(-1, 5)):
        if 0 <= row < 4 and 0 <= column < 3:
            expected[row, column] = combine[function](expected[row, column], update)
    equal(run(package.Scatter, source, updates, indices, OUT, package.ScatterInfo(function)), expected)


@on_cpus
def test_scatter_into_zeros_needs_no_source(package):
    dst = Tensor(np.ones(4, np.float32))
    run(package.Scatter, None, np.float32([1, 2, 4]), np.int32([[3], [0], [3]]), dst, package.ScatterInfo("add", True))
    assert dst.numpy().tolist() == [2, 0, 0, 5]


@pytest.mark.parametrize("package", GPUS, indirect=True)
def test_a_gpu_says_that_it_cannot_scatter(package):
    assert "has no kernel for ScatterND" in package.Scatter.validate(X, X[:1], np.int32([[1]]), None).reason


@everywhere
def test_select(package):
    mask, other = BYTES[0] % 3, np.full_like(X, np.nan)
    equal(run(package.Select, mask, X, other, OUT), np.where(mask, X, other))
    equal(run(package.Select, np.array([True, False, False, True]), *BYTES, OUT), BYTES[[0, 1, 1, 0], range(4)])


@on_cpus
def test_select_requantizes(package):
    x, y = Tensor(np.uint8([9, 9]), quantization=LEVELS), Tensor(np.uint8([3, 3]), quantization=QuantizationInfo(1))
    assert run(package.Select, np.uint8([1, 0]), x, y, OUT).tolist() == [9, 13]


@everywhere
def test_reverse(package):
    equal(run(package.Reverse, X, OUT, (0, -1)), X[::-1, :, ::-1])
    equal(run(package.Reverse, BYTES, OUT, 1), BYTES[:, ::-1])


@everywhere
def test_range(package):
    equal(run(package.Range, OUT, 1, 2.1, 0.25), np.float32([1, 1.25, 1.5, 1.75, 2]))
    equal(run(package.Range, OUT, 5, -2, -3, data_type=DataType.S32), np.int32([5, 2, -1]))
    dst = Tensor(TensorInfo((3,), DataType.QASYMM8, quantization=LEVELS))
    run(package.Range, dst, -1, 2)
    assert np.asarray(dst).tolist() == [5, 7, 9]


@pytest.mark.parametrize(
    ("args", "words"), [((0, 0), "do not lead"), ((0, 4, -1), "do not lead"), ((0, 300), "U8 cannot hold 299")]
)
def test_ranges_that_cannot_be(args, words):
    assert words in neon.Range.validate(None, *args, data_type=DataType.U8).reason


@everywhere
def test_bitwise(package):
    left, right = BYTES
    for layer, function in ((package.BitwiseAnd, "and"), (package.BitwiseOr, "or"), (package.BitwiseXor, "xor")):
        equal(run(layer, left, right[0], OUT), getattr(operator, f"__{function}__")(left, right[0]))
    equal(run(package.BitwiseNot, left, OUT), ~left)


@on_cpus
@pytest.mark.parametrize("source", [X, BYTES[0], BYTES[0].view(np.int8), np.int32(X * 2 - 1) * 2**30])
def test_arg_min_max(package, source):
    equal(run(package.ArgMinMaxLayer, source, 1, OUT), np.int32(source.argmax(1)))
    equal(run(package.ArgMinMaxLayer, source, -1, OUT, "arg_idx_min"), np.int32(source.argmin(-1)))


USES = {
    "ArgMinMaxLayer": (X, 0, OUT, "arg_idx_min"),
    "Gather": (X, np.int32([1]), OUT, 1),
    "Scatter": (X, X[:1], np.int32([[1]]), OUT, neon.ScatterInfo("sub")),
    "Select": (BYTES[0], X, X, OUT),
    "Reverse": (X, OUT, 1),
    "Range": (OUT, 0, 4, 1),
    "BitwiseAnd": (*BYTES, OUT),
    "BitwiseNot": (BYTES, OUT),
}


@pytest.mark.parametrize("name", USES)
def test_bad_arguments(name):
    assert_refuses_cleanly(name, *USES[name])
