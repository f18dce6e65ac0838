"""A model's inputs and outputs as a user sees them, where they are held otherwise inside."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from acl.core import AclError, ModelError, ProgramBuilder, TensorInfo, Value
from acl.core.ops.base import require_per_tensor

from ... import control
from ...graph import Graph, HostStep, Operation, TensorSpec
from ..emitter import Emitter, translating
from .int16 import real_of, stored_of
from .records import SubgraphRecord, TensorRecord
from .subgraphs import about
from .weights import STORED_TYPES


def with_ports(body: Graph, main: SubgraphRecord) -> Graph:
    """`body` with the file's own inputs and outputs. Its further ones, which are variables, stay as they are."""
    converted = {each.name for each in (*main.inputs, *main.outputs) if each.is_scaled_int16 or each.is_complex}
    fed = {tensor.name for tensor in main.inputs}

    def inner(*names: str) -> tuple[str, ...]:
        return tuple(f"{name} (held)" if name in converted else name for name in names)

    operations = [
        Operation(each.name, "DEQUANTIZE", (each.name,), inner(each.name), functools.partial(_convert, real_of, each))
        for each in main.inputs
        if each.name in converted
    ]
    operations += (replace(each, inputs=inner(*each.inputs), outputs=inner(*each.outputs)) for each in body.operations)
    results = {tensor.name: (tensor, inner(spec.name)[0]) for tensor, spec in zip(main.outputs, body.outputs)}
    operations += (
        _output(tensor, held) for name, (tensor, held) in results.items() if held != name and name not in fed
    )
    # Converters leave a shape empty where they do not know it, as after a custom operator.
    outputs = (replace(_spec(tensor), shape=tensor.free_shape or None) for tensor in main.outputs)
    return replace(
        body,
        inputs=(*map(_spec, main.inputs), *body.inputs[len(main.inputs) :]),
        outputs=(*outputs, *body.outputs[len(main.outputs) :]),
        constants=dict(zip(inner(*body.constants), body.constants.values())),
        operations=tuple(operations),
    )


def _output(tensor: TensorRecord, held: str) -> Operation:
    if tensor.is_complex:
        return Operation(tensor.name, "COMPLEX", (held,), (tensor.name,), HostStep(_as_complex))
    if tensor.is_scaled_int16:
        return Operation(
            tensor.name, "QUANTIZE", (held,), (tensor.name,), functools.partial(_convert, stored_of, tensor)
        )
    return control.alias(held, tensor.name)  # a variable tensor


def _convert(
    convert: Callable[..., Value], tensor: TensorRecord, builder: ProgramBuilder, inputs: Sequence[Value | None]
) -> list[Value]:
    with translating():
        return [convert(Emitter(builder, ()), inputs[0], tensor)]


def _as_complex(inputs: list[Any], _: object) -> list[Any]:
    pairs = np.ascontiguousarray(inputs[0])
    if pairs.shape[-1] != 2 or pairs.dtype not in (np.float32, np.float64):
        raise ModelError("the output is declared complex, but is not")
    return [pairs.view(np.result_type(pairs.dtype, np.complex64))[..., 0]]


def _spec(tensor: TensorRecord) -> TensorSpec:
    data_type = STORED_TYPES[tensor.type_name] if tensor.is_scaled_int16 else tensor.data_type
    assert data_type is not None
    try:
        sizes = (1 if size is None else size for size in tensor.free_shape)
        info = TensorInfo(sizes, data_type, quantization=tensor.quantization)
        require_per_tensor(info, "it")
    except AclError as error:
        raise about(tensor, error) from None
    dtype = np.dtype(tensor.type_name.lower()) if tensor.is_complex else info.dtype
    quantization = tensor.wide_quantization if tensor.is_scaled_int16 else info.quantization
    return TensorSpec(tensor.name, tensor.free_shape, dtype, quantization)
