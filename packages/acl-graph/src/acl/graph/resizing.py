"""Gives a graph's inputs the shapes that the caller of `load` asks for."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace

from acl.core import ArgumentError, ShapeError
from acl.core.errors import printable

from .graph import Graph, TensorSpec

Shapes = Mapping[str, Sequence[int | None]]


def with_input_shapes(graph: Graph, shapes: Shapes) -> Graph:
    """Where a size that the file fixes is changed, those that it gives for the outputs no longer hold."""
    if not isinstance(shapes, Mapping):
        raise ArgumentError(f"shapes must be a dict of shapes by input name, not {type(shapes).__name__}")
    names = [spec.name for spec in graph.inputs]
    if unknown := [printable(str(name)) for name in shapes if name not in names]:
        raise ArgumentError(f"shapes names {unknown}, but the model's inputs are {list(map(printable, names))}")
    inputs = tuple(_reshaped(spec, shapes[spec.name]) if spec.name in shapes else spec for spec in graph.inputs)
    sizes = (pair for old, new in zip(graph.inputs, inputs) for pair in zip(old.shape or (), new.shape or ()))
    if all(old in (None, new) for old, new in sizes):
        return replace(graph, inputs=inputs)
    outputs = (replace(spec, shape=spec.shape and (None,) * len(spec.shape)) for spec in graph.outputs)
    return replace(graph, inputs=inputs, outputs=tuple(outputs))


def _reshaped(spec: TensorSpec, given: Sequence[int | None]) -> TensorSpec:
    title = f"the shape for input '{printable(spec.name)}'"
    try:
        shape = tuple(None if size is None else operator.index(size) for size in given)
    except TypeError:
        raise ArgumentError(f"{title} must list integers, or None for a free size, not {given!r}") from None
    if any(size is not None and size < 0 for size in shape):
        raise ShapeError(f"{title}, {shape}, has a negative size; None leaves one free")
    if spec.shape is not None and len(shape) != len(spec.shape):
        raise ShapeError(f"{title}, {shape}, must have {len(spec.shape)} axes, as {spec.shape} has")
    names = tuple(name if size is None else None for name, size in zip(spec.size_names, shape))
    return replace(spec, shape=shape, size_names=names if any(names) else ())
