"""8-bit layers that multiply four bytes at a time. The reference's results must be met exactly."""

import numpy as np
import pytest

from acl.core import DataType, QuantizationInfo, ops
from acl.core.gpu.lowering.problem import problem_of
from acl.core.gpu.lowering.tiling import Tiling
from acl.core.testing import Case, check

U8, S8 = DataType.QASYMM8, DataType.QASYMM8_SIGNED


def convolution(channels, filters, kernel, zero_point=0, **options):
    """The weights are unsigned where they have a `zero_point`."""

    def recipe(draft):
        shape = filters, kernel, kernel, channels // options.get("groups", 1)
        stored = draft.random.randint(0, 256, shape).astype(np.uint8).view(np.uint8 if zero_point else np.int8)
        weights = draft.constant(stored, QuantizationInfo(0.01 / np.sqrt(stored[0].size), zero_point))
        bias = draft.constant(draft.random.randint(-999, 999, filters).astype(np.int32))
        op = ops.Conv2D(quantization=draft.quantization(3), padding=((kernel // 2, kernel // 2),) * 2, **options)
        return draft.add(op, draft.tensor(2, 6, 5, channels), weights, bias)

    return recipe


def dense(draft):
    return draft.weighted(ops.Dense, draft.tensor(3, 528), (37, 528), "relu")


def built_kernels(backend, monkeypatch, case, tiling=None):
    launches, prepare = [], backend.device.prepare
    monkeypatch.setattr(backend.device, "prepare", lambda more: launches.extend(more) or prepare(more))
    if tiling:
        monkeypatch.setattr(backend, "tilings", lambda problem: [tiling])
    assert check(backend, case)
    return launches


WORDS = [
    (Tiling("gemm", 32, 32, 4, 4), S8, convolution(16, 37, 3, stride=(2, 1))),
    (Tiling("gemm", 32, 32, 4, 4, 32, ks=2, splits=2), U8, convolution(40, 12, 3, 128, groups=2)),
    (Tiling("direct", 64, 32, 4, 4), U8, convolution(32, 8, 3, dilation=(2, 1))),
    (Tiling("direct", 16, 32, 1, 4), S8, convolution(12, 10, 3, 128)),
    (Tiling("direct", 1, 16, 1, 4, ks=32, splits=2), S8, dense),
]


@pytest.mark.parametrize(("tiling", "data_type", "recipe"), WORDS, ids=[f"{row[0]}-{row[1].name}" for row in WORDS])
def test_words_give_the_exact_result(limited, monkeypatch, tiling, data_type, recipe):
    backend = limited(is_gpu=True, byte_products=True)
    launches = built_kernels(backend, monkeypatch, Case("", frozenset(), data_type, recipe), tiling)
    assert "BYTES_T" in launches[0].constants


@pytest.mark.parametrize("recipe", [convolution(16, 8, 1, 127), convolution(6, 8, 1)], ids=["9 bits", "6 channels"])
def test_other_layers_are_widened(limited, monkeypatch, recipe):
    launches = built_kernels(limited(byte_products=True), monkeypatch, Case("", frozenset(), U8, recipe))
    assert "BYTES_T" not in launches[0].constants


def test_stored_tilings_keep_their_keys():
    problem = problem_of(Case("", frozenset(), S8, dense).build()[0].nodes[0])
    assert problem.byte_weights
    assert problem.key == "data_type=QASYMM8_SIGNED images=3 c=528 n=37 separate=True"
