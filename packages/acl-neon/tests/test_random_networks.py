"""Seeded random networks against the reference. A small cache makes chains, rings and blocks of small tensors."""

import numpy as np
import pytest

from acl.core import CompileOptions, DataType, ops
from acl.core.errors import ShapeError
from acl.core.testing import Case, check
from acl.neon import machine
from acl.neon.backend import NeonBackend
from acl.neon.lowering import chains


def add_layer(draft, x, earlier):
    def pick(*choices):
        return choices[draft.random.randint(len(choices))]

    batch, height, width, channels = x.shape
    filters, activation = pick(1, 3, 8, 12, 17, 24, 40, 128), pick(None, "relu", "relu6")
    kernel = pick((1, 1), (3, 3), (3, 3), (3, 3), (5, 5), (2, 3), (7, 1))
    window = {
        "stride": pick((1, 1), (1, 1), (1, 1), (2, 2), (3, 1)),
        "dilation": pick((1, 1), (1, 1), (1, 1), (2, 3)),
        "padding": tuple(pick((size // 2,) * 2, (size // 2,) * 2, (0, 1), (size, 0)) for size in kernel),
    }
    twin = pick(*(value for value in earlier if value.shape[:3] == x.shape[:3]))
    match pick("pointwise", "pointwise", "conv", "depthwise", "depthwise", "pool", "add", "concat", "other", "other"):
        case "pointwise" if x.data_type.is_float and pick(True, False):
            residual = draft.add(ops.Pad(((0, 0), (0, 0), (0, 0), (0, pick(0, 4, 21)))), twin)
            return draft.conv(x, residual.shape[3], pick(1, 1, 3), "hard_swish", residual=residual)
        case "pointwise":
            return draft.conv(x, filters, 1, activation)
        case "conv":
            kind = pick(ops.Conv2D, ops.Conv2D, ops.Conv2D, ops.ConvTranspose2D)
            groups = 2 if channels % 2 == filters % 2 == 0 and pick(True, False) else 1
            shape = filters, *kernel, channels // groups
            return draft.weighted(kind, x, shape, activation, groups=groups, **window)
        case "depthwise":
            return draft.weighted(ops.DepthwiseConv2D, x, (*kernel, channels), activation, **window)
        case "pool":
            padding = tuple((size // 2,) * 2 for size in kernel)
            kind, ceil_mode = pick(*ops.PoolingType), pick(True, False)
            return draft.add(ops.Pool2D(kind, kernel, window["stride"], padding, ceil_mode=ceil_mode), x)
        case "add":
            other = twin if twin.shape == x.shape else draft.tensor(*pick((channels,), (batch, 1, 1, 1), (width, 1)))
            return draft.binary(pick("add", "mul", "max"), *pick((x, other), (other, x)), activation)
        case "concat":
            alike = draft.add(ops.Convert(x.data_type, x.info.quantization), twin)
            return draft.add(ops.Concat(pick(1, 3, 3) if twin.shape == x.shape else 3), x, alike)
    whole = range(batch), range(height), range(width)
    return draft.add(
        pick(
            ops.Slice((*whole, range(channels // 3, channels, pick(1, 1, 2)))),
            ops.Slice((whole[0], range(height // 4, height), whole[2], range(channels))),
            ops.Take(3, tuple(draft.random.permutation(channels).tolist())),
            ops.Pad(((0, 0), (pick(0, 1), 0), (0, pick(0, 2)), (0, pick(0, 5)))),
            ops.Resize((height + 3, width * 2), pick(ops.Interpolation.LINEAR, ops.Interpolation.NEAREST)),
            ops.Transpose(pick((0, 2, 1, 3), (0, 2, 3, 1))),
            ops.Reshape((batch, width, height, channels)),
            ops.Softmax(pick(1, 3, 3)),
        ),
        x,
    )


def network(draft):
    values = [draft.tensor(*(draft.random.randint(low, high) for low, high in ((1, 3), (3, 40), (3, 20), (1, 20))))]
    while len(values) < 9:
        try:
            value = add_layer(draft, values[-1], values)
        except ShapeError:
            continue
        if value.info.size < 60_000:
            values.append(value)
    return [values[-1], values[draft.random.randint(9)]]


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("data_type", [DataType.F32, DataType.QASYMM8, DataType.QASYMM8_SIGNED], ids=lambda t: t.name)
@pytest.mark.parametrize("isa", NeonBackend.devices())
def test_random_network(isa, data_type, seed, monkeypatch):
    monkeypatch.setattr(machine, "l2_bytes", lambda: 4096 << seed % 6)
    monkeypatch.setattr(chains, "_cost", lambda context, nodes: 1)
    monkeypatch.setattr(machine, "_BAND_PIXELS", 8 << seed % 3)
    monkeypatch.setattr(machine, "_LEAST_TILE_CYCLES", 10)
    case, backend = Case(f"random-{seed}-{data_type.name}", frozenset(), data_type, network), NeonBackend(isa)
    assert check(backend, case, CompileOptions(threads=1))
    program, inputs = case.build()
    alone = backend.compile(program, CompileOptions(threads=1, fuse=False)).run(inputs)
    for shared, expected in zip(backend.compile(program, CompileOptions(threads=3)).run(inputs), alone, strict=True):
        np.testing.assert_array_equal(shared, expected)
