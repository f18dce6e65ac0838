"""Activations and requantization rules in the form that kernels take."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from acl.core import ActivationInfo, Node, ops
from acl.core.activation import IDENTITY
from acl.core.geometry import round_up
from acl.core.numerics.quantized import product_rule
from acl.core.types import Array

from ..kernels.epilogue import SLACK, Epilogue
from ..runtime.image import Image
from ..ukernels.table import Function

Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-math.inf, math.inf)


def kernel_activation(activation: ActivationInfo) -> tuple[Function, float, float]:
    if activation.bounds is not None:
        return Function.CLAMP, activation.bounds[1], activation.bounds[0]
    return Function[activation.function.name], activation.a, activation.b


def clamp_or_function(activation: ActivationInfo) -> tuple[Bounds, tuple[Function, float, float] | None]:
    return (activation.bounds, None) if activation.bounds is not None else (UNBOUNDED, kernel_activation(activation))


def make_epilogue(
    node: Node,
    residual: Image | None = None,
    correction: Array | int = 0,
    reorder: Callable[[Array], Array] = np.asarray,
) -> Epilogue:
    """For a weighted operator or a matrix product. `correction` is added to an integer bias."""
    channels, quantized = node.output.shape[-1], node.output.data_type.is_quantized
    activation = node.op.activation if isinstance(node.op, ops.Weighted) else IDENTITY
    bias = np.zeros(round_up(channels, SLACK) + SLACK, np.int32 if quantized else np.float32)
    scales = np.zeros(len(bias), np.float32)
    if len(node.inputs) > 2 and node.inputs[2] is not None:
        bias[:channels] = node.inputs[2].read()
    if not quantized:
        return Epilogue(bias.view(np.uint8), scales, *clamp_or_function(activation), residual)
    rule = product_rule(node.operands[0].info, node.operands[1].info, node.output.info, activation)
    bias[:channels] += np.asarray(correction).astype(np.int32)
    scales[:channels] = rule.scales
    return Epilogue(reorder(bias).view(np.uint8), reorder(scales), rule.centred_bounds)
