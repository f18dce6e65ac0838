"""What a model's maker added: TFLite Metadata, and the zip of label files that follows the flatbuffer.

A network runs without either, so whatever of them is damaged is left out.
"""

from __future__ import annotations

import contextlib
import io
from collections.abc import Mapping
from typing import Any

from .fields import DAMAGE, root

_MODEL_TEXTS = "name", "description", "version", "author", "license"
_NORMALIZATION, _LABEL_FILE_TYPES = 1, (2, 3)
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
    model = root("ModelMetadata", data)
    found = {key: text.decode(errors="replace") for key in _MODEL_TEXTS if (text := model[key.title()])}
    for subgraph in model.items("Subgraphs", 1):
        for tensor in subgraph.items("Inputs", 1):
            for unit in tensor.items("ProcessUnits", _MAX_ENTRIES):
                if unit["OptionsType"] == _NORMALIZATION and (options := unit.table("Options", "Normalization")):
                    found["input_mean"] = tuple(options["Mean"][:_MAX_ENTRIES].tolist())
                    found["input_std"] = tuple(options["Std"][:_MAX_ENTRIES].tolist())
        for tensor in subgraph.items("Outputs", _MAX_ENTRIES):
            for file in tensor.items("AssociatedFiles", _MAX_ENTRIES):
                if "label_file" not in found and file["Type"] in _LABEL_FILE_TYPES:
                    found["label_file"] = file["Name"].decode(errors="replace")
    return found
