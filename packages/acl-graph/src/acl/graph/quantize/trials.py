"""Measures what rounding any one tensor, or any one layer's weights, does to the model's outputs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from acl.core.types import Array

from .coverage import Coverage
from .layers import Layer
from .network import Network, kind_of
from .noise import Noise
from .rewriting import Rewriting
from .rounding import Range
from .statistics import Feed

# After these, the least change can give other elements or another shape.
_DECISIONS = {"ArgMax", "ArgMin", "TopK", "NonMaxSuppression", "NonZero", "Compress"}
_UNROUNDED = 2.0**40, 2.0**-40, -np.inf, np.inf


class _Trials(Rewriting):
    """One float model in which what is tried is an input, so that a trial is a run and not a new model."""

    def __init__(
        self, network: Network, layers: Sequence[Layer], feeds: Sequence[Feed], coverage: Coverage | None = None
    ) -> None:
        super().__init__(network, layers, coverage)
        self._feeds = feeds
        self._exact: Feed = {}
        self._inputs_of: dict[str | Layer, list[str]] = {}
        self._model = self.write().load(_judged_tensors(network, layers))
        self._expected = [self._model.run(feed | self._exact) for feed in feeds]

    def close(self) -> None:
        self._model.close()

    def _add_inputs(self, owner: str | Layer, arrays: Sequence[Array]) -> list[str]:
        self._inputs_of[owner] = [self.target.add_input(array.shape) for array in arrays]
        self._exact.update(zip(self._inputs_of[owner], arrays))
        return self._inputs_of[owner]

    def _noise(self, changes: Feed) -> float:
        """Its power over the signal's, as the mean of the outputs."""
        noises = [Noise() for _ in self._model.outputs]
        for feed, expected in zip(self._feeds, self._expected):
            for noise, exact, result in zip(noises, expected, self._model.run(feed | self._exact | changes)):
                noise.add(exact, result)
        return float(np.mean([min(noise.share, 1) for noise in noises]))


class WeightTrials(_Trials):
    def operands(self, layer: Layer) -> tuple[str, str | None]:
        weights, *bias = self._add_inputs(layer, _arrays(layer, layer.filters, layer.bias))
        return weights, bias[0] if bias else None

    def noise(self, layer: Layer, filters: Array, bias: Array | None) -> float:
        return self._noise(dict(zip(self._inputs_of[layer], _arrays(layer, filters, bias))))


class RangeTrials(_Trials):
    def round(self, tensor: str, source: str, result: str) -> None:
        add = self.target.add_node
        inverse, scale, low, high = self._add_inputs(tensor, [np.array(each, np.float32) for each in _UNROUNDED])
        add("Mul", add("Min", add("Max", add("Round", add("Mul", source, inverse)), low), high), scale, output=result)

    def noise(self, tensors: Sequence[str], tried: Range) -> float:
        numbers = 1 / tried.scale, tried.scale, -tried.zero_point, 255 - tried.zero_point
        arrays = [np.array(number, np.float32) for number in numbers]
        return self._noise({name: array for each in tensors for name, array in zip(self._inputs_of[each], arrays)})


def _arrays(layer: Layer, filters: Array, bias: Array | None) -> list[Array]:
    return [np.ascontiguousarray(each, np.float32) for each in (layer.as_stored(filters), bias) if each is not None]


def _judged_tensors(network: Network, layers: Sequence[Layer]) -> list[str]:
    """The outputs or, for those that follow from a choice such as a detector's, what that is made from."""
    affected, decided, judged = {layer.result for layer in layers}, set[str](), []
    for node in network.nodes:
        if decided.intersection(node.input):
            judged += [name for name in node.input if name in affected and name not in decided]
            decided.update(node.output)
        elif kind_of(node) in _DECISIONS and affected.intersection(node.input):
            judged += [name for name in node.input if name in affected]
            decided.update(node.output)
        elif affected.intersection(node.input) and kind_of(node) not in ("Shape", "Size"):
            affected.update(node.output)
    return list(dict.fromkeys(judged + [name for name in network.outputs if name not in decided]))
