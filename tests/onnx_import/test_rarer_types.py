"""Networks in BF16 and in doubles, and back ends that were written before those types."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import acl.graph
from acl.core import ActivationInfo, Backend, DataType, ProgramBuilder, TensorInfo, ops

from .cases import Chance

BFLOAT16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)


def network(dtype):
    """The file, an input, and the result in float64. Its layers are those that passes would fuse."""
    chance, node, code = Chance(0), helper.make_node, helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    shapes = {"x": (5, 16), "first": (16, 24), "bias": (24,), "factor": (24,), "last": (24, 3)}
    arrays = {name: (chance.reals(*shape) / np.float64(3)).astype(dtype) for name, shape in shapes.items()}
    nodes = [
        node("MatMul", ["x", "first"], ["a"]),
        node("Add", ["a", "bias"], ["b"]),
        node("Mul", ["b", "factor"], ["c"]),
        node("Tanh", ["c"], ["d"]),
        node("MatMul", ["d", "last"], ["y"]),
    ]
    x, first, bias, factor, last = (array.astype(np.float64) for array in arrays.values())
    weights = [numpy_helper.from_array(array, name) for name, array in arrays.items() if name != "x"]
    ends = ([helper.make_tensor_value_info(name, code, ["rows", size])] for name, size in (("x", 16), ("y", 3)))
    model = helper.make_model(helper.make_graph(nodes, "network", *ends, weights))
    return model.SerializeToString(), arrays["x"], np.tanh((x @ first + bias) * factor) @ last


def test_bfloat16_is_computed_in_f32_and_rounded_once():
    source, x, exact = network(BFLOAT16)
    with acl.graph.load(source, target="neon") as model:
        (y,) = model.run(x)
        assert [step.op for step in model.steps if step.target == "host"] == ["Convert", "Convert"]
    assert y.dtype == BFLOAT16
    np.testing.assert_allclose(y.astype(np.float64), exact, rtol=2**-8)


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_doubles_keep_their_digits_on_the_host(precision):
    source, x, exact = network(np.float64)
    with acl.graph.load(source, target="neon", precision=precision) as model:
        np.testing.assert_allclose(model.run(x)[0], exact, rtol=1e-12)
        assert {step.target for step in model.steps} == {"host"}


def test_a_back_end_gets_only_the_types_and_formulas_that_it_lists():
    class Earlier(Backend):
        name, lowerings, compile = "earlier", {ops.Activation: None}, None

    class Later(Earlier):
        data_types = tuple(DataType)
        formulas = (ActivationInfo("tan").function, ActivationInfo("abs").function)

    def node(function, data_type):
        builder = ProgramBuilder()
        builder.add(ops.Activation(ActivationInfo(function)), builder.input("x", TensorInfo((3,), data_type)))
        return builder.nodes[0]

    assert Earlier().validate(node("abs", DataType.F32))
    for refused, words in (node("abs", DataType.F64), "F64"), (node("tan", DataType.F32), "tan"):
        assert words in Earlier().validate(refused).reason
        assert refused.may_run_on_host
        assert Later().validate(refused)
