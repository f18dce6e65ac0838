"""Reads a flatbuffer into records. A `View` trusts the file, so the checks are here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from acl.core import ArgumentError, DataType, LimitError, ModelError, QuantizationInfo, UnsupportedError, limits
from acl.core.errors import printable
from acl.core.types import Array

from . import fields, schema
from .fields import View
from .records import FileRecord, OperatorRecord, Sparsity, TensorRecord
from .rules import Rule

T = TypeVar("T")

_SCHEMA_VERSION = 3
_MAX_TENSORS = 4 * limits.MAX_NODES
_TYPE_NAMES = dict(enumerate(schema.TENSOR_TYPES.split()))
_OPERATOR_NAMES = dict(enumerate(schema.OPERATORS.split()))
_DATA_TYPES = {
    "FLOAT32": DataType.F32,
    "FLOAT16": DataType.F16,
    "UINT8": DataType.U8,
    "INT8": DataType.S8,
    "INT4": DataType.S8,
    "INT32": DataType.S32,
    "INT64": DataType.S64,
    "BOOL": DataType.BOOL,
}


def read_file(source: bytes, rules: Mapping[str, Rule]) -> FileRecord:
    """The main subgraph, with the options that `rules` ask for."""
    if source[4:8] != b"TFL3":
        raise ModelError("this is not a TFLite file: it lacks the identifier TFL3")
    try:
        return _Reader(source, rules).read()
    except ModelError:
        raise
    except fields.DAMAGE:
        raise ModelError(
            f"the TFLite file is cut short or damaged: an offset points outside its {len(source)} bytes"
        ) from None


class _Reader:
    def __init__(self, source: bytes, rules: Mapping[str, Rule]) -> None:
        self._source = memoryview(source)
        self._model = fields.root("Model", source)
        self._rules = rules
        self._names: set[str] = set()
        self._buffers = range(self._model.length("Buffers"))
        # Tables may share a vector, so a small file can describe a vast one.
        self._items_left = 4 * len(source) + 2**20

    def read(self) -> FileRecord:
        model = self._model
        if (version := model["Version"]) != _SCHEMA_VERSION:
            raise ModelError(f"the TFLite file has schema version {version}, not {_SCHEMA_VERSION}")
        if not model.length("Subgraphs"):
            raise ModelError("the TFLite file has no subgraph")
        if model.length("ExternalBuffers"):
            raise UnsupportedError("the TFLite model keeps weights in external files, which acl does not support")
        graph = model.item("Subgraphs", 0)
        operators = self._tables(graph, "Operators", limits.MAX_NODES, "operators")
        kinds = [self._kind(code) for code in self._tables(model, "OperatorCodes", limits.MAX_NODES, "operator codes")]
        tables = self._tables(graph, "Tensors", _MAX_TENSORS, "tensors")
        tensors = [self._tensor(table, index) for index, table in enumerate(tables)]
        entries = self._tables(model, "Metadata", limits.MAX_NODES, "metadata entries")
        return FileRecord(
            self._text(graph["Name"]),
            tuple(_pick(tensors, index, "tensor") for index in self._integers(graph["Inputs"])),
            tuple(_pick(tensors, index, "tensor") for index in self._integers(graph["Outputs"])),
            tuple(self._operator(table, kinds, tensors) for table in operators),
            {self._text(entry["Name"]): data for entry in entries if (data := self._buffer(entry["Buffer"]))},
        )

    def _kind(self, code: View) -> str:
        """A writer may set either of the two fields that hold the number, and leave the other at 0."""
        number = max(code["BuiltinCode"], code["DeprecatedBuiltinCode"])
        name = _OPERATOR_NAMES.get(number, f"builtin operator {number}")
        return f"custom {printable(self._text(code['CustomCode']))}" if name == "CUSTOM" else name

    def _operator(self, table: View, kinds: list[str], tensors: list[TensorRecord]) -> OperatorRecord:
        kind = _pick(kinds, table["OpcodeIndex"], "operator code")
        rule = self._rules.get(kind)
        options = self._options(table, rule.options) if rule and rule.options else {}
        if options.get("QuantSpec"):
            kind += " with a quant_spec"  # it prescribes other arithmetic, so no rule matches
        return OperatorRecord(
            kind,
            tuple(None if at == -1 else _pick(tensors, at, "tensor") for at in self._integers(table["Inputs"])),
            tuple(_pick(tensors, at, "tensor") for at in self._integers(table["Outputs"])),
            options,
            self._custom_options(table) if kind.startswith("custom ") else b"",
        )

    def _custom_options(self, table: View) -> bytes:
        appended = self._appended(table["LargeCustomOptionsOffset"], table["LargeCustomOptionsSize"])
        return self._vector(np.asarray(appended) if appended else table["CustomOptions"]).tobytes()

    def _options(self, table: View, kind: str) -> dict[str, Any]:
        is_stored = table["BuiltinOptionsType"] == schema.OPTIONS[kind][0]
        options = (is_stored and table.table("BuiltinOptions", kind)) or View(kind)
        values = ((name, options[name]) for name in fields.layout(kind))
        return {name: self._integers(value) if isinstance(value, np.ndarray) else value for name, value in values}

    def _tensor(self, table: View, index: int) -> TensorRecord:
        name = self._text(table["Name"]) or f"tensor_{index}"
        while name in self._names:
            name += f"#{index}"
        self._names.add(name)
        shape = self._integers(table["Shape"])
        data = self._buffer(table["Buffer"])
        type_name = _TYPE_NAMES.get(number := table["Type"], f"number {number}")
        data_type = _DATA_TYPES.get(type_name)
        refusal = quantization = wide_quantization = sparsity = None
        if data_type is None or (type_name == "INT4" and data is None):
            refusal = f"type {type_name}"
        elif data is not None:
            sparsity = self._sparsity(table.table("Sparsity"))
        elif table["IsVariable"]:
            refusal = "state that lasts between runs"
        if data_type in (DataType.U8, DataType.S8) and (parameters := table.table("Quantization")) is not None:
            if parameters["DetailsType"]:
                refusal = "block-wise, multi-axis or custom quantization"
            elif quantization := self._quantization(parameters, name, len(shape)):
                data_type = DataType.QASYMM8 if data_type is DataType.U8 else DataType.QASYMM8_SIGNED
        elif data_type is DataType.S32 and data is None and (parameters := table.table("Quantization")) is not None:
            wide_quantization = self._quantization(parameters, name, len(shape))
        signature = self._integers(table["ShapeSignature"]) if data is None else ()
        return TensorRecord(
            name,
            shape,
            signature or shape,
            type_name,
            data_type,
            quantization,
            wide_quantization,
            data,
            sparsity,
            refusal,
        )

    def _quantization(self, table: View, name: str, rank: int) -> QuantizationInfo | None:
        scales = self._vector(table["Scale"])
        if not scales.size or not any(scales.tobytes()):
            return None
        zero_points = self._vector(table["ZeroPoint"])
        axis = 0
        if scales.size > 1:
            # Some converters give a filter of zeros the scale 0, and a vector the axis of the weights beside it.
            with np.errstate(invalid="ignore"):
                scales = np.where(scales == 0, np.finfo(np.float32).tiny, scales)
            axis = table["QuantizedDimension"] if rank > 1 else 0
        try:
            return QuantizationInfo(scales, zero_points if zero_points.size else 0, axis)
        except ArgumentError as error:
            raise ModelError(f"tensor '{printable(name)}': {error}") from None

    def _sparsity(self, table: View | None) -> Sparsity | None:
        if table is None:
            return None
        levels = map(self._sparse_level, self._tables(table, "DimMetadata", 2 * limits.MAX_RANK, "sparse axes"))
        return Sparsity(self._integers(table["TraversalOrder"]), self._integers(table["BlockMap"]), tuple(levels))

    def _sparse_level(self, table: View) -> int | tuple[Array, Array]:
        if table["Format"] == schema.DENSE:
            return int(table["DenseSize"])
        return self._index_vector(table, "ArraySegments"), self._index_vector(table, "ArrayIndices")

    def _index_vector(self, table: View, name: str) -> Array:
        kind = schema.INDEX_VECTORS.get(table[f"{name}Type"])
        if kind is None or (vector := table.table(name, kind)) is None:
            raise ModelError("a sparse tensor of the TFLite file lacks its indices")
        return self._vector(vector["Values"])

    def _buffer(self, index: int) -> memoryview | None:
        if index == 0:  # by convention the empty one
            return None
        table = self._model.item("Buffers", _pick(self._buffers, index, "buffer"))
        return table["Data"].data or self._appended(table["Offset"], table["Size"])

    def _appended(self, offset: int, size: int) -> memoryview | None:
        """Large files keep weights and custom options after the flatbuffer. The offsets 0 and 1 stand for none."""
        if offset <= 1:
            return None
        end = offset + size
        if end > len(self._source):
            raise ModelError(f"the TFLite file is cut short: a buffer ends at byte {end} of {len(self._source)}")
        return self._source[offset:end]

    def _vector(self, vector: Array) -> Array:
        self._spend(vector.size)
        return vector

    def _integers(self, vector: Array) -> tuple[int, ...]:
        return tuple(self._vector(vector).tolist())

    def _text(self, text: bytes) -> str:
        self._spend(len(text))
        return text.decode(errors="replace")

    def _tables(self, table: View, name: str, limit: int, what: str) -> list[View]:
        count = table.length(name)
        if 4 * count > len(self._source):
            raise ModelError(f"the TFLite file is damaged: its {len(self._source)} bytes cannot hold {count} {what}")
        if count > limit:
            raise LimitError(f"the TFLite file has {count} {what}; the limit is {limit}")
        return table.items(name, count)

    def _spend(self, items: int) -> None:
        self._items_left -= items
        if self._items_left < 0:
            raise LimitError("the TFLite file's names and vectors add up to far more than the file's own size")


def _pick(items: Sequence[T], index: int, what: str) -> T:
    if not 0 <= index < len(items):
        raise ModelError(f"the TFLite file is damaged: it refers to {what} {index}, but has {len(items)}")
    return items[index]
