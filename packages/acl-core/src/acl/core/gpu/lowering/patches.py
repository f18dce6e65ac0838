"""A convolution that cuts a planar image into patches, as a vision transformer's first layer does."""

from __future__ import annotations

from ... import ops
from ...ir.program import Node, Value
from ...rewrites.rewriter import Rewriter
from ...sizes import surely_equal
from .problem import has_fed_weights

TO_NHWC = ops.Transpose((0, 2, 3, 1))
_LEAST_TERMS = 128  # with fewer, a launch to copy the patches costs more than reading them one by one


def patches_as_rows(rw: Rewriter, node: Node[ops.Conv2D]) -> Value | None:
    """The patches are copied side by side, which takes no more room than the image, and meet a dense layer."""
    op, weights, turn = node.op, node.operand("weights"), rw.private(node.source, ops.Transpose)
    if not turn or turn.op != TO_NHWC or op.method or has_fed_weights(node) or not weights.data_type.is_float:
        return None
    filters, height, width, channels = weights.shape
    images, down, across, _ = node.output.shape
    geometry = op.stride, op.dilation, op.padding, turn.source.shape[1:]
    tiling = (height, width), (1, 1), ((0, 0), (0, 0)), (channels, down * height, across * width)
    if (terms := height * width * channels) < _LEAST_TERMS or channels >= 4 or not surely_equal(geometry, tiling):
        return None
    conversion = rw.private(turn.source, ops.Convert)
    conversion = conversion if conversion and conversion.source.data_type.is_float else None
    patches = rw.add(ops.Reshape((images, channels, down, height, across, width)), (conversion or turn).source)
    patches = rw.add(ops.Transpose((0, 2, 4, 1, 3, 5)), patches)
    patches = rw.add(conversion.op, patches) if conversion else patches
    rows = rw.add(ops.Reshape((images, down, across, terms)), patches)
    matrix = rw.add(ops.Reshape((filters, terms)), rw.add(ops.Transpose((0, 3, 1, 2)), weights))
    return rw.add(ops.Dense(activation=op.activation), rows, matrix, *node.inputs[2:])
