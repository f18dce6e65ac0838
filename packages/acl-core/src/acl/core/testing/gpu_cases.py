"""Cases for what the GPU back ends do in few launches, each with the launches that it may take."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import ops
from ..activation import ActivationInfo
from ..ir.program import Value
from ..types import DataType, Shape
from .case import F16, F32, FLOATS, U8, Case, Draft, Recipe, each

S32, S64, BOOL = DataType.S32, DataType.S64, DataType.BOOL
_SWAP = ops.Transpose((0, 2, 1, 3))
_EDGES = [0, 1, -1, 7, -7, 2**24 + 1, 2**31 - 1, -(2**31), 2**32 + 5, -(2**40) - 3, 2**55 + 2**31 + 1, 2**63 - 1]


def _block(d: Draft, length: int = 21, heads: int = 2, depth: int = 16) -> Value:
    width = heads * depth
    tokens = d.tensor(2, length, width)

    def dense(source: Value, filters: int, **options: Any) -> Value:
        return d.weighted(ops.Dense, source, (filters, source.shape[-1]), **options)

    normal = d.add(ops.Normalize((2,)), tokens, d.fixed(width), d.fixed(width))
    parts = [d.add(_SWAP, d.add(ops.Reshape((2, length, heads, depth)), dense(normal, width))) for _ in range(3)]
    attended = d.add(ops.Attention(scale=0.1), *parts, d.tensor(2, 1, 1, length))
    mixed = dense(d.add(ops.Reshape(tokens.shape), d.add(_SWAP, attended)), width, residual=tokens)
    return dense(dense(d.add(ops.RmsNormalize((2,)), mixed), 40, activation="gelu"), width, residual=mixed)


def attention(d: Draft, queries: int, keys: int, depth: int, width: int, **fields: Any) -> Value:
    """With grouped heads, both biases and a mask."""
    operands = d.tensor(2, 4, queries, depth), d.tensor(2, 2, keys, depth), d.tensor(2, 2, keys, width)
    mask = d.given(d.noise((queries, keys)) > -1.5, data_type=BOOL)
    terms = d.tensor(4, 1, keys), mask, d.fixed(2, 1, queries, keys)
    return d.add(ops.Attention(scale=depth**-0.5, fill=-30.0, **fields), *operands, *terms)


def _hidden_blocks(d: Draft) -> list[Value]:
    """The first keys are hidden for longer than a block, or all are."""
    bias = np.zeros((4, 1, 150))
    bias[0, :, :140], bias[1], bias[2, :, 3] = -math.inf, -math.inf, math.nan
    operands = d.tensor(4, 9, 8), d.tensor(4, 150, 8), d.tensor(4, 150, 8), d.given(bias)
    return [d.add(ops.Attention(scale=0.3, zeroes_undefined=zeroes), *operands) for zeroes in (False, True)]


def infinite_attention(d: Draft) -> Value:
    """An infinite value reaches its column, and a key whose products are all -inf is left out."""
    query, key, value = np.abs(d.noise((2, 9, 8))) + 0.1, d.noise((2, 40, 8)), d.noise((2, 40, 8))
    key[0, 3, 2], value[0, 7, 1], value[1, 35, 6] = -math.inf, math.inf, -math.inf
    query[1, 0], query[1, 4, 4] = 1, math.inf
    return d.add(ops.Attention(scale=0.3), *map(d.given, (query, key, value)))


def _decoder_step(d: Draft) -> list[Value]:
    projected = d.tensor(1, 48)
    query, *new = (
        d.add(ops.Reshape((1, 2, 1, 8)), d.add(ops.Slice((range(1), range(at, at + 16))), projected))
        for at in (0, 16, 32)
    )
    caches = [d.add(ops.Concat(2), d.tensor(1, 2, 37, 8), part) for part in new]
    return [d.add(ops.Attention(scale=0.4), query, *caches), *caches]


def _windows(d: Draft) -> Value:
    image, shift = d.tensor(2, 4, 6, 8), ops.Take(1, (1, 2, 3, 0))
    windows = d.add(_SWAP, d.add(ops.Reshape((4, 2, 2, 24)), d.add(shift, image)))
    rows = d.weighted(ops.Dense, d.add(ops.Reshape((8, 6, 8)), windows), (8, 8), "relu")
    rows = d.add(_SWAP, d.add(ops.Reshape((4, 2, 2, 24)), d.weighted(ops.Dense, rows, (8, 8))))
    return d.binary("add", image, d.add(shift, d.add(ops.Reshape(image.shape), rows)))


def _patches(d: Draft) -> Value:
    planar = d.add(ops.Convert(F16), d.given(d.noise((2, 3, 12, 24)), data_type=F32))
    return d.weighted(ops.Conv2D, d.add(ops.Transpose((0, 2, 3, 1)), planar), (8, 6, 8, 3), stride=(6, 8))


def excitation(d: Draft, shape: Shape, hidden: int, *, dense: bool = False) -> Value:
    image, (images, _, _, channels) = d.tensor(*shape, low=-1), shape
    means = d.add(ops.Reduce(ops.ReduceKind.MEAN, (1, 2), not dense), image)
    if dense:
        middle = d.weighted(ops.Dense, means, (hidden, channels), "logistic", bias=False)
        gates = d.weighted(ops.Dense, middle, (channels, hidden), "relu6")
        gates = d.add(ops.Reshape((images, 1, 1, channels)), gates)
        return d.add(ops.Binary(ops.BinaryKind.MUL, ActivationInfo("hard_swish")), gates, image)
    return d.binary("mul", image, d.conv(d.conv(means, hidden, 1, "swish"), channels, 1, "logistic"))


def _rotation(d: Draft) -> Value:
    """A rotary embedding, which reads one tensor in halves."""
    heads = d.add(_SWAP, d.tensor(2, 5, 3, 16))
    low, high = (d.add(ops.Slice((range(2), range(3), range(5), range(at, at + 8))), heads) for at in (0, 8))
    turned = d.add(ops.Concat(3), d.add(ops.Activation(ActivationInfo.linear(-1)), high), low)
    return d.binary("add", d.binary("mul", heads, d.fixed(5, 16)), d.binary("mul", turned, d.fixed(5, 16)))


def _rotated_heads(d: Draft) -> Value:
    """The halves of the second projection's heads are lists of channels, as the passes leave them."""
    rows, starts = d.tensor(2, 5, 96), range(48, 96, 16)
    takes = (ops.Take(2, tuple(start + at + each for start in starts for each in range(8))) for at in (0, 8))
    low, high = (d.add(ops.Reshape((2, 5, 3, 8)), d.add(take, rows)) for take in takes)
    cosines, sines = d.tensor(5, 1, 8), d.tensor(5, 1, 8)
    first = d.binary("sub", d.binary("mul", low, cosines), d.binary("mul", high, sines))
    return d.add(ops.Concat(3), first, d.binary("add", d.binary("mul", high, cosines), d.binary("mul", low, sines)))


def _gate(d: Draft) -> Value:
    tokens = d.tensor(2, 5, 8)
    gate, up = (d.weighted(ops.Dense, tokens, (12, 8), each, bias=not each) for each in ("swish", None))
    return d.binary("mul", gate, up)


def _positions(d: Draft) -> list[Value]:
    """As text models count their tokens and look up the distances between them."""
    steps = d.given(d.random.randint(-2, 3, (3, 700)) * (2**31 - 5 if d.data_type is S64 else 1))
    sums = [d.add(ops.CumSum(1, exclusive=each, reverse=each), steps) for each in (False, True)]
    indices = d.add(ops.Broadcast((2, 3, 700)), d.activate(sums[0], ActivationInfo("lu_bounded_relu", 4, -5)))
    table = d.add(ops.Transpose((0, 2, 1)), d.tensor(2, 5, 4))
    return [*sums, d.add(ops.GatherElements(2), table, indices)]


def _causal_mask(d: Draft) -> Value:
    slopes = d.add(ops.Range(7), d.given(-1.5), d.constant(np.array(0.25, d.data_type.dtype)))
    hidden = d.add(ops.Broadcast((5, 7)), d.given(-math.inf))
    return d.binary("add", d.add(ops.Trilu(), hidden, d.given(3, data_type=S64)), slopes)


def _long_run(d: Draft) -> Value:
    x = d.spoilt(3, 7)
    result = d.binary("mul", d.activate(d.binary("sub", x, d.fixed()), "tanh"), x)
    return d.activate(d.binary("max", result, d.tensor(3, 1)), "relu6")


def _mask(d: Draft) -> Value:
    positions = d.add(ops.Range(9), d.constant(np.int64(2**32 - 4)), d.constant(np.int64(1)))
    earlier = d.add(ops.Compare(ops.CompareKind.LESS), positions, d.given([[2**32], [-3], [2**33]], data_type=S64))
    wanted = d.add(ops.Convert(BOOL), d.given([1, 0, 2**32, 1, 1, -1, 1, 0, 1], data_type=S64))
    both = d.add(ops.Binary(ops.BinaryKind.MIN), earlier, wanted)
    return d.add(ops.Where(), both, d.tensor(3, 9), d.constant(np.array(-math.inf, d.data_type.dtype)))


def _integers(d: Draft) -> list[Value]:
    edges = np.array(_EDGES, np.int64).astype(d.data_type.dtype)
    left, right = d.given(edges[:, None]), d.given(edges)
    kinds = "add", "sub", "mul", "div", "floor_div", "mod", "fmod", "bit_xor", "min", "max"
    results = [d.add(ops.Binary(ops.BinaryKind(kind)), left, right) for kind in kinds]
    results += [d.add(ops.Compare(kind), left, right) for kind in (ops.CompareKind.EQUAL, ops.CompareKind.GREATER)]
    wrapped = d.add(ops.Convert(S32 if d.data_type is S64 else S64), d.activate(d.activate(right, "square"), "abs"))
    return [*results, wrapped, d.add(ops.Convert(S64), d.add(ops.Convert(F32), d.given(edges[:-1])))]


def _casts(d: Draft) -> list[Value]:
    reals = d.given([0.0, -0.0, 0.9, -0.9, 2.5, -1e4, 6e4])
    odd, other = d.given([math.nan, 1, math.inf, -0.0]), d.given([math.nan, math.nan, math.inf, 0])
    tests = (d.add(ops.Compare(kind), odd, other) for kind in (ops.CompareKind.EQUAL, ops.CompareKind.LESS))
    return [*(d.add(ops.Convert(kind), reals) for kind in (S32, S64)), d.add(ops.Convert(BOOL), odd), *tests]


def _lookups(d: Draft) -> list[Value]:
    table = d.tensor(2, 5, 3, 8)

    def indices(*shape: int, kind: DataType = S64) -> Value:
        return d.given(d.random.randint(-3, 3, shape), data_type=kind)

    return [
        d.add(ops.Gather(1), table, indices(2, 2)),
        d.add(ops.Gather(3, 1), table, indices(2, 3, kind=S32)),
        d.add(ops.GatherND(1), table, indices(2, 4, 2)),
    ]


def _joins(d: Draft) -> Value:
    first = d.tensor(3, 4, 2)
    turned = d.add(ops.Transpose((2, 1, 0)), d.tensor(5, 4, 3, like=first))
    backwards = d.add(ops.Slice((range(3), range(3, -1, -1), range(1))), first)
    return d.add(ops.Concat(2), first, turned, backwards)


def _turned(d: Draft) -> list[Value]:
    """Matrices that end within a tile, and one that starts within its buffer."""
    matrices = d.tensor(3, 4, 5, 36)
    last = d.add(ops.Slice((range(2, 3), range(4), range(5), range(36))), matrices)
    return [d.add(ops.Transpose((0, 3, 1, 2)), each) for each in (matrices, last)]


def _cases() -> Iterator[tuple[Case, int]]:
    rows: list[tuple[str, tuple[DataType, ...], Recipe, int]] = [
        ("block", FLOATS, _block, 7),
        ("attention-causal", FLOATS, partial(attention, queries=70, keys=75, depth=24, width=40, causal_offset=5), 1),
        ("attention-one-query", (F32,), partial(attention, queries=1, keys=600, depth=8, width=8), 1),
        ("attention-hidden-blocks", FLOATS, _hidden_blocks, 2),
        ("attention-infinities", (F32,), infinite_attention, 1),
        ("decoder-step", (F32,), _decoder_step, 3),
        ("windows", (F32,), _windows, 2),
        ("excitation-convolutions", FLOATS, partial(excitation, shape=(2, 19, 23, 24), hidden=6), 2),
        ("excitation-dense", (F32,), partial(excitation, shape=(1, 3, 3, 1100), hidden=10, dense=True), 2),
        ("excitation-wide", (F32,), partial(excitation, shape=(2, 3, 2, 264), hidden=530), 2),
        ("patches", (F16,), _patches, 2),
        ("rotation", (F16,), _rotation, 1),
        ("rotated-heads", (F32,), _rotated_heads, 1),
        ("gate", FLOATS, _gate, 2),
        ("positions", (S64, S32), _positions, 4),
        ("causal-mask", (F32,), _causal_mask, 2),
        ("run", FLOATS, _long_run, 1),
        ("mask", (F32,), _mask, 1),
        ("integers", (S64, S32), _integers, 14),
        ("casts", FLOATS, _casts, 5),
        ("lookups", (F32, U8), _lookups, 3),
        ("turns", (F32, F16, U8), _turned, 2),
        ("joins", (F16, U8), _joins, 1),
    ]
    for name, types, recipe, launches in rows:
        yield from ((case, launches) for case in each(f"gpu-{name}", types, recipe))


MOST_LAUNCHES = dict(_cases())
GPU_CASES = list(MOST_LAUNCHES)
