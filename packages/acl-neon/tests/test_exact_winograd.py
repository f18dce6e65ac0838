"""Winograd on 8-bit layers gives the reference's bits, or is not chosen."""

import numpy as np
import pytest

from acl.core import CompileOptions, DataType, QuantizationInfo, ops
from acl.core.testing import Case, check
from acl.neon.backend import NeonBackend
from acl.neon.lowering import exact_winograd

pytestmark = pytest.mark.parametrize("isa", NeonBackend.devices())


@pytest.fixture(autouse=True)
def always_pays(monkeypatch):
    monkeypatch.setattr(exact_winograd, "_pays", lambda node, isa: True)


def is_chosen(isa, data_type, layer, **options):
    case, backend = Case("winograd", frozenset(), data_type, layer), NeonBackend(isa)
    assert check(backend, case, CompileOptions(threads=2, **options))
    steps = backend.compile(case.build()[0], CompileOptions(**options)).steps
    return any(step.kernel.startswith("winograd") for step in steps)


@pytest.mark.parametrize("data_type", [DataType.QASYMM8, DataType.QASYMM8_SIGNED], ids=["uint8", "int8"])
@pytest.mark.parametrize(
    ("shape", "filters", "padding"),
    [
        pytest.param((1, 7, 6, 33), 21, (1, 1), marks=pytest.mark.tiny),
        pytest.param((2, 3, 9, 5), 3, (0, 2), marks=pytest.mark.tiny),
        ((1, 29, 31, 64), 150, (1, 1)),
    ],
)
def test_shapes(isa, data_type, shape, filters, padding):
    def layer(draft):
        return draft.conv(draft.tensor(*shape), filters, 3, "relu6", padding=(padding, padding))

    assert is_chosen(isa, data_type, layer)
    assert not is_chosen(isa, data_type, layer, winograd=False)


@pytest.mark.tiny
@pytest.mark.parametrize(
    ("channels", "weight", "fits"), [(115, 127, True), (116, 127, False), (9, 227, True), (9, 228, False)]
)
def test_the_limits_of_the_integers(isa, channels, weight, fits):
    """The first image makes the largest sum, and the second large transformed inputs."""

    def layer(draft):
        signs = np.array([1, 1, 0, 0, 1, 1])
        images = np.stack([np.ones((6, 6)), np.equal.outer(signs, signs)])[..., None].repeat(channels, 3)
        source = draft.given(255 * images, QuantizationInfo(1, 0))
        weights = draft.constant(np.full((2, 3, 3, channels), weight, np.uint8), QuantizationInfo(1, 0))
        largest = 9 * channels * weight * 255
        bias = draft.constant(np.int32([100 - largest, 100 - largest * 5 // 9]))
        return draft.add(ops.Conv2D(quantization=QuantizationInfo(1, 0)), source, weights, bias)

    assert is_chosen(isa, DataType.QASYMM8, layer) == fits
