"""Winograd along one axis, against the float64 reference."""

import numpy as np
import pytest

from acl.core import ActivationInfo, CompileOptions, DataType, ops
from acl.core.geometry import ceil_div
from acl.core.reference import ReferenceBackend
from acl.core.testing.case import Draft
from acl.neon.backend import NeonBackend

pytestmark = pytest.mark.parametrize("isa", NeonBackend.devices())


def layer(seed):
    random, draft = np.random.default_rng(seed), Draft(DataType.F32, seed)
    taps, dilation, axis = 2 + seed % 14, int(random.choice([1, 1, 2, 5])), seed // 2 % 2
    stride = 1 if dilation > 1 or taps < 3 else 2 + seed // 14 * (taps > 5)
    channels, filters = ceil_div(96, min(taps, 8)) + int(random.integers(10)), int(random.choice([1, 8, 21, 40, 141]))
    before, after, batch, lines = (*map(int, random.integers(0, taps * dilation, 2)), 1 + seed % 2, 1 + seed % 3)
    length = int(random.integers(32, 120)) * stride + (taps - 1) * dilation

    def pair(along, across):
        return (along, across) if axis == 0 else (across, along)

    activation = ActivationInfo(["identity", "relu", "gelu"][seed % 3])
    padding = pair((before, after), (0, 0))
    op = ops.Conv2D(stride=pair(stride, 1), padding=padding, dilation=pair(dilation, 1), activation=activation)
    inputs = [draft.tensor(batch, *pair(length, lines), channels), draft.fixed(filters, *pair(taps, 1), channels)]
    inputs.append(draft.fixed(filters))
    if seed % 4 == 0:
        inputs.append(draft.tensor(*op.infer([value.info for value in inputs])[0].shape))
    return draft.finish([draft.add(op, *inputs)]), draft.arrays


@pytest.mark.parametrize("seed", range(28))
def test_lines_agree_with_the_reference_on_any_threads(isa, seed):
    program, inputs = layer(seed)
    (expected,) = ReferenceBackend().compile(program, CompileOptions()).run(inputs)
    alone, shared = (NeonBackend(isa).compile(program, CompileOptions(threads=threads)) for threads in (1, 3))
    assert alone.steps[0].kernel.startswith("winograd_1d")
    np.testing.assert_allclose(alone.run(inputs)[0], expected, rtol=0, atol=1e-5 * np.abs(expected).max())
    np.testing.assert_array_equal(shared.run(inputs)[0], alone.run(inputs)[0])


def test_the_option_rules_it_out(isa):
    (step,) = NeonBackend(isa).compile(layer(1)[0], CompileOptions(winograd=False)).steps
    assert step.kernel.startswith("indirect_gemm")
