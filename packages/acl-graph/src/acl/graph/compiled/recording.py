"""Turns the objects of plans into what `records` reads."""

from __future__ import annotations

import enum
import marshal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from acl.core import DataType, UnsupportedError
from acl.core.lazy import restorer
from acl.core.types import Array

from .container import Extent, Writer, checksum
from .records import CHUNK

_PLAIN = frozenset((type(None), bool, int, float, str, bytes))
_LEAST_BULK_BYTES = 1 << 15
_MARSHAL_VERSION = 4

Call = tuple[Callable[..., Any], Sequence[Any], Mapping[str, Any] | None]  # a restorer, its arguments and keywords


@dataclass(frozen=True)
class Later:
    """Is read as a function that gives `thing`, which is not made until then."""

    thing: Any


@dataclass(frozen=True)
class Given:
    """Is read as what the reader has under this name."""

    name: str


@dataclass(frozen=True)
class _Block:
    record: tuple[Any, ...]


class Blocks:
    """The memory of arrays, each stretch written once."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._blocks: dict[tuple[int, int], _Block] = {}
        self._sources: list[tuple[Array, int]] = []
        self._kept: list[Array] = []  # so that no address is used again

    def add_source(self, data: Any) -> Extent:
        """A part of the model's source. A table that kernels read where it lies is then not written again."""
        extent = self._writer.add(data)
        self._sources.append((np.frombuffer(data, np.uint8), extent[0]))
        return extent

    def add_counter(self, array: Array) -> None:
        """Runs write it, so each process gets zeros of its own."""
        self._blocks[_address(array), array.nbytes] = _Block(("zeros", array.nbytes))

    def block(self, array: Array) -> _Block:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        key = _address(data), data.nbytes
        if key not in self._blocks:
            # Kernels trust tables of integers to stay within bounds, so those get the full checksum.
            is_bulk = data.nbytes >= _LEAST_BULK_BYTES and (array.dtype.kind == "f" or array.dtype == np.uint8)
            extent = self._in_source(data, is_bulk) or self._writer.add(data, is_bulk)
            self._blocks[key] = _Block(("block", extent, is_bulk))
            self._kept.append(data)
        return self._blocks[key]

    def _in_source(self, data: Array, is_bulk: bool) -> Extent | None:
        for source, offset in self._sources:
            if 0 <= (start := _address(data) - _address(source)) <= source.nbytes - data.nbytes:
                return offset + start, data.nbytes, checksum(data.data, is_bulk)
        return None


class Recorder:
    """`substitute(thing)` gives what to store in its place: a `Call`, a `Given`, or None for the thing itself."""

    def __init__(self, blocks: Blocks, substitute: Callable[[Any], Call | Given | None]) -> None:
        self._blocks, self._substitute = blocks, substitute
        self._records: list[tuple[Any, ...]] = []
        self._references: dict[int, tuple[list[int], Any]] = {}  # by id, with the thing, so that no id is used again
        self._postponed: list[tuple[int, Any]] = []

    def record(self, root: Any) -> tuple[int, list[bytes]]:
        """The root's number, and the chunks."""
        [number] = self._reference(root)
        for place, thing in self._postponed:  # the list grows meanwhile
            start = len(self._records)
            self._records[place] = "later", self._reference(thing)[0]
            if len(self._records) - start > CHUNK:  # so that to read a large thing is not to parse the next
                self._records += [()] * (-len(self._records) % CHUNK)
        starts = range(0, len(self._records), CHUNK)
        return number, [dumps(self._records[start : start + CHUNK]) for start in starts]

    def _item(self, thing: Any) -> Any:
        return thing if _is_plain(thing) else self._reference(thing)

    def _reference(self, thing: Any) -> list[int]:
        if id(thing) not in self._references:
            kind, *items = self._parts(thing)
            record = kind, *map(self._item, items)
            if isinstance(thing, Later):
                self._postponed.append((len(self._records), thing.thing))
            self._references[id(thing)] = [len(self._records)], thing
            self._records.append(record)
        return self._references[id(thing)][0]

    def _parts(self, thing: Any) -> tuple[Any, ...]:
        cls = type(thing)
        if cls in (tuple, list, set, frozenset):
            return cls.__name__, *thing
        match thing if isinstance(thing, Given) else self._substitute(thing):
            case Given(name):
                return "given", name
            case function, arguments, keywords:
                return "call", function, keywords, *arguments
        match thing:
            case _Block(record):
                return record
            case Later():
                return ("later",)
            case dict() if cls is dict:
                return "dict", *(part for pair in thing.items() for part in pair)
            case range():
                return "range", thing.start, thing.stop, thing.step
            case np.dtype():
                return ("dtype", thing.str) if _is_numpys(thing) else ("call", dtype_of, None, DataType.of(thing))
            case np.generic():
                return "scalar", thing.dtype, thing.tobytes()
            case np.ndarray():
                dtype = thing.dtype.str if _is_numpys(thing.dtype) else thing.dtype
                block = self._blocks.block(thing)
                if block.record[0] == "block" and thing.nbytes < _LEAST_BULK_BYTES:  # most are, and it saves a record
                    return "small array", thing.shape, dtype, block.record[1]
                return "array", thing.shape, dtype, block
            case _ if not getattr(thing, "__module__", cls.__module__).startswith("acl."):
                pass
            case _ if isinstance(thing, type) or "is_restorer" in getattr(thing, "__dict__", ()):
                return "name", thing.__module__, thing.__name__
            case enum.Enum():
                return "member", cls, thing.name
            case tuple():
                return "named tuple", cls, *thing
            case _ if not any("__new__" in vars(base) for base in cls.__mro__[:-1]):
                state: Any = thing.__getstate__() or {}
                fields = {**(state[0] or {}), **state[1]} if type(state) is tuple else state
                return "object", cls, tuple(fields), *fields.values()
        raise UnsupportedError(f"a compiled file cannot hold a {cls.__module__}.{cls.__name__}")


def dumps(data: Any) -> bytes:
    return marshal.dumps(data, _MARSHAL_VERSION)


@restorer
def dtype_of(data_type: DataType) -> np.dtype[Any]:
    return data_type.dtype


def _is_numpys(dtype: np.dtype[Any]) -> bool:
    return dtype.type.__module__ == "numpy"


def _is_plain(thing: Any) -> bool:
    return type(thing) in _PLAIN or (type(thing) is tuple and all(map(_is_plain, thing)))


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])
