"""Activations and requantization rules in the form that kernels take."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from acl.core import ActivationInfo, DataType, Node, ops
from acl.core.activation import IDENTITY
from acl.core.geometry import round_up
from acl.core.numerics.quantized import centred_range, product_rule
from acl.core.types import Array

from ..kernels.epilogue import SLACK, Epilogue
from ..ukernels import codes
from . import fed_weights
from .context import Context

Bounds = tuple[float, float]
Function = tuple[int, float, float]  # an activation's code and parameters
UNBOUNDED: Bounds = (-math.inf, math.inf)


class Scaling(NamedTuple):
    """From a sum to its result. Kernels count the terms of a mean themselves."""

    divides: bool
    source_unit: float = 1
    target_unit: float = 1
    lowest: float = -math.inf
    highest: float = math.inf

    @classmethod
    def of(cls, node: Node, divides: bool) -> Scaling:
        source, output = node.source.info, node.output.info
        if source.quantization is None or output.quantization is None:
            return cls(divides)
        return cls(divides, source.quantization.scale, output.quantization.scale, *centred_range(output))


def kernel_activation(activation: ActivationInfo) -> Function:
    if activation.bounds is not None:
        return codes.Function.CLAMP, activation.bounds[1], activation.bounds[0]
    return codes.Function[activation.function.name], activation.a, activation.b


def clamp_or_function(activation: ActivationInfo) -> tuple[Bounds, Function | None]:
    return (activation.bounds, None) if activation.bounds else (UNBOUNDED, kernel_activation(activation))


def make_epilogue(
    context: Context,
    node: Node,
    channels: int,
    correction: Array | int = 0,
    reorder: Callable[[Array], Array] = np.asarray,
    repeats: int = 1,
) -> Epilogue:
    """For a weighted operator or a matrix product. `correction` is added to an integer bias."""
    quantized, activation = node.output.data_type.is_quantized, node.op.epilogue or IDENTITY
    bias = np.zeros(round_up(repeats * channels, SLACK) + SLACK, np.int32 if quantized else np.float32)
    scales = np.zeros(len(bias), np.float32)
    if isinstance(node.op, ops.Weighted) and (given := node.optional("bias")):
        if given.constant is None:
            buffer = fed_weights.pack_bias(context, given, len(bias))
            return Epilogue(buffer, scales, *clamp_or_function(activation))
        bias[: repeats * channels] = np.tile(given.read(), repeats)
    if node.output.data_type is DataType.F16:
        buffer = context.memory.add_constant(np.pad(bias.astype(np.float16), (0, SLACK)))
        return Epilogue(buffer, scales, *clamp_or_function(activation), on_halves=True)
    if not quantized:
        return Epilogue(context.memory.add_constant(bias), scales, *clamp_or_function(activation))
    rule = product_rule(node.source.info, node.operand(1).info, node.output.info, activation)
    bias[: repeats * channels] += np.asarray(correction).astype(np.int32)
    scales[: repeats * channels].reshape(repeats, channels)[...] = rule.scales
    buffer, offset = context.memory.add_constant(reorder(bias)), context.memory.offset(node.output)
    return Epilogue(buffer, reorder(scales), rule.centred_bounds, offset=offset)
