"""Evens out the ranges of a tensor's channels, by moving a factor for each one between the layers on its two sides.

Nagel et al. (arXiv 1906.04721) balance the two layers' weights. Here each filter has a scale of its own, so the factors
balance the rounding of the tensor against that of the weights that read it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from onnx import NodeProto, helper

from acl.core.types import Array

from .layers import Layer
from .network import Network, kind_of
from .statistics import Statistics

# Nodes that a positive factor for each channel of their first operand passes through.
_ELEMENTWISE = {"Relu", "LeakyRelu", "PRelu", "Identity"}
_SPATIAL = {"MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"}
_POWERS = 0.25, 0.5, 0.75
_LEAST_SPAN = 1 / 128  # of the widest channel's
_WORTH_A_NODE = 2.0  # by how much the noise must fall to justify a Mul


@dataclass(eq=False)
class Junction:
    """Tensors that share their channels' factors. On a side without layers, a new Mul takes the factors."""

    tensors: list[str]
    writers: list[Layer] = field(default_factory=list)
    readers: list[Layer] = field(default_factory=list)

    @property
    def layers(self) -> list[Layer]:
        return self.writers + self.readers


def find_junctions(network: Network, layers: Sequence[Layer]) -> list[Junction]:
    by_result, readers = {layer.result: layer for layer in layers}, network.readers()
    writers = {name: node for node in network.nodes for name in node.output}
    junctions: list[Junction] = []
    taken: set[str] = set()
    for layer in layers:
        if layer.result not in taken and (junction := _closed_junction(layer, by_result, writers, readers)):
            junctions.append(junction)
            taken.update(junction.tensors)
    # Beside a dense layer a Mul costs little, and there a few channels are often far wider than the others.
    dense = [layer for layer in layers if layer.is_dense]
    for name in dict.fromkeys(layer.source for layer in dense if layer.source not in taken):
        junctions.append(Junction([name], readers=[layer for layer in dense if layer.source == name]))
    junctions += [Junction([layer.result], [layer]) for layer in dense if layer.result not in taken]
    return [each for each in junctions if not any(layer.is_tied for layer in each.layers)]


def _closed_junction(
    first: Layer,
    by_result: Mapping[str, Layer],
    writers: Mapping[str, NodeProto],
    readers: Mapping[str, list[NodeProto | None]],
) -> Junction | None:
    """All that shares the factors of `first`'s result, if only layers write it and read it."""
    junction = Junction([first.result])

    def passes(node: NodeProto | None, name: str) -> bool:
        kind = kind_of(node) if node else ""
        if not (node and (kind == "Add" or kind in _ELEMENTWISE or (kind in _SPATIAL and not first.is_dense))):
            return False
        joined = [*(node.input if kind == "Add" else node.input[:1]), node.output[0]]
        junction.tensors += [each for each in dict.fromkeys(joined) if each not in junction.tensors]
        return name in joined

    for name in junction.tensors:  # which grows meanwhile
        if name in by_result:
            junction.writers.append(by_result[name])
        elif not passes(writers.get(name), name):
            return None
        for node in readers[name]:
            if node and node.output[0] in by_result:
                junction.readers.append(by_result[node.output[0]])
            elif not passes(node, name):
                return None
    # Otherwise an Add broadcasts, or the layers disagree about which axis the channels are on.
    forms = {(len(layer.shape), layer.count) for layer in junction.writers}
    forms |= {(len(layer.shape), layer.filters.shape[0] * layer.filters.shape[2]) for layer in junction.readers}
    return junction if len(forms) == 1 and junction.readers else None


def watched_tensors(junctions: Sequence[Junction]) -> dict[str, Statistics]:
    return {
        name: Statistics(each.layers[0].channel_axis)
        for each in junctions
        for name in _rounded_tensors(each) + [layer.result for layer in each.writers]
    }


def _rounded_tensors(junction: Junction) -> list[str]:
    return list(dict.fromkeys(layer.source for layer in junction.readers)) or junction.tensors


def equalize(network: Network, junctions: Sequence[Junction], statistics: Mapping[str, Statistics]) -> None:
    # All are chosen first, since applying them renames tensors.
    chosen = [(junction, _best_factors(junction, statistics)) for junction in junctions]
    for junction, factors in chosen:
        if factors is None:
            continue
        for layer in junction.writers:
            layer.scale_filters(1 / factors)
        for layer in junction.readers:
            layer.scale_channels(factors)
        if not junction.writers:
            _divide_before(network, junction.readers, factors)
        elif not junction.readers:
            _multiply_after(network, junction.writers[0], factors)


def _best_factors(junction: Junction, statistics: Mapping[str, Statistics]) -> Array | None:
    """What to divide each channel by, unless that gains too little."""
    tensors = [statistics[name] for name in _rounded_tensors(junction)]
    spans = _spans(junction, statistics)
    if not spans.any():
        return None
    reach = np.ones_like(spans)
    if junction.readers:
        reach = np.max([abs(layer.filters).max(axis=(1, 3)).ravel() for layer in junction.readers], axis=0)
    spans, reach = (np.maximum(each / max(each.max(), 1e-30), _LEAST_SPAN) for each in (spans, reach))

    def noise(factors: Array) -> float:
        if not junction.readers:
            return float(_step(tensors[0], factors) ** 2 * np.square(factors).sum())
        return sum(_relative_noise(layer, statistics[layer.source], factors) for layer in junction.readers)

    best = min(_candidates(spans, reach), key=noise)
    gain = 1 if junction.readers and junction.writers else _WORTH_A_NODE
    return best / np.median(best) if noise(best) * gain < noise(np.ones_like(spans)) else None


def _spans(junction: Junction, statistics: Mapping[str, Statistics]) -> Array:
    """How far each channel can be expected to reach."""
    tensors = [statistics[name] for name in _rounded_tensors(junction)]
    if junction.layers[0].is_dense:
        # Only a channel that stands out in most samples counts. The others are such as the classes that they show.
        return np.asarray(np.max([each.usual_peaks for each in tensors], axis=0))
    # A channel that a ReLU all but shut off on the samples may well open on other inputs.
    results = [statistics[layer.result] for layer in junction.writers]
    peaks = [np.maximum(each.highs, -each.lows) for each in tensors]
    return np.asarray(np.max(peaks + [(each.highs - each.lows) / 2 for each in results], axis=0))


def _candidates(spans: Array, reach: Array) -> Iterator[Array]:
    for power in _POWERS:
        yield spans**power
        yield spans**power / reach ** (1 - power)
    yield np.maximum(spans, np.median(spans))


def _step(tensor: Statistics, factors: Array) -> float:
    return float((tensor.highs / factors).max() - (tensor.lows / factors).min()) / 255


def _relative_noise(layer: Layer, source: Statistics, factors: Array) -> float:
    """What rounding its input and its weights adds to the layer's result, in proportion to that result."""
    groups, _, _, taps = layer.filters.shape
    scaled = abs(layer.filters).max(axis=3) * factors.astype(np.float32).reshape(groups, 1, -1)
    energies = np.einsum("gfct,gfct->gc", layer.filters, layer.filters).ravel()
    of_input = _step(source, factors) ** 2 * (energies @ np.square(factors))
    variances = (source.variances / np.square(factors)).reshape(groups, -1).sum(axis=1)
    of_weights = np.square(scaled.max(axis=2) / 127).sum(axis=1) @ variances * taps
    return float((of_input + of_weights) / max(energies @ source.variances, 1e-30))


def _divide_before(network: Network, readers: Sequence[Layer], factors: Array) -> None:
    first, name = readers[0], network.new_name()
    _insert_mul(network, first.node, 0, first.source, first.along_channels(1 / factors), name)
    for layer in readers:
        layer.node.input[0] = name


def _multiply_after(network: Network, layer: Layer, factors: Array) -> None:
    result, layer.gains = layer.result, factors
    layer.node.output[0] = network.new_name()
    _insert_mul(network, layer.node, 1, layer.result, layer.along_channels(factors), result)


def _insert_mul(network: Network, beside: NodeProto, offset: int, source: str, factors: Array, result: str) -> None:
    position = next(index for index, node in enumerate(network.nodes) if node is beside)
    network.nodes.insert(position + offset, helper.make_node("Mul", [source, network.add_constant(factors)], [result]))
