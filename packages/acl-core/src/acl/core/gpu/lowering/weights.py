"""The `params` buffer of a weighted layer: bias, scales and weights, the last as [batch][K][N rounded up to 4]."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from ...activation import IDENTITY
from ...geometry import round_up
from ...ir.constant import Constant
from ...ir.program import Node
from ...numerics.quantized import Requantization, centred, product_rule
from ...numerics.winograd import FILTER_TRANSFORMS
from ...types import Array
from ..driver.launch import Element, Slot
from .problem import Problem
from .recorder import Recorder, zero_point


def rule_of(node: Node) -> Requantization | None:
    source, weights = node.operands[:2]
    if not source.data_type.is_quantized:
        return None
    return product_rule(source.info, weights.info, node.output.info, node.op.epilogue or IDENTITY)


class Packing(NamedTuple):
    """How a constant becomes a buffer. `form` tells the result from any other that is made of the same constant."""

    constant: Constant
    form: Hashable
    pack: Callable[[Array], Array]


def params_of(
    recorder: Recorder, node: Node, form: Hashable, arrange: Callable[[Array], Array], groups: int = 1
) -> Slot:
    return recorder.packed(*_packing(node, form, arrange, groups))


def word_params(recorder: Recorder, node: Node, groups: int) -> Slot:
    """With four terms' weights in each word. The input is not centred, so the bias takes its zero point's share."""
    constant, form, pack = _packing(node, "words", lambda filters: by_groups(filters, groups), groups)
    zero, channels = zero_point(node.source.info), round_up(int(node.output.shape[-1]) // groups, 4)

    def in_words(stored: Array) -> Array:
        head, matrices = np.split(pack(stored), [8 * groups * channels])
        quads = matrices.view(np.int16).reshape(groups, -1, 4, channels)
        head.view(np.int32)[: groups * channels] -= zero * quads.sum((1, 2), np.int32).ravel()
        return np.concatenate([head, quads.swapaxes(2, 3).astype(np.int8, order="C").view(np.uint8).ravel()])

    return recorder.packed(constant, (form, zero), in_words)


def fed_params(recorder: Recorder, node: Node, problem: Problem, winograd: int = 0) -> Slot:
    """Packed by a launch on every run, for float weights or a bias that are not constant."""
    weights, bias = node.operand("weights"), node.optional("bias")
    padded, taps = round_up(problem.n, 4), math.prod(problem.kernel)
    terms = taps if problem.depthwise else problem.c if winograd else problem.k
    matrices = (winograd + 2) ** 2 if winograd else problem.batches
    packed = Element.F32 if winograd else Element.of(weights.info.dtype)
    channels = problem.batches * padded
    params = recorder.scratch(8 * channels + matrices * terms * padded * packed.size)
    constants = {
        "SRC_T": Element.of(weights.info.dtype),
        "DST_T": packed,
        "BIAS_T": Element.of((bias or weights).info.dtype),
        "HAS_BIAS": bias is not None,
        "WINOGRAD": bool(winograd),
    }
    steps = (1, problem.n) if problem.depthwise else (problem.k, 1)
    arguments = {"N": problem.n, "NP": padded, "K": terms, "WEIGHTS_AT": 2 * channels}
    slots = {
        "src": recorder.slot(weights),
        "bias": None if bias is None else recorder.slot(bias),
        "transform": recorder.table(_filter_transform(winograd)) if winograd else None,
        "dst": params,
    }
    arguments |= zip(("FILTER_STEP", "TERM_STEP"), steps)
    recorder.add_flat("pack_filters", constants, arguments, slots, matrices * terms * padded // 4)
    return params


def separable_params(recorder: Recorder, depthwise: Node, pointwise: Node) -> tuple[Slot, int]:
    """The 1x1 convolution's params followed by the depthwise layer's, and the word at which those start."""
    first, second = _packing(depthwise, "depthwise", by_taps), _packing(pointwise, "product", by_groups)
    weights = pointwise.operands[1].info
    start = round_up(weights.shape[0], 4) * (8 + weights.shape[3] * max(2, weights.dtype.itemsize))

    def pack(stored: Array) -> Array:
        return np.concatenate([second.pack(stored), first.pack(first.constant.read())])

    return recorder.packed(second.constant, (second.form, first.constant.key, first.form), pack), start // 4


def _packing(node: Node, form: Hashable, arrange: Callable[[Array], Array], groups: int = 1) -> Packing:
    """`arrange` gives [batch][K][N]. Each of the `groups` has the bias and scales of its filters."""
    _, weights, bias, _ = node.inputs
    assert weights is not None
    assert weights.constant is not None
    rule, filters = rule_of(node), int(node.output.shape[-1])

    def per_channel(values: Array) -> Array:
        grouped = np.broadcast_to(values, filters).reshape(groups, -1)
        return np.pad(grouped, ((0, 0), (0, -grouped.shape[1] % 4)))

    def pack(stored: Array) -> Array:
        matrices = arrange(stored if rule is None else centred(stored, weights.info, np.int16))
        biases = np.asarray(0 if bias is None else bias.read(), np.float32 if rule is None else np.int32)
        scales = np.ones(1, np.float32) if rule is None else rule.scales
        head = np.frombuffer(per_channel(biases).tobytes() + per_channel(scales).tobytes(), np.uint8)
        batches, k, n = matrices.shape
        packed = np.zeros(head.size + batches * k * round_up(n, 4) * matrices.itemsize, np.uint8)
        packed[: head.size] = head
        packed[head.size :].view(matrices.dtype).reshape(batches, k, -1)[:, :, :n] = matrices
        return packed

    bias_key = None if bias is None or bias.constant is None else bias.constant.key
    scale_key = None if rule is None else rule.scales.tobytes()
    return Packing(weights.constant, (form, groups, weights.info, bias_key, scale_key), pack)


def by_groups(filters: Array, groups: int = 1) -> Array:
    """From filters on the first axis."""
    return filters.reshape(groups, len(filters) // groups, -1).transpose(0, 2, 1)


def by_taps(depthwise: Array) -> Array:
    return depthwise.reshape(1, -1, depthwise.shape[2])


def winograd_filters(ohwi: Array, tile: int) -> Array:
    taps = ohwi.transpose(1, 2, 3, 0).astype(np.float32, order="C").reshape(9, -1)
    with np.errstate(all="ignore"):
        return np.asarray(_filter_transform(tile) @ taps).reshape(-1, ohwi.shape[3], ohwi.shape[0])


def _filter_transform(tile: int) -> Array:
    return np.kron(FILTER_TRANSFORMS[tile], FILTER_TRANSFORMS[tile]).astype(np.float32)
