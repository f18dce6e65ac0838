"""A dense layer that quantizes its own input must give the bits of its parts."""

import numpy as np
import pytest

from acl.core import CompileOptions, DataType, ProgramBuilder, TensorInfo, ops
from acl.core.ops.dynamic import IntegerMatMul, QuantizeDynamically
from acl.core.reference import ReferenceBackend
from acl.neon import machine
from acl.neon.backend import NeonBackend

ADD, MUL = ops.Binary(ops.BinaryKind.ADD), ops.Binary(ops.BinaryKind.MUL)


def layer(rows, depth, filters, scale_shape=None, keeps_sums=False):
    random, builder = np.random.RandomState(0), ProgramBuilder()
    x, residual = (builder.input("x", TensorInfo((rows, size))) for size in (depth, filters))
    steps, scale, zero_point = builder.add_node(QuantizeDynamically(), [x])
    weights = builder.constant(random.randint(-127, 128, (depth, filters)).astype(np.int8))
    scales, bias = (builder.constant(random.rand(*s).astype(np.float32)) for s in (scale_shape or [filters], [filters]))
    sums = builder.add(IntegerMatMul(), steps, weights, zero_point)
    result = builder.add(MUL, builder.add(ops.Convert(DataType.F32), sums), builder.add(MUL, scales, scale))
    result = builder.add(ADD, builder.add(ADD, result, bias), residual)
    inputs = [random.randn(rows, size).astype(np.float32) for size in (depth, filters)]
    return builder.finish([result, sums] if keeps_sums else [result]), inputs


def kernels_that_match_the_reference(isa, program, inputs, threads=1):
    executable = NeonBackend(isa).compile(program, CompileOptions(threads=threads))
    expected = ReferenceBackend().compile(program, CompileOptions()).run(inputs)
    for ours, theirs in zip(executable.run(inputs), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    return [step.kernel.partition("/")[0] for step in executable.steps]


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 301, 500), (131, 1030, 35), (700, 33, 210)], ids=str)
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("isa", NeonBackend.devices())
def test_a_layer_is_one_step(isa, threads, shape):
    assert kernels_that_match_the_reference(isa, *layer(*shape), threads) == ["integer_dense"]


@pytest.mark.tiny
@pytest.mark.parametrize("extreme", [np.nan, np.inf, -np.inf, 90, -90])
@pytest.mark.parametrize("isa", NeonBackend.devices())
def test_the_range_counts_every_element(isa, extreme, monkeypatch):
    monkeypatch.setattr(machine, "_LEAST_TILE_CYCLES", 1)
    program, (x, residual) = layer(9, 37, 5)
    for place in 0, 100, 200, -1:
        spoilt = x.copy()
        spoilt.flat[place] = extreme
        kernels_that_match_the_reference(isa, program, [spoilt, residual], threads=2)


@pytest.mark.tiny
@pytest.mark.parametrize("isa", NeonBackend.devices())
def test_inputs_of_one_sign_or_none(isa):
    program, (x, residual) = layer(9, 37, 5)
    for source in abs(x) + 1, -abs(x) - 1, 0 * x:
        kernels_that_match_the_reference(isa, program, [source, residual])


@pytest.mark.parametrize("options", [{"scale_shape": (6, 1)}, {"keeps_sums": True}], ids=str)
def test_other_forms_stay_apart(options):
    assert "integer_gemm" in kernels_that_match_the_reference(None, *layer(6, 20, 6, **options))
