"""What each pass makes of the patterns that it is meant for, and of near misses that it must leave alone."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest

from acl.core import (
    ActivationInfo,
    ArgumentError,
    CompileOptions,
    DataType,
    ProgramBuilder,
    QuantizationInfo,
    TensorInfo,
    Value,
    ops,
)
from acl.core.ir.constant import Constant
from acl.core.reference import ReferenceBackend
from acl.graph.passes import optimize

K = ops.BinaryKind
TO_NHWC, TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)
SAME = ((1, 1), (1, 1))
AROUND = ((0, 0), (1, 2), (0, 1), (0, 0))


class Net(ProgramBuilder):
    """Writes small programs briefly. Layers take NHWC, and `channels_first` wraps one as the ONNX importer does."""

    def __init__(self, shape=(1, 6, 5, 4), data_type=DataType.F32):
        super().__init__()
        self.rng = np.random.default_rng(0)
        self.x = self.input("x", TensorInfo(shape, data_type))

    def random(self, *shape):
        return self.constant(self.rng.normal(size=shape).astype(self.x.info.dtype))

    def conv(self, x, filters=4, size=1, name="", **options):
        weights = self.random(filters, size, size, x.shape[3] // options.get("groups", 1))
        return self.add(ops.Conv2D(**options), x, weights, self.random(filters), name=name)

    def depthwise(self, x, **options):
        return self.add(ops.DepthwiseConv2D(**options), x, self.random(3, 3, x.shape[3]), self.random(x.shape[3]))

    def channels_first(self, layer, x, *arguments, **options):
        return self.transpose(layer(self.transpose(x, *TO_NHWC), *arguments, **options), *TO_NCHW)

    def transpose(self, x, *order):
        return self.add(ops.Transpose(order), x)

    def reshape(self, x, *shape):
        return self.add(ops.Reshape(shape), x)

    def act(self, function, x, a=None, b=None, name=""):
        return self.add(ops.Activation(ActivationInfo(function, a, b)), x, name=name)

    def op(self, kind, *operands):
        values = [x if isinstance(x, Value) else self.constant(np.array(x, self.x.info.dtype)) for x in operands]
        return self.add(ops.Binary(K(kind)), *values)

    def mean(self, x, *axes):
        return self.add(ops.Reduce(ops.ReduceKind.MEAN, axes), x)

    def rounded(self, x, scale=0.125, zero_point=100):
        """QuantizeLinear and DequantizeLinear."""
        quantization = QuantizationInfo(scale, zero_point)
        stored = self.add(ops.Reinterpret(DataType.U8), self.add(ops.Convert(DataType.QASYMM8, quantization), x))
        return self.add(ops.Convert(DataType.F32), self.add(ops.Reinterpret(DataType.QASYMM8, quantization), stored))

    def dequantized_weights(self, *shape):
        stored = self.constant(self.rng.integers(-127, 128, shape, np.int8))
        scales = QuantizationInfo(2.0 ** -self.rng.integers(7, 10, shape[0]))
        return self.add(ops.Convert(DataType.F32), self.add(ops.Reinterpret(DataType.QASYMM8_SIGNED, scales), stored))

    def optimized(self, *outputs, tolerance=1e-5, **options):
        """The optimized program, after checking that it gives the same results."""
        program = self.finish(outputs)
        result = optimize(program, **options)
        feed = [(3 * self.rng.normal(size=self.x.shape)).astype(self.x.info.dtype)]
        for got, expected in zip(run(result, feed), run(program, feed), strict=True):
            assert got.dtype == expected.dtype
            np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * max(1, abs(expected).max()))
        return result

    def becomes(self, *outputs, **options):
        return " ".join(map(describe, self.optimized(*outputs, **options).nodes))


def run(program, feed):
    return ReferenceBackend().compile(program, CompileOptions()).run(feed)


def describe(node):
    activation = getattr(node.op, "activation", ActivationInfo())
    if isinstance(node.op, ops.Activation):
        return activation.function.value
    residual = "+residual" if isinstance(node.op, ops.Weighted) and node.inputs[3] else ""
    return node.op.kind_name + residual + ("" if activation.is_identity else f"+{activation.function.value}")


@pytest.fixture
def n():
    return Net()


@pytest.fixture
def nchw():
    return Net((2, 4, 6, 5))


BETWEEN_CONVOLUTIONS = {
    "Concat": lambda n, x: n.add(ops.Concat(1), x, x),
    "Slice": lambda n, x: n.add(ops.Slice((range(2), range(1, 4), range(5, 0, -2), range(5))), x),
    "Pad": lambda n, x: n.add(ops.Pad(((0, 0), (1, 0), (0, 2), (0, 0)), ops.PaddingMode.EDGE), x),
    "ReduceMean": lambda n, x: n.mean(x, 2),
    "Softmax": lambda n, x: n.add(ops.Softmax(3), x),
    "Normalize": lambda n, x: n.add(ops.Normalize((2, 3)), x),
    "Take": lambda n, x: n.add(ops.Take(1, (0, 0, 3)), x),
    "Prelu": lambda n, x: n.op("prelu", x, n.random(4, 1, 1)),
    "ReduceMean Mul": lambda n, x: n.op("mul", n.mean(x, 2, 3), x),
}


@pytest.mark.parametrize("expected", BETWEEN_CONVOLUTIONS)
def test_transposes_cancel_across(nchw, expected):
    middle = BETWEEN_CONVOLUTIONS[expected](nchw, nchw.channels_first(nchw.conv, nchw.x))
    assert nchw.becomes(nchw.channels_first(nchw.conv, middle)) == f"Transpose Conv2D {expected} Conv2D Transpose"


def test_arg_max_over_channels_needs_no_transpose(nchw):
    classes = nchw.add(ops.ArgMax(1), nchw.channels_first(nchw.conv, nchw.x))
    assert nchw.becomes(classes) == "Transpose Conv2D ArgMax"


def test_a_transpose_of_unit_axes_is_a_reshape():
    n = Net((2, 1, 6, 1))
    assert n.becomes(n.transpose(n.reshape(n.x, 2, 1, 1, 6), 2, 0, 3, 1)) == "Reshape"


def test_a_detection_head_is_read_as_it_is_stored(nchw):
    boxes = nchw.reshape(nchw.channels_first(nchw.conv, nchw.x, 6), 2, 2, 3, 30)
    scores = nchw.act("logistic", nchw.reshape(nchw.transpose(boxes, 0, 3, 1, 2), 2, 60, 3))
    assert nchw.becomes(scores) == "Transpose Conv2D+logistic Reshape"


def test_flatten_goes_into_the_dense_weights(nchw):
    flat = nchw.act("relu", nchw.reshape(nchw.channels_first(nchw.conv, nchw.x), 2, 120))
    assert nchw.becomes(nchw.add(ops.Dense(), flat, nchw.random(3, 120))) == "Transpose Conv2D+relu Reshape Dense"


def test_a_transposed_addend_does_not_turn_the_whole_stream():
    n = Net((4, 4))
    total = n.op("add", n.transpose(n.x, 1, 0), n.act("tanh", n.x))
    assert n.becomes(total) == "tanh Transpose Add"


def shuffled(n, x):
    batch, channels, *image = x.shape
    return n.reshape(n.transpose(n.reshape(x, batch, 2, channels // 2, *image), 0, 2, 1, 3, 4), *x.shape)


def test_a_shuffle_and_split_picks_channels(nchw):
    mixed = shuffled(nchw, nchw.channels_first(nchw.conv, nchw.x, 8))
    kept, worked = (nchw.add(ops.Slice((range(2), range(i, i + 4), range(6), range(5))), mixed) for i in (0, 4))
    joined = nchw.add(ops.Concat(1), kept, nchw.channels_first(nchw.conv, worked))
    assert nchw.becomes(joined) == "Transpose Conv2D Take Take Conv2D Concat Transpose"


def test_even_channels_spelt_as_reshapes_are_one_slice():
    n = Net((1, 4, 6, 5))
    pairs = n.reshape(n.channels_first(n.conv, n.x, 8), 4, 2, 30)
    halves = n.reshape(n.transpose(pairs, 1, 0, 2), 2, 1, 4, 6, 5)
    even = n.add(ops.Gather(0), halves, n.constant(np.int64(0)))
    assert n.becomes(n.channels_first(n.conv, even)) == "Transpose Conv2D Slice Conv2D Transpose"


def test_a_shuffle_goes_through_depthwise_into_weights(nchw):
    mixed = shuffled(nchw, nchw.channels_first(nchw.conv, nchw.x, 8))
    result = nchw.channels_first(nchw.conv, nchw.channels_first(nchw.depthwise, mixed))
    assert nchw.becomes(result) == "Transpose Conv2D DepthwiseConv2D Conv2D Transpose"


def test_operators_that_do_nothing_vanish(n):
    x = n.add(ops.Pad(((0, 0),) * 4), n.add(ops.Slice(tuple(map(range, n.x.shape))), n.act("identity", n.x)))
    x = n.add(ops.Resize((6, 5)), n.add(ops.Pool2D(ops.PoolingType.AVG, (1, 1)), n.add(ops.Concat(2), x)))
    x = n.add(ops.Convert(DataType.F32), n.op("mul", n.mean(n.add(ops.Broadcast(x.shape), x), 0), 1))
    assert n.becomes(x) == ""


def test_common_and_dead_work_is_done_once_or_not_at_all(n):
    conv = n.conv(n.x)
    n.act("exp", conv)
    first, second = (n.op("pow", n.act("relu", conv), 1.5) for _ in range(2))
    program = optimize(replace(n.finish([first, second]), nodes=tuple(n.nodes)))
    assert list(map(describe, program.nodes)) == ["Conv2D+relu", "Pow"]


def test_an_average_of_the_whole_map_is_a_mean(n):
    assert n.becomes(n.add(ops.Pool2D(ops.PoolingType.AVG, (6, 5)), n.x)) == "ReduceMean"


def batch_norm(n, x):
    return n.op("add", n.op("mul", x, n.random(x.shape[-1])), n.random(x.shape[-1]))


def test_batch_norm_residual_and_activation_fuse(n):
    branch = batch_norm(n, n.conv(n.add(ops.Pad(AROUND), n.x), size=3))
    shortcut = n.add(ops.Pool2D(ops.PoolingType.MAX, (2, 2), padding=((1, 1), (0, 0))), n.x)  # after the convolution
    assert n.becomes(n.act("relu", n.op("add", shortcut, branch))) == "MaxPool2D Conv2D+residual+relu"


def test_ones_and_zeros_do_not_get_in_the_way(n):
    dense = n.add(ops.Dense(), n.op("mul", n.x, np.ones(4)), n.random(3, 4))
    assert n.becomes(n.act("gelu", n.op("add", dense, np.zeros(3)))) == "Dense+gelu"


def test_a_tensor_with_a_second_reader_stays(n):
    conv = n.conv(n.x)
    assert n.becomes(n.op("mul", conv, n.random(4)), n.act("relu", conv), conv) == "Conv2D Mul relu"


def test_a_sum_with_itself_is_no_residual(n):
    conv = n.conv(n.x)
    assert n.becomes(n.op("add", conv, conv)) == "Conv2D Add"


def test_a_batch_norm_by_itself_is_one_pass(n):
    assert n.becomes(n.act("relu", batch_norm(n, n.x))) == "DepthwiseConv2D+relu"


def test_input_normalization_goes_into_an_unpadded_convolution(nchw):
    x = nchw.op("div", nchw.op("sub", nchw.x, nchw.random(4, 1, 1)), 127.5)
    assert nchw.becomes(nchw.channels_first(nchw.conv, x, size=3, groups=2)) == "Transpose Conv2D Transpose"


def test_a_shift_stays_before_a_padded_convolution(n):
    assert n.becomes(n.depthwise(n.op("mul", n.x, 2), padding=SAME)) == "DepthwiseConv2D"
    assert n.becomes(n.depthwise(n.op("add", n.op("mul", n.x, 2), 1), padding=SAME)) == "linear DepthwiseConv2D"


def test_padding_of_the_input_folds_past_its_transpose(nchw):
    padded = nchw.add(ops.Pad(((0, 0), (0, 0), (0, 1), (2, 0))), nchw.x)
    assert nchw.becomes(nchw.channels_first(nchw.conv, padded, size=3)) == "Transpose Conv2D Transpose"


def test_only_zeros_fold_and_never_into_a_maximum(n):
    zeros = n.add(ops.Pad(AROUND), n.x)
    assert n.becomes(n.conv(n.add(ops.Pad(AROUND, value=1), n.x))) == "Pad Conv2D"
    assert n.becomes(n.add(ops.Pool2D(ops.PoolingType.MAX, (2, 2)), zeros)) == "Pad MaxPool2D"
    assert n.becomes(n.add(ops.Pool2D(ops.PoolingType.AVG, (3, 3)), zeros)) == "AvgPool2D"


def test_relu_after_a_maximum_fuses_before_it(n):
    pooled = n.add(ops.Pool2D(ops.PoolingType.MAX, (2, 2)), n.conv(n.x))
    assert n.becomes(n.act("relu", pooled)) == "Conv2D+relu MaxPool2D"


def test_pointwise_layers_run_on_the_smaller_map(n):
    large = n.add(ops.Resize((12, 10)), n.x)
    assert n.becomes(n.conv(large, 2)) == "Conv2D Resize"
    assert n.becomes(n.act("relu", n.conv(large, 2))) == "Resize Conv2D+relu"
    assert n.becomes(n.add(ops.Pool2D(ops.PoolingType.AVG, (2, 2), (2, 2)), n.conv(n.x))) == "AvgPool2D Conv2D"


def test_a_gated_shortcut_is_one_pass(n):
    assert n.becomes(n.op("add", n.x, n.op("mul", n.x, n.mean(n.x, 1, 2)))) == "ReduceMean linear Mul"


def relu6_of_sum(n, x, shift=3):
    return n.op("min", n.op("max", n.op("add", x, shift), 0), 6)


def one_plus_erf(n, x, divisor=2**0.5):
    return n.op("add", n.act("erf", n.op("div", x, divisor)), 1)


def one_plus_tanh(n, x, cube):
    inner = n.op("mul", math.sqrt(2 / math.pi), n.op("add", x, n.op("mul", 0.044715, cube)))
    return n.op("add", 1, n.act("tanh", inner))


@pytest.mark.parametrize("data_type", [DataType.F32, DataType.F16])
@pytest.mark.parametrize(
    ("expected", "spell"),
    [
        ("swish", lambda n, x: n.op("mul", n.act("logistic", x), x)),
        ("swish", lambda n, x: n.op("mul", x, n.act("logistic", n.op("mul", x, 1.702)))),
        ("hard_swish", lambda n, x: n.op("mul", x, n.act("hard_sigmoid", x))),
        ("hard_swish", lambda n, x: n.op("div", n.op("mul", x, relu6_of_sum(n, x)), 6)),
        ("hard_swish", lambda n, x: n.op("mul", x, n.op("mul", relu6_of_sum(n, x), 1 / 6))),
        ("hard_sigmoid", lambda n, x: n.op("div", relu6_of_sum(n, x), 6)),
        ("gelu", lambda n, x: n.op("mul", n.op("mul", x, one_plus_erf(n, x)), 0.5)),
        ("gelu", lambda n, x: n.op("mul", n.op("mul", x, 0.5), one_plus_erf(n, x))),
        ("gelu", lambda n, x: n.op("mul", x, n.op("mul", 0.5, one_plus_erf(n, x)))),
        ("gelu_tanh", lambda n, x: n.op("mul", n.op("mul", x, 0.5), one_plus_tanh(n, x, n.op("pow", x, 3)))),
        ("leaky_relu", lambda n, x: n.op("max", n.op("mul", x, 0.1), x)),
        ("lu_bounded_relu", lambda n, x: n.op("min", n.act("relu", x), 6)),
    ],
)
def test_activations_are_recognised_from_their_parts(expected, spell, data_type):
    n = Net(data_type=data_type)
    tolerance = 1e-5 if data_type is DataType.F32 else 4e-3
    assert n.becomes(spell(n, n.conv(n.x)), tolerance=tolerance) == f"Conv2D+{expected}"


def test_near_misses_are_not_recognised(n):
    assert n.becomes(n.op("mul", n.x, relu6_of_sum(n, n.x, 2.9))) == "linear lu_bounded_relu Mul"
    assert n.becomes(n.op("mul", n.x, one_plus_erf(n, n.x, 1.41))) == "linear erf linear Mul"
    assert n.becomes(n.op("mul", n.act("abs", n.x), n.act("logistic", n.x))) == "abs logistic Mul"


def test_layer_norm_is_recognised_with_its_scale_and_offset(n):
    centred = n.op("sub", n.x, n.mean(n.x, 3))
    spread = n.act("sqrt", n.op("add", n.mean(n.op("pow", centred, 2), 3), 1e-3))
    assert n.becomes(batch_norm(n, n.op("div", centred, spread))) == "Normalize"


@pytest.mark.parametrize(
    "spell",
    [
        lambda n, padded, weight: n.op("mul", weight, n.op("mul", n.act("rsqrt", padded), n.x)),
        lambda n, padded, weight: n.op("mul", n.op("div", n.x, n.op("pow", padded, 0.5)), weight),
        lambda n, padded, weight: n.op("mul", n.op("mul", n.x, weight), n.op("div", 1, n.act("sqrt", padded))),
    ],
)
def test_rms_norm_is_recognised_with_its_weight(n, spell):
    padded = n.op("add", n.mean(n.op("mul", n.x, n.x), 3), 1e-3)
    assert n.becomes(spell(n, padded, n.random(4))) == "RmsNormalize"


@pytest.mark.parametrize(("divided", "expected"), [((6, 10, 2), True), ((6, 10, 1, 2), False)])
def test_rms_norm_of_each_head_is_recognised(n, divided, expected):
    heads = n.reshape(n.x, 6, 10, 2)
    spread = n.act("sqrt", n.op("add", n.mean(n.op("pow", heads, 2), 2), 1e-3))
    result = n.op("div", n.reshape(n.x, *divided), spread if expected else n.reshape(spread, 6, 1, 10, 1))
    assert ("RmsNormalize" in n.becomes(result)) == expected


@pytest.mark.parametrize(
    ("width", "expected"), [(8, "Dense+hard_swish Reshape"), (16, "Dense Reshape Mul Add+hard_swish")]
)
def test_a_batch_norm_of_flattened_tokens_folds_into_their_dense_layer(n, width, expected):
    rows = n.reshape(n.add(ops.Dense(), n.x, n.random(8, 4)), 240 // width, width)
    normal = n.op("add", n.op("mul", rows, n.random(width)), n.random(width))
    assert n.becomes(n.act("hard_swish", n.reshape(normal, 2, 120))).startswith(expected)


def test_the_spread_of_another_tensor_is_no_rms_norm(n):
    spread = n.act("sqrt", n.op("add", n.mean(n.op("pow", n.act("tanh", n.x), 2), 3), 1e-3))
    assert "RmsNormalize" not in n.becomes(n.op("div", n.x, spread))


def test_rms_norm_in_half_precision_takes_numbers_whose_squares_overflow(n):
    spread = n.act("sqrt", n.op("add", n.mean(n.op("pow", n.x, 2), 3), 1e-6))
    program = optimize(n.finish([n.op("div", n.x, spread)]), precision="f16")
    np.testing.assert_allclose(run(program, [np.full(n.x.shape, 3e4, np.float32)])[0], 1, rtol=1e-3)


def test_scalar_arithmetic_merges(n):
    assert n.becomes(n.op("sub", 1, n.op("div", n.op("add", n.op("mul", n.x, 3), 2), 7))) == "linear"


def test_a_quotient_that_is_floored_stays_a_division():
    n = Net((1,))
    program = optimize(n.finish([n.act("floor", n.op("div", n.x, 49))]))
    assert list(map(describe, program.nodes)) == ["Div", "floor"]
    assert run(program, [np.float32([49])]) == [1]


def test_nothing_fuses_across_targets(n):
    n.target = "cl"
    conv = n.conv(n.x)
    n.target = "neon"
    program = n.optimized(n.act("relu", n.conv(n.act("relu", conv))))
    expected = [("Conv2D", "cl"), ("relu", "neon"), ("Conv2D+relu", "neon")]
    assert [(describe(node), node.target) for node in program.nodes] == expected


def test_a_fused_node_has_its_layers_name_and_its_results(n):
    (node,) = n.optimized(n.act("relu", n.conv(n.x, name="conv1"), name="relu1")).nodes
    assert (node.name, node.output.name) == ("conv1", "relu1")


def test_without_fusion_every_layer_stays(nchw):
    result = nchw.act("relu", nchw.op("mul", nchw.channels_first(nchw.conv, nchw.x), 2))
    assert nchw.becomes(result, fuse=False) == "Transpose Conv2D Mul relu Transpose"


def test_weights_are_not_read_and_keep_their_keys_between_plans():
    def unreadable():
        raise AssertionError("the weights were read")

    weights = Value("w", TensorInfo((5000, 4, 1, 1)), Constant.derive("w", [], unreadable))

    def keys(size, factor):
        n = Net((1, size, size, 4))
        x = n.add(ops.Conv2D(), n.op("add", n.x, 1), n.transpose(weights, *TO_NHWC))
        result = n.op("add", n.op("mul", x, factor), np.arange(5000))
        (node,) = optimize(n.finish([result])).nodes
        return [value.constant.key for value in node.inputs[1:3]]

    assert keys(3, 2) == keys(8, 2)
    assert not set(keys(3, 2)) & set(keys(3, 4))


def test_a_long_chain_needs_no_recursion():
    n = Net((2, 3))
    x = n.x
    for _ in range(1500):
        x = n.transpose(n.op("add", x, 2**-7), 1, 0)
    assert n.becomes(x) == "linear"


def test_another_packages_operator_is_left_alone(n):
    @dataclass
    class Foreign(ops.Operator):
        table: list

        def _infer(self, source):
            return source

    program = optimize(n.finish([n.add(Foreign([1]), n.conv(n.x))]), precision="f16")
    assert [describe(node) for node in program.nodes] == ["Convert", "Conv2D", "Convert", "Foreign"]


def quantized_conv(n, x, size=3, bias=0.25):
    weights = n.transpose(n.dequantized_weights(4, 4, size, size), *TO_NHWC)
    return n.add(ops.Conv2D(padding=SAME), x, weights, n.constant(np.full(4, bias, np.float32)))


def test_a_qdq_network_runs_on_integers(nchw):
    n = nchw
    x = n.rounded(n.x)
    y = n.rounded(n.act("relu", n.channels_first(lambda image: quantized_conv(n, image), x)), 0.25)
    y = n.rounded(n.act("relu", n.rounded(n.op("add", x, y), 0.5)), 0.5)
    y = n.rounded(n.channels_first(lambda image: n.add(ops.Pool2D(ops.PoolingType.MAX, (2, 2)), image), y), 0.5)
    flat = n.rounded(n.reshape(y, 2, 80), 0.5)
    program = n.optimized(n.rounded(n.add(ops.Dense(), flat, n.dequantized_weights(3, 80)), 1), tolerance=0)
    expected = "Convert Transpose Conv2D+relu Add+relu MaxPool2D Reshape Dense Convert"
    assert " ".join(map(describe, program.nodes)) == expected
    assert all(node.output.data_type is DataType.QASYMM8 for node in program.nodes[:-1])
    _, weights, bias, _ = program.nodes[2].inputs
    assert weights.info.quantization.per_channel
    assert bias.data_type is DataType.S32


def test_each_requantization_stays(n):
    coarse = n.rounded(quantized_conv(n, n.rounded(n.x)), 1)
    assert n.becomes(n.rounded(n.act("relu", coarse), 0.25), tolerance=0) == "Convert Conv2D relu Convert"
    assert n.becomes(n.rounded(coarse, 0.25), tolerance=0) == "Convert Conv2D Convert Convert"


def test_a_bias_that_fills_32_bits_does_not_overflow(n):
    stored = n.constant(np.full((2, 4), 100, np.int8), QuantizationInfo(2.0**-20))
    bias = n.constant(np.float32([2**31 - 256, 5]) * 2.0**-23)
    dense = n.add(ops.Dense(), n.rounded(n.act("abs", n.x)), n.add(ops.Convert(DataType.F32), stored), bias)
    program = n.optimized(n.rounded(dense, 2), tolerance=0)
    assert [node.output.data_type for node in program.nodes if node.multiply_adds] == [DataType.QASYMM8]


def test_a_bias_beyond_32_bits_keeps_its_layer_in_float(n):
    program = n.optimized(n.rounded(quantized_conv(n, n.rounded(n.x), bias=1e7), 1e5))
    assert [node.output.data_type for node in program.nodes if node.multiply_adds] == [DataType.F32]


def test_half_precision_keeps_the_ends_and_the_bias(nchw):
    result = nchw.act("relu", nchw.channels_first(nchw.conv, nchw.x))
    program = nchw.optimized(result, precision="f16", tolerance=2e-3)
    assert " ".join(map(describe, program.nodes)) == "Convert Transpose Conv2D+relu Transpose Convert"
    assert [value.data_type.name for value in program.nodes[2].operands] == ["F16", "F16", "F32"]


def test_half_precision_spares_indices_and_huge_constants():
    n = Net((5000,))
    peak = n.add(ops.ArgMax(0), n.op("add", n.x, 100 * (np.arange(5000) == 4097)))
    position = n.op("add", n.add(ops.Convert(DataType.F32), peak), 0.25)
    masked = n.op("mul", n.reshape(n.x, 2500, 2), [1, -1e9])
    n.optimized(position, precision="f16", tolerance=0)
    n.optimized(masked, precision="f16", tolerance=1e-3)


def test_an_unknown_precision_is_refused(n):
    with pytest.raises(ArgumentError, match="'f32' or 'f16', not 'bf16'"):
        optimize(n.finish([n.x]), precision="bf16")
