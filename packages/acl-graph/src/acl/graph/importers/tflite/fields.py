"""Reads a flatbuffer's fields by the names in `schema`."""

from __future__ import annotations

import functools
import struct
from typing import Any

import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table

from .schema import TABLES

DAMAGE = (struct.error, ValueError, TypeError, IndexError, OverflowError)  # what flatbuffers raises on bad offsets
_EMPTY = Table(struct.pack("<HHi", 4, 4, 4), 4)  # reads as each field's default
_MOST_SLOTS = 64  # no table of the schema has as many
_FLAGS = {
    name: getattr(number_types, f"{name.title()}Flags")
    for name in ("bool", "int8", "uint8", "uint16", "int32", "uint32", "int64", "uint64", "float32")
}


@functools.cache
def layout(kind: str) -> dict[str, tuple[int, str, int]]:
    """Each field's slot, type and default."""
    fields = {}
    for number, entry in enumerate(TABLES[kind].split()):
        if entry != "_":
            declaration, _, default = entry.partition("=")
            name, field_type = declaration.split(":")
            fields[name] = 2 + number, field_type, int(default or 0)
    return fields


class View:
    def __init__(self, kind: str, table: Table = _EMPTY) -> None:
        self._fields, self._table = layout(kind), table
        self._offsets: tuple[int, ...] | None = None

    def __getitem__(self, name: str) -> Any:
        """A number, a text's bytes, or a vector of numbers that is a view of the file."""
        slot, field_type, default = self._fields[name]
        table, offset = self._table, self._offset(slot)
        if field_type == "text":
            return table.String(table.Pos + offset) if offset else b""
        if flags := _FLAGS.get(field_type):
            return table.Get(flags, table.Pos + offset) if offset else flags.py_type(default)
        flags = _FLAGS[field_type.strip("[]")]
        return table.GetVectorAsNumpy(flags, offset) if offset else np.empty(0, flags.name)

    def table(self, name: str, kind: str = "") -> View | None:
        """A union's `kind` is known only from the field before it."""
        slot, field_type, _ = self._fields[name]
        offset = self._offset(slot)
        return self._follow(kind or field_type, self._table.Pos + offset) if offset else None

    def length(self, name: str) -> int:
        offset = self._offset(self._fields[name][0])
        return int(self._table.VectorLen(offset)) if offset else 0

    def item(self, name: str, index: int) -> View:
        slot, field_type, _ = self._fields[name]
        return self._follow(field_type.strip("[]"), self._table.Vector(self._offset(slot)) + 4 * index)

    def items(self, name: str, most: int) -> list[View]:
        return [self.item(name, index) for index in range(min(self.length(name), most))]

    def _offset(self, slot: int) -> int:
        """As `Table.Offset`, which would find the table's list of offsets again for each field."""
        if self._offsets is None:
            table = self._table
            start = table.Pos - table.Get(number_types.SOffsetTFlags, table.Pos)
            count = min(table.Get(number_types.VOffsetTFlags, start) // 2, _MOST_SLOTS)
            self._offsets = struct.unpack_from(f"<{count}H", table.Bytes, start)
        return self._offsets[slot] if slot < len(self._offsets) else 0

    def _follow(self, kind: str, position: int) -> View:
        return View(kind, Table(self._table.Bytes, self._table.Indirect(position)))


def root(kind: str, data: bytes | memoryview) -> View:
    return View(kind, Table(data, struct.unpack_from("<I", data)[0]))
