"""Finds, from samples, how each tensor and each layer's weights are best rounded."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from acl.core.types import Array

from .coverage import Coverage, Topology, range_groups
from .equalization import equalize, find_junctions, watched_tensors
from .layers import Layer
from .network import Network
from .progress import Progress
from .rewriting import Rewriting
from .rounding import Range, Rounded, least_error_range, round_filters
from .statistics import BIN_VALUES, Feed, Statistics, observe

_ELEMENT_WORK = 32  # reading or writing an element takes about as long as this many multiply-adds
_MOST_BIAS = 2**28  # in steps, which leaves an int32 sum room for the products
_MOST_ROOM = 2.0
_MOST_COMPENSATED = 4096  # channels, since their covariance takes the square of that


def _is_compensated(layer: Layer) -> bool:
    return not layer.is_tied and len(layer.filters) == 1 and layer.filters.shape[2] <= _MOST_COMPENSATED


class Calibration:
    """Equalizes the network, and then holds the range of each tensor that may be rounded."""

    def __init__(self, network: Network, layers: Sequence[Layer], feeds: Sequence[Feed], progress: Progress) -> None:
        self.network, self.layers, self.feeds = network, layers, feeds
        if junctions := find_junctions(network, layers):
            seen = watched_tensors(junctions)
            observe(Rewriting(network, layers).write(), seen, feeds, progress.part(0.3))
            equalize(network, junctions, seen)
        for layer in layers:
            if layer.bias is None and layer.node.op_type != "MatMul":
                layer.bias = np.zeros(layer.count)
        self.topology = Topology(network)
        self._clipped = {node.output[0] for node in network.nodes if node.op_type == "Clip"}
        self.whole = self.topology.cover(layers)
        self._seen = {name: Statistics() for name in self.whole.tensors}
        for layer in sorted(layers, key=_is_compensated):
            self._seen[layer.source] = Statistics(layer.channel_axis, with_covariance=_is_compensated(layer))
        observe(Rewriting(network, layers).write(), self._seen, feeds, progress.part(0.5))
        spans = {name: each.range.high - each.range.low for name, each in self._seen.items()}
        self._leaders = range_groups(self.whole, spans)
        self.ranges = {leader: self._least_error_range(leader) for leader in dict.fromkeys(self._leaders.values())}
        self.work = {layer: self._work_of(layer) for layer in layers}
        self.weights = {layer: self._round_weights(layer) for layer in progress.part(0.2).over(layers)}

    def range_of(self, tensor: str) -> Range:
        return self.ranges[self._leaders[tensor]]

    def _round_weights(self, layer: Layer) -> tuple[Rounded, Array | None]:
        """Its rounded filters, and its bias less the mean of the error that they cause."""
        source, groups = self._seen[layer.source], len(layer.filters)
        least: Array | float = 0
        if layer.bias is not None and not layer.adder:
            least = (abs(layer.bias) / self.range_of(layer.source).scale / _MOST_BIAS).reshape(groups, -1, 1, 1)
        is_known = source.axis == layer.channel_axis  # two layers may take different axes of one tensor for channels
        rounded = round_filters(
            layer.filters, least, source.covariance if is_known and _is_compensated(layer) else None
        )
        # A transposed convolution's taps reach different pixels.
        if layer.bias is None or layer.node.op_type == "ConvTranspose" or not is_known:
            return rounded, layer.bias
        errors = (rounded.real - layer.filters).sum(axis=3)
        means = np.broadcast_to(source.means, groups * errors.shape[2]).reshape(groups, -1)
        return rounded, layer.bias - layer.gains * np.einsum("gfc,gc->gf", errors, means).ravel()

    def members(self, leader: str) -> list[str]:
        return [name for name, each in self._leaders.items() if each == leader]

    def widest_range(self, leader: str) -> Range:
        lows, highs = zip(*(self._seen[name].range for name in self.members(leader)))
        return Range(min(lows), max(highs))

    def roomy_range(self, leader: str) -> Range:
        """What other inputs may reach: as far beyond the samples as the farthest of those lies beyond the usual one."""
        members, widest = self.members(leader), self.widest_range(leader)
        if self._clipped.intersection(members):
            return widest
        usual = np.abs([self._seen[name].usual_range for name in members]).max(axis=0)
        growths = np.minimum(np.abs(widest) / np.maximum(usual, 1e-30), _MOST_ROOM)
        return Range(*(growths * widest).tolist())

    def _least_error_range(self, leader: str) -> Range:
        counts = np.sum([self._seen[name].histogram for name in self.members(leader)], axis=0)
        whole = self.widest_range(leader)
        return least_error_range(BIN_VALUES[counts > 0].astype(np.float64).clip(*whole), counts[counts > 0], whole)

    def rounding_points(self, coverage: Coverage) -> list[str]:
        """The tensors in which rounding changes something."""
        leaders = self._leaders
        exact = {name for name, parts in coverage.copies() if all(leaders[part] == leaders[name] for part in parts)}
        return [name for name in coverage.tensors if name not in exact]

    def _work_of(self, layer: Layer) -> float:
        source, result = (self._seen[name].size for name in (layer.source, *self.topology.results_of(layer.node)))
        products = layer.filters.size / layer.count * result
        return (products + _ELEMENT_WORK * (source + result)) / len(self.feeds)
