"""A run's first numbers: the extents that the model's inputs leave free."""

from __future__ import annotations

from collections.abc import Sequence

from acl.core import DataType, TensorInfo
from acl.core.errors import printable
from acl.core.sizes import Numbers, estimate
from acl.core.types import Shape

from ..graph import TensorSpec, held_quantization


class FreeAxes:
    def __init__(self, specs: Sequence[TensorSpec]) -> None:
        self._specs = specs
        self._axes = [
            None if spec.shape is None else [axis for axis, size in enumerate(spec.shape) if size is None]
            for spec in specs
        ]

    def numbers(self, shapes: Sequence[Shape]) -> Numbers:
        """An input of unknown rank gives that first."""
        numbers: list[int] = []
        for shape, axes in zip(shapes, self._axes):
            numbers += (len(shape), *shape) if axes is None else [shape[axis] for axis in axes]
        return tuple(numbers)

    def describe(self, shapes: Sequence[Shape]) -> str:
        """The free sizes of each input that has some, for an error's message."""
        parts = []
        for spec, shape, axes in zip(self._specs, shapes, self._axes):
            names = spec.size_names or [None] * len(shape)
            free = range(len(shape)) if axes is None else axes
            if sizes := [f"{printable(names[axis] or f'axis {axis}')} = {shape[axis]}" for axis in free]:
                parts.append(f"'{printable(spec.name)}' has {', '.join(sizes)}")
        return "; ".join(parts)


def shapes_of(specs: Sequence[TensorSpec], numbers: Sequence[int]) -> list[Shape]:
    """The reverse of `FreeAxes.numbers`."""
    remaining = iter(numbers)
    patterns = ((None,) * next(remaining) if spec.shape is None else spec.shape for spec in specs)
    return [tuple([next(remaining) if size is None else size for size in pattern]) for pattern in patterns]


def input_infos(specs: Sequence[TensorSpec], sizes: Sequence[int]) -> list[TensorInfo]:
    infos = []
    namesakes: dict[tuple[str, int], int] = {}
    for spec, shape in zip(specs, map(list, shapes_of(specs, sizes))):
        for axis, name in enumerate(spec.size_names):
            # Files give sizes that differ one name too. So this comparison is a guard, and no demand.
            if name and (first := namesakes.setdefault((name, estimate(shape[axis])), shape[axis])) == shape[axis]:
                shape[axis] = first
        data_type = DataType.of(spec.dtype, held_quantization(spec) is not None)
        infos.append(TensorInfo(shape, data_type, quantization=held_quantization(spec)))
    return infos
