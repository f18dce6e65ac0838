"""Turns an ONNX model into a `Graph`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from acl.core import ModelError
from acl.core.errors import printable

from ...graph import Graph, TensorSpec
from ...outline import Outline
from .external import ExternalFiles
from .flow import FLOW_OPERATORS
from .operators import DEFINITIONS
from .ports import choose_outputs, inferred_infos, port_of, spec_of
from .protobuf import parse_model, text
from .reading import GraphReader
from .standard_functions import defined_kinds
from .structure import STANDARD_DOMAINS, Body, Scope, opset_of
from .tensors import TensorReader


def supported_operators() -> list[str]:
    return sorted({*DEFINITIONS, *FLOW_OPERATORS, *defined_kinds(), "Constant"})


def import_onnx(
    source: bytes,
    folder: str | Path | None = None,
    *,
    file_name: str = "",
    external: Mapping[str, bytes] | None = None,
    outputs: Sequence[str] | None = None,
) -> Graph:
    """The graph of an ONNX file, whose constants are views of `source`.

    External data is read from `folder`, where the model is `file_name`. The files that were read are in the graph's
    `metadata["external_data"]`; passing that as `external` imports the model again without them.
    """
    files = ExternalFiles(None if folder is None else Path(folder), file_name, external or {})
    graph, reader, _ = _read(source, files, outputs)
    reader.require_support(graph.metadata["opset"])
    return graph


def outline_onnx(source: bytes, folder: str | Path | None = None, *, file_name: str = "") -> Outline:
    graph, reader, entries = _read(source, ExternalFiles(None if folder is None else Path(folder), file_name, {}))
    unsupported = {f"operator {kind}": names for kind, names in reader.unknown.items()}
    for refusal in reader.refusals:
        unsupported.setdefault(f"{refusal.subject}: {refusal.reason}", []).append(refusal.name)
    inputs, outputs = (tuple(map(port_of, each)) for each in entries)
    del reader.kinds["Constant"]
    listed = {what: tuple(names) for what, names in unsupported.items()}
    return Outline(inputs, outputs, reader.kinds, listed, graph, partial(inferred_infos, source))


def _read(
    source: bytes, files: ExternalFiles, chosen: Sequence[str] | None = None
) -> tuple[Graph, GraphReader, tuple[Any, Any]]:
    """Also gives the file's entries for the inputs and the outputs."""
    model, spans = parse_model(source)
    graph = model.graph
    if not graph.output:
        raise ModelError("the file is not an ONNX model, or is damaged: it holds no graph with outputs")
    if chosen is not None:
        choose_outputs(model, chosen)
    opset, body = _opset(model), Body.of(graph, Scope())
    reader = GraphReader(TensorReader(source, spans, files), model.functions)
    constants, operations = reader.read(body, opset)
    entries = [entry for entry in graph.input if text(entry.name) not in body.stored], graph.output
    inputs, outputs = _specs(entries[0], "input", reader), _specs(entries[1], "output", reader)
    metadata = _metadata(model, opset) | ({"external_data": files.contents} if files.contents else {})
    return Graph(text(graph.name), inputs, outputs, constants, operations, metadata=metadata), reader, entries


def _metadata(model: Any, opset: int) -> dict[str, Any]:
    """Without what the file leaves empty."""
    stated = {
        "name": text(model.graph.name),
        "description": text(model.doc_string),
        "graph_description": text(model.graph.doc_string),
        "version": int(model.model_version),
        "domain": text(model.domain),
        "producer": text(model.producer_name),
        "producer_version": text(model.producer_version),
    }
    properties = {text(entry.key): text(entry.value) for entry in model.metadata_props}
    return {"format": "ONNX", "opset": opset, "properties": properties} | {k: v for k, v in stated.items() if v}


def _opset(model: Any) -> int:
    versions = [int(entry.version) for entry in model.opset_import if text(entry.domain) in STANDARD_DOMAINS]
    if not model.opset_import or min(versions, default=1) < 1:
        raise ModelError("the model names no valid opset; is the file cut short?")
    return opset_of(model.opset_import, 0)


def _specs(entries: Any, role: str, reader: GraphReader) -> tuple[TensorSpec, ...]:
    specs = []
    for entry in entries:
        with reader.noting(role, text(entry.name), f"{role} '{printable(text(entry.name))}'"):
            specs.append(
                spec_of(entry, np.float32 if role == "output" else None)
            )  # tools that cut a model give no type
    return tuple(specs)
