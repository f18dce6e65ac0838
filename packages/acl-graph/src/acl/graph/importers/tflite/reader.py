"""Reads a flatbuffer into records. The generated accessors are slow and trust the file, so only this calls them."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import tflite
from flatbuffers.number_types import Int8Flags, Int32Flags
from flatbuffers.table import Table

from acl.core import ArgumentError, DataType, LimitError, ModelError, QuantizationInfo, UnsupportedError, limits
from acl.core.errors import printable
from acl.core.types import Array

from . import fields
from .records import FileRecord, OperatorRecord, Sparsity, TensorRecord
from .rules import Rule

T = TypeVar("T")

_SCHEMA_VERSION = 3
_MAX_TENSORS = 4 * limits.MAX_NODES
_EMPTY_TABLE = struct.pack("<HHi", 4, 4, 4), 4  # reads as each field's default
# Field numbers in schema.fbs. The package's `BuiltinCode()` ignores the field below 127, and it lacks the last two.
_MODEL_CODES, _DEPRECATED_CODE, _CUSTOM_CODE, _BUILTIN_CODE = 1, 0, 1, 3
_MODEL_EXTERNAL_BUFFERS, _FULLY_CONNECTED_QUANT_SPEC = 9, 5
_NEWER_TYPES = {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"}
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


def _enum_names(enum: type) -> dict[int, str]:
    return {number: name for name, number in vars(enum).items() if not name.startswith("_")}


_TYPE_NAMES = _enum_names(tflite.TensorType) | _NEWER_TYPES
_OPERATOR_NAMES = _enum_names(tflite.BuiltinOperator)
_INDEX_VECTORS = _enum_names(tflite.SparseIndexVector)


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
        self._model = tflite.Model.GetRootAs(source)
        self._rules = rules
        self._names: set[str] = set()
        self._buffers = range(self._model.BuffersLength())
        # Tables may share a vector, so a small file can describe a vast one.
        self._items_left = 4 * len(source) + 2**20

    def read(self) -> FileRecord:
        model, root = self._model, fields.root(self._source)
        if (version := model.Version()) != _SCHEMA_VERSION:
            raise ModelError(f"the TFLite file has schema version {version}, not {_SCHEMA_VERSION}")
        if not model.SubgraphsLength():
            raise ModelError("the TFLite file has no subgraph")
        if fields.length(root, _MODEL_EXTERNAL_BUFFERS):
            raise UnsupportedError("the TFLite model keeps weights in external files, which acl does not support")
        graph = model.Subgraphs(0)
        operators = self._range(graph.OperatorsLength(), limits.MAX_NODES, "operators")
        codes = self._range(model.OperatorCodesLength(), limits.MAX_NODES, "operator codes")
        kinds = [self._kind(code) for code in fields.tables(root, _MODEL_CODES, len(codes))]
        indices = self._range(graph.TensorsLength(), _MAX_TENSORS, "tensors")
        tensors = [self._tensor(graph.Tensors(index), index) for index in indices]
        entries = map(model.Metadata, self._range(model.MetadataLength(), limits.MAX_NODES, "metadata entries"))
        return FileRecord(
            self._text(graph.Name()),
            tuple(_pick(tensors, index, "tensor") for index in self._integers(graph.InputsAsNumpy())),
            tuple(_pick(tensors, index, "tensor") for index in self._integers(graph.OutputsAsNumpy())),
            tuple(self._operator(graph.Operators(index), kinds, tensors) for index in operators),
            {self._text(entry.Name()): data for entry in entries if (data := self._buffer(entry.Buffer()))},
        )

    def _kind(self, code: Table) -> str:
        """A writer may set either of the two fields that hold the number, and leave the other at 0."""
        number = max(fields.integer(code, _BUILTIN_CODE, Int32Flags), fields.integer(code, _DEPRECATED_CODE, Int8Flags))
        if number == tflite.BuiltinOperator.CUSTOM:
            self._spend(fields.length(code, _CUSTOM_CODE))
            return f"custom {printable(fields.text(code, _CUSTOM_CODE))}"
        return _OPERATOR_NAMES.get(number, f"builtin operator {number}")

    def _operator(self, table: Any, kinds: list[str], tensors: list[TensorRecord]) -> OperatorRecord:
        kind = _pick(kinds, table.OpcodeIndex(), "operator code")
        inputs, options = self._integers(table.InputsAsNumpy()), table.BuiltinOptions()
        if kind == "FULLY_CONNECTED" and options and fields.length(options, _FULLY_CONNECTED_QUANT_SPEC):
            kind += " with a quant_spec"  # it prescribes other arithmetic, so no rule matches
        rule = self._rules.get(kind)
        return OperatorRecord(
            kind,
            tuple(None if index == -1 else _pick(tensors, index, "tensor") for index in inputs),
            tuple(_pick(tensors, index, "tensor") for index in self._integers(table.OutputsAsNumpy())),
            self._options(options, table.BuiltinOptionsType(), rule) if rule and rule.fields else {},
            self._custom_options(table) if kind.startswith("custom ") else b"",
        )

    def _custom_options(self, table: Any) -> bytes:
        appended = self._appended(table.LargeCustomOptionsOffset(), table.LargeCustomOptionsSize())
        return self._vector(np.asarray(appended) if appended else table.CustomOptionsAsNumpy()).tobytes()

    def _options(self, stored: Table | None, stored_type: int, rule: Rule) -> dict[str, Any]:
        options = getattr(tflite, rule.options)()
        if stored is not None and stored_type == getattr(tflite.BuiltinOptions, rule.options):
            options.Init(stored.Bytes, stored.Pos)
        else:
            options.Init(*_EMPTY_TABLE)
        values = {}
        for field in rule.fields:
            vector = getattr(options, f"{field}AsNumpy", None)
            values[field] = self._integers(vector()) if vector else getattr(options, field)()
        return values

    def _tensor(self, table: Any, index: int) -> TensorRecord:
        name = self._text(table.Name()) or f"tensor_{index}"
        while name in self._names:
            name += f"#{index}"
        self._names.add(name)
        shape = self._integers(table.ShapeAsNumpy())
        data = self._buffer(table.Buffer())
        type_name = _TYPE_NAMES.get(number := table.Type(), f"number {number}")
        data_type = _DATA_TYPES.get(type_name)
        refusal = quantization = wide_quantization = sparsity = None
        if data_type is None or (type_name == "INT4" and data is None):
            refusal = f"type {type_name}"
        elif data is not None:
            sparsity = self._sparsity(table.Sparsity())
        elif table.IsVariable():
            refusal = "state that lasts between runs"
        if data_type in (DataType.U8, DataType.S8) and (parameters := table.Quantization()) is not None:
            if parameters.DetailsType():
                refusal = "block-wise, multi-axis or custom quantization"
            elif quantization := self._quantization(parameters, name, len(shape)):
                data_type = DataType.QASYMM8 if data_type is DataType.U8 else DataType.QASYMM8_SIGNED
        elif data_type is DataType.S32 and data is None and (parameters := table.Quantization()) is not None:
            wide_quantization = self._quantization(parameters, name, len(shape))
        signature = self._integers(table.ShapeSignatureAsNumpy()) if data is None else ()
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

    def _quantization(self, table: Any, name: str, rank: int) -> QuantizationInfo | None:
        scales = self._vector(table.ScaleAsNumpy())
        if not scales.size or not any(scales.tobytes()):
            return None
        zero_points = self._vector(table.ZeroPointAsNumpy())
        axis = 0
        if scales.size > 1:
            # Some converters give a filter of zeros the scale 0, and a vector the axis of the weights beside it.
            with np.errstate(invalid="ignore"):
                scales = np.where(scales == 0, np.finfo(np.float32).tiny, scales)
            axis = table.QuantizedDimension() if rank > 1 else 0
        try:
            return QuantizationInfo(scales, zero_points if zero_points.size else 0, axis)
        except ArgumentError as error:
            raise ModelError(f"tensor '{printable(name)}': {error}") from None

    def _sparsity(self, table: Any) -> Sparsity | None:
        if table is None:
            return None
        levels = map(table.DimMetadata, self._range(table.DimMetadataLength(), 2 * limits.MAX_RANK, "sparse axes"))
        return Sparsity(
            self._integers(table.TraversalOrderAsNumpy()),
            self._integers(table.BlockMapAsNumpy()),
            tuple(self._sparse_level(level) for level in levels),
        )

    def _sparse_level(self, table: Any) -> int | tuple[Array, Array]:
        if table.Format() == tflite.DimensionType.DENSE:
            return int(table.DenseSize())
        return (
            self._index_vector(table.ArraySegmentsType(), table.ArraySegments()),
            self._index_vector(table.ArrayIndicesType(), table.ArrayIndices()),
        )

    def _index_vector(self, kind: int, table: Any) -> Array:
        if table is None or not kind or kind not in _INDEX_VECTORS:
            raise ModelError("a sparse tensor of the TFLite file lacks its indices")
        vector = getattr(tflite, _INDEX_VECTORS[kind])()
        vector.Init(table.Bytes, table.Pos)
        return self._vector(vector.ValuesAsNumpy())

    def _buffer(self, index: int) -> memoryview | None:
        if index == 0:  # by convention the empty one
            return None
        table = self._model.Buffers(_pick(self._buffers, index, "buffer"))
        data = table.DataAsNumpy()
        if isinstance(data, np.ndarray) and data.size:
            return data.data
        return self._appended(table.Offset(), table.Size())

    def _appended(self, offset: int, size: int) -> memoryview | None:
        """Large files keep weights and custom options after the flatbuffer. The offsets 0 and 1 stand for none."""
        if offset <= 1:
            return None
        end = offset + size
        if end > len(self._source):
            raise ModelError(f"the TFLite file is cut short: a buffer ends at byte {end} of {len(self._source)}")
        return self._source[offset:end]

    def _vector(self, vector: Array | int) -> Array:
        """An accessor gives 0 for a vector that is absent."""
        if not isinstance(vector, np.ndarray):
            return np.empty(0, np.int32)
        self._spend(vector.size)
        return vector

    def _integers(self, vector: Array | int) -> tuple[int, ...]:
        return tuple(self._vector(vector).tolist())

    def _text(self, text: bytes | None) -> str:
        self._spend(len(text or b""))
        return (text or b"").decode(errors="replace")

    def _range(self, count: int, limit: int, what: str) -> range:
        if 4 * count > len(self._source):
            raise ModelError(f"the TFLite file is damaged: its {len(self._source)} bytes cannot hold {count} {what}")
        if count > limit:
            raise LimitError(f"the TFLite file has {count} {what}; the limit is {limit}")
        return range(count)

    def _spend(self, items: int) -> None:
        self._items_left -= items
        if self._items_left < 0:
            raise LimitError("the TFLite file's names and vectors add up to far more than the file's own size")


def _pick(items: Sequence[T], index: int, what: str) -> T:
    if not 0 <= index < len(items):
        raise ModelError(f"the TFLite file is damaged: it refers to {what} {index}, but has {len(items)}")
    return items[index]
