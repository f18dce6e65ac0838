"""Chooses the runs of nodes that go depth first, so that the tensors between them never leave the cache."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from acl.core import ConvolutionMethod, Node, ops
from acl.core.geometry import span

from ..kernels.chain import LONGEST_CHAIN
from ..machine import l2_bytes
from .context import Context
from .location import element_bytes, stored_bytes
from .methods import convolution_method

_ELEMENTWISE = (ops.Activation, ops.Binary, ops.Convert, ops.Reinterpret)
_BAND_PIXELS = 144  # enough for the GEMM tile to spread its remainder thinly
_CACHE_SHARE = 0.75
_STEP_CYCLES = 1000
_BYTES_PER_CYCLE = 24
_WASTED_PIXELS = 0.7


class Link(NamedTuple):
    """What the choice needs to know of a node."""

    batch: int
    height: int
    width: int
    row_bytes: int
    weight_bytes: int
    multiply_adds: int
    is_tiled: bool  # whether it runs on the GEMM tile
    reach: int  # how many rows one output row reads
    stride: int

    @property
    def nbytes(self) -> int:
        return self.batch * self.height * self.row_bytes

    @classmethod
    def of(cls, node: Node) -> Link:
        op, output = node.op, node.output.info
        batch, height, width = (*output.shape, 1, 1, 1)[:3]
        reach = stride = 1
        if isinstance(op, ops.Convolving | ops.Pool2D):
            kernel = op.kernel[0] if isinstance(op, ops.Pool2D) else node.operands[1].shape[isinstance(op, ops.Conv2D)]
            reach, stride = span(kernel, op.dilation[0]), op.stride[0]
        weight_bytes = stored_bytes(node.operands[1].info) if isinstance(op, ops.Weighted) else 0
        sizes = math.prod(output.shape[2:]) * element_bytes(output), weight_bytes, node.multiply_adds
        return cls(batch, height, width, *sizes, isinstance(op, ops.Conv2D), reach, stride)


def group_nodes(context: Context, nodes: Sequence[Node]) -> list[Sequence[Node]]:
    """`nodes` cut into chains, many of them of one node, at the least estimated cost."""
    if not context.options.fuse:
        return [[node] for node in nodes]
    links = list(map(Link.of, nodes))
    best: list[tuple[float, int]] = [(0, 0)]  # for each prefix: its cost, and where its last chain starts
    linked = 0  # how many nodes before this one feed only their successor
    for end, node in enumerate(nodes, 1):
        linked = linked + 1 if end > 1 and _feeds(context, nodes[end - 2], node) else 0
        starts = [end - 1]
        while end - starts[-1] <= min(linked, LONGEST_CHAIN - 1) and _fits(links[starts[-1] - 1 : end], 4):
            starts.append(starts[-1] - 1)
        best.append(min((best[start][0] + _cost(context, links[start:end]), start) for start in starts))
    groups, end = [], len(nodes)
    while end:
        groups.append(nodes[best[end][1] : end])
        end = best[end][1]
    return groups[::-1]


def band_count(chain: Sequence[Link]) -> int:
    """Into how many tiles one image of the chain's result is cut."""
    rows = min(chain[-1].height, -(-_BAND_PIXELS // chain[-1].width))
    while rows > 1 and not _fits(chain, _CACHE_SHARE, rows):
        rows -= 1 + rows // 8
    return -(-chain[-1].height // rows)


def _cost(context: Context, chain: Sequence[Link]) -> float:
    """The cycles that a chain adds to its arithmetic, chiefly its result's way through the caches."""
    last = chain[-1]
    cost = _STEP_CYCLES * context.threads + _traffic_cycles(last) * (4 if last.nbytes > 16 * l2_bytes() else 1)
    if len(chain) == 1:
        return cost
    if not _fits(chain, _CACHE_SHARE):  # rings in the next cache still beat whole tensors in memory
        cost += sum(map(_traffic_cycles, chain[:-1]))
    shares = -(-context.threads // last.batch)
    bands = max(band_count(chain), min(last.height, shares))
    for link, overlap in zip(chain, _rows_needed(chain, 0)):
        wasted = max(0, overlap) * (shares - 1) / link.height  # rows computed twice where two threads' shares meet
        wasted += -last.height % shares / last.height  # rows that do not divide between the threads
        wasted += link.is_tiled * _WASTED_PIXELS * bands / (link.height * link.width)  # each band ends in a short tile
        cost += wasted * link.multiply_adds / (2 * context.isa.lanes)
    return cost


def _traffic_cycles(link: Link) -> float:
    return link.nbytes / _BYTES_PER_CYCLE


def _feeds(context: Context, writer: Node, reader: Node) -> bool:
    value = writer.output
    if context.storage.readers.get(value) != [reader] or not context.storage.is_free(value) or value.info.rank != 4:
        return False
    if isinstance(reader.op, _ELEMENTWISE):
        reads_rows = value.shape == reader.output.shape
    else:
        reads_rows = reader.inputs[0] is value and _is_stage(context, reader) and not isinstance(reader.op, ops.Resize)
    return reads_rows and _is_stage(context, writer)


def _is_stage(context: Context, node: Node) -> bool:
    match node.op:
        case ops.Conv2D():
            return convolution_method(node, context.options) is not ConvolutionMethod.WINOGRAD
        case ops.ArgMax() | ops.Softmax() | ops.Take():
            return node.op.axis == 3 and node.operands[0].info.rank == 4
    return isinstance(node.op, (*_ELEMENTWISE, ops.DepthwiseConv2D, ops.Pool2D, ops.Resize))


def _fits(chain: Sequence[Link], caches: float, band: int = 0) -> bool:
    """Whether the rings and weights fit so many second-level caches, by default for the least band that is of use."""
    band = band or -(-_BAND_PIXELS // 6 // chain[-1].width)
    rings = sum(min(rows, link.height) * link.row_bytes for link, rows in zip(chain[:-1], _rows_needed(chain, band)))
    weights = sum(link.weight_bytes for link in chain)
    return weights <= _CACHE_SHARE * l2_bytes() and rings + weights <= caches * l2_bytes()


def _rows_needed(chain: Sequence[Link], band: int) -> list[int]:
    """The rows of each node's output behind `band` rows of the last."""
    rows = [band]
    for link in chain[:0:-1]:
        rows.append((rows[-1] - 1) * link.stride + link.reach)
    return rows[::-1]
