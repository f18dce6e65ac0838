"""The tilings that real GPUs use, which llvmpipe would not choose by itself, and the limits that split work."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from acl.core import ActivationInfo, CompileOptions, DataType, ProgramBuilder, TensorInfo, UnsupportedError, ops
from acl.core.gpu import Limits
from acl.core.gpu.lowering.problem import Problem, problem_of
from acl.core.gpu.tuning import shader_paces, spaces
from acl.core.testing import CASES, Case, check
from acl.gles.backend import GlesBackend

F32, F16, U8, S8 = DataType.F32, DataType.F16, DataType.QASYMM8, DataType.QASYMM8_SIGNED
PADDED = (1, 1), (1, 1)


def layer(op, data_type, shape, weights_shape):
    def recipe(draft):
        terms = np.prod(weights_shape) // weights_shape[op.filter_axis]

        def stored(real, reach):
            quantization = draft.quantization(reach)
            data = real if quantization is None else quantization.quantize(real, data_type)
            return data.astype(data_type.dtype), quantization

        source = draft.given(*stored(draft.noise(shape), 2))
        weights = draft.constant(*stored(draft.noise(weights_shape) / terms**0.5, 2 / terms**0.5))
        bias = draft.noise((weights_shape[op.filter_axis],))
        bias = (1000 * bias).astype(np.int32) if data_type.is_quantized else bias.astype(np.float32)
        return draft.add(replace(op, quantization=draft.quantization(4)), source, weights, draft.constant(bias))

    return Case(f"{op.kind_name}-{data_type.name}-{'x'.join(map(str, weights_shape))}", frozenset(), data_type, recipe)


# Ragged in pixels, channels and terms; with whole quads of channels and without.
PRODUCTS = [
    layer(ops.Conv2D(padding=PADDED, activation=ActivationInfo("relu")), F32, (2, 9, 8, 20), (36, 3, 3, 20)),
    layer(ops.Conv2D(padding=PADDED, stride=(2, 1)), S8, (1, 11, 13, 7), (35, 3, 5, 7)),
    layer(ops.Conv2D(), F16, (1, 12, 11, 256), (72, 1, 1, 256)),
]
DEPTHWISE = [
    layer(ops.DepthwiseConv2D(padding=PADDED, activation=ActivationInfo("relu6")), F32, (2, 7, 9, 8), (3, 3, 8)),
    layer(ops.DepthwiseConv2D(padding=((0, 1), (2, 1)), stride=(2, 2)), U8, (1, 9, 10, 3), (3, 3, 6)),
    layer(ops.DepthwiseConv2D(padding=PADDED, stride=(1, 2)), F16, (1, 8, 13, 4), (5, 5, 4)),
]
PAIRS = [case for case in CASES if case.name.startswith("network-pair")]
LARGE_GPU = Limits(group_size=1024, local_bytes=32768)


def forced_tilings():
    """Each tile shape once, on the layers in turn; every third is compiled for its shape."""
    chosen = {}
    for turn in range(3):
        for index, case in enumerate(PRODUCTS):
            for tiling in spaces.tilings(problem_of(case.build()[0].nodes[0]), LARGE_GPU):
                tile = replace(tiling, splits=1, winograd=0)
                key = (tiling.winograd, tiling.splits > 1) if tiling.winograd else tile
                if tiling.winograd or turn == 2 or (len(chosen) % 3 == index and tiling.splits == 1 + turn):
                    chosen.setdefault(key, (case, replace(tiling, baked=len(chosen) % 4 == 1)))
    pairs = list(chosen.values())
    for case in DEPTHWISE:
        pairs += [(case, tiling) for tiling in spaces.tilings(problem_of(case.build()[0].nodes[0]), LARGE_GPU)]
    pairs += zip(itertools.cycle(PRODUCTS), shader_paces.PACES)
    pairs += zip(itertools.cycle(PAIRS[::-1]), spaces.SEPARABLES)
    return [
        pytest.param(*pair, id=f"{pair[0]}-{pair[1]}", marks=() if index % 6 == 0 else pytest.mark.slow)
        for index, pair in enumerate(pairs)
    ]


@pytest.fixture
def as_gpu(backend, monkeypatch):
    """The back end, choosing as it does on a GPU."""
    monkeypatch.setattr(backend.device, "limits", replace(backend.device.limits, is_gpu=True, fast_local_memory=True))
    return backend


@pytest.mark.parametrize(("case", "tiling"), forced_tilings())
def test_each_tiling_gives_the_references_result(backend, device, monkeypatch, case, tiling):
    limits, _ = device.context.limits(guaranteed_only=False)
    if tiling.kernel != "depthwise" and not tiling.fits(limits):
        pytest.skip("the tile exceeds this device's limits")
    monkeypatch.setattr(backend.device, "limits", replace(limits, is_gpu=True))
    monkeypatch.setattr(GlesBackend, "tilings", lambda self, problem: [tiling])
    assert check(backend, case)


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in CASES if "sample" in case.tags][::3], ids=str)
def test_conformance_with_a_gpus_choices(as_gpu, case):
    check(as_gpu, case)


@pytest.mark.parametrize("data_type", [F32, S8])
@pytest.mark.parametrize("op", [ops.Dense(), ops.Conv2D(method=ops.ConvolutionMethod.GEMM)], ids=["dense", "gemm"])
def test_a_product_of_more_terms_than_llvmpipe_has_iterations(backend, op, data_type):
    terms = 300_001
    shapes = ((3, terms), (5, terms)) if isinstance(op, ops.Dense) else ((1, 2, 1, terms), (5, 1, 1, terms))
    assert check(backend, layer(op, data_type, *shapes))


def test_a_sum_of_millions_of_terms_is_exact(backend):
    builder = ProgramBuilder()
    total = builder.add(ops.Reduce(ops.ReduceKind.SUM, (0,)), builder.input("x", TensorInfo((9_000_001,))))
    assert backend.compile(builder.finish([total]), CompileOptions()).run([np.ones(9_000_001, np.float32)]) == [
        9_000_001
    ]


def test_a_layer_of_more_groups_than_one_dispatch_takes(backend):
    values = np.arange(65_536 * 128 + 1, dtype=np.float32)
    builder = ProgramBuilder()
    negated = builder.add(ops.Activation(ActivationInfo.linear(-1)), builder.input("x", TensorInfo.of(values)))
    assert np.array_equal(backend.compile(builder.finish([negated]), CompileOptions()).run([values])[0], -values)


def test_a_loop_that_cannot_be_split_is_refused_and_not_cut_short(backend, monkeypatch):
    monkeypatch.setattr(backend.device, "limits", replace(backend.device.limits, loop_iterations=65_535))
    builder = ProgramBuilder()
    pooled = builder.add(ops.Pool2D(ops.PoolingType.AVG, (300, 300)), builder.input("x", TensorInfo((1, 301, 301, 1))))
    with pytest.raises(UnsupportedError, match="65535 iterations"):
        backend.compile(builder.finish([pooled]), CompileOptions())


@pytest.mark.slow
def test_the_tuner_accepts_every_candidate_and_its_winner_is_used(backend, monkeypatch, tmp_path):
    monkeypatch.setenv("ACL_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(backend, "tuned_candidates", 3)
    program, _ = PRODUCTS[0].build()
    (tuned,) = backend.tune(program)
    assert tuned.rejected == 0
    assert 0 <= tuned.best_seconds <= tuned.default_seconds
    assert [step.kernel for step in backend.compile(program, CompileOptions()).steps] == [tuned.kernel]
    assert check(backend, PRODUCTS[0])


@pytest.mark.parametrize("method", [ops.ConvolutionMethod.DIRECT, ops.ConvolutionMethod.GEMM])
def test_an_f16_layer_reads_and_writes_f32_in_one_step(backend, method):
    def recipe(draft):
        image = draft.add(ops.Convert(F16), draft.given(draft.noise((1, 9, 5, 3)), data_type=F32))
        weights = draft.constant(draft.noise((6, 3, 3, 3)).astype(np.float16))
        return draft.add(ops.Convert(F32), draft.add(ops.Conv2D(method=method), image, weights))

    case = Case("mixed", frozenset(), F16, recipe)
    assert len(backend.compile(case.build()[0], CompileOptions()).steps) == 1
    assert check(backend, case)


@pytest.mark.parametrize(("rows", "terms", "is_split"), [(1, 3072, False), (1, 65536, True), (49, 3072, True)])
def test_a_card_splits_one_row_only_for_more_than_a_dispatch_costs_the_host(rows, terms, is_split):
    card = replace(LARGE_GPU, local_bytes=49152, compute_units=132, timed_shaders=True)
    problem = Problem(data_type=F32, images=rows, c=terms, n=768, separate=True)
    assert (spaces.tilings(problem, card)[0].splits > 1) == is_split
