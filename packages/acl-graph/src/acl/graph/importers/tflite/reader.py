"""Reads a flatbuffer into records. A `View` trusts the file, so the checks are here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from acl.core import (
    AclError,
    ArgumentError,
    DataType,
    LimitError,
    ModelError,
    QuantizationInfo,
    UnsupportedError,
    limits,
)
from acl.core.errors import printable
from acl.core.types import Array

from . import fields, schema
from .fields import View
from .records import Blocks, FileRecord, OperatorRecord, Sparsity, SubgraphRecord, TensorRecord
from .weights import PACKED_BITS, STORED_TYPES

T = TypeVar("T")

_SCHEMA_VERSION = 3
_MAX_TENSORS = 4 * limits.MAX_NODES
_TYPE_NAMES = dict(enumerate(schema.TENSOR_TYPES.split()))
_OPERATOR_NAMES = dict(enumerate(schema.OPERATORS.split()))


def read_file(source: bytes, option_tables: Mapping[str, str], signature: str | None = None) -> FileRecord:
    """The subgraph of `signature`, or else the first, and all that it runs. `option_tables` is by operator."""
    if source[4:8] != b"TFL3":
        raise ModelError("this is not a TFLite file: it lacks the identifier TFL3")
    try:
        return _Reader(source, option_tables).read(signature)
    except AclError:
        raise
    except fields.DAMAGE:
        raise ModelError(
            f"the TFLite file is cut short or damaged: an offset points outside its {len(source)} bytes"
        ) from None


class _Reader:
    def __init__(self, source: bytes, option_tables: Mapping[str, str]) -> None:
        self._source = memoryview(source)
        self._model = fields.root("Model", source)
        self._option_tables = option_tables
        self._operators_left, self._tensors_left = limits.MAX_NODES, _MAX_TENSORS
        self._buffers = range(self._model.length("Buffers"))
        # Tables may share a vector, so a small file can describe a vast one.
        self._items_left = 4 * len(source) + 2**20

    def read(self, signature: str | None) -> FileRecord:
        model = self._model
        if (version := model["Version"]) != _SCHEMA_VERSION:
            raise ModelError(f"the TFLite file has schema version {version}, not {_SCHEMA_VERSION}")
        if not model.length("Subgraphs"):
            raise ModelError("the TFLite file has no subgraph")
        if model.length("ExternalBuffers"):
            raise UnsupportedError("the TFLite model keeps weights in external files, which acl does not support")
        kinds = [self._kind(code) for code in self._tables(model, "OperatorCodes", limits.MAX_NODES, "operator codes")]
        listed = self._tables(model, "SignatureDefs", limits.MAX_NODES, "signatures")
        signatures = {self._text(table["SignatureKey"]): table for table in listed}
        if signature is not None and signature not in signatures:
            known = ", ".join(f"'{printable(key)}'" for key in signatures) or "none"
            raise ArgumentError(f"the TFLite model has no signature {signature!r}; it has {known}")
        chosen = None if signature is None else signatures[signature]
        entry = chosen["SubgraphIndex"] if chosen else 0
        subgraphs: dict[int, SubgraphRecord] = {}
        pending = [entry]
        while pending:
            if (index := pending.pop()) not in subgraphs:
                subgraphs[index] = self._subgraph(index, kinds, chosen if index == entry else None)
                pending += (called for operator in subgraphs[index].operators for called in operator.subgraphs)
        entries = self._tables(model, "Metadata", limits.MAX_NODES, "metadata entries")
        metadata = {self._text(each["Name"]): data for each in entries if (data := self._buffer(each["Buffer"]))}
        return FileRecord(entry, subgraphs, tuple(signatures), metadata)

    def _subgraph(self, index: int, kinds: list[str], signature: View | None) -> SubgraphRecord:
        graph = self._model.item("Subgraphs", _pick(range(self._model.length("Subgraphs")), index, "subgraph"))
        operators = self._tables(graph, "Operators", self._operators_left, "operators")
        tables = self._tables(graph, "Tensors", self._tensors_left, "tensors")
        self._operators_left -= len(operators)
        self._tensors_left -= len(tables)
        aliases = self._aliases(signature) if signature else {}
        tensors = [self._tensor(table, name, tables) for table, name in zip(tables, self._names(tables, aliases))]
        return SubgraphRecord(
            self._text(graph["Name"]),
            tuple(_pick(tensors, at, "tensor") for at in self._integers(graph["Inputs"])),
            tuple(_pick(tensors, at, "tensor") for at in self._integers(graph["Outputs"])),
            tuple(self._operator(table, kinds, tensors) for table in operators),
            tuple(tensors),
        )

    def _aliases(self, signature: View) -> dict[int, str]:
        ports = (
            port for side in ("Inputs", "Outputs") for port in self._tables(signature, side, _MAX_TENSORS, "ports")
        )
        return {port["TensorIndex"]: self._text(port["Name"]) for port in ports}

    def _names(self, tables: list[View], aliases: Mapping[int, str]) -> list[str]:
        """One for each tensor, and no two alike. A signature's names come first."""
        names, taken = [""] * len(tables), set()
        for index in dict.fromkeys([*aliases, *range(len(tables))]):
            name = aliases.get(index) or self._text(_pick(tables, index, "tensor")["Name"]) or f"tensor_{index}"
            while name in taken:
                name += f"#{index}"
            taken.add(name)
            names[_pick(range(len(names)), index, "tensor")] = name
        return names

    def _kind(self, code: View) -> str:
        """A writer may set either of the two fields that hold the number, and leave the other at 0."""
        number = max(code["BuiltinCode"], code["DeprecatedBuiltinCode"])
        name = _OPERATOR_NAMES.get(number, f"builtin operator {number}")
        return f"custom {printable(self._text(code['CustomCode']))}" if name == "CUSTOM" else name

    def _operator(self, table: View, kinds: list[str], tensors: list[TensorRecord]) -> OperatorRecord:
        kind = _pick(kinds, table["OpcodeIndex"], "operator code")
        options = self._options(table, name) if (name := self._option_tables.get(kind)) else {}
        if options.get("QuantSpec"):
            kind += " with a quant_spec"  # it prescribes other arithmetic, so no rule matches
        return OperatorRecord(
            kind,
            tuple(None if at == -1 else _pick(tensors, at, "tensor") for at in self._integers(table["Inputs"])),
            tuple(_pick(tensors, at, "tensor") for at in self._integers(table["Outputs"])),
            options,
            self._custom_options(table) if kind.startswith("custom ") else b"",
            tuple(_pick(tensors, at, "tensor") for at in self._integers(table["Intermediates"])),
        )

    def _custom_options(self, table: View) -> bytes:
        appended = self._appended(table["LargeCustomOptionsOffset"], table["LargeCustomOptionsSize"])
        return self._vector(np.asarray(appended) if appended else table["CustomOptions"]).tobytes()

    def _options(self, table: View, kind: str) -> dict[str, Any]:
        union, tables = (
            ("BuiltinOptions", schema.OPTIONS) if kind in schema.OPTIONS else ("BuiltinOptions2", schema.OPTIONS_2)
        )
        options = (table[f"{union}Type"] == tables[kind][0] and table.table(union, kind)) or View(kind)
        values = ((name, options[name]) for name in fields.layout(kind))
        return {name: self._integers(value) if isinstance(value, np.ndarray) else value for name, value in values}

    def _tensor(self, table: View, name: str, siblings: list[View]) -> TensorRecord:
        tensor = self._stored_tensor(table, name)
        parameters = table.table("Quantization")
        if tensor.data_type is None or parameters is None:
            return tensor
        if tensor.data_type in (DataType.U8, DataType.S8):
            if parameters["DetailsType"]:
                blocks = self._blocks(parameters, tensor, siblings)
                refusal = tensor.refusal if blocks else "multi-axis or custom quantization"
                return tensor._replace(data_type=DataType.F32, blocks=blocks, refusal=refusal)
            quantization = self._quantization(parameters, name, len(tensor.shape))
            data_type = DataType.of(tensor.data_type.dtype, quantization is not None)
            return tensor._replace(data_type=data_type, quantization=quantization)
        if tensor.data_type is DataType.S16 or (tensor.data_type is DataType.S32 and tensor.data is None):
            wide, bounds = self._quantization(parameters, name, len(tensor.shape)), np.iinfo(tensor.data_type.dtype)
            if wide and not bounds.min <= min(wide.zero_points) <= max(wide.zero_points) <= bounds.max:
                raise ModelError(f"tensor '{printable(name)}': a zero point lies outside {tensor.type_name}")
            tensor = tensor._replace(wide_quantization=wide)
        return tensor._replace(data_type=DataType.F32) if tensor.is_scaled_int16 else tensor

    def _stored_tensor(self, table: View, name: str) -> TensorRecord:
        """Its elements as they are, whatever they stand for."""
        shape, data = self._integers(table["Shape"]), self._buffer(table["Buffer"])
        signature = self._integers(table["ShapeSignature"]) if data is None else ()
        type_name = _TYPE_NAMES.get(number := table["Type"], f"number {number}")
        tensor = TensorRecord(name, shape, signature or shape, type_name, STORED_TYPES.get(type_name), data)
        if not (tensor.data_type or tensor.is_handle) or (type_name in PACKED_BITS and data is None):
            return tensor._replace(refusal=f"type {type_name}")
        if data is None:
            return tensor._replace(is_variable=table["IsVariable"])
        return tensor._replace(sparsity=self._sparsity(table.table("Sparsity")))

    def _blocks(self, parameters: View, weights: TensorRecord, siblings: list[View]) -> Blocks | None:
        """None for other details, which have no settled meaning."""
        is_blockwise = parameters["DetailsType"] == schema.BLOCKWISE and weights.data is not None
        details = parameters.table("Details", "BlockwiseQuantization") if is_blockwise else None
        if details is None:
            return None
        *across, size = self._integers(details["BlockShape"]) or (details["BlockSize"],)
        if set(across) - {1}:
            return None

        def sibling(field: str) -> TensorRecord:
            return self._stored_tensor(_pick(siblings, details[field], "tensor"), f"{weights.name} ({field})")

        return Blocks(size, sibling("Scales"), None if details["ZeroPoints"] == -1 else sibling("ZeroPoints"))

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
