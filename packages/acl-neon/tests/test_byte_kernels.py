"""8-bit layers whose kernel depends on the range of the weights, against the reference's exact results."""

import numpy as np
import pytest

from acl.core import CompileOptions, DataType, QuantizationInfo, ops
from acl.core.testing import Case, check
from acl.neon import machine
from acl.neon.backend import NeonBackend

pytestmark = [pytest.mark.tiny, pytest.mark.parametrize("isa", NeonBackend.devices())]
TYPES = pytest.mark.parametrize("data_type", [DataType.QASYMM8, DataType.QASYMM8_SIGNED], ids=["uint8", "int8"])


def assert_exact(isa, data_type, layers):
    assert check(NeonBackend(isa), Case("bytes", frozenset(), data_type, layers), CompileOptions(threads=2))


@TYPES
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(
    ("width", "channels", "padding"),
    [(1, 32, (1, 1)), (4, 33, (0, 1)), (7, 75, (1, 1)), (12, 9, (1, 0)), (14, 40, (1, 1)), (21, 47, (0, 0))],
)
def test_sliding_depthwise(isa, data_type, stride, width, channels, padding, monkeypatch):
    monkeypatch.setattr(machine, "_LEAST_TILE_CYCLES", 1)  # so that threads share out the channels

    def layer(draft):
        window = {"stride": (stride, stride), "padding": ((2, 1), padding), "dilation": (1 + width % 2, 1)}
        return draft.weighted(ops.DepthwiseConv2D, draft.tensor(2, 4, width, channels), (3, 3, channels), **window)

    assert_exact(isa, data_type, layer)


@pytest.mark.parametrize("extremes", [(-127, 127), (-128, 126), (-128, 127)])
@pytest.mark.parametrize(("side", "filters"), [(1, 3), (1, 23), (1, 61), (3, 49)])
def test_the_largest_products_do_not_overflow(isa, extremes, side, filters):
    def layer(draft):
        stored = draft.random.choice(extremes, (filters, side, side, 18 // side)).astype(np.int8)
        source = draft.given(draft.random.choice([-128, 127], (1, 3, 9, 18 // side)), QuantizationInfo(1 / 64, 5))
        op = ops.Conv2D(padding=((side // 2,) * 2,) * 2, quantization=draft.quantization(24))
        return draft.add(op, source, draft.constant(stored, QuantizationInfo(1 / 128, 0)))

    assert_exact(isa, DataType.QASYMM8_SIGNED, layer)


@TYPES
@pytest.mark.parametrize(("channels", "side", "stride", "dilation"), [(1, 5, 1, 1), (3, 3, 2, 1), (16, 3, 1, 1), (5, 3, 1, 2)])
def test_direct_convolution_converts_its_rows(isa, data_type, channels, side, stride, dilation):
    def layer(draft):
        window = {"stride": (stride, stride), "dilation": (dilation, dilation), "padding": ((1, 2), (2, 1))}
        source, shape = draft.tensor(2, 5, 11, channels), (50, side, side, channels)
        return draft.weighted(ops.Conv2D, source, shape, method=ops.ConvolutionMethod.DIRECT, **window)

    assert_exact(isa, data_type, layer)
