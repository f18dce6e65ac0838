"""Cases for attention."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import ops
from ..ir.program import Value
from ..types import DataType, Shape
from .case import F16, F32, Case, Draft, each

_LOWEST = float(np.finfo(np.float32).min)


def cases() -> Iterator[Case]:
    # The counts of queries cover both kernels, and each width of tile. 65 keys and more take several blocks.
    for queries, keys in ((1, 37), (2, 16), (7, 1), (19, 9), (45, 64), (70, 113)):
        sized = partial(_attention, queries=queries, keys=keys)
        tiny = queries * keys < 1000
        yield from each(f"attention-plain-{queries}x{keys}", (F32,), sized, tiny=tiny)
        if queries in (1, 19, 70):
            variants: dict[str, dict[str, Any]] = {
                "biases": {"bias": (2, 1, 1, keys), "late_bias": (2, queries, keys)},
                "masked": {"bias": (queries, 1), "mask": (2, 1, queries, keys), "fill": _LOWEST},
                "causal": {"mask": (keys,), "causal_offset": keys - queries, "zeroes_undefined": True, "key_heads": 1},
            }
            for name, options in variants.items():
                yield from each(f"attention-{name}-{queries}x{keys}", (F32,), partial(sized, **options), tiny=tiny)
    yield from each("attention-plain-5x6", (F16,), partial(_attention, queries=5, keys=6))
    for queries in (1, 5):
        yield from each(f"attention-hidden-rows-{queries}", (F32,), partial(_hidden_rows, queries=queries))
        yield from each(f"attention-split-heads-{queries}", (F32,), partial(_split_heads, queries=queries))


def _attention(
    d: Draft,
    queries: int,
    keys: int,
    key_heads: int = 2,
    bias: Shape | None = None,
    mask: Shape | None = None,
    late_bias: Shape | None = None,
    **fields: Any,
) -> Value:
    operands = (
        d.tensor(2, 2, queries, 19),
        d.tensor(2, key_heads, keys, 19),
        d.tensor(2, key_heads, keys, 70 - queries // 2),
    )
    truths = d.given(d.noise(mask) > -1, data_type=DataType.BOOL) if mask else None
    first, late = (d.tensor(*shape) if shape else None for shape in (bias, late_bias))
    return d.add(ops.Attention(scale=0.2, **fields), *operands, first, truths, late)


def _hidden_rows(d: Draft, queries: int) -> list[Value]:
    """Each head has all its keys hidden in another way, but for the last."""
    operands = d.tensor(4, queries, 8), d.tensor(4, 6, 8), d.tensor(4, 6, 8)
    bias = d.given(np.reshape([-math.inf, _LOWEST, math.nan, 0], (4, 1, 1)) + np.zeros(6))
    return [d.add(ops.Attention(scale=0.3, zeroes_undefined=zeroes), *operands, bias) for zeroes in (False, True)]


def _split_heads(d: Draft, queries: int) -> Value:
    """As a network has it: three projections of one tensor, split into heads, and the heads joined again."""
    tokens, turn = d.tensor(2, queries, 24), ops.Transpose((0, 2, 1, 3))
    projections = (d.weighted(ops.Dense, tokens, (24, 24), bias=bias) for bias in (True, False, True))
    heads = [d.add(turn, d.add(ops.Reshape((2, queries, 3, 8)), each)) for each in projections]
    joined = d.add(ops.Reshape(tokens.shape), d.add(turn, d.add(ops.Attention(scale=0.35), *heads)))
    return d.weighted(ops.Dense, joined, (5, 24))
