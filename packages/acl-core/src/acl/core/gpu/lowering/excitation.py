"""Squeeze-and-excite in two launches: a mean over the pixels, two small layers, and a product with the image."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ... import ops
from ...geometry import ceil_div, round_up
from ...ir.program import Node, Value
from ...sizes import estimate, is_free, surely_equal
from ..driver.device import Limits
from ..driver.launch import Element
from . import weights
from .choices import keep_near, typical
from .problem import has_fed_weights
from .recorder import Recorder, activation_numbers

_MOST_HIDDEN = 1024  # results of the first layer, which every group holds
_MOST_ACROSS = 32
_MOST_PARTS = 64
_STRETCH = 512  # the most pixels that one item takes


def nodes_before(product: Node, private: Callable[[Value], Node | None], limits: Limits) -> list[Node] | None:
    """The block's other nodes, if it ends in `product`. `private` gives the writer of a value with one reader."""
    if not (isinstance(product.op, ops.Binary) and product.op.kind is ops.BinaryKind.MUL):
        return None
    image, gates = product.operands
    image, gates = (image, gates) if surely_equal(image.shape, product.output.shape) else (gates, image)
    if not (image.data_type.is_float and image.info.rank == 4 and surely_equal(image.shape, product.output.shape)):
        return None
    images, *_, channels = image.shape
    if is_free(channels) or channels % 4 or not surely_equal(gates.shape, (images, 1, 1, channels)):
        return None
    nodes: list[Node] = []
    while (node := private(gates)) and (isinstance(node.op, ops.Reshape) or _is_small_layer(node, images)):
        nodes.insert(0, node)
        gates = node.source
    layers = _layers(nodes)
    if not (node and isinstance(node.op, ops.Reduce) and node.source is image and len(layers) == 2):
        return None
    fits = layers[0].output.shape[-1] <= _MOST_HIDDEN and limits.local_bytes >= 4 * _MOST_HIDDEN + 16 * (
        _MOST_ACROSS + 256
    )
    is_mean = node.op.kind is ops.ReduceKind.MEAN and sorted(node.op.axes) == [1, 2]
    return [node, *nodes] if fits and is_mean else None


def squeeze_and_excite(recorder: Recorder, product: Node[ops.Binary], before: Sequence[Node]) -> None:
    image, (first, second), limits = before[0].source, _layers(before), recorder.limits
    images, pixels, channels = image.shape[0], math.prod(image.shape[1:3]), image.shape[3]
    hidden = first.output.shape[-1]
    group = min(256, 1 << limits.group_size.bit_length() - 1) if limits.is_gpu else recorder.group_size
    strips = ceil_div(channels // 4, min(_MOST_ACROSS, group))
    across = ceil_div(channels // 4, strips)
    keep_near(pixels)

    # A group should have about as many pixels as it has weights for each channel, unless units would be idle.
    busy, down = ceil_div(limits.compute_units, estimate(images) * strips), group // across
    parts = min(_MOST_PARTS, max(busy, min(4 * busy, typical(pixels) // hidden)))
    chunk = min(round_up(ceil_div(typical(pixels), parts), 4 * down), _STRETCH * down)
    summed, padded = ceil_div(pixels, chunk) * strips, round_up(hidden, 4)
    constants = {"SRC_T": Element.of(image.info.dtype), "WG": group, "MOST_ACROSS": _MOST_ACROSS}
    sizes = {"PIXELS": pixels, "C": channels, "ACROSS": across, "CHUNK": chunk, "RP": padded}
    source, sums, grid = recorder.slot(image), recorder.scratch(4 * images * summed * padded), (images * summed, 1, 1)
    params = [weights.params_of(recorder, layer, "product", weights.by_groups) for layer in (first, second)]
    slots = {"src": source, "params": params[0], "dst": sums}
    recorder.add("squeeze", constants, {**sizes, "WEIGHTS_AT": 2 * padded}, slots, grid)

    formulas, arguments = activation_numbers(product.op.activation)
    for name, layer in ("FIRST", first), ("SECOND", second):
        formula, parameters = activation_numbers(layer.op.activation)
        formulas[name] = formula["ACTIVATION"]
        arguments |= {f"{name}_A": parameters["ACT_A"], f"{name}_B": parameters["ACT_B"]}
    arguments |= {**sizes, "SUMMED": summed, "R": hidden, "WEIGHTS_AT": 2 * channels}
    slots = {"src": source, "sums": sums, "first": params[0], "params": params[1], "dst": recorder.slot(product.output)}
    recorder.add("excite", {**constants, **formulas, "MOST_HIDDEN": _MOST_HIDDEN}, arguments, slots, grid)


def _layers(nodes: Sequence[Node]) -> list[Node[ops.Weighted]]:
    return [node for node in nodes if isinstance(node.op, ops.Weighted)]  # type: ignore[misc]


def _is_small_layer(node: Node, images: int) -> bool:
    """Whether it multiplies one vector for each image by constant weights."""
    if not isinstance(node.op, ops.Conv2D | ops.Dense) or has_fed_weights(node) or node.optional("residual"):
        return False
    if isinstance(node.op, ops.Conv2D) and (node.op.method or not surely_equal(node.op.padding, ((0, 0), (0, 0)))):
        return False
    filters, inputs = node.output.shape[-1], node.source.shape[-1]
    sizes = node.source.info.size, node.output.info.size, node.operand("weights").info.size
    return surely_equal(sizes, (images * inputs, images * filters, filters * inputs))
