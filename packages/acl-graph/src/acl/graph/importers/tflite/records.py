"""What a TFLite file says about its tensors and operators, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from acl.core import DataType, QuantizationInfo
from acl.core.types import Array, Shape


class Sparsity(NamedTuple):
    """The stored values lie at the leaves of a tree, with one level for each entry of `traversal_order`."""

    traversal_order: tuple[int, ...]  # the tensor's axes, then those within a block
    block_map: tuple[int, ...]  # the tensor's axis that each axis of a block divides
    levels: tuple[int | tuple[Array, Array], ...]  # a dense size, or (segments, indices)


class TensorRecord(NamedTuple):
    name: str  # unique within the file
    shape: Shape
    signature: Shape  # the shape with -1 for each free extent
    type_name: str
    data_type: DataType | None  # None where acl has no such type
    quantization: QuantizationInfo | None
    wide_quantization: QuantizationInfo | None  # that of INT32 activations, which acl holds as plain integers
    data: memoryview | None
    sparsity: Sparsity | None
    refusal: str | None  # why acl cannot use the tensor


class OperatorRecord(NamedTuple):
    kind: str
    inputs: tuple[TensorRecord | None, ...]
    outputs: tuple[TensorRecord, ...]
    options: Mapping[str, Any]  # by the field's name in `schema`
    custom_options: bytes

    @property
    def name(self) -> str:
        """TFLite's operators have no names of their own."""
        return self.outputs[0].name if self.outputs else self.kind


class FileRecord(NamedTuple):
    name: str
    inputs: tuple[TensorRecord, ...]
    outputs: tuple[TensorRecord, ...]
    operators: tuple[OperatorRecord, ...]
    metadata: Mapping[str, memoryview]
