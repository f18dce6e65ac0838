"""Constant data, and the cache through which a model's plans share what they make of it."""

from __future__ import annotations

import functools
import os
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from ..locks import ForkSafeLock
from ..types import Array

_SMALL_BYTES = 16384
_MAX_LAZY_DEPTH = 16  # bounds the recursion of a read
_MAX_LAZY_STEPS = 256  # bounds the work that a read repeats, where recipes share sources

T = TypeVar("T")


class Constant:
    """An array that never changes, or a recipe for one.

    A derived constant, such as weights with a batch norm folded in, is computed whenever it is read and not kept, so a
    model holds only its original and its packed weights. The same recipe on the same sources gives the same `key`,
    which lets a new plan find packed weights without computing anything.
    """

    __slots__ = ("_array", "_compute", "_depth", "_key", "_recipe", "_sources", "_steps")

    def __init__(self, array: Array, key: bytes | None = None) -> None:
        self._array: Array | None = array
        self._compute: Callable[..., Array] | None = None
        self._sources: tuple[Constant, ...] = ()
        self._key = key
        self._recipe: object = None
        self._depth = self._steps = 0

    @classmethod
    def derive(cls, recipe: object, sources: Sequence[Constant], compute: Callable[..., Array]) -> Constant:
        """The result of `compute(*arrays of sources)`. The repr of `recipe` must tell apart what `compute` does."""
        constant = cls.__new__(cls)
        constant._array, constant._compute, constant._sources = None, compute, tuple(sources)
        constant._recipe = recipe
        constant._key = _digest(repr(recipe).encode() + b"".join(source.key for source in sources))
        constant._depth = 1 + max((source._depth for source in sources), default=0)
        constant._steps = 1 + sum(source._steps for source in sources)
        if constant._depth > _MAX_LAZY_DEPTH or constant._steps > _MAX_LAZY_STEPS:
            constant._array, constant._sources, constant._depth, constant._steps = constant.read(), (), 0, 0
        return constant

    @property
    def key(self) -> bytes:
        if self._key is None:
            array = self.read()
            if array.nbytes <= _SMALL_BYTES:
                self._key = _digest(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
            else:
                self._key = os.urandom(32)
        return self._key

    def set_place(self, place: object, nbytes: int) -> None:
        """Make a large constant's key the same in every process. The repr of `place` is unique within its model."""
        if nbytes > _SMALL_BYTES:
            self._key = _digest(f"at {place!r}".encode())

    @property
    def origin(self) -> tuple[object, tuple[Constant, ...]]:
        """The recipe and the sources of a derived constant. One that stands by itself has no sources."""
        return self._recipe, self._sources

    def read(self) -> Array:
        """The data, in native byte order. It may be strided, unaligned or read-only, and must not be written."""
        if self._array is not None:
            return self._array
        assert self._compute is not None
        array = np.asarray(self._compute(*(source.read() for source in self._sources)))
        if array.nbytes <= _SMALL_BYTES:
            self._array = array
        return array


class WeightCache:
    """Packed or uploaded weights, kept for as long as some plan uses them.

    `stored` is called at the first look-up. It gives a reader for each of the `entries` of an earlier process.
    """

    def __init__(self, stored: Callable[[], Mapping[Hashable, Callable[[], Any]]] = dict) -> None:
        self._stored = functools.cache(stored)
        self._entries: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()
        self._lock = ForkSafeLock()

    def get(self, constant: Constant, form: Hashable, make: Callable[[Array], T]) -> T:
        """`make(data)`, made once for each constant and `form`. The result must allow weak references."""
        key = (constant.key, form)
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                stored = self._stored()
                entry = self._entries[key] = stored[key]() if key in stored else make(constant.read())
        return cast(T, entry)

    def entries(self) -> dict[Hashable, Any]:
        """By the constant's key and the form."""
        with self._lock:
            return dict(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def _digest(data: bytes) -> bytes:
    from hashlib import sha256  # slow to import, and a stored plan needs no key

    return sha256(data).digest()
