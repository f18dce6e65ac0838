"""Each TFLite operator against LiteRT's reference kernels."""

import struct

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

import acl.graph
from acl.graph.importers.tflite import supported_operators

from .cases import CASES, DRAWS, SAME, Maker, sparse
from .cases.types import narrow_weights
from .flatbuffer import Op, Tensor, assert_agree, build, constant, fed, options, run_acl, run_litert, schema


@pytest.fixture(params=["reference", "neon"])
def target(request):
    return request.param


@pytest.mark.parametrize("name", CASES)
def test_operator_agrees_with_litert(name, target):
    source, feeds = build(*CASES[name]())
    kernels = OpResolverType.BUILTIN_REF
    if name.startswith("local_response"):  # the reference kernel leaves out the last neighbour; the others do not
        kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    if name.startswith("resize-int8"):  # only XNNPACK, which users get, does not drift: see the test below
        kernels = OpResolverType.AUTO
    expected = run_litert(source, feeds, experimental_op_resolver_type=kernels)
    if name.startswith("detection"):  # LiteRT does not write the slots after the last detection
        *slots, count = expected
        for array in slots:
            array[:, int(count[0]) * array.shape[1] // 12 :] = 0
    assert_agree(run_acl(source, feeds, target), expected)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize(("before", "after"), [(65, 513), (33, 257), (300, 77)])
@pytest.mark.parametrize("mode", ["alignCorners", "halfPixelCenters", None])
def test_8_bit_bilinear_resize_is_the_rounded_float_result(dtype, before, after, mode, target):
    """The int8 reference kernel steps in 1024ths of a pixel, and ends up to 68 steps away."""
    stripes = (np.arange(before) % 2 * 200 + 20 + np.iinfo(dtype).min).astype(dtype)
    source = Tensor(dtype, 1.0, feed=stripes.reshape(1, 1, -1, 1))
    table = options("ResizeBilinear", **{mode: True} if mode else {})
    [result] = run_acl(*build(Op("RESIZE_BILINEAR", [source, constant([1, after])], [source.like()], table)), target)
    shift = 0.5 * (mode == "halfPixelCenters")
    step = (before - 1) / (after - 1) if mode == "alignCorners" else before / after
    exact = np.interp((np.arange(after) + shift) * step - shift, np.arange(before), stripes)
    np.testing.assert_allclose(result.ravel(), exact, rtol=0, atol=0.5 + 200 / 2**12)  # weights have 11 bits


@pytest.mark.parametrize("kind", DRAWS)
def test_random_numbers_are_distributed_as_in_litert_and_follow_their_seed(kind, target):
    def model(seed):
        return build(DRAWS[kind](options("Random", seed=seed, seed2=seed)))

    [expected], [first], [again], [other] = (
        run_litert(*model(3)),
        *(run_acl(*model(seed), target) for seed in (3, 3, 4)),
    )
    assert (first.shape, first.dtype) == (expected.shape, expected.dtype)
    bounds = np.quantile(expected, np.linspace(0, 1, 11))
    np.testing.assert_allclose(*((each[..., None] <= bounds).mean(1) for each in (first, expected)), atol=0.04)
    assert (first == again).all()
    assert (first != other).any()


def test_every_operator_has_a_case():
    covered = {op.kind for make in CASES.values() for op in make()} | {"Convolution2DTransposeBias", *DRAWS}
    assert {kind.removeprefix("custom ") for kind in supported_operators()} == covered


@pytest.mark.parametrize(("kernel", "padding", "size"), [(2, 1, (10, 8)), (3, 1, (9, 7)), (3, 2, (11, 9))])
def test_mediapipe_transposed_convolution_is_the_builtin_one(kernel, padding, size, target):
    """LiteRT has no reference kernel for it."""
    make = Maker(np.float32, 0)
    source, weights, bias = make.input((1, 5, 4, 3)), make.weights((2, kernel, kernel, 3)), make.constant((2,))
    if kernel == 2:  # its SAME padding depends on the parity of the input's size
        source, size = make.input((1, 6, 4, 3)), (12, 8)
    elif padding == 1:
        source, size = make.input((1, 5, 3, 3)), (9, 5)
    custom = Op("Convolution2DTransposeBias", [source, weights, bias], [Tensor()], struct.pack("<3i", padding, 2, 2))
    table = options("TransposeConv", padding=padding - 1, strideH=2, strideW=2)
    builtin = Op("TRANSPOSE_CONV", [constant([1, *size, 2]), weights, source, bias], [Tensor()], table)
    assert_agree(run_acl(*build(custom), target), run_litert(*build(builtin)))


@pytest.mark.parametrize(("kind", "shape", "axis"), [("Conv2D", (4, 3, 3, 4), 0), ("DepthwiseConv2D", (1, 3, 3, 4), 3)])
@pytest.mark.parametrize("form", ["per channel", "per tensor", "signed in uint8", "int4"])
def test_hybrid_weights_run_as_their_float_values(kind, shape, axis, form, target):
    make = Maker(np.float32, 1)
    stored = make.random.integers(-8, 8, shape).astype(np.int8)
    scale = make.random.uniform(0.1, 0.2, 4 if form == "per channel" else 1).astype(np.float32)
    weights = Tensor(np.int8, scale, axis=axis, data=stored, shape=shape)
    if form == "signed in uint8":
        weights.dtype = np.uint8
    if form == "int4":
        nibbles = stored.ravel().view(np.uint8) & 15
        weights.data, weights.fields = nibbles[::2] | nibbles[1::2] << 4, {"type": schema.TensorType.INT4}
    real = constant(stored * scale.reshape(-1, *[1] * (3 - axis)), np.float32)
    source, bias = make.input((1, 5, 5, 4)), make.constant((4,))
    table = options(kind, padding=SAME, strideH=1, strideW=1)
    name = "CONV_2D" if kind == "Conv2D" else "DEPTHWISE_CONV_2D"
    hybrid, plain = (build(Op(name, [source, each, bias], [Tensor()], table)) for each in (weights, real))
    assert_agree(run_acl(*hybrid, target), run_litert(*plain))


@pytest.mark.parametrize(
    ("type_name", "block"), [("INT4", 32), ("INT8", 16), ("INT2", 64), ("INT2", None), ("UINT4", 32)]
)
def test_narrow_and_block_wise_weights_run_as_their_float_values(type_name, block, target):
    make = Maker(np.float32, 1)
    source, (weights, real) = make.input((3, 64)), narrow_weights(make, type_name, (6, 64), block)
    narrow, plain = (
        Op("FULLY_CONNECTED", [source, each, None], [Tensor()]) for each in (weights, constant(real, np.float32))
    )
    assert_agree(run_acl(*build(narrow), target), run_litert(*build(plain)))


@pytest.mark.parametrize("kind", ["LOGISTIC", "TANH", "SOFTMAX"])
def test_int16_functions_are_the_rounded_float_result(kind, target):
    """LiteRT interpolates in tables, and ends several steps away."""
    source, table = (
        Maker(np.int16, 0).input((30, 9), -8, 8),
        options("Softmax", beta=1.0) if kind == "SOFTMAX" else None,
    )
    [real] = run_litert(*build(Op(kind, [fed(source.feed * source.scale)], [Tensor()], table)))
    [result] = run_acl(*build(Op(kind, [source], [Tensor(np.int16, 2**-15)], table)), target)
    np.testing.assert_allclose(result, np.minimum(real * 2**15, 2**15 - 1), rtol=0, atol=0.55)


def test_an_int16_model_states_the_scales_of_its_ports():
    source = Tensor(np.int16, 0.25, feed=np.int16([0, 0]))
    with acl.graph.load(build(Op("ABS", [source], [Tensor(np.int16, 0.5)]))[0], "reference") as model:
        [result] = model.run(model.inputs[0].quantization.quantize([-3, 1000], np.int16))
        assert model.outputs[0].quantization.dequantize(result).tolist() == [3, 1000]


def test_sparse_weights_need_no_densify(target):
    dense = np.diag(np.arange(1, 9, dtype=np.float32))
    op = Op("FULLY_CONNECTED", [fed(np.ones((1, 8))), sparse(dense, (1, 4))], [Tensor()], options("FullyConnected"))
    assert run_acl(*build(op), target)[0].tolist() == [[1, 2, 3, 4, 5, 6, 7, 8]]


def test_dilation_by_space_to_batch_is_a_dilated_convolution(target):
    make = Maker(np.uint8, 2)
    source, weights, output = make.input((1, 7, 7, 3)), make.weights((4, 3, 3, 3)), make.output()
    bias, spread, convolved = make.bias(4, source, weights), source.like(), output.like()
    chain = build(
        Op("SPACE_TO_BATCH_ND", [source, constant([2, 2]), constant([[2, 3], [2, 3]])], [spread]),
        Op("CONV_2D", [spread, weights, bias], [convolved], options("Conv2D", padding=1, strideH=1, strideW=1)),
        Op("BATCH_TO_SPACE_ND", [convolved, constant([2, 2]), constant([[0, 1], [0, 1]])], [output]),
    )
    table = options("Conv2D", padding=SAME, strideH=1, strideW=1, dilationHFactor=2, dilationWFactor=2)
    dilated = build(Op("CONV_2D", [source, weights, bias], [output], table))
    assert_agree(run_acl(*chain, target), run_litert(*dilated))


def test_attention_from_batch_matmuls_is_one_step(target):
    make = Maker(np.float32, 0)
    query, key, value = (make.input((2, 3, count, 8), -1, 1) for count in (5, 7, 7))
    product, scaled, masked, weights = (Tensor() for _ in range(4))
    source, feeds = build(
        Op("BATCH_MATMUL", [query, key], [product], options("BatchMatMul", adjY=True)),
        Op("MUL", [product, constant(0.35, np.float32)], [scaled], options("Mul")),
        Op("ADD", [scaled, make.input((2, 1, 1, 7))], [masked], options("Add")),
        Op("SOFTMAX", [masked], [weights], options("Softmax", beta=1.0)),
        Op("BATCH_MATMUL", [weights, value], [Tensor()], options("BatchMatMul")),
    )
    model = acl.graph.load(source, target)
    assert_agree(model.run(feeds), run_litert(source, feeds))
    assert [step.op for step in model.steps] == ["Attention"]
