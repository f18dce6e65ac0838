"""F16 arithmetic under fast math, and F16 programs whose inner results stay F32."""

import numpy as np
import pytest

from acl.core import ActivationInfo, CompileOptions, DataType, ProgramBuilder, TensorInfo, ops
from acl.core.reference import ReferenceBackend
from acl.core.testing import Case
from acl.neon import machine
from acl.neon.backend import NeonBackend
from acl.neon.lowering.methods import has_product
from acl.neon.ukernels.table import Element

pytestmark = [pytest.mark.tiny, pytest.mark.parametrize("isa", NeonBackend.devices())]
PADDED = (1, 1), (1, 1)


def has_halves(isa):
    return has_product(machine.instruction_set(isa), Element.HALF_PAIR)


def run_fast(isa, program, inputs):
    """The result, and how many layers computed in F16."""
    executables = [NeonBackend(isa).compile(program, CompileOptions(threads=n, fast_math=True)) for n in (1, 3)]
    results = [executable.run(inputs)[0] for executable in executables]
    np.testing.assert_array_equal(*results)
    return results[0], sum(step.kernel.count("_f16") for step in executables[0].steps)


def exact(program, inputs):
    return ReferenceBackend().compile(program, CompileOptions()).run(inputs)[0]


@pytest.mark.parametrize(
    ("op", "source", "weights"),
    [
        (ops.Conv2D(), (1, 3, 5, 2), (2, 1, 1, 2)),
        (ops.Conv2D(activation=ActivationInfo.of("relu")), (1, 2, 7, 22), (54, 1, 1, 22)),
        (ops.Conv2D(activation=ActivationInfo.of("relu6")), (1, 1, 9, 530), (18, 1, 1, 530)),
        (ops.Conv2D(stride=(2, 2), padding=PADDED), (2, 5, 4, 70), (10, 3, 3, 70)),
        (ops.Conv2D(stride=(2, 2)), (1, 2, 4, 260), (6, 2, 1, 260)),
        (ops.DepthwiseConv2D(padding=PADDED, activation=ActivationInfo.of("relu")), (1, 5, 9, 22), (3, 3, 22)),
        (ops.DepthwiseConv2D(stride=(2, 2), padding=PADDED), (1, 5, 8, 8), (3, 3, 8)),
        (ops.DepthwiseConv2D(padding=PADDED, activation=ActivationInfo.of("relu6")), (1, 4, 12, 10), (5, 5, 10)),
    ],
)
def test_small_integers_stay_exact(isa, op, source, weights):
    random, builder = np.random.RandomState(0), ProgramBuilder()
    x, w, bias = (random.randint(-2, 3, s).astype(np.float32) for s in (source, weights, weights[op.filter_axis]))
    program = builder.finish(
        [builder.add(op, builder.input("x", TensorInfo(source)), *map(builder.constant, (w, bias)))]
    )
    result, count = run_fast(isa, program, [x])
    assert count == has_halves(isa)
    np.testing.assert_array_equal(result, exact(program, [x]))


def test_a_network_stays_in_halves_and_near_float64(isa):
    def layers(draft):
        x = draft.conv(draft.tensor(1, 4, 6, 12), 16)
        both = draft.add(ops.Concat(3), draft.conv(x, 10, 1, "swish"), x)
        return draft.conv(draft.depthwise(both, 3, "hard_swish"), 16, residual=x)

    program, inputs = Case("halves", frozenset(), DataType.F32, layers).build()
    (result, count), expected = run_fast(isa, program, inputs), exact(program, inputs)
    assert count == 4 * has_halves(isa)
    np.testing.assert_allclose(result, expected, rtol=0, atol=abs(expected).max() / 100)


@pytest.mark.parametrize(("weight", "in_halves"), [(1, True), (2**17, False)])
def test_long_sums_and_large_weights_are_guarded(isa, weight, in_halves):
    """A plain F16 sum of ones would stop at 2048."""
    builder, shape = ProgramBuilder(), (2, 1, 1, 6144)
    weights = builder.constant(np.full(shape, weight, np.float32))
    program = builder.finish([builder.add(ops.Conv2D(), builder.input("x", TensorInfo(shape)), weights)])
    result, count = run_fast(isa, program, [np.ones(shape, np.float32)])
    assert count == (in_halves and has_halves(isa))
    np.testing.assert_array_equal(result, 6144 * weight)


@pytest.mark.parametrize(("keep_wide", "casts", "expected"), [(False, False, 0), (True, False, 1), (True, True, 0)])
def test_only_a_cast_rounds_a_result_that_is_kept_wide(isa, keep_wide, casts, expected):
    builder = ProgramBuilder()
    x, large = builder.input("x", TensorInfo((2, 3), DataType.F16)), builder.constant(np.float16([2048]))
    total = builder.add(ops.Transpose((1, 0)), builder.add(ops.Binary(ops.BinaryKind.ADD), x, large))
    if casts:
        total = builder.add(ops.Convert(DataType.F16), builder.add(ops.Convert(DataType.F32), total))
    program = builder.finish([builder.add(ops.Binary(ops.BinaryKind.SUB), total, large)])
    (result,) = (
        NeonBackend(isa).compile(program, CompileOptions(keep_wide=keep_wide)).run([np.ones((2, 3), np.float16)])
    )
    assert result.dtype == np.float16
    np.testing.assert_array_equal(result, np.full((3, 2), expected))
