"""Float weights that are fed or computed, against the reference."""

from dataclasses import replace

import numpy as np
import pytest

from acl.core import CompileOptions, ConvolutionMethod, DataType, Program, Value, ops
from acl.core.reference import ReferenceBackend
from acl.core.testing import CASES, assert_matches
from acl.core.testing.case import Draft, around
from acl.core.testing.compare import tolerance
from acl.neon.backend import NeonBackend

FAMILIES = {"conv", "depthwise", "dense", "deconv", "normalize", "network"}
FLOAT_CASES = [case for case in CASES if case.data_type.is_float and case.tags & FAMILIES and "tiny" in case.tags]


def with_fed_weights(program, arrays, positions):
    fed = {}

    def feed(node, position, value):
        if value and value.constant and position in positions and position in node.op.weight_operands:
            return fed.setdefault(value, Value(value.name, value.info))
        return value

    nodes = [
        replace(node, inputs=tuple(feed(node, *each) for each in enumerate(node.inputs))) for node in program.nodes
    ]
    arrays = [*arrays, *(np.ascontiguousarray(value.read()) for value in fed)]
    return Program((*program.inputs, *fed.values()), program.outputs, tuple(nodes)), arrays


def agree(program, arrays, isa=None):
    """Also with other weights in a second run. Returns the kernels' names."""
    executable = NeonBackend(isa).compile(program, CompileOptions(threads=2))
    reference = ReferenceBackend().compile(program, CompileOptions())
    for inputs in arrays, [array.ravel()[::-1].copy().reshape(array.shape) for array in arrays]:
        for value, actual, expected in zip(program.outputs, executable.run(inputs), reference.run(inputs)):
            assert_matches(actual, expected, tolerance(program, value.data_type))
    return [step.kernel.partition("/")[0] for step in executable.steps]


@pytest.mark.parametrize("number", range(len(FLOAT_CASES)), ids=lambda number: FLOAT_CASES[number].name)
def test_conformance_case(number):
    devices, positions = NeonBackend.devices(), [(1, 2), (1,), (1, 2), (2,), (1, 2)]
    agree(*with_fed_weights(*FLOAT_CASES[number].build(), positions[number % 5]), devices[number % len(devices)])


@pytest.mark.parametrize("isa", NeonBackend.devices())
@pytest.mark.parametrize("filters", [3, 64, 150])
@pytest.mark.parametrize("method", [None, *ConvolutionMethod])
def test_winograd_runs_only_on_request(isa, filters, method):
    d = Draft(DataType.F32, 0)
    output = d.conv(d.tensor(1, 17, 18, 20), filters, 3, method=method)
    [kernel] = agree(*with_fed_weights(d.finish([output]), d.arrays, (1, 2)), isa)
    assert kernel.startswith("winograd") == (method is ConvolutionMethod.WINOGRAD)


def test_computed_weights_may_be_strided_and_serve_a_chain():
    d = Draft(DataType.F32, 0)
    planes = d.add(ops.Transpose((0, 2, 3, 1)), d.tensor(96, 3, 3, 3))
    spread = d.conv(d.tensor(16, 1, 2, 5), 128)
    halves = d.add(ops.Slice((range(16), range(1), range(1), range(96))), d.conv(d.tensor(16, 1, 1, 5), 128))
    wide = d.add(ops.Conv2D(padding=around(1)), d.tensor(1, 200, 56, 3), planes)
    chained = d.add(ops.Conv2D(), wide, halves, d.activate(d.tensor(16), "tanh"))
    other = d.add(ops.Conv2D(), d.tensor(1, 3, 3, 128), spread)
    assert "direct+gemm" in agree(d.finish([chained, other]), d.arrays)
