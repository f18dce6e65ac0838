"""What a model's maker added: TFLite Metadata, and the zip of label files that follows the flatbuffer.

A network runs without either, so whatever of them is damaged is left out.
"""

from __future__ import annotations

import contextlib
import io
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from flatbuffers.number_types import Float32Flags, Uint8Flags
from flatbuffers.table import Table

from .reader import DAMAGE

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
    model = Table(data, struct.unpack_from("<I", data)[0])
    found: dict[str, Any] = {key: text for key, field in _MODEL_TEXTS.items() if (text := _text(model, field))}
    for subgraph in _tables(model, _MODEL_SUBGRAPHS)[:1]:
        for tensor in _tables(subgraph, _SUBGRAPH_INPUTS)[:1]:
            for unit in _tables(tensor, _TENSOR_PROCESS_UNITS):
                if _byte(unit, _UNIT_TYPE) == _NORMALIZATION and (offset := _offset(unit, _UNIT_OPTIONS)):
                    options = Table(data, unit.Indirect(unit.Pos + offset))
                    found["input_mean"], found["input_std"] = _floats(options, 0), _floats(options, 1)
        for tensor in _tables(subgraph, _SUBGRAPH_OUTPUTS):
            for file in _tables(tensor, _TENSOR_FILES):
                if "label_file" not in found and _byte(file, _FILE_TYPE) in _LABEL_FILE_TYPES:
                    found["label_file"] = _text(file, _FILE_NAME)
    return found


def _offset(table: Table, field: int) -> int:
    return int(table.Offset(4 + 2 * field))


def _byte(table: Table, field: int) -> int:
    return int(table.GetSlot(4 + 2 * field, 0, Uint8Flags))


def _text(table: Table, field: int) -> str:
    offset = _offset(table, field)
    return str(table.String(table.Pos + offset), errors="replace") if offset else ""


def _floats(table: Table, field: int) -> tuple[float, ...]:
    offset = _offset(table, field)
    vector = table.GetVectorAsNumpy(Float32Flags, offset) if offset else np.empty(0)
    return tuple(vector[:_MAX_ENTRIES].tolist())


def _tables(table: Table, field: int) -> list[Table]:
    offset = _offset(table, field)
    count = min(table.VectorLen(offset), _MAX_ENTRIES) if offset else 0
    return [Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * index)) for index in range(count)]
