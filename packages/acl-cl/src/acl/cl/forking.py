"""A forked child must not release OpenCL objects: a thread that it lacks may have held the driver's locks."""

from __future__ import annotations

import os
import weakref
from typing import TypeVar

T = TypeVar("T")

_alive: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()
_inherited: list[object] = []

os.register_at_fork(after_in_child=lambda: _inherited.extend(_alive.values()))


def kept_in_children(owner: T) -> T:
    """`owner`, which a forked child will never collect."""
    _alive[id(owner)] = owner
    return owner
