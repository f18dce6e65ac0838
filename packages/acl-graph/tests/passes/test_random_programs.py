"""Seeded random programs give the same results before and after `optimize`."""

import math

import numpy as np
import pytest

from acl.core import (
    AclError,
    ActivationInfo,
    CompileOptions,
    DataType,
    ProgramBuilder,
    QuantizationInfo,
    TensorInfo,
    ops,
)
from acl.core.reference import ReferenceBackend
from acl.graph.passes import optimize

K = ops.BinaryKind
ACTIVATIONS = [
    *map(ActivationInfo, ["relu", "relu6", "logistic", "tanh", "hard_swish", "hard_sigmoid", "abs", "identity"]),
    ActivationInfo.clamp(0, 1),
    ActivationInfo.clamp(-2, -0.5),
    ActivationInfo.linear(-0.5, 1),
    ActivationInfo.leaky_relu(0.2),
]


class RandomProgram:
    """Each step adds a layer to an earlier tensor, with the transposes that the ONNX importer puts around it."""

    def __init__(self, seed, steps, length=16):
        self.rng = np.random.default_rng(seed)
        self.b = ProgramBuilder()
        shape = (self.choose([1, 1, 2]), self.choose([1, 3, 4, 6]), self.choose([1, 4, 5]), self.choose([1, 4, 6]))
        self.values = [self.b.input("x", TensorInfo(shape))]
        for index in range(length):
            self.b.scope = f"layer{index}"
            try:
                value = self.choose(steps)(self, self.choose(self.values[-1:] * 30 + self.values))
            except AclError:
                continue
            if 0 < value.info.size < 5000:
                self.values.append(value)
        self.program = self.b.finish([self.values[-1], self.choose(self.values)])
        self.feed = [self.rng.normal(size=shape).astype(np.float32)]

    def choose(self, options):
        return options[self.rng.integers(len(options))]

    def constant(self, *shape, scale=1.0):
        return self.b.constant((self.rng.normal(size=shape) * scale).astype(np.float32))

    def axis(self, x):
        return self.choose([min(1, x.info.rank - 1), *range(x.info.rank)])

    def pairs(self, count):
        return tuple((self.choose([0, 0, 1]), self.choose([0, 0, 2])) for _ in range(count))

    def spatial(self, op, x, *others):
        result = self.b.add(op, self.b.add(ops.Transpose((0, 2, 3, 1)), x), *others)
        return self.b.add(ops.Transpose((0, 3, 1, 2)), result)

    def conv(self, x):
        channels, size = x.shape[min(1, x.info.rank - 1)], self.choose([1, 3])
        padding = self.choose([self.pairs(2), ((size // 2,) * 2,) * 2])
        filters = channels * self.choose([1, 1, 2])
        bias = self.choose([None, self.constant(filters)])
        kind = self.choose([ops.Conv2D, ops.Conv2D, ops.DepthwiseConv2D, ops.ConvTranspose2D])
        if kind is ops.DepthwiseConv2D:
            return self.spatial(kind(padding=padding), x, self.constant(size, size, filters, scale=1 / size), bias)
        groups = self.choose([1, 1, math.gcd(2, channels)])
        weights = self.constant(filters, size, size, channels // groups, scale=1 / size / channels**0.5)
        return self.spatial(kind(padding=padding, groups=groups), x, weights, bias)

    def pool(self, x):
        kernel = self.choose([(1, 1), (2, 2), (3, 3), (*x.shape, 1, 1, 1)[2:4]])
        padding = tuple(tuple(min(side, size - 1) for side in sides) for sides, size in zip(self.pairs(2), kernel))
        flags = {name: self.choose([False, True]) for name in ("ceil_mode", "count_padding")}
        stride = (self.choose([1, 2]),) * 2
        return self.spatial(ops.Pool2D(self.choose(list(ops.PoolingType)), kernel, stride, padding, **flags), x)

    def resize(self, x):
        size = tuple(extent * self.choose([1, 2]) for extent in (*x.shape, 1, 1, 1)[2:4])
        interpolation = self.choose([ops.Interpolation.NEAREST, ops.Interpolation.LINEAR])
        return self.spatial(ops.Resize(size, interpolation, self.choose(list(ops.Coordinates))), x)

    def dense(self, x):
        x = self.choose([x, self.b.add(ops.Reshape((x.shape[0], x.info.size // x.shape[0])), x)])
        return self.b.add(ops.Dense(), x, self.constant(6, x.shape[-1], scale=x.shape[-1] ** -0.5))

    def activation(self, x):
        return self.b.add(ops.Activation(self.choose(ACTIVATIONS)), x)

    def with_constant(self, x):
        shape = self.choose([(), (1,), x.shape[-1:], *[x.shape[1:2] + (1,) * (x.info.rank - 2)] * 4, x.shape])
        kind = self.choose([K.ADD, K.ADD, K.MUL, K.MUL, K.SUB, K.DIV, K.MAX, K.MIN, K.PRELU])
        data = self.rng.uniform(0.5, 1.5, shape) * self.rng.choice([-1, 1], shape)
        operands = x, self.b.constant(data.astype(np.float32))
        op = ops.Binary(kind, self.choose([ActivationInfo()] * 20 + ACTIVATIONS))
        return self.b.add(op, *operands[:: 1 if kind is K.DIV else self.choose([1, -1])])

    def join(self, x):
        alike = [value for value in self.values if value.shape == x.shape]
        other = self.choose(alike * 3 + self.values)
        op = self.choose([*map(ops.Binary, [K.ADD, K.ADD, K.MUL, K.SUB, K.MAX]), ops.Concat(self.axis(x))])
        return self.b.add(op, *[x, other][:: self.choose([1, -1])])

    def transpose(self, x):
        return self.b.add(ops.Transpose(tuple(self.rng.permutation(x.info.rank).tolist())), x)

    def reshape(self, x):
        shape, axis = list(x.shape), self.axis(x)
        merged = math.prod(shape[axis : axis + 2])
        first = self.choose([part for part in (1, 2, 3, merged) if merged % part == 0])
        shape[axis : axis + 2] = self.choose([[merged], [first, merged // first], [first, 1, merged // first]])
        return self.b.add(ops.Reshape(tuple(shape)), x)

    def shuffle(self, x):
        split = self.b.add(
            ops.Reshape((x.shape[0], 2, x.info.size // x.shape[0] // 2 // math.prod(x.shape[2:]), *x.shape[2:])), x
        )
        swapped = self.b.add(ops.Transpose((0, 2, 1, *range(3, split.info.rank))), split)
        return self.b.add(ops.Reshape(x.shape), swapped)

    def pick(self, x):
        axis = self.axis(x)
        size = x.shape[axis]
        ranges = list(map(range, x.shape))
        ranges[axis] = self.choose([range(size // 2, size), range(0, size, 2), range(size - 1, -1, -1), range(size)])
        indices = self.choose([self.rng.permutation(size), self.rng.integers(size, size=3)])
        if self.choose([True, False, False]):
            return self.b.add(ops.Gather(axis), x, self.b.constant(indices - size))
        return self.b.add(self.choose([ops.Slice(tuple(ranges)), ops.Take(axis, tuple(indices.tolist()))]), x)

    def pad(self, x):
        padding = self.choose([self.pairs(x.info.rank), ((0, 0), (0, 0), *self.pairs(2))])
        mode = self.choose([ops.PaddingMode.CONSTANT] * 8 + list(ops.PaddingMode))
        return self.b.add(ops.Pad(padding, mode, self.choose([0, 0, 0, 1.5])), x)

    def reduce(self, x):
        axes = tuple(sorted({self.axis(x), self.axis(x)}))
        keep = len(axes) == x.info.rank or self.choose([True, False])
        reduced = self.b.add(ops.Reduce(self.choose(list(ops.ReduceKind)), axes, keep), x)
        return self.b.add(ops.Broadcast(x.shape), reduced) if keep and self.choose([True, False]) else reduced

    def normalize(self, x):
        first = self.axis(x)
        if self.choose([True, False]):
            return self.b.add(ops.Softmax(first), x)
        axes = tuple(range(first, self.choose(range(first, x.info.rank)) + 1))
        return self.b.add(ops.Normalize(axes, 0.1), x, *(self.choose([None, self.constant(x.shape[-1])]) for _ in "ab"))

    def select(self, x):
        return self.b.add(
            ops.Where(), self.b.add(ops.Compare(ops.CompareKind.LESS), x, self.constant()), x, self.constant(1)
        )

    def round_to_8_bits(self, x):
        stored = self.b.add(ops.Convert(DataType.QASYMM8, QuantizationInfo(1 / 16, 128)), x)
        return self.b.add(ops.Convert(DataType.F32), stored)


R = RandomProgram
MIXES = {
    "layers": [R.conv, R.conv, R.conv, R.with_constant, R.with_constant, R.activation, R.join, R.pad, R.pool, R.resize],
    "element-wise": [R.with_constant, R.with_constant, R.activation, R.join, R.normalize, R.dense],
    "channels": [R.conv, R.conv, R.shuffle, R.pick, R.join, R.activation],
    "moves": [R.transpose, R.transpose, R.reshape, R.reshape, R.pick, R.join, R.shuffle, R.pad, R.reduce],
    "everything": [
        *(R.conv, R.conv, R.pool, R.resize, R.dense, R.activation, R.with_constant, R.join, R.transpose, R.reshape),
        *(R.shuffle, R.pick, R.pad, R.reduce, R.normalize, R.select),
    ],
}
SEEDS = range(80)


def run(program, feed):
    return ReferenceBackend().compile(program, CompileOptions()).run(feed)


def assert_well_formed(program, original):
    assert program.inputs == original.inputs
    assert [value.info for value in program.outputs] == [value.info for value in original.outputs]
    written = set(program.inputs)
    for node in program.nodes:
        assert all(value.constant is not None or value in written for value in node.operands)
        assert node.op.infer(node.input_infos) == tuple(value.info for value in node.outputs)
        assert written.isdisjoint(node.outputs)
        written.update(node.outputs)


@pytest.mark.parametrize("mix", MIXES)
def test_results_stay_the_same(mix):
    for seed in SEEDS:
        case = RandomProgram(seed, MIXES[mix])
        optimized = optimize(case.program, fuse=seed % 8 > 0)
        assert_well_formed(optimized, case.program)
        for got, expected in zip(run(optimized, case.feed), run(case.program, case.feed)):
            tolerance = 2e-5 * max(1, abs(expected).max())
            np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance, err_msg=f"seed {seed}")


def test_half_precision_stays_close():
    for seed in SEEDS:
        case = RandomProgram(seed, [step for step in MIXES["everything"] if step is not R.select])
        optimized = optimize(case.program, precision="f16")
        assert_well_formed(optimized, case.program)
        for got, expected in zip(run(optimized, case.feed), run(case.program, case.feed)):
            tolerance = 2e-2 * max(1, abs(expected).max())
            np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance, err_msg=f"seed {seed}")


def test_one_operator_between_quantizations_is_within_one_step():
    def rounded(step):
        return lambda case, x: case.round_to_8_bits(step(case, case.round_to_8_bits(x)))

    for seed in SEEDS:
        for step in (R.pool, R.resize, R.activation, R.join, R.shuffle, R.pick, R.pad, R.reduce, R.normalize):
            case = RandomProgram(seed, [rounded(step)], length=1)
            optimized = optimize(case.program)
            assert_well_formed(optimized, case.program)
            for got, expected in zip(run(optimized, case.feed), run(case.program, case.feed)):
                np.testing.assert_allclose(got, expected, rtol=0, atol=1 / 16, err_msg=f"{step.__name__}, seed {seed}")
