"""Builds a valid program node by node, folding constants and dropping dead code on the way."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from .. import limits
from ..errors import AclError, LimitError
from ..ops import Operator
from ..sizes import is_free
from ..types import Array, QuantizationInfo, TensorInfo
from .constant import Constant
from .program import Node, Program, Value, live_nodes


class ProgramBuilder:
    """`scope` names the nodes that are added without a name, and `target` is their target hint."""

    def __init__(self) -> None:
        self.scope = ""
        self.tensor_name = ""  # of outputs that are given none; empty for their node's
        self.target: str | None = None
        self.inputs: list[Value] = []
        self.nodes: list[Node] = []
        self._folded_bytes = 0

    def input(self, name: str, info: TensorInfo) -> Value:
        self.inputs.append(Value(name, info))
        return self.inputs[-1]

    def constant(self, data: npt.ArrayLike, quantization: QuantizationInfo | None = None, name: str = "") -> Value:
        """A constant that shares `data`'s memory. Plans share packed weights only if they reuse the same `Value`."""
        return constant_value(np.asarray(data), quantization, name or self.scope)

    def add(self, op: Operator, *inputs: Value | None, name: str = "") -> Value:
        """Add a node with one output, and return that."""
        return self.add_node(op, inputs, name)[0]

    def add_node(
        self, op: Operator, inputs: Sequence[Value | None], name: str = "", output_names: Sequence[str] = ()
    ) -> tuple[Value, ...]:
        """Add a node, and return its outputs. They are constants if all of its inputs are, and no size is free."""
        name = name or self.scope
        operands = (*inputs, *[None] * (len(op.operands) - len(inputs)))
        infos = [None if value is None else value.info for value in operands]
        try:
            output_infos = op.infer(infos)
        except AclError as error:
            if not name:
                raise
            raise error.in_node(name, op.kind_name) from None
        names = output_names or [self.tensor_name or name] * len(output_infos)
        if all(value is None or value.constant is not None for value in operands) and not (op.is_random or is_free(op)):
            return self._fold(op, operands, names, output_infos)
        if len(self.nodes) >= limits.MAX_NODES:
            raise LimitError(f"the model exceeds the limit of {limits.MAX_NODES} nodes")
        outputs = tuple(map(Value, names, output_infos))
        self.nodes.append(Node(name, op, operands, outputs, self.target))
        return outputs

    def finish(self, outputs: Sequence[Value]) -> Program:
        return Program(tuple(self.inputs), tuple(outputs), live_nodes(self.nodes, outputs))

    def _fold(
        self, op: Operator, inputs: Sequence[Value | None], names: Sequence[str], outputs: Sequence[TensorInfo]
    ) -> tuple[Value, ...]:
        present = [value for value in inputs if value is not None]
        infos = [None if value is None else value.info for value in inputs]
        growth = sum(info.nbytes for info in outputs) - sum(value.info.nbytes for value in set(present))
        self._charge(max(0, growth))

        def folded(index: int) -> Constant:
            def compute(*arrays: Array) -> Array:
                from ..numerics.evaluate import evaluate  # it imports every operator

                remaining = iter(arrays)
                return evaluate(op, [None if info is None else next(remaining) for info in infos], infos)[index]

            sources = [value.constant for value in present if value.constant]
            constant = Constant.derive((op, infos, index), sources, compute)
            if not constant.origin[1]:  # its recipe grew too long, so its data is kept
                self._charge(outputs[index].nbytes)
            return constant

        return tuple(Value(names[index], info, folded(index)) for index, info in enumerate(outputs))

    def _charge(self, folded_bytes: int) -> None:
        self._folded_bytes += folded_bytes
        if self._folded_bytes > limits.MAX_FOLDED_BYTES:
            raise LimitError(f"folding constants needs more than the limit of {limits.MAX_FOLDED_BYTES >> 30} GiB")


def decomposed(node: Node) -> list[Node] | None:
    """The nodes of `node`'s decomposition, if its operator has one."""
    builder = ProgramBuilder()
    builder.scope, builder.target = node.name, node.target
    return None if node.op.decompose(builder, node.inputs) is None else builder.nodes


def unfold(value: Value) -> tuple[Operator, Value] | None:
    """The operator and the operand of the one-operand node that was folded into `value`, if there was one."""
    match unfold_node(value):
        case op, [operand]:
            return op, operand
    return None


def unfold_node(value: Value) -> tuple[Operator, list[Value]] | None:
    """The same for any number of operands, if none was left out."""
    match value.constant and value.constant.origin:
        case (Operator() as op, list(infos), 0), tuple(sources) if len(sources) == len(infos):
            return op, [Value(value.name, info, source) for info, source in zip(infos, sources)]
    return None


def constant_value(array: Array, quantization: QuantizationInfo | None = None, name: str = "") -> Value:
    """A constant that belongs to no one program."""
    info = TensorInfo.of(array, quantization=quantization)
    return Value(name, info, Constant(array.astype(info.dtype, copy=False)))
