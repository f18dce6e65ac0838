"""Infos, geometry, activations, windows and errors."""

import pickle

import numpy as np
import pytest

import acl.core
from acl.core import (
    AclError,
    ActivationInfo,
    ArgumentError,
    CompileOptions,
    DataLayout,
    DataType,
    DataTypeError,
    LimitError,
    PadStrideInfo,
    QuantizationInfo,
    ShapeError,
    Status,
    TensorInfo,
    Window,
)
from acl.core.errors import printable
from acl.core.geometry import same_padding, window_count


def test_info_describes_an_array():
    info = TensorInfo.of(np.zeros((2, 3, 4), ">f2"), "nchw")
    assert info == TensorInfo([2, np.int64(3), 4], DataType.F16, DataLayout.NCHW)
    assert (info.rank, info.size, info.nbytes, str(info)) == (3, 24, 48, "F16 (2, 3, 4)")
    assert pickle.loads(pickle.dumps(info)) == info


def test_bytes_are_quantized_only_with_a_quantization():
    stored = np.zeros(3, np.int8)
    assert TensorInfo.of(stored).data_type is DataType.S8
    assert TensorInfo.of(stored, quantization=QuantizationInfo(0.5)).data_type is DataType.QASYMM8_SIGNED


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: TensorInfo((2, -1)), ShapeError, "negative"),
        (lambda: TensorInfo((2.5,)), ShapeError, "integers"),
        (lambda: TensorInfo((1,) * 9), LimitError, "9 axes"),
        (lambda: TensorInfo((0, 2**20, 2**20)), LimitError, "elements"),
        (lambda: TensorInfo((2,), np.float32), DataTypeError, "DataType"),
        (lambda: TensorInfo((2,), layout="CHW"), ArgumentError, "layout"),
        (lambda: TensorInfo((2,), DataType.QASYMM8), DataTypeError, "needs a QuantizationInfo"),
        (lambda: TensorInfo((2,), quantization=QuantizationInfo(1)), DataTypeError, "takes no"),
        (lambda: TensorInfo((2,), DataType.QASYMM8, quantization=QuantizationInfo(1, -1)), ArgumentError, "0..255"),
        (lambda: TensorInfo((3,), DataType.QASYMM8, quantization=QuantizationInfo([1, 2])), ShapeError, "2 quant"),
        (lambda: TensorInfo.of(np.zeros(2, complex)), DataTypeError, "complex"),
        (lambda: QuantizationInfo(0), ArgumentError, "positive"),
        (lambda: QuantizationInfo(1e300), ArgumentError, "finite"),
        (lambda: QuantizationInfo("wide"), ArgumentError, "number"),
        (lambda: QuantizationInfo(1, 0.5), ArgumentError, "integer"),
        (lambda: QuantizationInfo([1, 2, 3], [0, 0]), ArgumentError, "2 zero points"),
        (lambda: QuantizationInfo([1, 2]).scale, ArgumentError, "per channel"),
        (lambda: PadStrideInfo(0), ArgumentError, "stride_x"),
        (lambda: PadStrideInfo(pad_top=-1), ArgumentError, "pad_top"),
        (lambda: PadStrideInfo(rounding="ceil"), ArgumentError, "rounding"),
        (lambda: ActivationInfo("rleu"), ArgumentError, "known ones.*relu"),
        (lambda: ActivationInfo.clamp(2, 1), ArgumentError, "lower bound"),
        (lambda: ActivationInfo("elu", float("nan")), ArgumentError, "NaN"),
        (lambda: Window(3, 2), ArgumentError, "start <= end"),
        (lambda: CompileOptions(threads=0), ArgumentError, "threads"),
        (lambda: window_count(2, 5, 1, (1, 1), 1), ShapeError, "does not fit"),
    ],
)
def test_bad_arguments_are_named(make, error, words):
    with pytest.raises(error, match=words):
        make()


def test_quantize_rounds_half_to_even_and_saturates():
    quantization = QuantizationInfo(0.5, 11)
    real = [0.25, 0.75, -0.25, 1.25, 1e30, -np.inf, np.nan]
    assert quantization.quantize(real).tolist() == [11, 13, 11, 13, 255, 0, 0]
    assert quantization.dequantize(np.array([0, 11, 255], np.uint8)).tolist() == [-5.5, 0, 122]


def test_per_channel_scales_follow_their_axis():
    quantization = QuantizationInfo([1, 0.5], [0, 10], axis=-1)
    assert quantization.quantize([[2, 2], [4, 4]], np.int8).tolist() == [[2, 14], [4, 18]]
    assert TensorInfo((3, 2), DataType.QASYMM8, quantization=quantization).quantization.axis == 1


def test_pad_stride_info_takes_x_first_and_gives_height_first():
    info = PadStrideInfo(1, 2, 3, 4, pad_bottom=5)
    assert (info.stride, info.padding) == ((2, 1), ((4, 5), (3, 3)))


def test_same_padding_puts_the_odd_pixel_after():
    assert [same_padding(224, 3, 2), same_padding(7, 3, 2), same_padding(5, 4, 1, 3)] == [(0, 1), (1, 1), (4, 5)]
    assert same_padding(6, 1, 3) == (0, 0)


def test_ceil_mode_drops_a_window_that_starts_beyond_the_input():
    assert [window_count(5, 2, 2, (0, 0), 1, ceil) for ceil in (False, True)] == [2, 3]
    assert window_count(5, 2, 2, (1, 1), 1, ceil_mode=True) == 3


def test_activations_have_useful_defaults():
    assert ActivationInfo("tanh") == ActivationInfo.tanh(1, 1)
    assert ActivationInfo.of("ReLU6").bounds == (0, 6)
    assert ActivationInfo.of(None).is_identity
    assert ActivationInfo.of("gelu").bounds is None


def test_window_splits_evenly_without_gaps():
    assert Window(2, 12).split(3) == [Window(2, 5), Window(5, 8), Window(8, 12)]
    assert [len(part) for part in Window(0, 1).split(2)] == [0, 1]
    assert not Window(2, 12).contains(Window(1, 3))


def test_status_holds_only_our_errors():
    status = Status.of(lambda: PadStrideInfo(0))
    assert not status
    assert "stride_x" in status.reason
    with pytest.raises(ArgumentError):
        status.raise_if_error()
    assert Status.of(lambda: None).ok
    with pytest.raises(ZeroDivisionError):
        Status.of(lambda: 1 / 0)


def test_every_error_is_also_a_built_in_one():
    errors = [getattr(acl.core, name) for name in acl.core.__all__ if name.endswith("Error") and name != "AclError"]
    for error in errors:
        assert issubclass(error, AclError)
        assert issubclass(error, ValueError | OSError | RuntimeError | MemoryError | ImportError)


def test_names_are_made_printable():
    assert printable("größe\x1b[2J\n") == "größe\\x1b[2J\\n"
    assert printable("a" * 500, 5) == "aaaaa..."
