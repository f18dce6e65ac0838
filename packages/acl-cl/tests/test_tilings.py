"""The tilings that a GPU would use, which a driver on the CPU never picks by itself."""

from dataclasses import replace

import pytest

from acl.core import CompileOptions, ConvolutionMethod, DataType, ops
from acl.core.gpu.lowering.tiling import Tiling
from acl.core.gpu.tuning import spaces
from acl.core.testing import CASES, Case, check

F32, F16, U8, S8 = DataType.F32, DataType.F16, DataType.QASYMM8, DataType.QASYMM8_SIGNED


def convolution(channels, filters, kernel, **options):
    def recipe(draft):
        source = draft.tensor(2, 9, 8, channels)
        shape = draft.conv(source, filters, kernel, **options).shape
        residual = draft.tensor(*shape) if draft.data_type.is_float else None
        return draft.conv(source, filters, kernel, "relu6", residual=residual, **options)

    return recipe


def depthwise(channels, kernel, stride):
    return lambda draft: draft.depthwise(draft.tensor(2, 11, 10, channels), kernel, "relu", stride=stride)


def run_with(backend, monkeypatch, tiling, data_type, recipe):
    monkeypatch.setattr(backend, "tilings", lambda problem: [tiling])
    assert check(backend, Case(str(tiling), frozenset(), data_type, recipe))


SPREAD = [
    (Tiling("gemm", 64, 64, 8, 8, 8), F32, convolution(24, 72, 1)),
    (Tiling("gemm", 32, 32, 4, 4, 32, ks=2, splits=3), F16, convolution(20, 37, 3, stride=(2, 1))),
    (Tiling("gemm", 128, 16, 4, 4, baked=True), S8, convolution(6, 10, 5, groups=2)),
    (Tiling("gemm", 32, 32, 4, 4, winograd=2, splits=2), F32, convolution(36, 6, 3)),
    (Tiling("direct", 4, 32, 4, 4, ks=16), U8, convolution(72, 40, 3, dilation=(2, 1))),
    (Tiling("direct", 1, 16, 1, 4, ks=32, splits=2, baked=True), F32, convolution(3, 5, 9, stride=(2, 2))),
    (Tiling("depthwise", tm=2, tn=4), F16, depthwise(8, 3, (2, 2))),
    (Tiling("depthwise", tm=2, tn=7), F32, depthwise(4, 5, (2, 1))),
    (Tiling("depthwise", tm=2, tn=2, baked=True), S8, depthwise(5, 5, (1, 2))),
]


@pytest.mark.parametrize(("tiling", "data_type", "recipe"), SPREAD, ids=[str(row[0]) for row in SPREAD])
def test_each_kind_of_tiling(limited, monkeypatch, tiling, data_type, recipe):
    run_with(limited(is_gpu=True, local_bytes=16384), monkeypatch, tiling, data_type, recipe)


@pytest.mark.slow
@pytest.mark.parametrize("data_type", [F32, F16, S8], ids=lambda data_type: data_type.name)
def test_every_tile_size(limited, monkeypatch, data_type):
    """F16 and 8 bits take the tensor-core tiles where the device has them, and otherwise one tile."""
    backend, recipe, offered = limited(is_gpu=True), convolution(48 if data_type is S8 else 40, 136, 1), []
    program, _ = Case("", frozenset(), data_type, recipe).build()
    tilings = backend.tilings
    monkeypatch.setattr(backend, "tilings", lambda problem: offered.append(tilings(problem)) or offered[-1])
    assert backend.validate(program.nodes[0])
    sizes = {replace(tiling, splits=1) for tiling in offered[0] if data_type is F32 or tiling.kernel == "gemm_mma"}
    for tiling in sizes or offered[0][:1]:
        run_with(backend, monkeypatch, tiling, data_type, recipe)


PAIRS = [case for case in CASES if case.name.startswith("network-pair")]


@pytest.mark.parametrize(
    "turn", [pytest.param(turn, marks=pytest.mark.slow if turn % 5 else ()) for turn in range(len(spaces.SEPARABLES))]
)
def test_each_separable_tile(limited, monkeypatch, turn):
    backend, case = limited(is_gpu=True), PAIRS[turn % len(PAIRS)]
    tiling, tilings = replace(spaces.SEPARABLES[turn], baked=turn % 3 == 0), backend.tilings
    monkeypatch.setattr(backend, "tilings", lambda problem: [tiling] if problem.separable else tilings(problem))
    assert backend.compile(case.build()[0], CompileOptions()).steps[0].kernel == str(tiling)
    assert check(backend, case)


@pytest.mark.parametrize("is_output", [False, True])
def test_a_depthwise_result_that_is_needed_elsewhere_is_stored(limited, is_output):
    def recipe(draft):
        filtered = draft.depthwise(draft.tensor(1, 4, 4, 8))
        return [filtered, draft.conv(filtered, 8)] if is_output else draft.conv(filtered, 8, residual=filtered)

    backend, case = limited(is_gpu=True, fast_local_memory=True), Case("needed", frozenset(), F32, recipe)
    assert len(backend.compile(case.build()[0], CompileOptions()).steps) == 2
    assert check(backend, case)


@pytest.mark.parametrize("method", ConvolutionMethod)
def test_a_forced_method_is_the_one_that_runs(backend, method):
    program, _ = Case(
        "", frozenset(), F32, lambda draft: draft.conv(draft.tensor(1, 6, 6, 4), 4, 3, method=method)
    ).build()
    [step] = backend.compile(program, CompileOptions()).steps
    assert step.kernel.startswith(method.value)


def test_long_reductions_are_split_where_loops_are_limited(limited):
    def recipe(draft):
        return draft.weighted(ops.Dense, draft.tensor(3, 2000), (8, 2000))

    backend, case = limited(loop_iterations=4096), Case("long", frozenset(), F32, recipe)
    assert "_split" in backend.compile(case.build()[0], CompileOptions()).steps[0].kernel
    assert check(backend, case)


def test_groups_shrink_to_what_a_built_kernel_allows(limited, monkeypatch):
    backend = limited(is_gpu=True)
    monkeypatch.setattr(backend.device, "largest_group", lambda kernel: 32)
    assert check(backend, Case("small", frozenset(), F32, convolution(8, 8, 1)))
    assert backend.device.limits.group_size == 32


@pytest.mark.parametrize("fuse", [True, False])
def test_first_and_last_layers_convert_in_passing(backend, fuse):
    def recipe(draft):
        x = draft.given(draft.noise((2, 3, 7, 6)), data_type=F32)
        x = draft.add(ops.Transpose((0, 2, 3, 1)), draft.add(ops.Convert(F16), x))
        return draft.add(ops.Convert(F32), draft.conv(x, 8, 3, "relu", stride=(2, 2)))

    case, options = Case("ends", frozenset(), F16, recipe), CompileOptions(fuse=fuse)
    assert len(backend.compile(case.build()[0], options).steps) == (1 if fuse else 4)
    assert check(backend, case, options)
