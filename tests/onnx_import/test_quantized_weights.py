"""Dynamic quantization over a whole network, and weights in GGUF's blocks."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.quantization import QuantType, quantize_dynamic

import acl.graph
from acl.neon.backend import NeonBackend

from .cases import Chance, Fed, build
from .test_against_onnxruntime import run_acl, run_peer


def network():
    """Convolutions over a free length, and then dense layers."""
    chance, node = Chance(0), helper.make_node
    shapes = {"first": (16, 4, 3), "each": (16, 1, 5), "wide": (16, 40), "last": (40, 7)}
    nodes = [
        node("Conv", ["x", "first"], ["a"], pads=[1, 1]),
        node("Conv", ["a", "each"], ["b"], pads=[2, 2], group=16),
        node("Transpose", ["b"], ["c"], perm=[0, 2, 1]),
        node("MatMul", ["c", "wide"], ["d"]),
        node("Relu", ["d"], ["e"]),
        node("MatMul", ["e", "last"], ["y"]),
    ]
    ends = [[helper.make_tensor_value_info(*each)] for each in (("x", 1, [2, 4, "n"]), ("y", 1, [2, "n", 7]))]
    weights = [numpy_helper.from_array(chance.reals(*shape), name) for name, shape in shapes.items()]
    graph = helper.make_graph(nodes, "network", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10)


def test_a_quantized_network_is_as_near_the_float_one_as_in_onnx_runtime(tmp_path, monkeypatch):
    real, path = network(), tmp_path / "quantized.onnx"
    quantize_dynamic(network(), path, weight_type=QuantType.QUInt8)
    with acl.graph.load(path, target="neon") as model:
        for length in (9, 23, 70):
            feeds = {"x": Chance(length).reals(2, 4, length)}
            (exact,), (theirs,), (ours,) = run_peer(real, feeds), run_peer(onnx.load(path), feeds), model.run(feeds)
            assert np.linalg.norm(ours - exact) < 1.1 * np.linalg.norm(theirs - exact)
            monkeypatch.setattr(NeonBackend, "compile", None)  # the first plan serves every length
        assert {step.target for step in model.steps} == {"neon"}
        assert sum(step.kernel.startswith("integer") for step in model.steps) == 4


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("kind", [onnx.TensorProto.INT4, onnx.TensorProto.UINT4], ids=["int4", "uint4"])
def test_blocks_of_4_bits_stay_packed(kind, axis, has_zero_points):
    random, lowest = np.random.default_rng(0), -8 * (kind == onnx.TensorProto.INT4)
    steps, zeros = (np.moveaxis(random.integers(lowest, lowest + 16, (n, 21)), 0, axis) for n in (48, 3))
    constants = [helper.make_tensor(name, kind, a.shape, a.ravel()) for name, a in (("w", steps), ("z", zeros))]
    constants.append(numpy_helper.from_array(random.random(zeros.shape, np.float32), "s"))
    nodes = [
        helper.make_node("DequantizeLinear", ["w", "s", "z"][: 2 + has_zero_points], ["r"], axis=axis, block_size=16),
        helper.make_node("Gemm", ["x", "r"], ["y"], transB=1)
        if axis
        else helper.make_node("MatMul", ["x", "r"], ["y"]),
    ]
    ends = [[helper.make_tensor_value_info(*each)] for each in (("x", 1, ["n", 48]), ("y", 1, ["n", 21]))]
    graph = helper.make_graph(nodes, "packed", *ends, constants)
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    with acl.graph.load(proto.SerializeToString(), target="neon") as model:
        for rows in 1, 9, 2:
            feeds = {"x": random.random((rows, 48), np.float32)}
            np.testing.assert_allclose(model.run(feeds)[0], ReferenceEvaluator(proto).run(None, feeds)[0], atol=1e-4)
        assert [step.kernel.partition("/")[0] for step in model.steps] == ["gemm_4_bit"]


def encoder(width=32, heads=4):
    """A transformer's layer over a free length, with its norm and its GELU spelled out."""
    chance, nodes, constants = Chance(0), [], []

    def add(kind, *inputs, **attributes):
        for value in inputs:
            if not isinstance(value, str):
                constants.append(numpy_helper.from_array(value, f"c{len(constants)}"))
        fresh = iter(constants[len(constants) - sum(not isinstance(value, str) for value in inputs) :])
        names = [value if isinstance(value, str) else next(fresh).name for value in inputs]
        nodes.append(helper.make_node(kind, names, [f"t{len(nodes)}"], f"n{len(nodes)}", **attributes))
        return nodes[-1].output[0]

    def number(value):
        return np.array(value, np.float32)

    def dense(x, inputs=width, outputs=width):
        return add("Add", chance.reals(outputs), add("MatMul", x, chance.reals(inputs, outputs) / number(inputs**0.5)))

    def split(x, order):
        return add("Transpose", add("Reshape", x, np.array([0, 0, heads, width // heads])), perm=order)

    query, key, value = (split(dense("x"), order) for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]))
    weights = add("Softmax", add("Div", add("MatMul", query, key), number(8)), axis=-1)
    joined = add("Reshape", add("Transpose", add("MatMul", weights, value), perm=[0, 2, 1, 3]), np.array([0, 0, width]))
    x = add("Add", dense(joined), "x")
    centred = add("Sub", x, add("ReduceMean", x, axes=[-1]))
    spread = add("Sqrt", add("Add", add("ReduceMean", add("Pow", centred, number(2)), axes=[-1]), number(1e-5)))
    x = add("Add", add("Mul", add("Div", centred, spread), chance.reals(width)), chance.reals(width))
    wide = dense(x, outputs=80)
    gate = add("Add", add("Erf", add("Div", wide, number(2**0.5))), number(1))
    result = add("Add", dense(add("Mul", add("Mul", wide, gate), number(0.5)), inputs=80), x)
    ends = [[helper.make_tensor_value_info(name, 1, [2, "n", width])] for name in ("x", result)]
    graph = helper.make_graph(nodes, "encoder", *ends, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=10)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_a_quantized_transformer_has_the_steps_of_a_float_one(per_channel, precision, tmp_path, monkeypatch):
    real, path = encoder(), tmp_path / "quantized.onnx"
    quantize_dynamic(encoder(), path, per_channel=per_channel, weight_type=QuantType.QUInt8)
    with acl.graph.load(path, target="neon", precision=precision) as model:
        for length in (9, 23, 70):
            feeds = {"x": Chance(length).reals(2, length, 32)}
            (exact,), (theirs,), (ours,) = run_peer(real, feeds), run_peer(onnx.load(path), feeds), model.run(feeds)
            assert np.linalg.norm(ours - exact) < 1.1 * np.linalg.norm(theirs - exact)
            monkeypatch.setattr(NeonBackend, "compile", None)
        kernels = [step.kernel.partition("/")[0] for step in model.steps]
    if precision == "f32":
        assert kernels == ["integer_dense", "attention", "integer_dense", "normalize", "integer_dense", "integer_dense"]


@pytest.mark.parametrize("fed", [False, True])
@pytest.mark.parametrize(
    ("name", "size"), {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "iq4_nl": 18, "mxfp4": 17}.items()
)
def test_packed_weights_agree_with_the_reference_of_onnx(name, size, fed):
    data = Chance(0).stored(np.uint8, 40 * size)
    model, feeds = build("DequantizePacked", 29, [Fed(data) if fed else data], format=f"gguf:{name}", shape=[20, 64])
    with np.errstate(all="ignore"):
        (expected,) = ReferenceEvaluator(model).run(None, feeds)
    np.testing.assert_array_equal(run_acl(model, feeds, "neon")[0], expected)
