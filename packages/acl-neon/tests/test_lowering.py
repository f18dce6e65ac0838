"""What the lowering decides: methods, chains, copies that are left out, and weights that are packed once."""

import numpy as np
import pytest

from acl.core import CompileOptions, ConvolutionMethod, DataType, UnsupportedError, ops
from acl.core.testing.case import Draft
from acl.neon.backend import NeonBackend


def compiled(draft, output, **options):
    return NeonBackend().compile(draft.finish([output]), CompileOptions(threads=1, **options))


def kernels(executable):
    return [step.kernel.partition("/")[0] for step in executable.steps]


@pytest.mark.parametrize(
    ("size", "channels", "options", "layer", "kernel"),
    [
        (32, 64, {}, {}, "winograd_f43"),
        (6, 256, {}, {}, "winograd_f23"),
        (32, 64, {"winograd": False}, {}, "indirect_gemm"),
        (32, 64, {}, {"stride": (2, 2)}, "indirect_gemm"),
        (32, 3, {}, {}, "direct"),
        (32, 64, {}, {"method": ConvolutionMethod.DIRECT}, "direct"),
        (32, 3, {}, {"method": ConvolutionMethod.GEMM}, "indirect_gemm"),
        (32, 3, {"winograd": False}, {"method": ConvolutionMethod.WINOGRAD}, "winograd_f43"),
    ],
)
def test_method(size, channels, options, layer, kernel):
    draft = Draft(DataType.F32, 0)
    output = draft.conv(draft.tensor(1, size, size, channels), max(16, channels), 3, **layer)
    assert kernels(compiled(draft, output, **options)) == [kernel]


def test_a_chain_keeps_its_wide_tensors_out_of_the_arena():
    draft = Draft(DataType.F32, 0)
    wide = draft.conv(draft.tensor(1, 200, 56, 16), 96)
    output = draft.conv(draft.depthwise(wide), 16)
    chained, apart = compiled(draft, output), compiled(draft, output, fuse=False)
    assert kernels(chained) == ["gemm+depthwise_3x3+gemm"]
    assert (chained.arena_bytes, apart.arena_bytes) == (0, 2 * wide.info.nbytes)
    np.testing.assert_array_equal(chained.run(draft.arrays)[0], apart.run(draft.arrays)[0])


def test_layout_change_slice_and_concat_copy_nothing():
    draft = Draft(DataType.F32, 0)
    stem = draft.conv(draft.add(ops.Transpose((0, 2, 3, 1)), draft.tensor(1, 3, 8, 8)), 16, 3)
    half = draft.add(ops.Slice((range(1), range(8), range(8), range(8, 16))), stem)
    joined = draft.add(ops.Concat(3), draft.conv(half, 8), draft.depthwise(stem))
    output = draft.add(ops.Reshape((64, 24)), joined)
    assert kernels(compiled(draft, output)) == ["direct", "depthwise_3x3", "gemm"]


def test_plans_share_packed_weights_while_any_of_them_lives():
    draft, options = Draft(DataType.F32, 0), CompileOptions()
    weights = draft.fixed(64, 1, 1, 128)
    outputs = [draft.add(ops.Conv2D(), draft.tensor(1, size, size, 128), weights) for size in (4, 9)]
    executables = [NeonBackend().compile(draft.finish([output]), options) for output in outputs]
    assert len(options.weights) == 1
    executables.clear()
    assert len(options.weights) == 0


def test_an_integer_matrix_product_is_refused_by_name():
    draft = Draft(DataType.S32, 0)
    with pytest.raises(UnsupportedError, match="S32"):
        compiled(draft, draft.add(ops.MatMul(), draft.tensor(3, 3), draft.tensor(3, 3)))
