"""Lists of tensors, which host steps keep. No function changes its operands."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from acl.core import LimitError, ModelError, ShapeError, limits
from acl.core.types import Array

from .control import as_tensor, one_number, require_alike


def construct(*tensors: Any) -> list[Array]:
    elements = [as_tensor(tensor, "an element") for tensor in tensors]
    require_alike(elements, "a sequence")
    return elements


def length(sequence: Any) -> Array:
    return np.array(len(_as_sequence(sequence)), np.int64)


def element(sequence: Any, position: Any) -> Array:
    return _as_sequence(sequence)[_place(position, sequence)]


def insert(sequence: Any, tensor: Any, position: Any = None) -> list[Array]:
    elements = list(_as_sequence(sequence))
    _require_short(len(elements) + 1)
    place = len(elements) if position is None else _place(position, elements, may_append=True)
    elements.insert(place, construct(tensor, *elements[:1])[0])
    return elements


def erase(sequence: Any, position: Any = None) -> list[Array]:
    elements = list(_as_sequence(sequence))
    del elements[_place(-1 if position is None else position, elements)]
    return elements


def split(tensor: Any, sizes: Any = None, *, axis: int = 0, keepdims: int = 1) -> list[Array]:
    """`sizes` has that of each part, or one for all. Without it, the parts are single and may lose the axis."""
    array = as_tensor(tensor, "the input")
    axis = _axis(axis, array.ndim)
    ends = _part_ends(array.shape[axis], None if sizes is None else as_tensor(sizes, "the sizes"))
    parts = np.split(array, ends, axis)[:-1]
    return [np.array(part if keepdims or sizes is not None else part.squeeze(axis), order="C") for part in parts]


def _part_ends(extent: int, sizes: Array | None) -> list[int]:
    if sizes is not None and (sizes.dtype.kind != "i" or sizes.ndim > 1):
        raise ModelError(f"the sizes must be an integer or a list of them, not {sizes.dtype} of shape {sizes.shape}")
    if sizes is not None and sizes.ndim == 1:
        _require_short(len(sizes))
        if (sizes < 0).any() or sum(sizes.tolist()) != extent:
            raise ShapeError(f"an axis of {extent} elements does not split into parts of {sizes[:16].tolist()}")
        return list(itertools.accumulate(sizes.tolist()))
    step = 1 if sizes is None else int(sizes)
    if step < 1:
        raise ShapeError(f"the size of a part must be positive, not {step}")
    _require_short(extent // step)
    return [min(start + step, extent) for start in range(0, extent, step)]


def join(sequence: Any, *, axis: int, new_axis: int = 0) -> Array:
    elements = _as_sequence(sequence)
    if not elements:
        raise ShapeError("an empty sequence cannot be joined")
    axis = _axis(axis, elements[0].ndim + bool(new_axis))
    if sum(each.size for each in elements) > limits.MAX_TENSOR_ELEMENTS:
        raise LimitError(f"the joined sequence exceeds the limit of {limits.MAX_TENSOR_ELEMENTS} elements")
    try:
        return np.ascontiguousarray(np.stack(elements, axis) if new_axis else np.concatenate(elements, axis))
    except ValueError:
        shapes = list(dict.fromkeys(each.shape for each in elements))
        raise ShapeError(f"elements of shapes {shapes[:4]} cannot be joined along axis {axis}") from None


def _as_sequence(item: Any) -> list[Array]:
    if type(item) is not list:
        raise ModelError("the first input must be a sequence")
    return item


def _place(position: Any, elements: list[Array], may_append: bool = False) -> int:
    place = one_number(position, "the position")
    if type(place) is not int or not -len(elements) <= place < len(elements) + may_append:
        raise ShapeError(f"a sequence of {len(elements)} elements has no position {place}")
    return place


def _axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} does not exist in a tensor of {rank} axes")
    return axis % rank


def _require_short(count: int) -> None:
    if count > limits.MAX_SEQUENCE_LENGTH:
        raise LimitError(f"a sequence exceeds the limit of {limits.MAX_SEQUENCE_LENGTH} elements")
