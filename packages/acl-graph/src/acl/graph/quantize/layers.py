"""The nodes that multiply by constant weights, in one form."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from acl.core.types import Array, Shape

from .network import Network, attribute, kind_of, sole_reader

_PER_CHANNEL = {"Add", "Sub", "Mul", "Div"}


@dataclass(eq=False)
class Layer:
    """The quantizer changes `filters` and `bias`, and not the constants that the node names."""

    node: NodeProto
    name: str
    filters: Array  # (groups, filters of a group, channels of a group, taps)
    bias: Array | None
    shape: Shape  # of the weights in the file
    filter_axis: int  # there
    adder: NodeProto | None = None  # the Add that holds a MatMul's bias
    gains: Array | float = 1.0  # what each filter's result is multiplied by on its way to that Add
    is_tied: bool = False  # whether others have the same weights, which are stored once if they are rounded alike

    @property
    def source(self) -> str:
        return str(self.node.input[0])

    @property
    def result(self) -> str:
        return str(self.node.output[0])

    @property
    def is_dense(self) -> bool:
        return self.node.op_type in ("MatMul", "Gemm")

    @property
    def channel_axis(self) -> int:
        return -1 if self.is_dense else 1

    @property
    def count(self) -> int:
        return int(self.shape[self.filter_axis])

    def as_stored(self, filters: Array) -> Array:
        """From the shape of `filters` to the file's."""
        rows = filters.reshape(self.count, *filters.shape[2:])
        return (rows.swapaxes(0, 1) if self.filter_axis else rows).reshape(self.shape)

    def along_channels(self, numbers: Array) -> Array:
        """Shaped to broadcast over the layer's input or result."""
        return numbers.astype(np.float32).reshape(-1, *[1] * (len(self.shape) - 2))

    def scale_filters(self, factors: Array) -> None:
        self.filters = self.filters * factors.astype(np.float32).reshape(len(self.filters), -1, 1, 1)
        if self.bias is not None and self.adder is None:
            self.bias = self.bias * factors

    def scale_channels(self, factors: Array) -> None:
        self.filters = self.filters * factors.astype(np.float32).reshape(len(self.filters), 1, -1, 1)


def find_layers(network: Network) -> list[Layer]:
    """Also folds into each one the batch norms, and the constant factors and terms, that follow it."""
    layers = [layer for node in network.nodes if (layer := _layer_of(network, node))]
    readers, absorbed = network.readers(), set()
    uses = Counter(layer.node.input[1] for layer in layers)
    for layer in layers:
        layer.is_tied = uses[layer.node.input[1]] > 1
        while (reader := sole_reader(readers, layer.result)) and (line := _as_line(network, layer, reader)):
            factors, terms = line
            if layer.node.op_type == "MatMul":
                if reader.op_type == "Add":
                    layer.adder, layer.bias = reader, terms
                    reader.input[:] = sorted(reader.input, key=layer.result.__ne__)
                break
            layer.scale_filters(factors)
            layer.bias = terms if layer.bias is None else layer.bias + terms
            layer.node.output[0] = reader.output[0]
            absorbed.add(id(reader))
    network.nodes = [node for node in network.nodes if id(node) not in absorbed]
    return layers


def _layer_of(network: Network, node: NodeProto) -> Layer | None:
    kind = kind_of(node)
    if kind not in ("Conv", "ConvTranspose", "Gemm", "MatMul") or node.input[0] in network.constants:
        return None
    weights, groups = network.floats(node.input[1]), attribute(node, "group", 1)
    if weights is None or not weights.size or (weights.ndim != 2 and not kind.startswith("Conv")):
        return None
    # A scale for each filter needs an axis that runs over all of them.
    if attribute(node, "transA") or (kind == "ConvTranspose" and groups > 1):
        return None
    axis = 0 if kind == "Conv" or attribute(node, "transB") else 1
    count, bias = weights.shape[axis], None
    if len(node.input) > 2 and node.input[2]:
        addend = network.floats(node.input[2])
        if addend is None or (addend.size != 1 and addend.shape not in ((count,), (1, count))):
            return None
        bias = np.broadcast_to(addend.ravel(), count).astype(np.float64) * attribute(node, "beta", 1)
    rows = weights.swapaxes(0, axis) * np.float32(attribute(node, "alpha", 1))
    for each in [each for each in node.attribute if each.name in ("alpha", "beta")]:
        node.attribute.remove(each)
    filters = np.ascontiguousarray(rows.reshape(groups, count // groups, rows.shape[1], -1))
    return Layer(node, node.name or node.output[0], filters, bias, weights.shape, axis)


def _as_line(network: Network, layer: Layer, node: NodeProto) -> tuple[Array, Array] | None:
    """The factor and the term for each filter, if that is all that `node` does to the layer's result."""
    kind, constants = kind_of(node), [network.floats(name) for name in node.input if name != layer.result]
    numbers = [array.astype(np.float64) for array in constants if array is not None]
    if kind == "BatchNormalization" and len(numbers) == 4 and len(node.output) == 1 and layer.node.op_type != "MatMul":
        scale, shift, mean, variance = numbers
        factors = scale / np.sqrt(variance + attribute(node, "epsilon", 1e-5))
        return factors, shift - mean * factors
    if kind not in _PER_CHANNEL or len(numbers) != 1 or (kind in ("Sub", "Div") and node.input[0] != layer.result):
        return None
    [operand], ones = numbers, np.ones(layer.count)
    vector = layer.along_channels(ones).shape
    most_axes = 1 if layer.node.op_type == "MatMul" else len(layer.shape)  # its result may be a vector
    if operand.ndim > most_axes or (operand.size != 1 and operand.shape not in (vector, (1, *vector))):
        return None
    values = operand.ravel() * ones
    if not np.isfinite(values).all() or (kind == "Div" and not values.all()):
        return None
    if kind in ("Add", "Sub"):
        return ones, values if kind == "Add" else -values
    return values if kind == "Mul" else 1 / values, 0 * ones
