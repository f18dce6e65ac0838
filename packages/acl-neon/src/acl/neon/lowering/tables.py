"""Makes one table of element-wise nodes that compute an 8-bit tensor from a single other one.

Quantizers spell swish or GELU in up to ten such nodes. The table keeps each of their requantizations.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from acl.core import DataType, Node, Program, QuantizationInfo, TensorInfo, Value, ops
from acl.core.numerics.evaluate import evaluate
from acl.core.ops.base import CoreOperator
from acl.core.rewrites.rewriter import Rewriter
from acl.core.types import Array

from .kinds import is_real

_LEAST_NODES = 3  # fewer vector operations may beat a table


@dataclass(frozen=True, eq=False, repr=False)
class Tabulated(CoreOperator):
    results: bytes  # as stored, for each of the 256 stored inputs from the lowest up
    data_type: DataType
    quantization: QuantizationInfo | None

    is_elementwise = True

    def _infer(self, source: TensorInfo) -> TensorInfo:
        return source.with_type(self.data_type, self.quantization)


class _Function(NamedTuple):
    source: Value
    results: Array
    nodes: int


def tabulate(program: Program) -> Program:
    if not any(node.output.data_type.is_quantized for node in program.nodes):
        return program
    functions: dict[Value, _Function] = {}

    def rule(rw: Rewriter, node: Node) -> Value | None:
        output = node.output
        if (function := _compose(node, functions)) is None:
            return None
        nodes = function.nodes + isinstance(node.op, ops.Activation)  # on 8 bits, that is a table already
        if not output.data_type.is_quantized or nodes < _LEAST_NODES:
            functions[output] = function
            return None
        op = Tabulated(function.results.tobytes(), output.data_type, output.info.quantization)
        result = rw.add(op, function.source)
        functions[result] = function._replace(nodes=nodes)
        return result

    return Rewriter.sweep(program, {kind: [rule] for kind in (ops.Activation, ops.Binary, ops.Convert)})


def _compose(node: Node, functions: dict[Value, _Function]) -> _Function | None:
    if not all(is_real(value.info) and not _has_channel_scales(value) for value in (*node.operands, node.output)):
        return None
    variables = [value for value in node.operands if value.constant is None]
    parts = {value: functions.get(value) or _identity(value) for value in variables}
    known = {value: part for value, part in parts.items() if part}
    sources = {part.source for part in known.values()}
    if len(known) < len(parts) or len(sources) != 1:
        return None
    (source,) = sources
    if node.output.info.rank != source.info.rank or any(x.info.size != 1 for x in node.operands if x not in known):
        return None
    arrays = [known[value].results if value in known else value.read().reshape(1) for value in node.operands]
    infos = [value.info.with_shape(array.shape) for value, array in zip(node.operands, arrays)]
    return _Function(source, evaluate(node.op, arrays, infos)[0], 1 + sum(part.nodes for part in known.values()))


def _identity(value: Value) -> _Function | None:
    if not value.data_type.is_quantized:
        return None
    return _Function(value, (np.arange(256) + np.iinfo(value.info.dtype).min).astype(value.info.dtype), 0)


def _has_channel_scales(value: Value) -> bool:
    return value.info.quantization is not None and value.info.quantization.per_channel
