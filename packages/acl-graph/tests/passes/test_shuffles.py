"""Runs of moves that become one copy, against NumPy."""

import numpy as np
import pytest

from acl.core import CompileOptions, ProgramBuilder, TensorInfo, ops
from acl.core.reference import ReferenceBackend
from acl.graph.passes import optimize

X = np.arange(2 * 6 * 4 * 16, dtype=np.float32).reshape(2, 6, 4, 16)


def rolled(builder, x, axis, shift):
    def part(cut):
        return builder.add(
            ops.Slice(tuple(cut if each == axis else range(size) for each, size in enumerate(x.shape))), x
        )

    return builder.add(ops.Concat(axis), part(range(shift, x.shape[axis])), part(range(shift)))


@pytest.mark.parametrize(("keeps_first", "copies"), [(False, ["Take"]), (True, ["Slice", "Slice", "Concat", "Take"])])
def test_shifted_windows(keeps_first, copies):
    builder = ProgramBuilder()
    down = rolled(builder, builder.input("x", TensorInfo.of(X)), 1, 2)
    tiles = builder.add(ops.Reshape((2, 2, 3, 2, 2, 16)), rolled(builder, down, 2, 1))
    windows = builder.add(ops.Reshape((8, 6, 16)), builder.add(ops.Transpose((0, 1, 3, 2, 4, 5)), tiles))
    program = optimize(builder.finish([windows, down][: 1 + keeps_first]))
    assert [node.op.kind_name for node in program.nodes if not node.op.is_view] == copies
    expected = np.roll(X, (-2, -1), (1, 2)).reshape(2, 2, 3, 2, 2, 16).swapaxes(2, 3).reshape(8, 6, 16)
    np.testing.assert_array_equal(ReferenceBackend().compile(program, CompileOptions()).run([X])[0], expected)


def test_a_residual_is_fused_across_a_reshape():
    builder, weights = ProgramBuilder(), np.eye(16, dtype=np.float32)[::-1]
    x = builder.input("x", TensorInfo.of(X))
    product = builder.add(ops.Dense(), builder.add(ops.Reshape((48, 16)), x), builder.constant(weights))
    total = builder.add(ops.Binary(ops.BinaryKind.ADD), x, builder.add(ops.Reshape(X.shape), product))
    program = optimize(builder.finish([total]))
    assert [node.op.kind_name for node in program.nodes if not node.op.is_view] == ["Dense"]
    np.testing.assert_array_equal(ReferenceBackend().compile(program, CompileOptions()).run([X])[0], X + X[..., ::-1])
