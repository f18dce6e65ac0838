"""Turns a node without a body into a constant or into operations."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from acl.core import ModelError, ProgramBuilder, UnsupportedError, Value
from acl.core.errors import printable
from acl.core.ir.builder import constant_value

from ...graph import HostStep, Operation
from ..emitter import Emitter, translating
from ..operands import free_sizes
from .operators import Definition
from .protobuf import text
from .schema import ATTRIBUTE_FORMS
from .structure import FileNode
from .tensors import TensorReader, require_standard_types

_CONSTANT_FORMS = {
    "value": "TENSOR",
    "sparse_value": "SPARSE_TENSOR",
    "value_float": "FLOAT",
    "value_floats": "FLOATS",
    "value_int": "INT",
    "value_ints": "INTS",
}


def attributes_of(node: FileNode, forms: Mapping[str, str], reader: TensorReader) -> dict[str, Any]:
    """The node's attributes as Python values. `forms` has the AttributeType of each one that is understood."""
    values: dict[str, Any] = {}
    for name, attribute in node.attributes.items():
        if name not in forms:
            raise UnsupportedError(f"the attribute '{printable(name)}' is not supported")
        form = ATTRIBUTE_FORMS.get(attribute.type, "another type")
        match form if form == forms[name] else None:
            case "INT":
                values[name] = attribute.i
            case "INTS":
                values[name] = tuple(attribute.ints)
            case "FLOAT":
                values[name] = attribute.f
            case "FLOATS":
                values[name] = tuple(attribute.floats)
            case "STRING":
                values[name] = text(attribute.s)
            case "STRINGS":
                values[name] = tuple(map(text, attribute.strings))
            case "TYPE_PROTO":
                values[name] = attribute.tp.SerializeToString()
            case "TENSOR":
                values[name] = reader.dense(attribute.t, node.outputs[0])
            case "SPARSE_TENSOR":
                values[name] = reader.sparse(attribute.sparse_tensor, node.outputs[0])
            case _:
                raise ModelError(f"the attribute '{name}' must be {forms[name]}, not {form}")
    return values


def constant_of(node: FileNode, reader: TensorReader) -> Value:
    values = attributes_of(node, _CONSTANT_FORMS, reader)
    if len(values) != 1 or any(node.outputs[1:]) or node.inputs:
        raise ModelError("a constant has one value, one output and no input")
    ((name, value),) = values.items()
    if isinstance(value, Value):
        return value
    return constant_value(np.array(value, np.float32 if "float" in name else np.int64), name=node.outputs[0])


def operations_of(
    node: FileNode, definition: Definition, opset: int, needed: Collection[str], reader: TensorReader
) -> list[Operation]:
    attributes = attributes_of(node, definition.attribute_forms, reader)
    inputs = definition.checked_inputs(node.inputs, attributes)
    used = 1 + max(index for index, name in enumerate(node.outputs) if name in needed)
    if definition.is_on_host:
        if used > 1:
            raise ModelError(f"it has one output, but the model reads number {used}")
        step = HostStep(partial(_run_on_host, partial(definition.lower, **attributes)))
        return [Operation(node.name, node.kind, inputs, node.outputs[:1], step)]
    if definition.counts_outputs:
        attributes["used_outputs"] = used
    lower = _Lowering(node.kind, opset, definition, attributes, node.outputs, used)
    if definition.then is not None:
        between = tuple(f"{next(filter(None, node.outputs))} (part {index})" for index in range(definition.handed_on))
        finish = replace(lower, definition=Definition(definition.since, definition.then))
        return [
            Operation(node.name, node.kind, inputs, between, replace(lower, used_outputs=len(between))),
            Operation(f"{node.name} (finished)", node.kind, between, node.outputs[:used], finish),
        ]
    if definition.padded_axis is None:
        takes_containers = definition.takes_containers or node.kind == "Identity"
        return [Operation(node.name, node.kind, inputs, node.outputs[:used], lower, None, takes_containers)]
    # Only the second operation needs the count, so planning can run the first before it goes on.
    padded = f"{node.outputs[0]} (padded)", f"{node.outputs[0]} (count)"
    trim = partial(_unpadded, definition.padded_axis)
    return [
        Operation(node.name, node.kind, inputs, padded, replace(lower, used_outputs=2)),
        Operation(f"{node.name} (trimmed)", node.kind, padded, node.outputs[:used], trim),
    ]


def _run_on_host(run: Callable[..., Any], inputs: list[Any], _: object) -> list[Any]:
    return [run(*inputs)]


def _unpadded(axis: int, builder: ProgramBuilder, inputs: Sequence[Value | None]) -> Sequence[Value]:
    padded, count = filter(None, inputs)
    return [Emitter(builder, ()).slice(padded, {axis: slice(0, free_sizes(count, "the count", 1)[0])})]


@dataclass(frozen=True)
class _Lowering:
    kind: str
    opset: int
    definition: Definition
    attributes: Mapping[str, Any]
    outputs: tuple[str, ...]
    used_outputs: int

    def __call__(self, builder: ProgramBuilder, inputs: Sequence[Value | None]) -> Sequence[Value]:
        try:
            with translating():
                result = self.definition.lower(Emitter(builder, self.outputs), *inputs, **self.attributes)
        except UnsupportedError:
            require_standard_types(self.kind, self.opset, inputs)
            raise
        outputs = [result] if isinstance(result, Value) else result
        if len(outputs) < self.used_outputs:
            raise UnsupportedError(f"its output number {self.used_outputs} is not supported")
        return outputs[: self.used_outputs]
