"""Counts the runs of a random node. A model's plans share the count, so a new shape does not start it again."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..ir.program import Node
from ..locks import ForkSafeLock
from ..types import Array
from .protocol import CompileOptions

_LOCK = ForkSafeLock()


def draw_counter(node: Node, options: CompileOptions) -> Array:
    """One S64 element, which the executable must keep alive and add one to in each run."""
    seed = node.source.constant
    assert seed is not None
    return options.weights.get(seed, ("draws", node.name), lambda _: np.zeros(1, np.int64))


def is_draw_count(key: Any) -> bool:
    """Whether a key of a `WeightCache` is that of a counter."""
    return type(key[1]) is tuple and key[1][0] == "draws"


def next_draw(counter: Array) -> int:
    with _LOCK:
        counter += 1
        return int(counter[0]) - 1
