"""The types that a graph declares for its inputs and outputs."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acl.core import AclError, LimitError, TensorInfo, UnsupportedError, limits
from acl.core.types import Shape

from ...graph import TensorSpec
from ...outline import Port
from ..names import require_tensors
from .protobuf import text
from .tensors import data_type_of


def spec_of(entry: Any, fallback: type | None = None) -> TensorSpec:
    """`fallback` stands for a type that is left out."""
    wrappers, inner = _unwrapped(entry.type)
    if wrappers not in ([], ["sequence"], ["optional"], ["optional", "sequence"]):
        raise UnsupportedError(f"the type {' of '.join(wrappers)} is not supported")
    if others := [field.name for field, _ in inner.ListFields() if field.name != "tensor_type"]:
        raise UnsupportedError(f"only tensors are supported, not a {others[0]}")
    tensor, kinds = inner.tensor_type, ("sequence" in wrappers, "optional" in wrappers)
    if fallback is not None and not tensor.elem_type:
        return TensorSpec(text(entry.name), None, np.dtype(fallback), None, (), *kinds)
    dtype = data_type_of(tensor.elem_type).dtype
    if len(tensor.shape.dim) > limits.MAX_RANK:
        raise LimitError(f"it has {len(tensor.shape.dim)} axes; the limit is {limits.MAX_RANK}")
    shape, size_names = _shape(tensor)
    return TensorSpec(text(entry.name), shape, dtype, None, size_names, *kinds)


def port_of(entry: Any) -> Port:
    import onnx  # slow to import, so only for a file that does not load

    wrappers, inner = _unwrapped(entry.type)
    code = inner.tensor_type.elem_type
    names = {number: name.lower() for name, number in onnx.TensorProto.DataType.items()}
    names |= {onnx.TensorProto.FLOAT: "float32", onnx.TensorProto.DOUBLE: "float64"}
    others = [field.name.removesuffix("_type") for field, _ in inner.ListFields() if field.name != "tensor_type"]
    shape, size_names = _shape(inner.tensor_type)
    return Port(text(entry.name), shape, " of ".join(wrappers + (others or [names.get(code, str(code))])), size_names)


def inferred_infos(source: bytes, shapes: Mapping[str, Shape]) -> dict[str, TensorInfo]:
    """The tensors whose types and shapes ONNX's own inference finds, for inputs of `shapes`."""
    import onnx

    model = onnx.load_from_string(source)
    for entry in model.graph.input:
        for dim, size in zip(entry.type.tensor_type.shape.dim, shapes.get(entry.name, ())):
            dim.dim_value = size
    with contextlib.suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    infos = {}
    for entry in (*model.graph.value_info, *model.graph.output):
        shape: Any = _shape(entry.type.tensor_type)[0]
        if shape is not None and None not in shape:
            with contextlib.suppress(AclError):
                infos[text(entry.name)] = TensorInfo(shape, data_type_of(entry.type.tensor_type.elem_type))
    return infos


def choose_outputs(model: Any, names: Sequence[str]) -> None:
    """Makes these tensors the outputs, with the types that the file declares or ONNX's own inference finds."""
    import onnx

    graph = model.graph
    stored = {text(each.name): each for each in graph.initializer}
    written = (text(name) for node in graph.node for name in node.output if name)
    require_tensors(names, {*stored, *written, *(text(entry.name) for entry in graph.input)})
    typed = onnx.load_from_string(model.SerializeToString())
    with contextlib.suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
        typed = onnx.shape_inference.infer_shapes(typed)
    entries = {text(entry.name): entry for entry in (*typed.graph.value_info, *typed.graph.output, *graph.input)}
    for name in stored.keys() & names:
        entries[name] = onnx.helper.make_tensor_value_info(name, stored[name].data_type, stored[name].dims)
    encoded = [entries.get(name, onnx.ValueInfoProto(name=name)).SerializeToString() for name in names]
    del graph.output[:]
    for entry in encoded:
        graph.output.add().ParseFromString(entry)


def _unwrapped(declared: Any) -> tuple[list[str], Any]:
    wrappers = []
    while wrapper := next((each for each in ("optional", "sequence") if declared.HasField(f"{each}_type")), None):
        wrappers.append(wrapper)
        declared = getattr(declared, f"{wrapper}_type").elem_type
    return wrappers, declared


def _shape(tensor: Any) -> tuple[tuple[int | None, ...] | None, tuple[str | None, ...]]:
    dims = tensor.shape.dim
    shape = tuple(dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in dims)
    names = tuple(text(dim.dim_param) or None for dim in dims)
    return shape if tensor.HasField("shape") else None, names if any(names) else ()
