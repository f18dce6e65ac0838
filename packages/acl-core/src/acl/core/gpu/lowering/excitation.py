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
from .choices import keep_near, power_of_two_from, typical
from .problem import has_fed_weights
from .recorder import Recorder, activation_numbers

_MOST_WEIGHTS = 2**17  # of the first layer, which every group computes for itself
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
    hidden = round_up(layers[0].output.shape[-1], 4)
    fits = channels * hidden <= _MOST_WEIGHTS and 16 * (_vector_quads(channels, hidden) + 256) <= limits.local_bytes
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

    def chunk_for(parts: int) -> int:
        wanted = min(parts, ceil_div(4 * limits.compute_units, estimate(images) * strips))
        down = group // across
        return min(round_up(ceil_div(typical(pixels), wanted), 4 * down), _STRETCH * down)

    constants = {"SRC_T": Element.of(image.info.dtype), "WG": group}
    sizes = {"PIXELS": pixels, "C": channels, "ACROSS": across, "CHUNK": chunk_for(_MOST_PARTS)}
    summed = ceil_div(pixels, sizes["CHUNK"])
    source, sums = recorder.slot(image), recorder.scratch(4 * images * summed * channels)
    recorder.add("squeeze", constants, sizes, {"src": source, "dst": sums}, (images * summed * strips, 1, 1))

    formulas, arguments = activation_numbers(product.op.activation)
    slots = {"src": source, "sums": sums, "dst": recorder.slot(product.output)}
    for name, layer in ("FIRST", first), ("SECOND", second):
        formula, parameters = activation_numbers(layer.op.activation)
        formulas[name] = formula["ACTIVATION"]
        arguments |= {f"{name}_A": parameters["ACT_A"], f"{name}_B": parameters["ACT_B"]}
        slots[name.lower()] = weights.params_of(recorder, layer, "product", weights.by_groups)
    # A group should have about as many elements to scale as it has weights to read, unless units would be idle.
    worth = typical(pixels) * 4 * across // (channels * hidden)
    sizes["CHUNK"] = chunk_for(max(1, worth, limits.compute_units // (estimate(images) * strips)))
    sizes |= {"SUMMED": summed, "R": hidden, "RP": round_up(hidden, 4)}
    grid = images * ceil_div(pixels, sizes["CHUNK"]) * strips, 1, 1
    vectors = {"VECTOR_QUADS": _vector_quads(channels, sizes["RP"])}
    recorder.add("excite", {**constants, **formulas, **vectors}, {**sizes, **arguments}, slots, grid)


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


def _vector_quads(channels: int, hidden: int) -> int:
    """Rounded up, so that layers share their compiled kernel."""
    return max(512, power_of_two_from((channels + hidden) // 4 + _MOST_ACROSS))
