"""Imports what a `Source` holds."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from acl.core import ArgumentError, ModelError, ShapeError
from acl.core.errors import printable

from .graph import Graph
from .model import Model, Source
from .options import Options
from .resizing import with_input_shapes

_FOREIGN_SIGNATURES = {
    b"PK\x03\x04": "a zip archive, such as a PyTorch, Keras or .npz file",
    b"\x89HDF": "an HDF5 file, such as Keras writes",
    b"\x1f\x8b": "a gzip archive",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"\x93NUMPY": "a NumPy array",
    b"GGUF": "a GGUF file",
    b"version https://git-lfs": "a Git LFS pointer: fetch the real file with 'git lfs pull'",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
}


def model_of(kind: str, content: Any, options: Options) -> Model:
    if kind != "stream":
        return model_of_file(content, options)
    from .frontend import network

    return network.model_of(content, options)


def graph_of(kind: str, content: Any) -> Graph:
    if kind != "stream":
        return _import(content)
    from .frontend import network

    return network.graph_of(content)[0]


def model_of_file(content: Mapping[str, Any], options: Options, path: str | None = None) -> Model:
    """`content` has a `name`, `bytes` and `external_data`, and may have `shapes`, a `signature` and `outputs`."""
    if path is not None and not os.path.isabs(path):
        path = os.path.join(os.getcwd(), path)
    graph = _import(content, path)
    external = dict(graph.metadata.get("external_data", {}))
    stored = {"name": graph.name, "bytes": content["bytes"], "external_data": external}
    stored |= {key: content[key] for key in ("signature", "outputs") if key in content}
    paths = [] if path is None else [path, *(os.path.join(os.path.dirname(path), name) for name in external)]
    if "shapes" not in content:
        return Model(graph, options, Source("file", stored, paths))
    given = {spec.name: spec.shape for spec in graph.inputs if spec.name in content["shapes"]}
    try:
        model = Model(graph, options, Source("resized file", {**stored, "shapes": given}, paths))
    except ShapeError as error:
        listed = ", ".join(f"'{printable(name)}' of shape {shape}" for name, shape in given.items())
        raise ShapeError(f"the model cannot take input {listed}: {error}") from None
    model._state_output_shapes()
    return model


def _import(content: Mapping[str, Any], path: str | None = None) -> Graph:
    data, signature, outputs = content["bytes"], content.get("signature"), content.get("outputs")
    folder, file_name = (None, "") if path is None else os.path.split(path)
    if data[4:8] == b"TFL3":
        from .importers.tflite import import_tflite

        graph = import_tflite(bytes(data), signature, outputs)
    else:
        _refuse_foreign(bytes(data[:64]))
        if signature is not None:
            raise ArgumentError("only a TFLite model has signatures")
        from .importers.onnx import import_onnx

        graph = import_onnx(data, folder, file_name=file_name, external=content["external_data"], outputs=outputs)
    graph = replace(graph, name=os.path.splitext(file_name)[0] or content["name"] or graph.name)
    _place_constants(graph, ())
    return with_input_shapes(graph, content["shapes"]) if "shapes" in content else graph


def _place_constants(graph: Graph, place: tuple[object, ...]) -> None:
    """So that a plan which is made in another process finds the weights that a compiled file has packed."""
    for name, value in graph.constants.items():
        if value.constant is not None:
            value.constant.set_place((*place, name), value.info.nbytes)
    for index, operation in enumerate(graph.operations):
        for position, body in enumerate(operation.bodies):
            _place_constants(body, (*place, index, operation.outputs, position))


def _refuse_foreign(content: bytes) -> None:
    if not content:
        raise ModelError("the model is empty")
    for signature, description in _FOREIGN_SIGNATURES.items():
        if content.startswith(signature):
            raise ModelError(f"this is no ONNX or TFLite model, but {description}")
