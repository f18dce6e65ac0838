"""Parses a model, leaving its large tensors where they lie in the source."""

from __future__ import annotations

from typing import Any

from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]

from acl.core import ModelError

from .schema import MESSAGES

Span = tuple[int, int]

_LARGE_BYTES = 4096
_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_SEGMENT, _RAW_DATA = 3, 9

# The field numbers that lead to tensors: a graph's initializers, and its nodes' attributes, which may be graphs.
_Route = dict[int, "_Route"]
_TENSOR: _Route = {}
_GRAPH: _Route = {5: _TENSOR}
_GRAPH[1] = {5: {5: _TENSOR, 6: _GRAPH}}
_MODEL: _Route = {7: _GRAPH, 25: {7: _GRAPH[1]}}


def parse_model(source: bytes) -> tuple[Any, set[Span]]:
    """The ModelProto, and the spans of `source` that its large tensors name as their `segment` in place of data.

    Protobuf copies every byte that it parses, which would double the memory that loading takes.
    """
    spans: set[Span] = set()
    model = MESSAGES["Model"]()
    try:
        model.ParseFromString(_without_weights(memoryview(source), 0, len(source), _MODEL, spans))
    except (DecodeError, UnicodeDecodeError, RecursionError):
        raise _damaged("its protobuf encoding is invalid, or nests too deeply") from None
    return model, spans


def text(field: str | bytes) -> str:
    """A string field. Protobuf hands over bytes where it is not UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="backslashreplace")


def _without_weights(source: memoryview, start: int, end: int, route: _Route, spans: set[Span]) -> bytes:
    parts: list[bytes | memoryview] = []
    position = copied = start
    while position < end:
        field_start = position
        tag, position = _read_varint(source, position, end)
        number, encoding = divmod(tag, 8)
        if number == 0 or encoding not in (_VARINT, _FIXED64, _SIZED, _FIXED32):
            raise _damaged(f"byte {field_start} starts no protobuf field")
        if encoding in (_FIXED64, _FIXED32):
            position += 8 if encoding == _FIXED64 else 4
            continue
        size, body = _read_varint(source, position, end)
        position = body + size if encoding == _SIZED else body
        if position > end:
            raise _damaged(f"it is cut short, by {position - end} bytes or more")
        if encoding != _SIZED or size < _LARGE_BYTES:
            continue
        if route is _TENSOR and number == _RAW_DATA:
            spans.add((body, position))
            replacement = _sized(_SEGMENT, MESSAGES["Segment"](begin=body, end=position).SerializeToString())
        elif number in route:
            replacement = _sized(number, _without_weights(source, body, position, route[number], spans))
        else:
            continue
        parts += source[copied:field_start], replacement
        copied = position
    return b"".join([*parts, source[copied:end]])


def _read_varint(source: memoryview, position: int, end: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(source[position : min(end, position + 10)]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise _damaged(f"the number at byte {position} is cut short")


def _sized(number: int, body: bytes) -> bytes:
    header, size = bytearray([number << 3 | _SIZED]), len(body)
    while size >= 0x80:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size]) + body


def _damaged(reason: str) -> ModelError:
    return ModelError(f"the file is not an ONNX model, or is damaged: {reason}")
