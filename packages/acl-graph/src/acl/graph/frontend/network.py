"""Turns a stream's layers into a graph."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TypedDict

from acl.core import AclError, ConvolutionMethod, DataLayout, ProgramBuilder, StateError, Value

from ..graph import Graph, Operation, TensorSpec
from ..model import Model, Source
from ..options import Options
from .base import Layer, Site
from .layers import InputLayer, OutputLayer

# Where the height or width is free, the layers are tried at two sizes. What differs between them is free too.
_TRIAL_SIDES = (256, 512)


class Entry(TypedDict):
    layer: Layer  # its name is also its output's
    inputs: list[str]
    layout: str
    target: str | None
    method: str | None


class Network(TypedDict):
    """A stream as it is pickled, with an array in place of each accessor."""

    name: str
    labels: tuple[str, ...] | None
    entries: list[Entry]


def model_of(network: Network, options: Options) -> Model:
    graph, with_arrays = graph_of(network)
    return Model(graph, options, Source("stream", with_arrays))


def graph_of(network: Network) -> tuple[Graph, Network]:
    """Also gives the network with its weights read."""
    entries = [entry.copy() for entry in network["entries"]]
    for entry in entries:
        entry["layer"] = copy.copy(entry["layer"])  # reading the weights changes it
    layers = [entry["layer"] for entry in entries]
    inputs = [layer for layer in layers if isinstance(layer, InputLayer)]
    outputs = [layer.name for layer in layers if isinstance(layer, OutputLayer)]
    if not outputs:
        raise StateError(f"stream {network['name']!r} has no OutputLayer")
    operations = tuple(_operation(entry) for entry in entries if entry["inputs"])
    trials = [_trace(inputs, operations, 1, _TRIAL_SIDES[0])]
    if any(_is_free(layer) for layer in inputs):
        trials.append(_trace(inputs, operations, 2, _TRIAL_SIDES[1]))

    def spec(name: str) -> TensorSpec:
        first, last = trials[0][name].info, trials[-1][name].info
        shape = tuple(extent if extent == other else None for extent, other in zip(first.shape, last.shape))
        return TensorSpec(name, shape, first.dtype, first.quantization)

    input_specs, output_specs = tuple(spec(layer.name) for layer in inputs), tuple(map(spec, outputs))
    labels = network["labels"]
    graph = Graph(network["name"], input_specs, output_specs, {}, operations, lambda: labels, {"format": "Stream"})
    return graph, {**network, "entries": entries}


def _is_free(layer: InputLayer) -> bool:
    return isinstance(layer.shape, Sequence) and None in layer.shape


def _operation(entry: Entry) -> Operation:
    layer, layout = entry["layer"], DataLayout(entry["layout"])
    method = ConvolutionMethod(entry["method"]) if entry["method"] else None
    kind = type(layer).__name__
    constants: dict[str, Value] = {}

    def lower(builder: ProgramBuilder, inputs: Sequence[Value | None]) -> list[Value]:
        try:
            return [layer._lower(Site(builder, layer, layout, method, constants), *inputs)]
        except AclError as error:
            raise error.in_node(layer.name, kind, "layer") from None

    return Operation(layer.name, kind, tuple(entry["inputs"]), (layer.name,), lower, entry["target"])


def _trace(inputs: Sequence[InputLayer], operations: Sequence[Operation], batch: int, side: int) -> dict[str, Value]:
    """Every layer's output. The first trace reads the weights."""
    builder = ProgramBuilder()
    values = {layer.name: builder.input(layer.name, layer._example(batch, side)) for layer in inputs}
    for operation in operations:
        builder.scope = operation.name
        assert callable(operation.lower)
        [values[operation.name]] = operation.lower(builder, [values[name] for name in operation.inputs])
    return values
