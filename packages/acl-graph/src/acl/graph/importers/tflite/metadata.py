"""What a model's maker added: TFLite Metadata, and the zip of label files that follows the flatbuffer.

A network runs without either, so whatever of them is damaged is left out.
"""

from __future__ import annotations

import contextlib
import io
from collections.abc import Mapping
from typing import Any

from flatbuffers.number_types import Float32Flags, Uint8Flags
from flatbuffers.table import Table

from .fields import DAMAGE, integer, offset_of, root, tables, text

# Field numbers in metadata_schema.fbs, which the tflite package does not include.
_MODEL_TEXTS = {"name": 0, "description": 1, "version": 2, "author": 4, "license": 5}
_MODEL_SUBGRAPHS, _SUBGRAPH_INPUTS, _SUBGRAPH_OUTPUTS = 3, 2, 3
_TENSOR_PROCESS_UNITS, _TENSOR_FILES = 4, 6
_UNIT_TYPE, _UNIT_OPTIONS, _NORMALIZATION = 0, 1, 1
_FILE_NAME, _FILE_TYPE, _LABEL_FILE_TYPES = 0, 2, (2, 3)
_MAX_ENTRIES = 64
_ZIP_END, _ZIP_END_REACH = b"PK\x05\x06", 22 + 2**16


def read_metadata(entries: Mapping[str, memoryview]) -> dict[str, Any]:
    """The descriptive texts, `label_file`, and the first input's `input_mean` and `input_std` for pixels of 0..255."""
    found: dict[str, Any] = {}
    if "min_runtime_version" in entries:
        found["min_runtime_version"] = bytes(entries["min_runtime_version"][:64]).rstrip(b"\0").decode(errors="replace")
    if "TFLITE_METADATA" in entries:
        with contextlib.suppress(*DAMAGE):
            found.update(_describe(entries["TFLITE_METADATA"]))
    return found


def read_labels(source: bytes, label_file: str | None) -> tuple[str, ...] | None:
    """The labels in the file that the metadata names, or else in the zip's only text file."""
    if _ZIP_END not in source[-_ZIP_END_REACH:]:
        return None
    import zipfile
    import zlib

    from ...labels import MAX_LABEL_BYTES, parse_labels

    damage = (*DAMAGE, zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError)
    with contextlib.suppress(*damage), zipfile.ZipFile(io.BytesIO(source)) as archive:
        members = [member for member in archive.infolist() if member.filename == label_file] or [
            member for member in archive.infolist() if member.filename.lower().endswith(".txt")
        ]
        if len(members) == 1 and members[0].compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with archive.open(members[0]) as file:
                return parse_labels(file.read(MAX_LABEL_BYTES + 1), "the model's label file")
    return None


def _describe(data: memoryview) -> dict[str, Any]:
    model = root(data)
    found: dict[str, Any] = {key: value for key, field in _MODEL_TEXTS.items() if (value := text(model, field))}
    for subgraph in tables(model, _MODEL_SUBGRAPHS, 1):
        for tensor in tables(subgraph, _SUBGRAPH_INPUTS, 1):
            for unit in tables(tensor, _TENSOR_PROCESS_UNITS, _MAX_ENTRIES):
                if integer(unit, _UNIT_TYPE, Uint8Flags) == _NORMALIZATION and (
                    offset := offset_of(unit, _UNIT_OPTIONS)
                ):
                    options = Table(data, unit.Indirect(unit.Pos + offset))
                    found["input_mean"], found["input_std"] = _floats(options, 0), _floats(options, 1)
        for tensor in tables(subgraph, _SUBGRAPH_OUTPUTS, _MAX_ENTRIES):
            for file in tables(tensor, _TENSOR_FILES, _MAX_ENTRIES):
                if "label_file" not in found and integer(file, _FILE_TYPE, Uint8Flags) in _LABEL_FILE_TYPES:
                    found["label_file"] = text(file, _FILE_NAME)
    return found


def _floats(table: Table, field: int) -> tuple[float, ...]:
    offset = offset_of(table, field)
    return tuple(table.GetVectorAsNumpy(Float32Flags, offset)[:_MAX_ENTRIES].tolist()) if offset else ()
