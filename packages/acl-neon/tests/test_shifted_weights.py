"""uint8 weights fill their range around any zero point, so a byte product takes them only after a shift."""

import numpy as np
import pytest

from acl.core import CompileOptions, DataType, QuantizationInfo, ops
from acl.core.testing import Case, check
from acl.neon.backend import NeonBackend


@pytest.mark.tiny
@pytest.mark.parametrize("zero_point", [0, 1, 100, 128, 150, 255])
@pytest.mark.parametrize(("side", "channels"), [(1, 37), (3, 10), (3, 17)])
@pytest.mark.parametrize("isa", NeonBackend.devices())
def test_sums_stay_exact(isa, side, channels, zero_point):
    def layer(draft):
        stored = draft.random.randint(0, 256, (53, side, side, channels)).astype(np.uint8)
        stored.flat[:2] = 0, 255
        weights = draft.constant(stored, QuantizationInfo(1 / 256, zero_point))
        op = ops.Conv2D(padding=((side // 2,) * 2,) * 2, quantization=draft.quantization(12))
        return draft.add(op, draft.tensor(1, 3, 5, channels), weights)

    assert check(NeonBackend(isa), Case("shifted", frozenset(), DataType.QASYMM8, layer), CompileOptions(threads=2))
