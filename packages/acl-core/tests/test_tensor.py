"""Tensors, and the conversion of arrays for kernels."""

import numpy as np
import pytest

from acl.core import DataLayout, DataType, DataTypeError, QuantizationInfo, ShapeError, StateError, Tensor, TensorInfo
from acl.core.tensor import conform


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Remote:
    def __init__(self, array):
        self.array = array

    def read(self):
        return self.array.copy()

    def write(self, array):
        self.array = array.copy()


def test_wraps_and_exports_without_a_copy():
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    tensor = Tensor(array)
    for view in (np.asarray(tensor), np.from_dlpack(tensor), Tensor(OnlyDLPack(array)).numpy()):
        assert np.shares_memory(view, array)
    assert not np.shares_memory(np.array(tensor), array)


def test_float64_counts_as_f32_and_stays_wrapped():
    array = np.ones(3)
    assert Tensor(array).info == TensorInfo((3,), DataType.F32)
    assert Tensor(array).numpy() is array


def test_wrapping_a_tensor_again_keeps_its_meaning():
    tensor = Tensor(np.zeros((1, 2, 3, 4), np.uint8), "NCHW", QuantizationInfo(0.5, 3))
    assert Tensor(tensor).info == tensor.info
    assert Tensor(tensor, "NHWC").info.layout is DataLayout.NHWC


def test_an_empty_tensor_gets_its_info_and_then_its_data():
    tensor = Tensor()
    with pytest.raises(StateError, match="empty"):
        tensor.numpy()
    tensor.init(TensorInfo((2,), DataType.F16))
    assert not tensor.has_data
    tensor.write([1.0, 2.0])
    assert (tensor.numpy().dtype, tensor.numpy().tolist()) == (np.float16, [1, 2])
    with pytest.raises(StateError, match="already has data"):
        tensor.init(TensorInfo((3,)))


def test_write_refuses_what_does_not_fit():
    array = np.zeros(2, np.uint8)
    with pytest.raises(ShapeError, match=r"\(3,\).*\(2,\)"):
        Tensor(array).write(np.zeros(3, np.uint8))
    with pytest.raises(DataTypeError, match="float64"):
        Tensor(array).write([0.5, 1])
    array.flags.writeable = False
    with pytest.raises(StateError, match="read-only"):
        Tensor(array).write(array)
    with pytest.raises(DataTypeError, match="list"):
        Tensor([[1.0], [1.0, 2.0]])


def test_a_device_tensor_is_read_and_written_through_its_storage():
    storage = Remote(np.zeros(2, np.float32))
    tensor = Tensor.on_device(TensorInfo((2,)), storage)
    tensor.write(np.array([1.0, 2.0]))
    assert storage.array.dtype == np.float32
    assert np.from_dlpack(tensor).tolist() == np.asarray(tensor).tolist() == [1, 2]


def test_copy_false_is_refused_where_it_would_copy():
    on_device = Tensor.on_device(TensorInfo((2,)), Remote(np.zeros(2, np.float32)))
    for tensor, dtype in ((on_device, None), (Tensor(np.zeros(2, np.float32)), np.float16)):
        with pytest.raises(ValueError, match="copy"):
            tensor.__array__(dtype, copy=False)


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        lambda array: np.repeat(array, 2, 1)[:, ::2],
        lambda array: array.astype(">f4"),
        lambda array: array.astype(np.float64),
        lambda array: np.frombuffer(b"x" + array.tobytes(), np.float32, offset=1).reshape(array.shape),
    ],
)
def test_conform_gives_plain_memory(disguise):
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    plain = conform(disguise(array), TensorInfo((2, 3)), "x")
    assert (plain.flags.c_contiguous, plain.flags.aligned, plain.tobytes()) == (True, True, array.tobytes())
    assert conform(array, TensorInfo((2, 3)), "x") is array
