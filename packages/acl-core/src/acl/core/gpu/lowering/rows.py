"""Reshapes, transposes and takes that only reorder whole rows, as around the windows of a vision transformer."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ... import ops
from ...ir.program import Node, Value
from ...rewrites.rewriter import Rewriter, either_way
from ...sizes import is_free, surely_equal
from ...types import Array


def moves_before(value: Value, private: Callable[[Value], Node | None]) -> list[Node]:
    """The nodes that reorder the rows of `value`, in order. `private` gives the writer of a value with one reader."""
    width = value.shape[-1] if value.shape else 0
    nodes: list[Node] = []
    while not is_free(width) and width and (node := private(value)) and _keeps_rows(node, width):
        nodes.insert(0, node)
        value = node.source
    return nodes if any(not isinstance(node.op, ops.Reshape) for node in nodes) else []


def source_rows(moves: Sequence[Node]) -> Array:
    """For each row after the `moves`, which are of fixed sizes, its number before them."""
    width = moves[-1].output.shape[-1]
    rows = np.arange(moves[0].source.info.size // width, dtype=np.int32)
    for node in moves:
        rows = rows.reshape(*node.source.shape[:-1], -1)
        if isinstance(node.op, ops.Transpose):
            rows = rows.transpose(node.op.permutation)
        elif isinstance(node.op, ops.Take):
            rows = rows.take(node.op.indices, node.op.axis)
    return rows.ravel()


def reorder_before_dense(rw: Rewriter, node: Node[ops.Binary]) -> Value | None:
    """x + reordered(dense(y)) becomes dense(reordered(y)) with x as its residual."""
    if node.op.kind is not ops.BinaryKind.ADD or not node.output.data_type.is_float:
        return None
    for moved, residual in either_way(node):
        moves = moves_before(moved, lambda value: rw.private(value, ops.Operator))
        dense = rw.private(moves[0].source, ops.Dense) if moves else None
        if not dense or dense.optional("residual") or not dense.op.activation.is_identity:
            continue
        width = moved.shape[-1]
        shapes = dense.source.shape, dense.output.shape[-1], moved.shape, residual.shape, moved.info.size
        wanted = dense.output.shape, width, node.output.shape, node.output.shape, dense.output.info.size
        if surely_equal(shapes, wanted):
            rows = dense.source
            for move in moves:
                rows = rw.add(move.op, rows)
            return rw.add(dense.op.changed(activation=node.op.activation), rows, *dense.inputs[1:3], residual)
    return None


def _keeps_rows(node: Node, width: int) -> bool:
    op, last = node.op, node.output.info.rank - 1
    is_move = isinstance(op, ops.Reshape) or (
        (isinstance(op, ops.Transpose) and op.permutation[-1] == last) or (isinstance(op, ops.Take) and op.axis != last)
    )
    if not is_move or not node.source.shape:
        return False
    return not is_free(node.source.shape[-1]) and node.source.shape[-1] % width == 0
