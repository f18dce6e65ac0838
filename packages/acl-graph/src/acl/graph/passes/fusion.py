"""Folds the work that follows a convolution, a dense layer or a normalization into it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from acl.core import ActivationInfo, DataType, Node, Program, Value, ops
from acl.core.rewrites.rewriter import Rewriter, Rules, either_way
from acl.core.sizes import surely_equal

from .absorption import absorb_into_pool, absorb_into_weights
from .activations import merged_clamps
from .affine import Affine, mapped, scaled, stays_in_half_range
from .reordering import average_before_convolving, convolve_before_enlarging, factor_out_map
from .simplify import reshape


def fuse_layers(program: Program, half: bool) -> Program:
    """`half` says that weights will be stored as F16."""
    fold_affine = partial(_fold_affine, half=half)
    rules: Rules = {
        ops.Activation: [fold_affine, _fuse_activation],
        ops.Binary: [fold_affine, _fuse_residual],
        ops.Pool2D: [absorb_into_pool],
        ops.Weighted: [partial(absorb_into_weights, half=half)],
    }
    program = Rewriter.sweep(program, rules)
    # These would get in the way of the rules above.
    leftovers: Rules = {
        ops.Binary: [fold_affine, partial(_batch_norm_as_depthwise, half=half), factor_out_map],
        ops.Conv2D: [convolve_before_enlarging],
        ops.Pool2D: [average_before_convolving],
    }
    return Rewriter.sweep(program, leftovers)


def _fold_affine(rw: Rewriter, node: Node[ops.Activation | ops.Binary], *, half: bool) -> Value | None:
    if not (affine := Affine.of(node)) or node.output in rw.exact:
        return None
    activation = node.op.activation if isinstance(node.op, ops.Binary) else ActivationInfo()
    if activation.is_identity and not (affine.scales or affine.shifts):
        return affine.source
    view = rw.private(affine.source, ops.Reshape)  # as before a batch norm of tokens, which takes only matrices
    layer = rw.private(view.source, ops.Dense) if view else rw.private(affine.source, (ops.Weighted, ops.Normalizing))
    if not layer or not surely_equal(layer.output.shape[-1:], node.output.shape[-1:]):
        return None
    op, (_, weights, bias, *rest) = layer.op, layer.inputs
    if any(value is not None and value.constant is None for value in (weights, bias)) or not node.output.shape[-1]:
        return None
    channels = node.output.shape[-1]
    if bias is not None or affine.shifts:
        bias = mapped(bias, affine.scale, affine.offset, channels, node.name)
    if isinstance(op, ops.Normalizing):
        weights = mapped(weights, affine.scale, affine.scale if weights is None else 0, channels, node.name)
        result = rw.add(op, layer.source, weights, bias, name=layer.name)
        return result if activation.is_identity else rw.add(ops.Activation(activation), result)
    assert isinstance(op, ops.Weighted)
    assert weights is not None
    if not op.activation.is_identity or (affine.scales and rest[0] is not None):
        return None
    if affine.scales:
        if half or weights.data_type is DataType.F16:
            others = tuple(axis for axis in range(weights.info.rank) if axis != op.filter_axis)
            largest = abs(weights.read()).max(axis=others, initial=0).astype(np.float64)
            strongest = (largest * abs(affine.scale)).argmax(keepdims=True)
            if not stays_in_half_range(largest[strongest], np.broadcast_to(affine.scale, channels)[strongest]):
                return None
        weights = scaled(weights, affine.scale.reshape(-1, *[1] * (weights.info.rank - 1 - op.filter_axis)))
    result = rw.add(replace(op, activation=activation), layer.source, weights, bias, *rest, name=layer.name)
    return reshape(rw, result, node.output.shape)


def _fuse_activation(rw: Rewriter, node: Node[ops.Activation]) -> Value | None:
    activation, source = node.op.activation, node.source
    # An 8-bit activation with another scale is a second rounding, which an epilogue would skip.
    clamps_in_place = source.data_type.is_quantized and activation.bounds and source.info == node.output.info
    if not (source.data_type.is_float or clamps_in_place) or (source in rw.exact and not activation.bounds):
        return None
    # Clamping commutes with a maximum, so it can go back past one.
    pool = rw.private(source, ops.Pool2D)
    if pool and not (pool.op.only_selects and activation.bounds):
        return None
    view = rw.private(source, ops.Reshape)
    layer = rw.private(view.source, ops.Dense) if view else rw.private(pool.source if pool else source, ops.Operator)
    if not (layer and layer.op.epilogue and (merged := merged_clamps(layer.op.epilogue, activation))):
        return None
    name = layer.output.name if pool or view else node.output.name
    result = rw.add_node(layer.op.changed(activation=merged), layer.inputs, layer.name, [name])[0]
    return rw.add(pool.op, result, name=pool.name) if pool else reshape(rw, result, node.output.shape)


def _fuse_residual(rw: Rewriter, node: Node[ops.Binary]) -> Value | None:
    if node.op.kind is not ops.BinaryKind.ADD or not node.output.data_type.is_float:
        return None
    # The later layer takes the other's result, so that neither has to move.
    for result, residual in sorted(either_way(node), key=lambda pair: -rw.place(pair[0])):
        view = rw.private(result, ops.Reshape)  # as after a Gemm, which takes only matrices
        layer = rw.private(view.source, ops.Dense) if view else rw.private(result, ops.Weighted)
        if not layer or layer.optional("residual") or not layer.op.activation.is_identity:
            continue
        if residual.shape == result.shape and residual.constant is None:
            op = replace(layer.op, activation=node.op.activation)
            total = rw.add(op, *layer.inputs[:3], reshape(rw, residual, layer.output.shape), name=layer.name)
            return reshape(rw, total, result.shape)
    return None


def _batch_norm_as_depthwise(rw: Rewriter, node: Node[ops.Binary], *, half: bool) -> Value | None:
    """Two passes over a map that no layer could absorb become one: a depthwise convolution of a single tap."""
    earlier = rw.private(node.operand(node.source.constant is not None), ops.Binary)
    if not earlier or node.output.info.rank != 4 or node.output in rw.exact:
        return None
    first, second = Affine.of_whole(earlier), Affine.of(node)
    if not (first and second and node.output.info.size and (affine := second.after(first))):
        return None
    if (half or node.output.data_type is DataType.F16) and not stays_in_half_range(np.ones(1), affine.scale):
        return None
    channels = node.output.shape[3]
    weights = rw.add(ops.Reshape((1, 1, channels)), mapped(None, 0, affine.scale, channels, node.name))
    if weights.data_type is not node.output.data_type:
        weights = rw.add(ops.Convert(node.output.data_type), weights)
    bias = mapped(None, 0, affine.offset, channels, node.name)
    return rw.add(ops.DepthwiseConv2D(activation=node.op.activation), affine.source, weights, bias)
