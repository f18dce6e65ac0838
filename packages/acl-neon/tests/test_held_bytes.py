"""8-bit networks whose tensors pass from layer to layer as bytes, against the reference."""

import numpy as np
import pytest

from acl.core import CompileOptions, DataType, QuantizationInfo, ops
from acl.core.testing import Case, check
from acl.neon.backend import NeonBackend

pytestmark = [pytest.mark.tiny, pytest.mark.parametrize("isa", NeonBackend.devices())]
TYPES = pytest.mark.parametrize("data_type", [DataType.QASYMM8, DataType.QASYMM8_SIGNED], ids=["uint8", "int8"])


def assert_exact(isa, data_type, layers):
    assert check(NeonBackend(isa), Case("held", frozenset(), data_type, layers), CompileOptions(threads=2))


@TYPES
@pytest.mark.parametrize(("channels", "wide"), [(3, 33), (17, 70), (40, 96)])
@pytest.mark.parametrize("kind", ["add", "sub"])
def test_a_block_of_every_kind_of_layer(isa, data_type, channels, wide, kind):
    def layers(draft):
        x = draft.conv(draft.tensor(1, 5, 7, 3), channels, 3)
        inner = draft.depthwise(draft.activate(draft.conv(x, wide), "hard_swish"), 3, "relu6")
        total = draft.binary(kind, draft.conv(inner, channels), x, "relu")
        pooled = draft.add(ops.Pool2D(ops.PoolingType.MAX, (3, 2), (2, 1), ((1, 1), (0, 2))), total)
        return draft.conv(draft.add(ops.Convert(data_type, draft.quantization(3)), pooled), 50, 3, stride=(2, 2))

    assert_exact(isa, data_type, layers)


@TYPES
def test_readers_may_need_both_forms(isa, data_type):
    def layers(draft):
        x = draft.depthwise(draft.add(ops.Softmax(3), draft.tensor(1, 3, 4, 34)))
        y = draft.conv(x, 34)
        return [x, draft.depthwise(y), draft.binary("mul", x, y), draft.conv(y, 4, groups=2)]

    assert_exact(isa, data_type, layers)


@pytest.mark.parametrize("scale", [0.98, 1.5, 1e6])
def test_huge_results_saturate(isa, scale):
    def layer(draft):
        unit = QuantizationInfo(1, 0)
        weights = draft.constant(draft.random.randint(-127, 128, (4, 16)).astype(np.int8), unit)
        bias = draft.constant(np.int32([2**31 - 2**20, 2**20 - 2**31, 40_000, 0]))
        source = draft.given(draft.random.randint(-128, 128, (5, 16)), unit)
        return draft.add(ops.Dense(quantization=QuantizationInfo(1 / scale, 7)), source, weights, bias)

    assert_exact(isa, DataType.QASYMM8_SIGNED, layer)
