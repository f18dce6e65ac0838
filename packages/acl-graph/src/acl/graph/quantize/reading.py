"""Brings a float ONNX file into the form that the quantizer starts from."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import onnx
import onnx.inliner
import onnx.version_converter

from acl.core import UnsupportedError
from acl.core.errors import printable

from ..loading import load
from .network import Network, attribute, graphs_in, kind_of
from .statistics import Feed

_QUANTIZED = {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "QLinearConv", "MatMulNBits"}
# What exporters leave between a layer and its stored weights. None of these makes a constant much larger.
_FOLDED = {"Constant", "Identity", "Cast", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Slice", "Split"}


def read_network(content: bytes, external: Mapping[str, bytes], least_opset: int, feed: Feed | None) -> Network:
    """`content` is a file that acl loads, `external` holds the files that it names, and `feed` is any sample."""
    model = onnx.ModelProto.FromString(content)
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    if found := {node.op_type for graph in graphs_in(model.graph) for node in graph.node} & _QUANTIZED:
        raise UnsupportedError(f"the model is quantized already: it has {', '.join(sorted(found))}")
    _embed(model, external)
    network = Network(_upgraded(model, least_opset, feed))
    _fold_constants(network)
    network.drop_unused_nodes()
    return network


def _embed(model: onnx.ModelProto, external: Mapping[str, bytes]) -> None:
    for graph in graphs_in(model.graph):
        for tensor in (*graph.initializer, *(each.t for node in graph.node for each in node.attribute)):
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                entries = {entry.key: entry.value for entry in tensor.external_data}
                size = np.prod(tensor.dims, dtype=int) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
                start = int(entries.get("offset") or 0)
                tensor.raw_data = external.get(entries["location"], b"")[
                    start : start + int(entries.get("length") or size)
                ]
                tensor.ClearField("external_data")
                tensor.ClearField("data_location")


def _upgraded(model: onnx.ModelProto, least_opset: int, feed: Feed | None) -> onnx.ModelProto:
    opset = next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), least_opset)
    if opset >= least_opset:
        return model
    if opset < 13 <= least_opset:
        _replace_dropped_resizes(model)
        if feed is not None:
            _name_last_axes(model, feed)
    try:
        converted = onnx.version_converter.convert_version(model, least_opset)
    except Exception as error:  # its C++ code reports with many types
        reason = printable(str(error))
        raise UnsupportedError(
            f"this needs opset {least_opset}, but onnx cannot convert opset {opset}: {reason}"
        ) from None
    model.graph.CopyFrom(converted.graph)  # the converter drops some of the model's own fields
    model.ClearField("opset_import")
    model.opset_import.extend(converted.opset_import)
    return model


def _replace_dropped_resizes(model: onnx.ModelProto) -> None:
    """Opset 13 lacks TensorFlow's nearest mode. Its floor of x + 0.5 is the usual mode's x, with halves rounded up."""
    for node in (node for graph in graphs_in(model.graph) for node in graph.node if kind_of(node) == "Resize"):
        settings = {each.name: each for each in node.attribute}
        places, rounding = settings.get("coordinate_transformation_mode"), settings.get("nearest_mode")
        is_nearest = attribute(node, "mode", b"nearest") == b"nearest"
        if is_nearest and places and rounding and (places.s, rounding.s) == (b"tf_half_pixel_for_nn", b"floor"):
            places.s, rounding.s = b"half_pixel", b"round_prefer_ceil"


def _name_last_axes(model: onnx.ModelProto, feed: Feed) -> None:
    """Unless it knows a softmax's axis to be the last, the converter adds reshapes, which hide attention."""
    axes = [(node, each) for node in model.graph.node if kind_of(node) == "Softmax" for each in node.attribute]
    if axes:
        with load(model.SerializeToString(), outputs=[node.output[0] for node, _ in axes]) as probe:
            for (_, axis), result in zip(axes, probe.run(feed)):
                axis.i = -1 if axis.i == result.ndim - 1 else axis.i


def _fold_constants(network: Network) -> None:
    known, folded = set(network.constants), []
    for node in network.nodes:
        if kind_of(node) in _FOLDED and known.issuperset(filter(None, node.input)):
            known.update(node.output)
            folded += node.output
    if not folded:
        return
    alone = network.without_nodes()
    alone.nodes = network.nodes
    alone.shell.graph.ClearField("input")
    with alone.load(folded) as model:
        arrays = dict(zip(folded, model.run([])))
    for node in list(network.nodes):
        # NumPy has no types of its own for the narrower ones.
        if all(name in arrays and arrays[name].dtype in (np.float32, np.int64) for name in node.output):
            network.constants.update({name: arrays[name] for name in node.output})
    network.nodes = [node for node in network.nodes if not network.constants.keys() >= set(node.output)]
