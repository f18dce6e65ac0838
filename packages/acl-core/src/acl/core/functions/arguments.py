"""Checks that turn a caller's loose arguments into exact ones, or into a clear error."""

from __future__ import annotations

import enum
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ..activation import ActivationFunction, ActivationInfo
from ..errors import ArgumentError, ShapeError
from ..geometry import Pair, checked_extent

T = TypeVar("T")
E = TypeVar("E", bound=enum.Enum)

ActivationLike = ActivationInfo | ActivationFunction | str | None
PairLike = int | Sequence[int]  # one number stands for both


def expect(value: Any, kind: type[T], name: str) -> T:
    if not isinstance(value, kind):
        raise ArgumentError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
    return value


def member(value: E | str, kind: type[E], name: str) -> E:
    """A member of `kind`, given as itself or as its value."""
    try:
        return kind(value.lower() if isinstance(value, str) else value)
    except ValueError:
        raise ArgumentError(f"{name} must be one of {[each.value for each in kind]}, not {value!r}") from None


def finite(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ArgumentError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def integer(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ArgumentError(f"{name} must be an integer, not {value!r}") from None


def positive(value: Any, name: str) -> float:
    if (number := finite(value, name)) <= 0:
        raise ArgumentError(f"{name} must be positive, not {value!r}")
    return number


def several(value: Any, name: str, check: Callable[[Any, str], T], count: int | None = None) -> list[T]:
    """The checked items of a sequence: `count` of them, or else any number. One number stands for all."""
    if count is not None:
        return [check(item, name) for item in _exactly(count, value, name)]
    listed = items(value)
    return [check(item, name) for item in ([value] if listed is None else listed)]


def items(value: Any) -> list[Any] | None:
    """The items of a list, tuple, range or array; None for anything else."""
    many = isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim > 0)
    return list(value) if many else None


def pair(value: PairLike, name: str, least: int = 1) -> Pair:
    first, second = _exactly(2, value, name)
    return checked_extent(name, first, least), checked_extent(name, second, least)


def margins(value: int | Sequence[PairLike], axes: int, name: str) -> tuple[Pair, ...]:
    """(before, after) for each of `axes`."""
    return tuple(pair(sides, name, 0) for sides in _exactly(axes, value, name))


def axis_of(value: Any, rank: int) -> int:
    """An axis counted from zero, given as in NumPy."""
    axis = integer(value, "an axis")
    if not -rank <= axis < rank:
        raise ShapeError(f"a tensor of {rank} axes has no axis {axis}")
    return axis % rank


def axes_of(value: Any, rank: int) -> tuple[int, ...]:
    """One axis or several, in ascending order."""
    return tuple(sorted(several(value, "an axis", lambda axis, name: axis_of(axis, rank))))


def _exactly(count: int, value: Any, name: str) -> list[Any]:
    parts = items(value)
    if parts is not None and len(parts) != count:
        raise ArgumentError(f"{name} must be one number or have {count} items, not {value!r}")
    return [value] * count if parts is None else parts
