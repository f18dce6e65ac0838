"""Makes one copy of a run of slices, joins and transposes that only reorder rows, as shifted windows do."""

from __future__ import annotations

import math

import numpy as np

from acl.core import Node, Program, TensorInfo, Value, ops
from acl.core.numerics.evaluate import evaluate
from acl.core.rewrites.rewriter import Rewriter
from acl.core.sizes import is_free
from acl.core.types import Array

from .simplify import MAX_PICKED, reshape

_LEAST_ROW = 16  # elements; shorter rows are quicker to copy in runs
_MOST_NODES = 32


def merge_shuffles(program: Program) -> Program:
    if not any(isinstance(node.op, ops.Concat) for node in program.nodes):
        return program
    return Rewriter.sweep(program, dict.fromkeys((ops.Concat, ops.Transpose), (_merge,)))


def _merge(rw: Rewriter, node: Node) -> Value | None:
    if not _moves_rows(node):
        return None
    run, sources = [node], dict.fromkeys(node.operands)
    while len(run) < _MOST_NODES:
        # A node joins once all of its readers have, so none is left to run for another's sake.
        inner = (value for value in sources if rw.read_count(value) <= sum(each.inputs.count(value) for each in run))
        writers = (rw.writer(value, ops.Operator) for value in inner)
        if (earlier := next((writer for writer in writers if writer and _moves_rows(writer)), None)) is None:
            break
        run.append(earlier)
        del sources[earlier.output]
        sources.update(dict.fromkeys(earlier.operands))
    copies = sum(isinstance(each.op, ops.Concat | ops.Transpose | ops.Take) for each in run)
    if len(sources) > 1 or copies < 2:
        return None
    [source] = sources
    values = [source, *(each.output for each in run)]
    row = math.gcd(*(value.shape[-1] for value in values))
    if row < _LEAST_ROW or max(value.info.size for value in values) > MAX_PICKED * row:
        return None
    places: dict[Value, Array] = {source: np.arange(source.info.size // row).reshape(*source.shape[:-1], -1)}
    for each in reversed(run):
        arrays = [places[value] for value in each.operands]
        [places[each.output]] = evaluate(_on_places(each, row), arrays, list(map(TensorInfo.of, arrays)))
    take = ops.Take(0, tuple(places[node.output].ravel().tolist()))
    return reshape(rw, rw.add(take, reshape(rw, source, (source.info.size // row, row))), node.output.shape)


def _moves_rows(node: Node) -> bool:
    """Whether it moves only whole vectors along the last axis."""
    op, last, values = node.op, node.output.info.rank - 1, (*node.operands, node.output)
    if not isinstance(op, ops.Reshape | ops.Transpose | ops.Slice | ops.Concat | ops.Take):
        return False
    if is_free((op, [value.shape for value in values])) or not all(value.shape and value.info.size for value in values):
        return False
    match op:
        case ops.Transpose():
            return op.permutation[-1] == last
        case ops.Slice():
            return op.ranges[-1] == range(node.source.shape[-1])
        case ops.Concat() | ops.Take():
            return op.axis != last
    return node.output.info.quantization is None or not node.output.info.quantization.per_channel


def _on_places(node: Node, row: int) -> ops.Operator:
    """Its operator, where one element stands for each `row`."""
    op, rows = node.op, node.output.shape[-1] // row
    if isinstance(op, ops.Reshape):
        return ops.Reshape((*op.shape[:-1], rows))
    return ops.Slice((*op.ranges[:-1], range(rows))) if isinstance(op, ops.Slice) else op
