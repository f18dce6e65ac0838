"""Operators refuse what they cannot mean, and the reference gives values that were worked by hand."""

import numpy as np
import pytest

from acl.core import AclError, ActivationInfo, DataType, QuantizationInfo, TensorInfo, ops
from acl.core.numerics.evaluate import evaluate

MAX, AVG = ops.PoolingType.MAX, ops.PoolingType.AVG
ADD = ops.Binary(ops.BinaryKind.ADD)


def real(*shape):
    return TensorInfo(shape)


def byte(*shape, scale=1.0, axis=0):
    return TensorInfo(shape, DataType.QASYMM8, quantization=QuantizationInfo(scale, 0, axis))


def run(op, *arrays):
    arrays = [array if isinstance(array, np.ndarray) else np.float32(array) for array in arrays]
    return evaluate(op, arrays, [TensorInfo.of(array) for array in arrays])


def along_row(op, row, *weights):
    return run(op, np.float32(row).reshape(1, 1, -1, 1), *weights)[0].ravel().tolist()


@pytest.mark.parametrize(
    ("op", "infos", "words"),
    [
        (ops.Conv2D(), [real(1, 4, 4, 3)], "lacks its weights"),
        (ops.Conv2D(), [real(1, 4, 4, 3), real(2, 1, 1, 4)], "need 4 channels"),
        (ops.Conv2D(), [real(1, 4, 4, 3), real(2, 5, 1, 3)], "does not fit"),
        (ops.Conv2D(), [real(1, 4, 4, 3), real(2, 1, 1, 3), real(3)], "the bias has shape"),
        (ops.Conv2D(), [real(1, 4, 4, 3), real(2, 1, 1, 3), None, real(1, 4, 4, 3)], "the residual has shape"),
        (ops.Conv2D(), [real(1, 4, 4, 3), byte(2, 1, 1, 3)], "one type"),
        (ops.Conv2D(), [byte(1, 4, 4, 3), byte(2, 1, 1, 3), real(2)], "S32"),
        (ops.Conv2D(), [byte(1, 4, 4, 2), byte(2, 1, 1, 2, scale=[1, 2], axis=3)], "not the filters"),
        (ops.Conv2D(activation=ActivationInfo("gelu")), [byte(1, 4, 4, 3), byte(2, 1, 1, 3)], "clamp"),
        (ops.Conv2D(groups=2), [real(1, 4, 4, 4), real(3, 1, 1, 2)], "do not divide"),
        (ops.Conv2D(stride=(0, 1)), [real(1, 4, 4, 3), real(2, 1, 1, 3)], "stride"),
        (ops.Conv2D(method=ops.ConvolutionMethod.WINOGRAD), [real(1, 4, 4, 3), real(2, 1, 1, 3)], "Winograd"),
        (ops.DepthwiseConv2D(), [real(1, 4, 4, 3), real(3, 3, 4)], "do not fit the channels"),
        (ops.ConvTranspose2D(padding=((3, 3), (0, 0))), [real(1, 2, 2, 1), real(1, 2, 2, 1)], "no output"),
        (ops.Dense(), [real(), real(2, 1)], "do not fit"),
        (ops.MatMul(), [real(2, 3), real(2, 3)], "cannot be multiplied"),
        (ADD, [real(2), real(2), real(2)], "takes 2 inputs"),
        (ops.Pool2D(MAX, (1, 1), quantization=QuantizationInfo(2)), [byte(1, 2, 2, 1)], "keeps its input's"),
        (ops.Pool2D(AVG, (4096, 4096)), [byte(1, 4096, 4096, 1)], "overflow"),
        (ops.Reduce(ops.ReduceKind.MEAN, (0, 1)), [byte(4096, 4096)], "overflow"),
        (ops.Reduce(ops.ReduceKind.SUM, (0, 0)), [real(2, 2)], "axes"),
        (ops.Softmax(0, beta=0), [real(2)], "beta"),
        (ops.Normalize((0, 2)), [real(2, 2, 2)], "consecutive"),
        (ops.Resize((0, 2)), [real(1, 2, 2, 1)], "output size"),
        (ops.Resize((4, 4), ops.Interpolation.CUBIC), [byte(1, 2, 2, 1)], "8-bit"),
        (ops.Reshape((3,)), [real(2, 2)], "cannot be reshaped"),
        (ops.Reshape((6,)), [byte(2, 3, scale=[1, 2])], "splits the axis"),
        (ops.Transpose((0, 0)), [real(2, 2)], "no permutation"),
        (ops.Slice((range(3),)), [real(2)], "does not fit"),
        (ops.Concat(0), [byte(2), byte(2, scale=2)], "differ in quantization"),
        (ops.Concat(0), [real(2, 2), real(2, 3)], "differ outside"),
        (ops.Pad(((-1, 0),)), [real(2)], "does not fit"),
        (ops.Take(0, (2,)), [real(2)], "outside"),
        (ops.Broadcast((2,)), [real(3, 2)], "does not broadcast"),
        (ops.Convert(DataType.S32), [byte(2)], "cannot be converted"),
        (ops.TopK(0, 3), [real(2)], "no 3 elements"),
        (ops.Gather(), [real(2), real(1)], "indices must be"),
    ],
)
def test_refusals(op, infos, words):
    with pytest.raises(AclError, match=words):
        op.infer(infos)


def test_an_average_never_counts_the_overhang():
    pool = ops.Pool2D(AVG, (1, 2), (1, 2), ceil_mode=True, count_padding=True)
    assert along_row(pool, [1, 2, 3, 4, 5]) == [1.5, 3.5, 5]
    padded = ops.Pool2D(AVG, (1, 3), (1, 2), ((0, 0), (1, 1)), ceil_mode=True, count_padding=True)
    assert along_row(padded, [3, 6, 9, 12]) == [3, 9, 6]


def test_a_maximum_ignores_padding_and_keeps_nan():
    pool = ops.Pool2D(MAX, (1, 2), padding=((0, 0), (1, 1)))
    np.testing.assert_array_equal(along_row(pool, [-3, -1, np.nan]), [-3, -1, np.nan, np.nan])


def test_resize_uses_the_given_scale():
    def resize(scale):
        return along_row(ops.Resize((1, 10), coordinates=ops.Coordinates.ASYMMETRIC, scale=scale), range(7))

    assert resize((1, 1.5)) == pytest.approx(np.arange(10) / 1.5)
    assert resize(None) == pytest.approx(np.minimum(np.arange(10) * 0.7, 6))


def test_depthwise_filters_of_one_channel_are_adjacent():
    assert run(ops.DepthwiseConv2D(), [[[[1, 10]]]], [[[1, 2, 3, 4]]])[0].ravel().tolist() == [1, 2, 30, 40]


def test_transposed_convolution_scatters_and_negative_padding_extends():
    op = ops.ConvTranspose2D(stride=(1, 2), padding=((0, 0), (1, -1)))
    assert along_row(op, [1, 10], np.float32([1, 2, 3]).reshape(1, 1, 3, 1)) == [2, 13, 20, 30, 0]


def test_integer_division_truncates_and_floor_division_floors():
    left, right = np.int32([7, -7, 7, -7]), np.int32([2, 2, -2, -2])
    assert run(ops.Binary(ops.BinaryKind.DIV), left, right)[0].tolist() == [3, -3, -3, 3]
    assert run(ops.Binary(ops.BinaryKind.FLOOR_DIV), left, right)[0].tolist() == [3, -4, -4, 3]


def test_ties_and_indices():
    values, indices = run(ops.TopK(0, 3), [1, 5, 5, 0, 1])
    assert (values.tolist(), indices.tolist()) == ([5, 5, 1], [1, 2, 0])
    assert [run(ops.ArgMax(0, last=last), [1, 5, 5, 0])[0].item() for last in (False, True)] == [1, 2]
    assert run(ops.Gather(1, 1), [[1, 2], [3, 4]], np.int32([[-1], [0]]))[0].tolist() == [[2], [3]]
    assert run(ops.GatherND(), [[1, 2], [3, 4]], np.int32([[1, 0], [0, -1]]))[0].tolist() == [3, 2]
    with pytest.raises(AclError, match="index 2 lies outside"):
        run(ops.Gather(), [1, 2], np.int32([2]))


def test_movement():
    assert run(ops.Slice((range(4, -1, -2),)), range(5))[0].tolist() == [4, 2, 0]
    assert run(ops.Take(0, (2, 0, 2)), [5, 6, 7])[0].tolist() == [7, 5, 7]
    for mode in ops.PaddingMode:
        assert run(ops.Pad(((4, 2),), mode), [1, 2, 3])[0].tolist() == np.pad([1, 2, 3], (4, 2), mode.value).tolist()


def test_per_channel_scales_move_with_their_axis():
    weights = byte(2, 3, 1, scale=[1, 2, 3], axis=1)
    assert ops.Transpose((1, 2, 0)).infer([weights])[0].quantization.axis == 0
    assert ops.Reshape((1, 2, 3)).infer([weights])[0].quantization.axis == 2
