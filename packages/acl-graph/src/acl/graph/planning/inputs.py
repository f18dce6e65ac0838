"""Checks what a caller gives to `Model.run`, and says how to mend it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from acl.core import ArgumentError, DataTypeError, ShapeError, Tensor
from acl.core.errors import printable
from acl.core.tensor import as_array
from acl.core.types import Array, Shape

from ..graph import TensorSpec, is_tensor
from .plan import Data

_Pattern = Sequence[int | None]
_REORDERINGS = {(0, 3, 1, 2): "NCHW, and this looks like NHWC", (0, 2, 3, 1): "NHWC, and this looks like NCHW"}


def checked_inputs(given: Any, specs: Sequence[TensorSpec]) -> list[Data]:
    """For each of `specs`, a device tensor or an array that kernels can read as it is."""
    return [
        (_checked if is_tensor(spec) else _checked_container)(data, spec)
        for data, spec in zip(_in_order(given, specs), specs)
    ]


def _in_order(given: Any, specs: Sequence[TensorSpec]) -> Sequence[Any]:
    if type(given) is dict or isinstance(given, Mapping):
        if len(given) == len(specs) and all(spec.name in given for spec in specs):
            return [given[spec.name] for spec in specs]
        raise ArgumentError(f"the model takes {_names(specs)}, but got {[printable(str(name)) for name in given]}")
    listed = given if isinstance(given, list | tuple) and _lists_inputs(given, specs) else [given]
    if len(listed) != len(specs):
        raise ArgumentError(f"the model takes {_names(specs)}, but got {len(listed)}; pass a dict by name, or a list")
    return listed


def _lists_inputs(given: Sequence[Any], specs: Sequence[TensorSpec]) -> bool:
    """Whether a list holds the model's inputs, and not the rows of its only input."""
    if len(specs) != 1 or not given:
        return len(specs) != 1 or not specs[0].is_sequence
    if not is_tensor(specs[0]) and len(given) == 1 and (given[0] is None or isinstance(given[0], list | tuple)):
        return True
    if specs[0].is_sequence:
        return False
    rank = None if specs[0].shape is None else len(specs[0].shape)
    return isinstance(given[0], np.ndarray | Tensor) and rank in (None, len(given[0].shape))


def _checked_container(data: Any, spec: TensorSpec) -> Any:
    if data is None and spec.is_optional:
        return None
    if not spec.is_sequence:
        return _checked(data, spec)
    if not isinstance(data, list | tuple):
        raise DataTypeError(f"{_title(spec)} takes a list of arrays, not {type(data).__name__}")
    # Files state one shape for elements that differ, and other engines do not hold them to it.
    return [np.asarray(_checked(element, replace(spec, shape=None))) for element in data]


def _checked(data: Any, spec: TensorSpec) -> Data:
    if isinstance(data, Tensor):
        if data.info.quantization is not None and spec.quantization not in (None, data.info.quantization):
            raise DataTypeError(f"{_title(spec)} has {spec.quantization}, but the tensor has {data.info.quantization}")
        if data.storage is not None:
            _check_shape(data.shape, spec)
            if data.dtype != spec.dtype:
                raise _type_error(data.dtype, spec)
            return data
    array = data if type(data) is np.ndarray else as_array(data)
    if array.dtype.kind not in "biuf" and array.dtype != spec.dtype:
        raise DataTypeError(f"{_title(spec)} takes an array of {spec.dtype}, not {type(data).__name__} ({array.dtype})")
    if array.shape != spec.shape:
        _check_shape(array.shape, spec)
    if array.dtype == spec.dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    return _converted(array, spec, untyped=isinstance(data, list | tuple | int | float))


def _converted(array: Array, spec: TensorSpec, untyped: bool) -> Array:
    """Floats change width, and indices do if they fit. Python's own numbers become any type that holds them."""
    have, want = array.dtype, spec.dtype
    with np.errstate(all="ignore"):
        converted = np.array(array, want, order="C")
    if have.newbyteorder("=") == want or (want.kind == "f" and (have.kind == "f" or untyped)):
        return converted
    if have.kind in "iu" and want.kind in "iu" and (untyped or want.itemsize >= 4):
        if not np.array_equal(converted, array):
            raise DataTypeError(f"{_title(spec)} takes {want}, which cannot hold {array.min()} to {array.max()}")
        return converted
    raise _type_error(have, spec)


def _type_error(have: np.dtype[Any], spec: TensorSpec) -> DataTypeError:
    message = f"{_title(spec)} takes {spec.dtype}, but got {have}"
    quantization = spec.quantization
    if quantization is not None and have.kind == "f":
        scale = "a scale for each channel" if quantization.per_channel else f"scale {quantization.scale:.8g}"
        message += (
            f"; it is quantized with {scale} and zero point {quantization.zero_points[0]}. For spec in model.inputs, "
            "spec.quantization.quantize(x, spec.dtype) converts real values"
        )
    elif spec.dtype.kind == "f" and have.kind in "iu":
        message += f"; scale the values as the model was trained, or use x.astype(np.{spec.dtype})"
    return DataTypeError(message)


def _check_shape(shape: Shape, spec: TensorSpec) -> None:
    if spec.shape is not None and not fits(shape, spec.shape):
        expected = str(spec.shape).replace("None", "any")
        raise ShapeError(f"{_title(spec)} takes shape {expected}, but got {shape}{_shape_hint(shape, spec.shape)}")


def _shape_hint(shape: Shape, pattern: _Pattern) -> str:
    batched, source = (shape, "x") if len(shape) == len(pattern) else ((1, *shape), "x[None]")
    if fits(batched, pattern):
        return "; the batch axis looks missing: try x[None]"
    if shape[:1] == (1,) and fits(shape[1:], pattern):
        return "; the model has no such batch axis: try x[0]"
    if len(batched) == len(pattern) == 4:
        for order, layouts in _REORDERINGS.items():
            if fits([batched[axis] for axis in order], pattern):
                return f"; the model takes {layouts}: try {source}.transpose{order}"
    if len(shape) == len(pattern) > 1 and fits(shape[1:], pattern[1:]):
        return f"; the model fixes the batch axis at {pattern[0]}"
    return ""


def fits(shape: Sequence[int], pattern: _Pattern) -> bool:
    return len(shape) == len(pattern) and all(want is None or want == have for have, want in zip(shape, pattern))


def _names(specs: Sequence[TensorSpec]) -> str:
    return f"{len(specs)} input(s) {[printable(spec.name) for spec in specs]}"


def _title(spec: TensorSpec) -> str:
    return f"input '{printable(spec.name)}'"
