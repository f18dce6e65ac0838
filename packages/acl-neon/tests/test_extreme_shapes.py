"""Shapes at the edges of what the operators allow, against the reference."""

import pytest

from acl.core import CompileOptions, ConvolutionMethod, DataType, PoolingType, ops
from acl.core.limits import MAX_WINDOW_EXTENT as FAR
from acl.core.testing import Case, check
from acl.core.testing.case import around
from acl.neon.backend import NeonBackend


def winograd(d, *shape, **options):
    method = ConvolutionMethod.WINOGRAD if d.data_type.is_float else None
    return d.conv(d.tensor(*shape), 150, 3, method=method, **options)


RECIPES = {
    "wide padding": lambda d: d.conv(d.tensor(1, 2, 2, 3), 4, 3, padding=((900, 900), (700, 0)), stride=(300, 200)),
    "far taps": lambda d: d.conv(d.tensor(1, 2, 2, 20), 4, 3, padding=around(FAR), dilation=(FAR, FAR)),
    "far rows": lambda d: d.conv(d.tensor(1, 2, 2, 3), 4, 3, padding=((FAR, FAR), (1, 1)), dilation=(FAR, 1)),
    "far depthwise": lambda d: d.depthwise(d.conv(d.tensor(1, 5, 5, 3), 16), padding=around(FAR), dilation=(FAR, FAR)),
    "one long row": lambda d: d.depthwise(d.weighted(ops.Conv2D, d.tensor(1, 1, 20_000, 4), (8, 1, 9, 4))),
    "many short rows": lambda d: d.weighted(ops.Dense, d.tensor(100_000, 3), (2, 3)),
    "many groups": lambda d: d.conv(d.tensor(1, 5, 5, 512), 1024, 3, groups=256),
    "pool over padding": lambda d: d.add(
        ops.Pool2D(PoolingType.MAX, (2, 2), padding=around(9)), d.conv(d.tensor(2, 3, 3, 3), 5)
    ),
    "winograd over padding": lambda d: winograd(d, 1, 3, 3, 32, padding=((9, 0), (0, 7))),
    "winograd on a row": lambda d: winograd(d, 1, 1, 9, 32),
    "winograd on a column": lambda d: winograd(d, 1, 9, 1, 32),
    "scalars": lambda d: d.add(ops.Pad(()), d.activate(d.binary("add", d.tensor(), d.tensor()), "tanh")),
    "eight axes": lambda d: d.binary("mul", d.tensor(2, 1, 2, 1, 2, 1, 2, 3), d.tensor(1, 2, 1, 2, 1, 2, 1, 1)),
    "sparse transposed": lambda d: d.weighted(
        ops.ConvTranspose2D,
        d.tensor(1, 3, 3, 4),
        (4, 3, 3, 4),
        stride=(5, 9),
        dilation=(7, 1),
        padding=((-9, 3), (11, -3)),
    ),
}


@pytest.mark.parametrize("data_type", [DataType.F32, DataType.QASYMM8], ids=lambda data_type: data_type.name)
@pytest.mark.parametrize("name", RECIPES)
def test_extreme_shape(name, data_type):
    assert check(NeonBackend(), Case(name, frozenset(), data_type, RECIPES[name]), CompileOptions(threads=2))
