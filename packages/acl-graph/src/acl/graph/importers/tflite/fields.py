"""Fields of a flatbuffer's tables by their number, for those that the `tflite` package lacks or misreads."""

from __future__ import annotations

import struct

from flatbuffers.table import Table

DAMAGE = (struct.error, ValueError, TypeError, IndexError, OverflowError)  # what flatbuffers raises on bad offsets


def root(data: bytes | memoryview) -> Table:
    return Table(data, struct.unpack_from("<I", data)[0])


def offset_of(table: Table, field: int) -> int:
    """Where the field lies in its table, or 0 if it is absent."""
    return int(table.Offset(4 + 2 * field))


def integer(table: Table, field: int, flags: type) -> int:
    return int(table.GetSlot(4 + 2 * field, 0, flags))


def text(table: Table, field: int) -> str:
    offset = offset_of(table, field)
    return str(table.String(table.Pos + offset), errors="replace") if offset else ""


def length(table: Table, field: int) -> int:
    offset = offset_of(table, field)
    return int(table.VectorLen(offset)) if offset else 0


def tables(table: Table, field: int, most: int) -> list[Table]:
    offset, count = offset_of(table, field), min(length(table, field), most)
    return [Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * index)) for index in range(count)]
