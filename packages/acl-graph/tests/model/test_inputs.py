"""What `Model.run` accepts, and what it says about the rest."""

import sys

import numpy as np
import pytest

from acl.core import ArgumentError, DataType, DataTypeError, QuantizationInfo, ShapeError, Tensor
from acl.core.reference.backend import _Interpreter
from acl.graph import frontend as nn
from acl.graph import load

X = np.random.default_rng(0).standard_normal((1, 3, 4, 5)).astype(np.float32)


@pytest.fixture
def relu(onnx_model):
    return load(onnx_model([("Relu", "x", "y")], {"x": list(X.shape)}, "y"), "reference")


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    "float64": lambda x: x.astype(np.float64),
    "swapped": lambda x: x.astype(">f4"),
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=3)[..., ::2],
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
    "unaligned": unaligned,
    "subclass": np.ma.masked_array,
    "nested lists": lambda x: x.tolist(),
    "list of images": list,
    "list of inputs": lambda x: [x],
    "dict": lambda x: {"x": x},
    "tensor": Tensor,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_back_end_gets_a_plain_array_whatever_is_given(form, onnx_model, monkeypatch):
    seen, run = [], _Interpreter.run
    monkeypatch.setattr(_Interpreter, "run", lambda self, inputs: seen.extend(inputs) or run(self, inputs))
    model = load(onnx_model([("Relu", "x", "y")], {"x": list(X.shape)}, "y"), "reference")
    [y] = model.run(FORMS[form](X))
    assert (type(y), y.dtype) == (np.ndarray, np.float32)
    np.testing.assert_array_equal(y, np.maximum(X, 0))
    [given] = seen
    assert (type(given), given.dtype, given.flags.c_contiguous, given.flags.aligned) == (np.ndarray, "=f4", True, True)


@pytest.mark.parametrize(
    ("shape", "hint"),
    [
        ((3, 4, 5), "the batch axis looks missing: try x[None]"),
        ((1, 1, 3, 4, 5), "try x[0]"),
        ((1, 4, 5, 3), "takes NCHW, and this looks like NHWC: try x.transpose(0, 3, 1, 2)"),
        ((4, 5, 3), "try x[None].transpose(0, 3, 1, 2)"),
        ((1, 5, 3, 4), "takes NHWC, and this looks like NCHW: try x.transpose(0, 2, 3, 1)"),
        ((2, 3, 4, 5), "fixes the batch axis at 1"),
        ((7,), "(7,)"),
    ],
)
def test_a_wrong_shape_gets_both_shapes_and_a_hint(relu, shape, hint):
    with pytest.raises(ShapeError) as caught:
        relu.run(np.zeros(shape, np.float32))
    assert str(caught.value).startswith(f"input 'x' takes shape (1, 3, 4, 5), but got {shape}")
    assert str(caught.value).endswith(hint)


@pytest.mark.parametrize("given", [X.astype(np.uint8), X.astype(complex), "cat.png", None, [[1], [2, 3]]])
def test_a_wrong_type_is_refused(relu, given):
    with pytest.raises(DataTypeError):
        relu.run(given)


def test_several_inputs_go_by_name_or_in_order(onnx_model):
    model = load(onnx_model([("Sub", "a b", "y")], {"a": [2], "b": [2]}, "y"), "reference")
    assert model.run({"b": [1, 2], "a": [5, 5]})[0].tolist() == model.run([[5, 5], [1, 2]])[0].tolist() == [4, 3]
    for given in (np.zeros(2), {"a": [1, 2]}, {"a": [1, 2], "c": [1, 2]}, [[1, 2]] * 3):
        with pytest.raises(ArgumentError, match=r"takes 2 input\(s\) \['a', 'b'\], but got"):
            model.run(given)


def test_indices_change_width_only_if_they_fit(onnx_model):
    source = onnx_model([("Gather", "table i", "y")], {"i": (np.int32, [1])}, "y", table=np.float32([5, 6, 7]))
    model = load(source, "reference")
    assert model.run(np.int64([2]))[0].tolist() == [7]
    with pytest.raises(DataTypeError, match="cannot hold"):
        model.run(np.int64([2**32 + 2]))


def test_floats_for_an_8_bit_input_are_refused_with_the_helper_that_works():
    stream = nn.Stream() << nn.InputLayer((1, 2), DataType.QASYMM8_SIGNED, quantization=QuantizationInfo(0.25, -3))
    model = (stream << nn.DequantizationLayer() << nn.OutputLayer()).finalize("reference")
    x, spec = np.float32([[1, -2.5]]), model.inputs[0]
    with pytest.raises(DataTypeError, match=r"scale 0.25 and zero point -3.*quantize\(x, spec.dtype\)"):
        model.run(x)
    np.testing.assert_array_equal(model.run(spec.quantization.quantize(x, spec.dtype))[0], x)
    with pytest.raises(DataTypeError, match="takes int8, but got uint8"):
        model.run(np.uint8([[1, 2]]))
    with pytest.raises(DataTypeError, match="but the tensor has"):
        model.run(Tensor(np.int8([[1, 2]]), quantization=QuantizationInfo(0.5)))


def test_outputs_share_no_memory(onnx_model):
    nodes = [("Identity", "x", "a"), ("Identity", "x", "b"), ("Identity", "k", "c")]
    model = load(onnx_model(nodes, {"x": [2]}, "a b c", k=np.float32([1, 2])), "reference")
    x = np.float32([3, 4])
    for output in model.run(x):
        output += 1
    assert [output.tolist() for output in model.run(x)] == [[3, 4], [3, 4], [1, 2]]


@pytest.mark.parametrize("given", [X, {"x": X}], ids=["array", "dict"])
def test_a_repeated_run_calls_nothing_on_the_way_to_the_back_end(relu, given):
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_qualname))
    try:
        relu.run(given)
    finally:
        sys.setprofile(None)
    assert calls[:2] == ["Model.run", "_Interpreter.run"]
