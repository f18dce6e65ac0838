"""Chooses the runs of nodes that go depth first, so that the tensors between them never leave the cache."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from acl.core import ConvolutionMethod, Node, ops
from acl.core.geometry import ceil_div, span
from acl.core.sizes import estimate, is_free, surely_equal

from ..kernels.chain import CACHE_SHARE, LONGEST_CHAIN, measure_chain
from .context import Context
from .kinds import is_exact
from .location import NUMPY_TYPES, stored_bytes
from .memory_map import works_on_pixels
from .methods import convolution_method
from .nibbles import PackedDense

_STEP_CYCLES = 1000
_BYTES_PER_CYCLE = 24
_WASTED_PIXELS = 0.7
_SHORTEST_ROW = 16


class Footprint(NamedTuple):
    """What the choice needs to know of a node. `measure_chain` reads the first six fields."""

    height: int
    width: int
    row_bytes: int
    weight_bytes: int
    reach: int  # how many rows one output row reads
    stride: int
    batch: int
    multiply_adds: int
    is_tiled: bool  # whether it runs on the GEMM tile

    @property
    def nbytes(self) -> int:
        return self.batch * self.height * self.row_bytes

    @classmethod
    def of(cls, context: Context, node: Node) -> Footprint:
        op, output = node.op, node.output.info
        batch, height, width = output.shape[:3] if output.rank == 4 else (1, math.prod(output.shape[:-1]), 1)
        reach = stride = 1
        if isinstance(op, ops.Convolving | ops.Pool2D):
            kernel = op.kernel[0] if isinstance(op, ops.Pool2D) else node.operand(1).shape[isinstance(op, ops.Conv2D)]
            reach, stride = span(kernel, op.dilation[0]), op.stride[0]
        weight_bytes = _weight_bytes(context, node) if isinstance(op, ops.Weighted) else 0
        row_bytes = width * math.prod(output.shape[-1:]) * NUMPY_TYPES[context.memory.element(node.output)].itemsize
        is_tiled = isinstance(op, ops.Conv2D | ops.Dense)
        sizes = height, width, row_bytes, weight_bytes, reach, stride, batch, node.multiply_adds
        return cls._make((*map(estimate, sizes), is_tiled))


def group_nodes(context: Context, nodes: Sequence[Node]) -> list[Sequence[Node]]:
    """`nodes` cut into chains, many of them of one node, at the least estimated cost."""
    if not context.options.fuse:
        return [[node] for node in nodes]
    links = [Footprint.of(context, node) for node in nodes]
    best: list[tuple[float, int]] = [(0, 0)]  # for each prefix: its cost, and where its last chain starts
    linked = 0  # how many nodes before this one feed only their successor
    for end, node in enumerate(nodes, 1):
        linked = linked + 1 if end > 1 and _feeds(context, nodes[end - 2], node) else 0
        starts = [end - 1]
        while end - starts[-1] <= min(linked, LONGEST_CHAIN - 1) and _fits(context, links[starts[-1] - 1 : end], 4):
            starts.append(starts[-1] - 1)
        best.append(min((best[start][0] + _cost(context, links[start:end]), start) for start in starts))
    groups, end = [], len(nodes)
    while end:
        groups.append(nodes[best[end][1] : end])
        end = best[end][1]
    return groups[::-1]


def _cost(context: Context, chain: Sequence[Footprint]) -> float:
    """The cycles that a chain adds to its arithmetic, chiefly its result's way through the caches."""
    last, budget = chain[-1], context.budget
    cost = _STEP_CYCLES * budget.threads + _traffic_cycles(last) * (4 if last.nbytes > 16 * budget.cache_bytes else 1)
    if len(chain) == 1:
        return cost
    if not _fits(context, chain, CACHE_SHARE):  # rings in the next cache still beat whole tensors in memory
        cost += sum(map(_traffic_cycles, chain[:-1]))
    shares, overlap = ceil_div(budget.threads, last.batch), 0
    bands = max(measure_chain(chain, budget)[0], min(last.height, shares))
    for link in reversed(chain):
        wasted = max(0, overlap) * (shares - 1) / link.height  # rows computed twice where two threads' shares meet
        wasted += -last.height % shares / last.height  # rows that do not divide between the threads
        wasted += link.is_tiled * _WASTED_PIXELS * bands / (link.height * link.width)  # each band ends in a short tile
        cost += wasted * link.multiply_adds / (2 * context.isa.lanes)
        overlap = (overlap - 1) * link.stride + link.reach
    return cost


def _weight_bytes(context: Context, node: Node) -> int:
    weights = node.operand("weights").info
    return estimate(stored_bytes(weights) if context.isa.byte is None else weights.nbytes)


def _traffic_cycles(link: Footprint) -> float:
    return link.nbytes / _BYTES_PER_CYCLE


def _feeds(context: Context, writer: Node, reader: Node) -> bool:
    value = writer.output
    if context.memory.readers.get(value) != [reader] or not context.memory.is_free(value):
        return False
    if reader.op.is_elementwise:
        reads_rows = surely_equal(value.shape, reader.output.shape)
    else:
        reads_rows = reader.source is value and not isinstance(reader.op, ops.Resize)
    return reads_rows and _is_link(context, writer) and _is_link(context, reader)


def _is_link(context: Context, node: Node[Any]) -> bool:
    if isinstance(node.op, ops.Conv2D):
        return convolution_method(node, context.options) is not ConvolutionMethod.WINOGRAD
    if isinstance(node.op, PackedDense):
        return False
    if works_on_pixels(node) and node.output.info.rank == 4:
        return True
    # Threads cannot share out a chain's filters, as they must where a run has few rows and many weights.
    is_heavy = isinstance(node.op, ops.Dense) and _weight_bytes(context, node) > context.budget.cache_bytes // 8
    return _works_on_rows(node) and not (is_heavy and is_free(node.output.shape))


def _works_on_rows(node: Node[Any]) -> bool:
    """Whether each vector along the last axis is computed by itself, and those are worth a kernel's call each."""
    op, (*outer, length) = node.op, node.output.shape or (1,)
    if is_exact(node) or estimate(length) < _SHORTEST_ROW or surely_equal(math.prod(outer), 1):
        return False
    if isinstance(op, ops.Normalizing):
        return op.axes == (len(outer),)
    if isinstance(op, ops.Softmax):
        return op.axis == len(outer)
    if op.is_elementwise:  # rows must be evenly spaced, so an operand has all of them or one
        leading = (value.shape[:-1] for value in node.operands)
        return all(surely_equal(each, outer) or surely_equal(math.prod(each), 1) for each in leading)
    return isinstance(op, ops.Dense)


def _fits(context: Context, chain: Sequence[Footprint], caches: float) -> bool:
    """Whether the weights, and the rings for the least band that is of use, fit so many second-level caches."""
    weights, cache = sum(link.weight_bytes for link in chain), context.budget.cache_bytes
    return weights <= CACHE_SHARE * cache and measure_chain(chain, context.budget)[1] <= caches * cache
