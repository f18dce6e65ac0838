"""Turns a TFLite file's main subgraph into a `Graph`."""

from __future__ import annotations

from dataclasses import replace

from acl.core import (
    AclError,
    LimitError,
    ModelError,
    TensorInfo,
    UnsupportedError,
    Value,
    limits,
)
from acl.core.errors import printable
from acl.core.ops.base import require_per_tensor

from ...graph import Graph, TensorSpec
from .metadata import read_labels, read_metadata
from .operations import operations_of
from .reader import read_file
from .records import FileRecord, TensorRecord
from .rules import RULES
from .weights import constant_of

_NAMES_SHOWN = 5


def supported_operators() -> list[str]:
    """The builtin operators by their names in the schema, and the custom ones as "custom NAME"."""
    return sorted(RULES)


def import_tflite(source: bytes) -> Graph:
    """The graph in `source`, whose constants are views of it."""
    file = read_file(source, RULES)
    _refuse_unsupported(file)
    metadata = read_metadata(file.metadata)
    return Graph(
        metadata.get("name") or file.name or "main",
        tuple(map(_spec, file.inputs)),
        tuple(map(_output_spec, file.outputs)),
        _constants(_check_wiring(file)),
        tuple(operation for operator in file.operators for operation in operations_of(operator)),
        lambda: read_labels(source, metadata.get("label_file")),
        metadata,
    )


def _refuse_unsupported(file: FileRecord) -> None:
    refusals: dict[str, dict[str, None]] = {}
    tensors = [*file.inputs, *file.outputs]
    for operator in file.operators:
        if operator.kind not in RULES:
            refusals.setdefault(f"operator {operator.kind}", {})[operator.name] = None
        tensors += filter(None, (*operator.inputs, *operator.outputs))
    for tensor in tensors:
        if tensor.refusal is not None:
            refusals.setdefault(f"tensors with {tensor.refusal}", {})[tensor.name] = None
    if refusals:
        listed = "; ".join(f"{what} ({_some(list(names))})" for what, names in refusals.items())
        raise UnsupportedError(f"the TFLite model needs what acl does not support: {listed}")


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(f"'{printable(name)}'" for name in names[:_NAMES_SHOWN]) + more


def _check_wiring(file: FileRecord) -> list[TensorRecord]:
    """Checks that each tensor is written once, before it is read. Returns those that are read as constants."""
    if not file.outputs:
        raise ModelError("the TFLite model has no outputs")
    defined: set[str] = set()
    constants: list[TensorRecord] = []

    def define(tensor: TensorRecord) -> None:
        if tensor.name in defined:
            raise ModelError(f"tensor '{printable(tensor.name)}' is defined twice")
        defined.add(tensor.name)

    def read(tensor: TensorRecord) -> None:
        if tensor.name not in defined:
            if tensor.data is None and 0 not in tensor.shape:
                raise ModelError(
                    f"tensor '{printable(tensor.name)}' is read before anything writes it: "
                    "it has lost its data, or the operators form a cycle"
                )
            define(tensor)
            constants.append(tensor)

    for tensor in file.inputs:
        define(tensor)
    for operator in file.operators:
        if not operator.outputs or not 1 <= len(operator.inputs) <= RULES[operator.kind].most_inputs:
            counts = f"{len(operator.inputs)} inputs and {len(operator.outputs)} outputs"
            raise ModelError(f"node '{printable(operator.name)}' ({operator.kind}) cannot have {counts}")
        for tensor in filter(None, operator.inputs):
            read(tensor)
        for tensor in operator.outputs:
            define(tensor)
    for tensor in file.outputs:
        read(tensor)
    return constants


def _constants(tensors: list[TensorRecord]) -> dict[str, Value]:
    constants, sparse_bytes = {}, 0
    for tensor in tensors:
        try:
            constants[tensor.name] = constant_of(tensor)
        except AclError as error:
            raise _about(tensor, error) from None
        sparse_bytes += constants[tensor.name].info.nbytes if tensor.sparsity else 0
    if sparse_bytes > limits.MAX_FOLDED_BYTES:
        raise LimitError(f"the sparse weights unpack to more than the limit of {limits.MAX_FOLDED_BYTES >> 30} GiB")
    return constants


def _spec(tensor: TensorRecord) -> TensorSpec:
    assert tensor.data_type is not None
    try:
        sizes = (1 if size == -1 else size for size in tensor.signature)
        info = TensorInfo(sizes, tensor.data_type, quantization=tensor.quantization)
        require_per_tensor(info, "it")
    except AclError as error:
        raise _about(tensor, error) from None
    shape = tuple(None if size == -1 else size for size in tensor.signature)
    return TensorSpec(tensor.name, shape, info.dtype, info.quantization)


def _output_spec(tensor: TensorRecord) -> TensorSpec:
    """Converters leave the shape empty where they do not know it, as after a custom operator."""
    return _spec(tensor) if tensor.signature else replace(_spec(tensor), shape=None)


def _about(tensor: TensorRecord, error: AclError) -> AclError:
    kind = type(error) if isinstance(error, LimitError | UnsupportedError) else ModelError
    return kind(f"tensor '{printable(tensor.name)}': {error}")
