"""Makes the objects of stored plans again. Only the build that wrote them reads them, so this form may change freely.

A record is a kind and its items. An item is plain data, or a list that holds the number of another record. Nothing is
imported from outside acl, and nothing is called but what is marked `is_restorer`.
"""

from __future__ import annotations

import functools
import importlib
import marshal
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from acl.core import AclError
from acl.core.errors import printable

from .container import Container, Extent, damaged

CHUNK = 256  # records that are parsed together
# What data that makes no sense may raise.
MALFORMED = (ArithmeticError, AttributeError, EOFError, ImportError, LookupError, RecursionError, TypeError, ValueError)


def find(module: str, name: str, base: type = object) -> Any:
    """A class or a restorer of acl's own."""
    if not module.startswith("acl.") or "__" in module:
        raise ValueError(f"{module} is no part of acl")
    found = getattr(importlib.import_module(module), name)
    is_class = isinstance(found, type) and issubclass(found, base)
    if found.__module__ != module or not (is_class or (base is object and hasattr(found, "is_restorer"))):
        raise ValueError(f"{module}.{name} cannot be stored")
    return found


class Records:
    """`chunks` are the extents of the records, and `given` has what stands for the things that the writer left out."""

    def __init__(self, container: Container, chunks: Sequence[Extent], given: Mapping[str, Any]) -> None:
        self._chunks: dict[int, list[tuple[Any, ...]]] = {}
        self._made: dict[int, Any] = {}
        self._makers: dict[str, Callable[..., Any]] = {
            "chunk": lambda number: marshal.loads(container.block(chunks[number], "its plans")),
            "tuple": lambda *items: items,
            "list": lambda *items: list(items),
            "set": lambda *items: set(items),
            "frozenset": lambda *items: frozenset(items),
            "dict": lambda *items: dict(zip(items[::2], items[1::2])),
            "range": range,
            "dtype": np.dtype,
            "scalar": lambda dtype, data: np.frombuffer(data, dtype)[0],
            "block": lambda extent, is_bulk: container.block(extent, "packed weights", is_bulk),
            "zeros": bytearray,
            "array": np.ndarray,
            "small array": lambda shape, dtype, at: np.ndarray(shape, dtype, container.block(at, "packed weights")),
            "name": find,
            "member": lambda cls, name: cls[name],
            "named tuple": lambda cls, *items: tuple.__new__(cls, items),
            "object": _object,
            "call": _call,
            "given": given.__getitem__,
            "later": lambda number: functools.partial(self.get, number),
        }

    def get(self, number: int) -> Any:
        try:
            return self._get(number)
        except AclError:
            raise
        except MALFORMED as error:
            raise damaged(f"its plans make no sense ({printable(repr(error))})") from error

    def close(self) -> None:
        """Lets go of the file now. What was made refers back to this, so it would else wait for a collection."""
        self._made.clear()
        self._makers.clear()

    def _get(self, number: int) -> Any:
        made = self._made
        if number not in made:
            chunk, place = divmod(number, CHUNK)
            if chunk not in self._chunks:
                self._chunks[chunk] = self._makers["chunk"](chunk)
            kind, *items = self._chunks[chunk][place]
            thing = self._makers[kind](*[self._get(item[0]) if type(item) is list else item for item in items])
            return made.setdefault(number, thing)  # of two threads that get here at once, the first wins
        return made[number]


def _object(cls: Any, names: Sequence[str], *values: Any) -> Any:
    thing: Any = object.__new__(cls)
    if hasattr(cls, "__setstate__"):
        thing.__setstate__(dict(zip(names, values)))
    else:
        for name, value in zip(names, values):
            object.__setattr__(thing, name, value)
    return thing


def _call(restorer: Any, keywords: dict[str, Any] | None, *arguments: Any) -> Any:
    if not restorer.is_restorer:
        raise TypeError(restorer)
    return restorer(*arguments, **keywords) if keywords else restorer(*arguments)
