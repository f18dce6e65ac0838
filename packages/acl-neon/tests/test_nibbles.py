"""Dense layers whose weights stay in 4 bits, against float64 on weights that NumPy unpacks."""

import numpy as np
import pytest

from acl.core import ActivationInfo, CompileOptions, ProgramBuilder, TensorInfo, ops
from acl.core.ops.dynamic import DequantizeBlocks
from acl.neon.backend import NeonBackend

pytestmark = pytest.mark.parametrize("isa", NeonBackend.devices())


def weights(builder, random, filters, blocks, size):
    fields = random.randint(0, 16, (filters, blocks, size))
    scales, zeros = random.uniform(-0.1, 0.1, (filters, blocks)), random.randint(0, 16, (filters, blocks))
    operands = np.uint8(fields[..., ::2] + 16 * fields[..., 1::2]), np.float32(scales), np.float32(zeros)
    real = (fields - zeros[..., None]) * operands[1][..., None].astype(np.float64)
    return builder.add(DequantizeBlocks(4), *map(builder.constant, operands)), real.reshape(filters, -1)


def run(isa, x, filters, blocks, size, threads=1, change=None):
    """The result, the exact one, and the kernel's name."""
    builder, random = ProgramBuilder(), np.random.RandomState(0)
    parts = [weights(builder, random, count, blocks, size) for count in filters]
    matrix = builder.add(ops.Concat(0), *(value for value, _ in parts))
    real = np.concatenate([array for _, array in parts])
    if change:
        matrix, real = builder.add(ops.Slice((range(len(real)), change)), matrix), real[:, change]
    bias, residual = np.float32(random.randn(len(real))), np.float32(x[..., :1] * random.randn(len(real)))
    source, addend = builder.input("x", TensorInfo(x.shape)), builder.input("r", TensorInfo(residual.shape))
    result = builder.add(
        ops.Dense(activation=ActivationInfo.of("tanh")), source, matrix, builder.constant(bias), addend
    )
    executable = NeonBackend(isa).compile(builder.finish([result]), CompileOptions(threads=threads))
    return executable.run([x, residual])[0], np.tanh(x @ real.T + bias + residual), executable.steps[0].kernel


def rows(count, depth):
    return np.float32(np.random.RandomState(1).randn(count, depth) / depth**0.5)


@pytest.mark.parametrize(
    ("count", "filters", "blocks", "size"),
    [
        pytest.param(3, (1,), 1, 8, marks=pytest.mark.tiny),
        pytest.param(7, (50, 19), 3, 32, marks=pytest.mark.tiny),
        (205, (333,), 29, 16),
        (13, (64, 64), 3, 1024),
    ],
)
def test_the_bits_depend_on_neither_rows_nor_threads(isa, count, filters, blocks, size):
    x = rows(count, blocks * size)
    result, exact, kernel = run(isa, x, filters, blocks, size)
    assert kernel == f"gemm_4_bit/{isa}"
    np.testing.assert_allclose(result, exact, rtol=0, atol=1e-5)
    for first, threads in (1, 3), (2, 1), (count, 3):
        np.testing.assert_array_equal(run(isa, x[:first], filters, blocks, size, threads)[0], result[:first])


@pytest.mark.tiny
@pytest.mark.parametrize(("size", "change"), [(4, None), (8, range(13)), (8, range(15, -1, -1))])
def test_other_weights_become_floats(isa, size, change):
    result, exact, kernel = run(isa, rows(2, len(change or range(2 * size))), (5,), 2, size, change=change)
    assert kernel == f"gemm/{isa}"
    np.testing.assert_allclose(result, exact, rtol=0, atol=1e-5)
