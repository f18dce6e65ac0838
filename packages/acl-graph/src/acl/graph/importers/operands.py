"""Checked reads of the operands and attributes that a file gives an operator."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from acl.core import LimitError, ModelError, ShapeError, UnsupportedError, Value, limits
from acl.core.errors import printable

from ..graph import ValueNeeded, elements_of, known

Ints = tuple[int, ...]
Floats = tuple[float, ...]
E = TypeVar("E", bound=enum.Enum)


def require_constant(*values: Value | None) -> None:
    """Has planning fetch the data of those operands that are not constant. It reads none of them."""
    for value in values:
        if value is not None and value.constant is None:
            raise ValueNeeded(value)


def require_absent(**operands: Value | None) -> None:
    for name, value in operands.items():
        if value is not None:
            raise UnsupportedError(f"the input '{name}' is not supported")


def require_least_rank(x: Value, rank: int) -> None:
    if x.info.rank < rank:
        raise ShapeError(f"the input must have at least {rank} axes, not shape {x.shape}")


def require_one_type(*values: Value) -> None:
    """For operands that the file's standard wants alike, so that a difference is no gap in acl."""
    if len({value.info.dtype for value in values}) > 1:
        names = dict.fromkeys(value.data_type.name for value in values)
        raise ModelError(f"the operands must have one type, not {' and '.join(names)}")


def integers(value: Value, what: str, count: int | None = None) -> Ints:
    """The elements of an operand that lists axes or the like. With a `count`, it may have any shape."""
    return tuple(map(int, free_sizes(value, what, count)))


def free_sizes(value: Value, what: str, count: int | None = None) -> Ints:
    """As `integers`, for a rule that lets them change from run to run."""
    if value.info.dtype.kind != "i":
        raise ModelError(f"{what} must be integers, not {value.data_type.name}")
    if count is None:
        _require_short(value, what)
    elif value.info.size != count:
        raise ShapeError(f"{what} must have {count} elements, not shape {value.shape}")
    return elements_of(value)


def listed_shape(value: Value) -> Ints:
    if value.info.size > limits.MAX_RANK:
        raise LimitError(f"a shape has {value.info.size} axes; the limit is {limits.MAX_RANK}")
    return free_sizes(value, "the shape")


def index_of(index: int, size: int) -> int:
    """`index` counted from the front."""
    if not -size <= index < size:
        raise ShapeError(f"index {index} lies outside an axis of {size} elements")
    return index + size if index < 0 else index


def numbers(value: Value, what: str) -> tuple[Any, ...]:
    _require_short(value, what)
    return tuple(known(value).ravel().tolist())


def _require_short(value: Value, what: str) -> None:
    if value.info.rank > 1 or value.info.size > limits.MAX_NODES:
        raise ShapeError(f"{what} must be a short list, not of shape {value.shape}")


def scalar(value: Value, what: str) -> Any:
    if value.info.size != 1:
        raise ShapeError(f"{what} must be one number, not of shape {value.shape}")
    return known(value).item()


def axis_of(axis: int, rank: int) -> int:
    """`axis` counted from the front."""
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} does not exist in a tensor of {rank} axes")
    return axis % rank


def axes_of(axes: Sequence[int], rank: int) -> Ints:
    result = tuple(axis_of(axis, rank) for axis in axes)
    if len(set(result)) < len(result):
        raise ShapeError(f"the axes {printable(str(tuple(axes)))} repeat")
    return result


def require_length(values: Sequence[Any], length: int, what: str) -> None:
    if len(values) != length:
        raise ModelError(f"{what} must have {length} elements, not {len(values)}")


def require_choice(attribute: str, value: object, choices: Iterable[object]) -> None:
    choices = tuple(choices)
    if value not in choices:
        listed = ", ".join(map(str, choices))
        raise UnsupportedError(f"{attribute}={printable(str(value))} is not supported (only {listed})")


def member(kind: type[E], attribute: str, value: str) -> E:
    """The member of a core enumeration whose values are the file's names."""
    require_choice(attribute, value, (each.value for each in kind))
    return kind(value)
