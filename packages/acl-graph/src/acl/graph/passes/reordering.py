"""Moves linear work to the side of a layer where the map is smaller."""

from __future__ import annotations

from acl.core import ActivationInfo, Node, Value, ops
from acl.core.geometry import NO_PADDING
from acl.core.rewrites.rewriter import Rewriter, either_way


def _is_pointwise(conv: Node[ops.Conv2D]) -> bool:
    """Whether the layer treats each pixel by itself."""
    op, weights = conv.op, conv.operand("weights")
    plain = op.stride == (1, 1) and op.padding == NO_PADDING and not conv.optional("residual")
    return plain and weights.shape[1:3] == (1, 1) and weights.data_type.is_float


def convolve_before_enlarging(rw: Rewriter, conv: Node[ops.Conv2D]) -> Value | None:
    resize = rw.private(conv.source, ops.Resize)
    if not resize or not _is_pointwise(conv) or resize.source.info.size >= resize.output.info.size:
        return None
    blends = resize.op.interpolation is not ops.Interpolation.NEAREST
    # Each output is a weighted mean of pixels, so the bias comes through; dropped taps could leave no pixel at all.
    if resize.op.exclude_outside or (blends and not conv.op.activation.is_identity):
        return None
    if conv.output.shape[3] > conv.source.shape[3]:
        return None
    small = rw.add_node(conv.op, (resize.source, *conv.inputs[1:]), output_names=[f"{conv.output.name}/small"])[0]
    return rw.add(resize.op, small, name=resize.name)


def average_before_convolving(rw: Rewriter, pool: Node[ops.Pool2D]) -> Value | None:
    conv = rw.private(pool.source, ops.Conv2D)
    if not conv or not _is_pointwise(conv) or not conv.op.activation.is_identity:
        return None
    shrinks = pool.output.info.size < pool.source.info.size
    if pool.op.kind is not ops.PoolingType.AVG or pool.op.padding != NO_PADDING or not shrinks:
        return None
    small = rw.add_node(pool.op, [conv.source], output_names=[f"{conv.source.name}/pooled"])[0]
    return rw.add(conv.op, small, *conv.inputs[1:], name=conv.name)


def factor_out_map(rw: Rewriter, node: Node[ops.Binary]) -> Value | None:
    """x + x * gate is x * (gate + 1): one pass over the map, where the gate is small."""
    if node.op.kind is not ops.BinaryKind.ADD or not node.output.data_type.is_float or node.output in rw.exact:
        return None
    for x, other in either_way(node):
        product = rw.private(other, ops.Binary)
        if not product or product.op != ops.Binary(ops.BinaryKind.MUL):
            continue
        for same, gate in either_way(product):
            if same is x and gate.info.size < x.info.size:
                one_more = ops.Activation(ActivationInfo.linear(1, 1))
                factor = rw.add_node(one_more, [gate], output_names=[f"{gate.name}+1"])[0]
                return rw.add(ops.Binary(ops.BinaryKind.MUL, node.op.activation), x, factor)
    return None
