"""Lowers the Fourier transform and random numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from acl.core import DataType, Node, TensorInfo, Value, ops
from acl.core.backend.draws import draw_counter
from acl.core.rewrites.rewriter import Rewriter

from ..kernels.signals import Fourier, NextDraw, Random, has_small_factors
from .context import Context, Finished

_LONGEST_LINE = 8192  # a longer one is cut into many, which fit the cache and fill the lanes


def shorten_fourier(rw: Rewriter, node: Node[ops.Fourier]) -> Sequence[Value] | None:
    length = int(node.source.shape[-2])
    return None if length <= _LONGEST_LINE and has_small_factors(length) else node.op.decompose(rw, node.inputs)


def lower_fourier(context: Context, node: Node[ops.Fourier]) -> Finished:
    source, target = (
        context.memory.view(context.place(value).reshaped((math.prod(value.shape[:-2]), *value.shape[-2:])))
        for value in (node.source, node.output)
    )
    length = int(node.source.shape[-2])
    roots = np.exp(-2j * np.pi * np.arange(length) / length).astype(np.complex64).view(np.float32).reshape(-1, 2)
    return Finished("fourier", [Fourier(context.isa, source, target, roots, node.op.inverse)])


def lower_random(context: Context, node: Node[ops.Random]) -> Finished:
    memory, counter = context.memory, draw_counter(node, context.options)
    memory.kept.append(counter)
    start = memory.view(memory.add_temporary(TensorInfo((1,), DataType.S64)))
    advance = NextDraw(start, counter.view(np.uint64), int(node.source.read()) % 2**64)
    normal = node.op.distribution is ops.Distribution.NORMAL
    return Finished("random", [advance, Random(start, context.view(node.output), normal)])
