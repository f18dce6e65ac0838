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


class Blocks(NamedTuple):
    """Each run of `size` weights along the last axis has its own scale."""

    size: int
    scales: TensorRecord
    zero_points: TensorRecord | None


class TensorRecord(NamedTuple):
    name: str  # unique within its subgraph
    shape: Shape
    signature: Shape  # the shape with -1 for each free extent
    type_name: str
    data_type: DataType | None  # how acl holds it; None where acl cannot
    data: memoryview | None = None
    quantization: QuantizationInfo | None = None
    wide_quantization: QuantizationInfo | None = None  # of INT16, which is held as F32, and INT32, as plain integers
    blocks: Blocks | None = None  # such weights are held as F32
    sparsity: Sparsity | None = None
    is_variable: bool = False  # whether the operators that read it also update it for the next run
    refusal: str | None = None  # why acl cannot use the tensor

    @property
    def is_scaled_int16(self) -> bool:
        return self.type_name == "INT16" and self.wide_quantization is not None

    @property
    def is_complex(self) -> bool:
        """It is held as floats, with one more axis for the real and the imaginary part."""
        return self.type_name.startswith("COMPLEX")

    @property
    def free_shape(self) -> tuple[int | None, ...]:
        return tuple(None if size == -1 else size for size in self.signature)

    @property
    def is_handle(self) -> bool:
        return self.type_name == "RESOURCE"


class OperatorRecord(NamedTuple):
    kind: str
    inputs: tuple[TensorRecord | None, ...]
    outputs: tuple[TensorRecord, ...]
    options: Mapping[str, Any]  # by the field's name in `schema`
    custom_options: bytes
    intermediates: tuple[TensorRecord, ...] = ()  # they only hold the scales of values inside the operator

    @property
    def tensors(self) -> list[TensorRecord]:
        return [tensor for tensor in (*self.inputs, *self.outputs) if tensor is not None]

    @property
    def is_complex(self) -> bool:
        return any(tensor.is_complex for tensor in self.tensors)

    @property
    def name(self) -> str:
        """TFLite's operators have no names of their own."""
        return self.outputs[0].name if self.outputs else self.kind

    @property
    def subgraphs(self) -> list[int]:
        """The indices of those that it runs."""
        return [value for field, value in self.options.items() if field.endswith("SubgraphIndex")]


class SubgraphRecord(NamedTuple):
    name: str
    inputs: tuple[TensorRecord, ...]
    outputs: tuple[TensorRecord, ...]
    operators: tuple[OperatorRecord, ...]
    tensors: tuple[TensorRecord, ...]  # in the file's order


class FileRecord(NamedTuple):
    entry: int
    subgraphs: Mapping[int, SubgraphRecord]  # by their indices: the entry, and those that it can reach
    signatures: tuple[str, ...]
    metadata: Mapping[str, memoryview]

    @property
    def main(self) -> SubgraphRecord:
        return self.subgraphs[self.entry]
