"""ONNX's element types and stored tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from acl.core import DataType, LimitError, ModelError, TensorInfo, UnsupportedError, Value, limits
from acl.core.geometry import ceil_div
from acl.core.ir.builder import constant_value
from acl.core.ir.constant import Constant
from acl.core.numerics.bits import unpack_bits
from acl.core.types import SUB_BYTE_BITS, Array

from ..operands import require_one_type
from .external import ExternalFiles
from .protobuf import Span, text

_TYPES = {
    1: DataType.F32,
    2: DataType.U8,
    3: DataType.S8,
    4: DataType.U16,
    5: DataType.S16,
    6: DataType.S32,
    7: DataType.S64,
    9: DataType.BOOL,
    10: DataType.F16,
    11: DataType.F64,
    12: DataType.U32,
    13: DataType.U64,
    16: DataType.BF16,
    21: DataType.U4,
    22: DataType.S4,
    25: DataType.U2,
    26: DataType.S2,
}
_EXTERNAL = 1


def data_type_of(code: int) -> DataType:
    """The type that a TensorProto.DataType stands for."""
    if code not in _TYPES:
        import onnx  # slow to import, so only for a refusal

        names = {number: name for name, number in onnx.TensorProto.DataType.items()}
        supported = ", ".join(names[number] for number in _TYPES)
        raise UnsupportedError(f"the type {names.get(code, code)} is not supported (only {supported})")
    return _TYPES[code]


def require_standard_types(kind: str, opset: int, inputs: Sequence[Value | None]) -> None:
    """Raises where ONNX itself forbids these types, which tells a faulty file from a gap in acl."""
    import onnx  # slow to import, so only for a refusal

    if not onnx.defs.has(kind, opset):
        return
    formals = list(onnx.defs.get_schema(kind, opset).inputs)
    alike: dict[str, list[Value]] = {}
    for formal, value in zip([*formals, *formals[-1:] * len(inputs)], inputs):  # the last one may be variadic
        if value is not None:
            name = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(value.info.dtype))
            if f"tensor({name.lower()})" not in formal.types:
                raise ModelError(f"opset {opset} does not allow the type {name} for its input '{formal.name}'")
            alike.setdefault(formal.type_str, []).append(value)
    for values in alike.values():
        require_one_type(*values)


class TensorReader:
    """Makes constants that refer to the source and the external files, and never to the parse tree."""

    def __init__(self, source: bytes, spans: set[Span], files: ExternalFiles) -> None:
        self._source, self._spans, self._files = memoryview(source), spans, files
        self._sparse_bytes = 0

    def dense(self, tensor: Any, name: str) -> Value:
        info = TensorInfo(tensor.dims, data_type_of(tensor.data_type))
        if info.data_type not in SUB_BYTE_BITS:
            return constant_value(self._array(tensor), name=name)
        bits = SUB_BYTE_BITS[info.data_type]
        packed = np.frombuffer(self._data(tensor, info, ceil_div(info.size * bits, 8)), np.uint8)

        def unpacked(data: Array) -> Array:
            return unpack_bits(data, bits)[: info.size].view(info.dtype).reshape(info.shape)

        return Value(name, info, Constant.derive(("unpacked", info), [Constant(packed)], unpacked))

    def sparse(self, tensor: Any, name: str) -> Value:
        values, indices = self.dense(tensor.values, name), self._array(tensor.indices)
        info = values.info.with_shape(tensor.dims)
        self._sparse_bytes += info.nbytes
        if self._sparse_bytes > limits.MAX_FOLDED_BYTES:
            raise LimitError(f"sparse tensors unpack to more than the limit of {limits.MAX_FOLDED_BYTES >> 30} GiB")
        count = values.info.size
        if indices.dtype != np.int64 or values.shape != (count,) or indices.shape not in ((count,), (count, info.rank)):
            raise ModelError(f"sparse values {values.shape} and indices {indices.shape} do not fit {info.shape}")
        extents = info.shape if indices.ndim == 2 else (info.size,)
        if not extents or ((indices < 0) | (indices >= extents)).any():
            raise ModelError(f"a sparse index lies outside shape {info.shape}")

        def scatter(elements: Array, places: Array) -> Array:
            result = np.zeros(extents, info.dtype)
            result[tuple(places.reshape(count, len(extents)).T)] = elements
            return result.reshape(info.shape)

        assert values.constant is not None
        return Value(name, info, Constant.derive(("sparse", info), [values.constant, Constant(indices)], scatter))

    def _array(self, tensor: Any) -> Array:
        info = TensorInfo(tensor.dims, data_type_of(tensor.data_type))
        data = self._data(tensor, info, info.nbytes)
        if info.data_type is DataType.BOOL:  # NumPy's logic goes wrong on bytes other than 0 and 1
            return np.frombuffer(data, np.uint8).astype(np.bool_).reshape(info.shape)
        return np.frombuffer(data, info.dtype.newbyteorder("<")).reshape(info.shape)

    def _data(self, tensor: Any, info: TensorInfo, size: int) -> bytes | memoryview:
        data = self._bytes(tensor, size)
        if data is None:
            data = _listed_elements(tensor, info.data_type).tobytes()
        if len(data) != size:
            raise ModelError(f"{info} needs {size} bytes, but the file holds {len(data)}")
        return data

    def _bytes(self, tensor: Any, size: int) -> bytes | memoryview | None:
        if tensor.data_location == _EXTERNAL:
            return self._files.read({text(entry.key): text(entry.value) for entry in tensor.external_data}, size)
        if tensor.HasField("segment"):
            if (tensor.segment.begin, tensor.segment.end) not in self._spans:
                raise UnsupportedError("tensors that are stored in segments are not supported")
            return self._source[tensor.segment.begin : tensor.segment.end]
        return tensor.raw_data or None


def _listed_elements(tensor: Any, data_type: DataType) -> Array:
    if data_type is DataType.F32:
        return np.array(tensor.float_data, "<f4")
    if data_type is DataType.S64:
        return np.array(tensor.int64_data, "<i8")
    if data_type is DataType.F64:
        return np.array(tensor.double_data, "<f8")
    if data_type in (DataType.U32, DataType.U64):
        return np.array(tensor.uint64_data, np.uint64).astype(data_type.dtype.newbyteorder("<"))
    return np.array(tensor.int32_data, np.int32).astype(f"<u{data_type.dtype.itemsize}")  # F16 is listed as its bits
