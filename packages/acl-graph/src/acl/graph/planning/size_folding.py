"""Turns a file's shape arithmetic into free sizes, as constant folding turns it into numbers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acl.core import ActivationFunction, DataType, Node, ProgramBuilder, TensorInfo, Value, ops
from acl.core.numerics.evaluate import evaluate
from acl.core.sizes import Opcode, apply, estimate, is_free, larger, smaller

from ..graph import SizeValue, as_numbers, elements_of, size_value

Elements = Sequence[int]

MOST_ELEMENTS = 64

_K, _F = ops.BinaryKind, ActivationFunction
_INTEGERS = (DataType.S32, DataType.S64)


def _truncating_quotient(left: int, right: int) -> int:
    return left // right if (left < 0) == (right < 0) else -(-left // right)


_ON_INTEGERS: dict[object, Callable[..., int]] = {
    _K.ADD: lambda left, right: left + right,
    _K.SUB: lambda left, right: left - right,
    _K.MUL: lambda left, right: left * right,
    _K.DIV: _truncating_quotient,
    _K.FLOOR_DIV: lambda left, right: left // right,
    _K.MIN: smaller,
    _K.MAX: larger,
    _F.ABS: lambda size: larger(size, -size),
    _F.RELU: lambda size: larger(size, 0),
    _F.SQUARE: lambda size: size * size,
    ops.CompareKind.EQUAL: lambda left, right: left == right,
    ops.CompareKind.GREATER: lambda left, right: left > right,
    ops.CompareKind.LESS: lambda left, right: left < right,
    DataType.S32: lambda size: size,
    DataType.S64: lambda size: size,
    DataType.BOOL: bool,
    DataType.F32: functools.partial(apply, Opcode.TO_F32),
}
_ON_FLOATS: dict[object, Callable[..., int]] = {
    kind: functools.partial(apply, opcode)
    for kind, opcode in {
        _K.ADD: Opcode.F32_ADD,
        _K.SUB: Opcode.F32_SUBTRACT,
        _K.MUL: Opcode.F32_MULTIPLY,
        _K.DIV: Opcode.F32_DIVIDE,
        _K.MIN: Opcode.F32_MINIMUM,
        _K.MAX: Opcode.F32_MAXIMUM,
        _F.FLOOR: Opcode.F32_FLOOR,
        _F.CEIL: Opcode.F32_CEIL,
        _F.SQRT: Opcode.F32_SQRT,
        DataType.S32: Opcode.FROM_F32,
        DataType.S64: Opcode.FROM_F32,
    }.items()
}
_REDUCTIONS = {ops.ReduceKind.SUM: _K.ADD, ops.ReduceKind.MIN: _K.MIN, ops.ReduceKind.MAX: _K.MAX}
_STEERING_OPERANDS: dict[type, int] = {ops.Gather: 1, ops.GatherND: 1, ops.Where: 0}  # these say which elements move


class SizeFoldingBuilder(ProgramBuilder):
    def add_node(
        self, op: ops.Operator, inputs: Sequence[Value | None], name: str = "", output_names: Sequence[str] = ()
    ) -> tuple[Value, ...]:
        outputs = super().add_node(op, inputs, name, output_names)
        if outputs[0].constant is not None or not all(map(is_at_hand, self.nodes[-1].operands)):
            return outputs
        node = self.nodes[-1]
        if (fold := _folding(node)) is None:
            return outputs
        try:
            elements = fold([elements_of(value) for value in node.operands])
        except (ArithmeticError, ValueError):  # what a division by zero gives is a kernel's business
            return outputs
        if node.output.data_type in _INTEGERS and not all(_fits(each, node.output.info) for each in elements):
            return outputs
        self.nodes.pop()
        return (size_value(node.output.name, node.output.info, elements),)


def is_at_hand(value: Value) -> bool:
    return value.constant is not None or isinstance(value, SizeValue)


def may_hold_sizes(info: TensorInfo) -> bool:
    return info.data_type in (*_INTEGERS, DataType.F32) and estimate(info.size) <= MOST_ELEMENTS


def would_fold(node: Node) -> bool:
    """Whether it would vanish, with no guard on their data, if its operands were sizes."""
    if all(map(is_at_hand, node.operands)) or node.output.data_type is DataType.BOOL:
        return False
    return _folding(node) is not None


def _folding(node: Node[Any]) -> Callable[[list[Elements]], Elements] | None:
    op, source = node.op, node.source.data_type
    steering = _STEERING_OPERANDS.get(type(op))
    data = [value.info for index, value in enumerate(node.operands) if index != steering]
    infos = [value.info for value in (*node.operands, node.output)]
    if not all(map(may_hold_sizes, data)) or is_free((op, infos)) or max(info.size for info in infos) > MOST_ELEMENTS:
        return None
    if steering is not None and node.operand(steering).constant is None:
        return None
    if steering is not None or (op.is_movement and not isinstance(op, ops.Reinterpret)):
        return functools.partial(_moved, node, steering)
    if isinstance(op, ops.Reduce) and source in _INTEGERS and op.kind in _REDUCTIONS and node.source.info.size:
        return functools.partial(_reduced, node)
    match op:
        case ops.Binary() if op.activation.is_identity:
            kind: object = op.kind
        case ops.Compare():
            kind = op.kind
        case ops.Activation() if op.activation.bounds and source is DataType.F32:
            return functools.partial(_mapped, node, functools.partial(_clamped, op.activation.bounds))
        case ops.Activation():
            kind = op.activation.function
        case ops.Convert():
            kind = op.data_type
        case _:
            return None
    function = (_ON_INTEGERS if source in _INTEGERS else _ON_FLOATS).get(kind)
    return function and functools.partial(_mapped, node, function)


def _places(value: Value, start: int = 0) -> np.ndarray[Any, Any]:
    return np.arange(start, start + value.info.size, dtype=np.int64).reshape(value.shape)


def _moved(node: Node, steering: int | None, operands: list[Elements]) -> Elements:
    """Moves each element's place in a list of them all."""
    op, arrays = node.op, []
    pool: list[int] = []
    for index, (value, elements) in enumerate(zip(node.operands, operands)):
        arrays.append(value.read() if index == steering else _places(value, len(pool)))
        pool += elements
    if isinstance(op, ops.Pad):
        pool.append(op.fill(node.output.info).view(f"i{node.output.info.dtype.itemsize}").item())
        op = op.changed(value=len(pool) - 1)
    [places] = evaluate(op, arrays, [TensorInfo.of(array) for array in arrays])
    return [pool[place] for place in places.flat]


def _mapped(node: Node, function: Callable[..., int], operands: list[Elements]) -> Elements:
    places = [np.broadcast_to(_places(value), node.output.shape).flat for value in node.operands]
    return [function(*(elements[place] for elements, place in zip(operands, each))) for each in zip(*places)]


def _reduced(node: Node[ops.Reduce], operands: list[Elements]) -> Elements:
    axes, combine = node.op.axes, _ON_INTEGERS[_REDUCTIONS[node.op.kind]]
    lines = np.moveaxis(_places(node.source), axes, range(len(axes))).reshape(-1, node.output.info.size).T
    return [functools.reduce(combine, (operands[0][place] for place in line)) for line in lines]


def _clamped(bounds: tuple[float, float], bits: int) -> int:
    lower, upper = as_numbers(np.array(bounds, np.float32))
    return apply(Opcode.F32_MINIMUM, apply(Opcode.F32_MAXIMUM, bits, lower), upper)


def _fits(size: int, info: TensorInfo) -> bool:
    return bool(np.iinfo(info.dtype).min <= size <= np.iinfo(info.dtype).max)
