"""The shapes of made-up inputs: from `--shape`, from other inputs that share a size's name, or the usual ones."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from acl.core import ArgumentError, ShapeError
from acl.core.errors import printable
from acl.core.types import Shape

from ..graph import TensorSpec
from .terminal import format_shape

USUAL_SIDE = 224
_SHAPE = re.compile(r"\d{1,10}([x,]\d{1,10})*")


class GivenShapes:
    """What the `--shape` options say: `sizes` by their names in the file, and whole shapes."""

    def __init__(self, specs: Sequence[TensorSpec], texts: Sequence[str]) -> None:
        self._specs = {spec.name: spec for spec in specs}
        self._size_names = dict.fromkeys(name for spec in specs for name in spec.size_names if name)
        self.sizes: dict[str, int] = {}
        self._by_input: dict[str, Shape] = {}
        self._in_order: list[Shape] = []
        for text in texts:
            self._read(text)
        if len(specs) == len(self._in_order) == 1 and not self._by_input:  # so that it holds for a photo too
            self._by_input[specs[0].name] = self._in_order.pop()

    def narrowed(self, spec: TensorSpec) -> TensorSpec:
        """With the sizes that were given for it."""
        if spec.name in self._by_input:
            return replace(spec, shape=self._by_input[spec.name])
        return replace(spec, shape=spec.shape and _filled(spec, self.sizes))

    def complete(self, known: Mapping[str, Shape], batch: int | None) -> dict[str, Shape]:
        """A shape for each input that is not `known`. One error names all the sizes that are missing."""
        shapes = {**self._by_input, **known}
        waiting = [name for name in self._specs if name not in shapes]
        if len(self._in_order) > len(waiting):
            raise ArgumentError(f"--shape gives {len(self._in_order)} shape(s), but {len(waiting)} input(s) need one")
        shapes.update(zip(waiting, self._in_order))
        sizes = {
            name: size
            for key, shape in shapes.items()
            for name, size in zip(self._specs[key].size_names, shape)
            if name
        }
        rest = [spec for spec in self._specs.values() if spec.name not in shapes]
        if batch and rest and not any(spec.shape is None or spec.shape[:1] in ((None,), (batch,)) for spec in rest):
            raise ShapeError(f"{_title(rest[0])} fixes its first axis, so --batch cannot change it")
        firsts = (spec.size_names[0] for spec in rest if spec.size_names and spec.size_names[0])
        sizes |= {name: batch or sizes.get(name, 1) for name in firsts} | self.sizes
        patterns = {spec.name: self._usual(spec, sizes, batch) for spec in rest}
        _require_complete([replace(spec, shape=patterns[spec.name]) for spec in rest])
        shapes |= {name: tuple(size or 0 for size in pattern or ()) for name, pattern in patterns.items()}
        return {name: shape for name, shape in shapes.items() if name not in known}

    def _usual(self, spec: TensorSpec, sizes: Mapping[str, int], batch: int | None) -> tuple[int | None, ...] | None:
        if not spec.shape:
            return spec.shape
        first, *others = _filled(spec, sizes)
        # A decoder's cache has four axes too, but no usual length.
        has_channels = len(self._specs) == 1 or not {1, 3}.isdisjoint(spec.shape[1::2])
        if len(spec.shape) == 4 and any(spec.shape[1:]) and (has_channels or spec.shape[1:].count(None) > 1):
            others = [USUAL_SIDE if size is None else size for size in others]
        return (batch or 1) if first is None else first, *others

    def _read(self, text: str) -> None:
        name, _, value = text.rpartition("=")
        if not name or (name in self._specs and not (name in self._size_names and value.isdigit())):
            if not _SHAPE.fullmatch(value):
                raise ArgumentError(f"'{printable(value)}' is no shape; write one as 1x3x224x224")
            shape = tuple(map(int, re.split("[x,]", value)))
            if name:
                self._by_input[name] = shape
            else:
                self._in_order.append(shape)
            return
        pairs = [(name, value)] if name in self._size_names else [each.rpartition("=")[::2] for each in text.split(",")]
        for name, value in pairs:
            if name not in self._size_names:
                raise ArgumentError(
                    f"the model has no input or free size '{printable(name)}'; "
                    f"its inputs are {_listed(self._specs)}, and its named sizes {_listed(self._size_names)}"
                )
            if not re.fullmatch(r"\d{1,10}", value):
                raise ArgumentError(f"size '{printable(name)}' is one number, not '{printable(value)}'")
            if self.sizes.setdefault(name, int(value)) != int(value):
                raise ArgumentError(f"size '{printable(name)}' is given twice")


def _filled(spec: TensorSpec, sizes: Mapping[str, int]) -> tuple[int | None, ...]:
    names = spec.size_names or [None] * len(spec.shape or ())
    return tuple(sizes.get(name or "") if size is None else size for size, name in zip(spec.shape or (), names))


def _require_complete(specs: Sequence[TensorSpec]) -> None:
    wanted: dict[str, None] = {}
    for spec in specs:
        names = spec.size_names or [None] * len(spec.shape or ())
        missing = [name for size, name in zip(spec.shape or (), names) if size is None]
        if spec.shape is None or None in missing:
            wanted[f"{spec.name}={format_shape(spec.shape).replace('?', 'N') if spec.shape else 'NxN'}"] = None
        else:
            wanted |= dict.fromkeys(f"{name}=N" for name in missing)
    if wanted:
        options = " ".join(f"--shape {shlex.quote(printable(text))}" for text in wanted)
        raise ShapeError(f"the model has free sizes: give them with {options}")


def _title(spec: TensorSpec) -> str:
    return f"input '{printable(spec.name)}' ({format_shape(spec.shape)})"


def _listed(names: Collection[str]) -> str:
    return str([printable(name) for name in names])
