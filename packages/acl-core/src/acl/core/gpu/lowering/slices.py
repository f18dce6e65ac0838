"""Forms in which the parts of a dense layer's result are read where they lie."""

from __future__ import annotations

import numpy as np

from ... import limits, ops
from ...ir.program import Node, Program, Value
from ...rewrites.projections import has_plain_weights, merge_families
from ...rewrites.rewriter import Rewriter
from ...sizes import index_range, is_free


def take_as_slices(rw: Rewriter, node: Node[ops.Reshape]) -> Value | None:
    """The same channels of every head, such as the halves that a rotary embedding swaps, have strides."""
    take = rw.private(node.source, ops.Take)
    if not take or take.op.axis != take.source.info.rank - 1 or take.source.info.rank >= limits.MAX_RANK:
        return None
    (*outer, channels), indices, quantization = take.source.shape, take.op.indices, take.output.info.quantization
    if is_free(channels) or (quantization and quantization.per_channel):
        return None
    width = next((place for place, index in enumerate(indices) if index != indices[0] + place), None)
    if width is None:
        return None
    heads, period = len(indices) // width, indices[width] - indices[0]
    first = min(indices[0], channels - heads * period)
    wanted = range(indices[0] - first, indices[0] - first + width)
    is_regular = np.array_equal(indices, np.add.outer(first + period * np.arange(heads), wanted).ravel())
    if not is_regular or first < 0 or wanted.stop > period:
        return None
    whole = [index_range(0, size) for size in outer]
    rows = rw.add(ops.Slice((*whole, range(first, first + heads * period))), take.source)
    rows = rw.add(ops.Reshape((*outer, heads, period)), rows)
    return rw.add(node.op, rw.add(ops.Slice((*whole, range(heads), wanted)), rows))


def merge_gates(program: Program) -> Program:
    """Two dense layers of one tensor whose results are multiplied, as in SwiGLU, become one."""
    readers, writers, outputs = program.readers(), program.writers(), set(program.outputs)

    def layer(value: Value) -> Node | None:
        node = writers.get(value) if len(readers[value]) == 1 and value not in outputs else None
        return node if node and isinstance(node.op, ops.Dense) and has_plain_weights(node) else None

    products = (
        node for node in program.nodes if isinstance(node.op, ops.Binary) and node.op.kind is ops.BinaryKind.MUL
    )
    pairs = (map(layer, node.operands) for node in products)
    return merge_families(program, [(gate, up) for gate, up in pairs if gate and up and gate.source is up.source])
