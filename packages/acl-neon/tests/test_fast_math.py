"""BF16 products, against float64 on operands that were rounded beforehand."""

import numpy as np
import pytest

from acl.core import ActivationInfo, CompileOptions, ProgramBuilder, TensorInfo, ops
from acl.core.reference import ReferenceBackend
from acl.neon import machine
from acl.neon.backend import NeonBackend
from acl.neon.ukernels.table import Element

pytestmark = pytest.mark.parametrize("isa", NeonBackend.devices())
RELU, PADDED = ActivationInfo.of("relu"), ((1, 1), (1, 1))


def has_products(isa):
    return any(kernel.left == Element.BFLOAT16 for kernel in machine.instruction_set(isa).gemm_kernels)


def nearest_bfloat16(x):
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(fraction * 256) / 256, exponent).astype(np.float32)


def layer(op, x, weights):
    builder = ProgramBuilder()
    source, bias = builder.input("x", TensorInfo(x.shape)), np.linspace(-1, 1, len(weights), dtype=np.float32)
    return builder.finish([builder.add(op, source, builder.constant(weights), builder.constant(bias))])


def check(isa, op, x, weights, kernel):
    rounded = nearest_bfloat16 if has_products(isa) else np.asarray
    exact = ReferenceBackend().compile(layer(op, x, rounded(weights)), CompileOptions()).run([rounded(x)])[0]
    results = []
    for threads in 1, 3:
        executable = NeonBackend(isa).compile(layer(op, x, weights), CompileOptions(threads=threads, fast_math=True))
        executable.run([np.full_like(x, np.nan)])  # which must leave no trace in the scratch
        results.append(executable.run([x])[0])
        assert executable.steps[0].kernel.startswith(f"{kernel}_bf16") == has_products(isa)
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0], exact, rtol=0, atol=1e-5 * abs(exact).max())


def noise(*shapes):
    random = np.random.RandomState(0)
    return [random.randn(*shape).astype(np.float32) for shape in shapes]


@pytest.mark.parametrize(
    ("rows", "depth", "filters"),
    [
        *(pytest.param(*shape, marks=pytest.mark.tiny) for shape in [(1, 16, 1), (7, 33, 70), (13, 50, 35)]),
        (61, 2047, 300),
    ],
)
def test_dense(isa, rows, depth, filters):
    check(isa, ops.Dense(activation=RELU), *noise((rows, depth), (filters, depth)), "gemm")


@pytest.mark.tiny
@pytest.mark.parametrize("channels", [9, 20])
def test_strided_convolution(isa, channels):
    op = ops.Conv2D(stride=(2, 2), padding=PADDED)
    check(isa, op, *noise((2, 7, 6, channels), (21, 3, 3, channels)), "indirect_gemm")


@pytest.mark.parametrize(
    ("side", "channels", "filters"), [pytest.param(3, 17, 5, marks=pytest.mark.tiny), (7, 96, 150)]
)
def test_winograd(isa, side, channels, filters):
    """Small integers, whose transforms BF16 holds exactly."""
    x, weights = (np.rint(3 * each) for each in noise((1, side, side, channels), (filters, 3, 3, channels)))
    check(isa, ops.Conv2D(padding=PADDED, method=ops.ConvolutionMethod.WINOGRAD), x, weights, "winograd_f23")


@pytest.mark.tiny
def test_halves_go_to_even_and_the_range_is_that_of_f32(isa):
    x = np.float32([[1 + 2**-8, 1 + 3 * 2**-8, -1e30, 1e-30] * 4])
    program = layer(ops.Dense(), x, np.eye(15, 16, dtype=np.float32))  # an odd count, which F16 does not take
    (result,) = NeonBackend(isa).compile(program, CompileOptions(fast_math=True)).run([x])
    expected = np.tile([1, 1 + 2**-6, *nearest_bfloat16(x[0, 2:4])], 4) if has_products(isa) else x[0]
    np.testing.assert_allclose(result[0], expected[:15] + np.linspace(-1, 1, 15), rtol=1e-6, atol=1e-7)


def test_it_is_off_by_default(isa):
    program = layer(ops.Dense(), *noise((4, 64), (8, 64)))
    assert NeonBackend(isa).compile(program, CompileOptions()).steps[0].kernel == f"gemm/{isa}"
