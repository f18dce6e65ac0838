"""Writes a network with its layers' present weights: in float, or with some tensors and weights rounded."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import NodeProto

from .coverage import Coverage
from .layers import Layer
from .network import Network


class Rewriting:
    """As it stands, it keeps everything in float. A subclass says how weights are stored and tensors are rounded."""

    def __init__(self, network: Network, layers: Sequence[Layer], coverage: Coverage | None = None) -> None:
        self.source, self.target = network, network.without_nodes()
        self._layers, self._coverage = layers, coverage or Coverage()

    def operands(self, layer: Layer) -> tuple[str, str | None]:
        """The names of its weights and its bias."""
        add = self.target.add_constant
        return add(layer.as_stored(layer.filters)), None if layer.bias is None else add(layer.bias.astype(np.float32))

    def round(self, tensor: str, source: str, result: str) -> None:
        """Add the nodes that make `result` of `source`, in the range of `tensor`."""
        raise NotImplementedError

    def add_node(self, node: NodeProto, inputs: Sequence[str]) -> None:
        self.target.add_copy(node, inputs)

    def write(self) -> Network:
        layers, biases = {layer.result: layer for layer in self._layers}, dict[str, str]()
        rounded = {name: name for name in self._coverage.results}
        for node in self.source.nodes:
            inputs = list(node.input)
            # A tensor that is computed in float stays so for its other readers.
            for position, name in enumerate(self._coverage.operands.get(node.output[0], ())):
                if name not in rounded:
                    rounded[name] = self.target.new_name()
                    self.round(name, name, rounded[name])
                inputs[position] = rounded[name]
            if layer := layers.get(node.output[0]):
                weights, bias = self.operands(layer)
                inputs[1:] = [weights, bias] if bias and not layer.adder else [weights]
                if bias and layer.adder:
                    biases[layer.adder.output[0]] = bias
            elif node.output[0] in biases:
                inputs[1] = biases[node.output[0]]
            self.add_node(node, inputs)
            outputs = self.target.nodes[-1].output
            for position, name in enumerate(node.output):
                if name in self._coverage.results:
                    outputs[position] = self.target.new_name()
                    self.round(name, outputs[position], name)
        return self.target
