"""The kernels for tensor cores. Where the device has none, `matrix_units.cl` here imitates their instructions."""

import math
from collections import OrderedDict
from functools import partial
from pathlib import Path

import pytest

from acl.cl import source
from acl.core import CompileOptions, DataType, ops
from acl.core.gpu.lowering.problem import problem_of
from acl.core.gpu.lowering.tiling import Tiling
from acl.core.gpu.tuning import spaces
from acl.core.testing import Case, check, gpu_cases
from acl.core.testing.gpu_free_sizes import FREE_CASES_BY_NAME

F32, F16, S8 = DataType.F32, DataType.F16, DataType.QASYMM8_SIGNED


@pytest.fixture
def backend(backend, monkeypatch):
    if not backend.device.limits.matrix_units:
        sources = type(source._SOURCES)(source._SOURCES._folder, ".cl")
        read, imitation = sources.read, Path(__file__).with_name("matrix_units.cl").read_text()
        sources.read = lambda name: imitation if name == "matrix_units" else read(name)
        monkeypatch.setattr(source, "_SOURCES", sources)
        monkeypatch.setattr(backend.device._programs, "_built", OrderedDict())
    return backend


def convolution(draft):
    return draft.conv(draft.tensor(1, 7, 6, 16), 40, 3, "gelu", residual=draft.tensor(1, 7, 6, 40))


def halves_in_fours(draft):
    return draft.conv(draft.tensor(1, 7, 6, 12), 35, 3, "relu")


def infinities(draft):
    return draft.weighted(ops.Dense, draft.spoilt(20, 72, value=math.inf), (9, 72))


PRODUCTS = [
    (Tiling("gemm_mma", 32, 32, 4, 8, 64, ks=4, splits=2), F16, convolution),
    (Tiling("gemm_mma", 32, 32, 4, 8, 64, ks=4), F16, halves_in_fours),
    (Tiling("gemm_mma", 32, 32, 4, 8, 32, ks=2), F32, infinities),
    (Tiling("gemm_mma", 32, 32, 4, 8, 32, ks=2), S8, lambda draft: draft.conv(draft.tensor(1, 7, 6, 32), 38, 3)),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tiling", "data_type", "recipe"), PRODUCTS, ids=[f"{row[0]}-{row[1].name}" for row in PRODUCTS]
)
def test_products(limited, monkeypatch, tiling, data_type, recipe):
    backend = limited(is_gpu=True, matrix_units=True, byte_products=True, local_bytes=49136)
    monkeypatch.setattr(backend, "tilings", lambda problem: [tiling])
    assert check(backend, Case("", frozenset(), data_type, recipe))


def normalized(draft):
    """Both results are kept, and the rows end within a tile."""
    rows = draft.weighted(ops.Dense, draft.tensor(37, 24), (72, 24), residual=draft.tensor(37, 72))
    kind = ops.Normalize if draft.data_type is F16 else ops.RmsNormalize
    return [rows, draft.add(kind((1,)), rows, draft.fixed(72))]


@pytest.mark.slow
@pytest.mark.parametrize("data_type", [F16, F32], ids=lambda data_type: data_type.name)
def test_the_last_group_normalizes(limited, monkeypatch, data_type):
    backend, case = (
        limited(is_gpu=True, matrix_units=True, local_bytes=49136),
        Case("", frozenset(), data_type, normalized),
    )
    monkeypatch.setattr(backend, "tilings", lambda problem: [Tiling("gemm_mma", 32, 32, 4, 8, 64, ks=4)])
    assert len(backend.compile(case.build()[0], CompileOptions()).dispatches) == 1
    assert check(backend, case)


CAUSAL = partial(gpu_cases.attention, queries=35, keys=75, depth=24, width=40, causal_offset=40)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data_type", "recipe"),
    [(F16, CAUSAL), (F32, CAUSAL), (F32, gpu_cases.infinite_attention)],
    ids=["F16", "F32", "infinities"],
)
def test_attention(limited, data_type, recipe):
    backend, case = limited(is_gpu=True, matrix_units=True), Case("", frozenset(), data_type, recipe)
    assert backend.compile(case.build()[0], CompileOptions()).steps[0].kernel == "attention_mma"
    assert check(backend, case)


@pytest.mark.parametrize("data_type", [F16, F32], ids=lambda data_type: data_type.name)
def test_every_tile_divides_among_its_lanes(data_type):
    for tiling in spaces.MATRIX_TILES[data_type]:
        unit, group = 16 // data_type.dtype.itemsize, tiling.group_size
        for rows, units in (tiling.bm, tiling.bk // unit), (tiling.bk, tiling.bn // unit):
            assert group % units == rows * units % group == 0, tiling
        assert tiling.bk % (16 * tiling.ks) == tiling.tn % (2 * tiling.ks) == tiling.tn % 8 == 0, tiling
        assert tiling.local_bytes(2, data_type.dtype.itemsize) <= 49136, tiling


def test_a_free_number_of_terms_is_not_taken_as_aligned(limited):
    backend = limited(is_gpu=True, matrix_units=True, fast_local_memory=True, local_bytes=49136)
    problem = problem_of(FREE_CASES_BY_NAME["long_product-f32"].plan()[0].nodes[0])
    stored = next(tiling for tiling in backend.tilings(problem.planned) if tiling.kernel == "gemm_mma")
    assert backend._tiling(problem.planned, {problem.planned.key: str(stored)}) == stored
    assert backend._tiling(problem, {problem.planned.key: str(stored)}).kernel != "gemm_mma"
