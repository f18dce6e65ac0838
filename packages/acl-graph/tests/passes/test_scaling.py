"""Rewrites on badly scaled data: the optimized program must be about as near float64 as the one that was written."""

import numpy as np
import pytest

from acl.core import ActivationInfo, CompileOptions, ProgramBuilder, TensorInfo, ops
from acl.core.reference import ReferenceBackend
from acl.graph.passes import optimize

LOWEST = np.finfo(np.float32).min


class Net(ProgramBuilder):
    def __init__(self, *arrays):
        super().__init__()
        self.feed = [np.float32(array) for array in arrays]
        self.x, *self.others = (self.input("x", TensorInfo(array.shape)) for array in self.feed)

    def op(self, kind, x, operand):
        other = (
            self.constant(np.float32(operand)) if np.isrealobj(operand) and not hasattr(operand, "info") else operand
        )
        return self.add(ops.Binary(ops.BinaryKind(kind)), x, other)

    def conv(self, x, weights):
        return self.add(ops.Conv2D(), x, self.constant(np.float32(weights)[:, None, None]))

    def result(self, output, **options):
        self.program = optimize(self.finish([output]), **options)
        return ReferenceBackend().compile(self.program, CompileOptions()).run(self.feed)[0]


@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-5), ("f16", 6e-3)])
@pytest.mark.parametrize("seed", range(120))
def test_standardizing_keeps_its_digits_whatever_the_mean_and_the_spread(seed, precision, tolerance):
    random, half = np.random.default_rng(seed), precision == "f16"
    channels = (3, 8)[seed % 2]
    shape = channels if seed % 3 else ()
    spread = np.float32(10 ** random.uniform(-2, 4, shape) if half else 10 ** random.uniform(-6, 9, shape))
    mean = np.float32(spread * random.choice([-1, 1]) * 10 ** random.uniform(-1, 5, shape))
    net = Net(mean + spread * random.normal(size=(1, 4, 4, channels)))
    weights, gain = np.float32(random.normal(size=(5, channels))), np.float32(random.uniform(0.5, 2, shape))
    expected = (net.feed[0].astype(np.float64) - mean) / spread * gain
    result = net.op("mul", net.op("div", net.op("sub", net.x, mean), spread), gain)
    if seed % 5:
        result, expected = net.conv(result, weights), expected @ weights.T
    assert abs(net.result(result, precision=precision) - expected).max() <= tolerance * abs(expected).max()


@pytest.mark.parametrize("scale", [2.0**-15, 2.0**-22, 2.0**9])
@pytest.mark.parametrize("scales_first", [True, False])
def test_a_scale_never_pushes_half_weights_out_of_range(scale, scales_first):
    random = np.random.default_rng(0)
    size, weight_size = (2.0**14, 2.0**-6) if scale < 1 else (2.0**-12, 2.0**8)
    net, weights = Net(random.uniform(-size, size, (1, 2, 2, 64))), weight_size * random.normal(size=(5, 64))
    before, after = (scale, 1) if scales_first else (1, scale)
    result = net.op("mul", net.conv(net.op("mul", net.x, before), weights), after)
    expected = net.feed[0].astype(np.float64) * scale @ weights.T
    assert abs(net.result(result, precision="f16") - expected).max() <= 3e-3 * abs(expected).max()


def test_a_shift_alone_stays_before_a_dense_layer():
    net = Net([[1e6 + 1]])
    assert net.result(net.add(ops.Dense(), net.op("sub", net.x, 1e6), net.constant(np.float32([[0.7]])))) == np.float32(
        0.7
    )


@pytest.mark.parametrize("precision", ["f32", "f16"])
@pytest.mark.parametrize(
    "steps",
    [
        [("div", 255), ("sub", [0.485, 0.456, 0.406]), ("div", [0.229, 0.224, 0.225])],
        [("sub", 127.5), ("div", 127.5)],
        [("sub", [123.68, 116.78, 103.94])],
    ],
)
def test_image_normalization_folds(steps, precision):
    net = Net(np.zeros((1, 2, 2, 3)))
    result = net.x
    for kind, operand in steps:
        result = net.op(kind, result, operand)
    net.result(net.conv(result, np.ones((4, 3))), precision=precision)
    assert [type(node.op) for node in net.program.nodes if not isinstance(node.op, ops.Convert)] == [ops.Conv2D]


@pytest.mark.parametrize("length", [2, 5000])
@pytest.mark.parametrize("form", ["stored", "fed", "computed"])
def test_a_row_masked_by_the_lowest_float_is_uniform_in_half_precision(form, length):
    mask = np.full((1, length), LOWEST)
    net = Net(np.linspace(0, 1, length)[None], mask if form == "fed" else 0 * mask)
    if form == "computed":
        mask = net.op("mul", net.add(ops.Activation(ActivationInfo.linear(-1, 1)), net.others[0]), LOWEST)
    masked = net.op("add", net.x, net.others[0] if form == "fed" else mask)
    result = net.result(net.add(ops.Softmax(1), net.add(ops.Reshape((1, length)), masked)), precision="f16")
    np.testing.assert_allclose(result, np.full((1, length), 1 / length), rtol=2e-3)
