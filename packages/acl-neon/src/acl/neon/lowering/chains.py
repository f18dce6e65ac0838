"""Chooses the runs of nodes that go depth first, so that the tensors between them never leave the cache."""

from __future__ import annotations

import math
from collections.abc import Sequence

from acl.core import ConvolutionMethod, Node, ops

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


def group_nodes(context: Context, nodes: Sequence[Node]) -> list[Sequence[Node]]:
    """`nodes` cut into chains, most of them of one node, at the least estimated cost."""
    if not context.options.fuse:
        return [[node] for node in nodes]
    best: list[tuple[float, int]] = [(0, 0)]  # for each prefix: its cost, and where its last chain starts
    linked = 0  # how many nodes before this one feed only their successor
    for end, node in enumerate(nodes, 1):
        linked = linked + 1 if end > 1 and _links(context, nodes[end - 2], node) else 0
        starts = [end - 1]
        while end - starts[-1] <= min(linked, LONGEST_CHAIN - 1) and _fits(nodes[starts[-1] - 1 : end]):
            starts.append(starts[-1] - 1)
        best.append(min((best[start][0] + _cost(context, nodes[start:end]), start) for start in starts))
    groups, end = [], len(nodes)
    while end:
        groups.append(nodes[best[end][1] : end])
        end = best[end][1]
    return groups[::-1]


def band_rows(nodes: Sequence[Node]) -> int:
    """The rows of the last node that one tile computes."""
    _, height, width, _ = _image_shape(nodes[-1])
    rows = min(height, -(-_BAND_PIXELS // width))
    while rows > 1 and _working_bytes(nodes, rows) > _CACHE_SHARE * l2_bytes():
        rows -= 1
    return rows


def _cost(context: Context, nodes: Sequence[Node]) -> float:
    """The cycles that a chain adds to its arithmetic: its result's way through the caches, and the rows that threads
    compute twice where their shares meet."""
    cost = _STEP_CYCLES * context.threads + stored_bytes(nodes[-1].output.info) / _BYTES_PER_CYCLE
    if len(nodes) == 1:
        return cost
    batch, height, _, _ = _image_shape(nodes[-1])
    shares = -(-context.threads // batch)
    bands = max(-(-height // band_rows(nodes)), min(height, shares))
    for node, one, two in zip(nodes, _rows_needed(nodes, 1), _rows_needed(nodes, 2)):
        cycles = node.multiply_adds / (2 * context.isa.lanes)
        overlap = max(0, one - (two - one))
        cost += cycles * overlap * (shares - 1) / node.output.shape[1]
        cost += cycles * (-height % shares) / height  # rows that do not divide between the threads
        if isinstance(node.op, ops.Conv2D):  # each band ends in a short tile
            cost += cycles * _WASTED_PIXELS * bands / math.prod(node.output.shape[1:3])
    return cost


def _links(context: Context, writer: Node, reader: Node) -> bool:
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


def _fits(nodes: Sequence[Node]) -> bool:
    _, height, width, _ = _image_shape(nodes[-1])
    least_band = min(height, -(-_BAND_PIXELS // 4 // width))
    return _working_bytes(nodes, least_band) <= _CACHE_SHARE * l2_bytes()


def _working_bytes(nodes: Sequence[Node], band: int) -> int:
    rings = sum(
        min(rows, node.output.shape[1]) * math.prod(node.output.shape[2:]) * element_bytes(node.output.info)
        for node, rows in zip(nodes[:-1], _rows_needed(nodes, band))
    )
    return rings + sum(stored_bytes(node.operands[1].info) for node in nodes if isinstance(node.op, ops.Weighted))


def _rows_needed(nodes: Sequence[Node], band: int) -> list[int]:
    """The rows of each node's output behind `band` rows of the last."""
    rows = [band]
    for node in reversed(nodes[1:]):
        reach, stride = _window(node)
        rows.append((rows[-1] - 1) * stride + reach)
    return rows[::-1]


def _window(node: Node) -> tuple[int, int]:
    """How many rows one output row reads, and the stride between them."""
    op = node.op
    if not isinstance(op, ops.Convolving | ops.Pool2D):
        return 1, 1
    kernel = op.kernel[0] if isinstance(op, ops.Pool2D) else node.operands[1].shape[isinstance(op, ops.Conv2D)]
    return (kernel - 1) * op.dilation[0] + 1, op.stride[0]


def _image_shape(node: Node) -> tuple[int, ...]:
    return (*node.output.shape, 1)[:4]  # an ArgMax may have dropped the channels
