"""The element-wise operators on floats, integers and truths that can share a launch, and their formulas."""

from __future__ import annotations

from collections.abc import Sequence

from ... import ops
from ...activation import ActivationFunction
from ...ir.program import Node, Value
from ...sizes import surely_equal
from ...types import DataType
from ..kernels.formulas import BINARIES

OPERATORS = ops.Activation, ops.Binary, ops.Convert, ops.Compare, ops.Where, ops.Range, ops.Trilu
MOST_OPERANDS = 6  # as the kernel has views

_Kind = ops.BinaryKind
INTEGER_BINARIES = {
    _Kind.ADD: "plus(a, b)",
    _Kind.SUB: "plus(a, negated(b))",
    _Kind.MUL: "times(a, b)",
    _Kind.DIV: "divided(a, b, false)",
    _Kind.FLOOR_DIV: "divided(a, b, true)",
    _Kind.MOD: "is_same(b, whole(0)) ? b : plus(a, negated(times(b, divided(a, b, true))))",
    _Kind.FMOD: "is_same(b, whole(0)) ? b : plus(a, negated(times(b, divided(a, b, false))))",
    _Kind.BIT_AND: "a & b",
    _Kind.BIT_OR: "a | b",
    _Kind.BIT_XOR: "a ^ b",
    _Kind.MIN: "is_less(a, b) ? a : b",
    _Kind.MAX: "is_less(a, b) ? b : a",
}
_INTEGER_FUNCTIONS = {ActivationFunction.ABS: "magnitude(a)", ActivationFunction.SQUARE: "times(a, a)"}
_CLAMP = "is_less(a, b) ? b : is_less(c, a) ? c : a"
# For floats, and for integers.
_COMPARISONS = {
    ops.CompareKind.EQUAL: ("are_ordered(a, b) && a.x == b.x", "is_same(a, b)"),
    ops.CompareKind.GREATER: ("are_ordered(a, b) && a.x > b.x", "is_less(b, a)"),
    ops.CompareKind.LESS: ("are_ordered(a, b) && a.x < b.x", "is_less(a, b)"),
}
_FROM_FLOATS = {DataType.BOOL: "truth(size_bits(a) != 0)", DataType.S32: "s32_of(a)", DataType.S64: "s64_of(a)"}


def formula_of(node: Node) -> str | None:
    """Of the operands `a`, `b` and `c`, before any activation of floats. None where the kernel has none.

    An integer clamp's bounds count as operands, and so do a range's index and a triangle's diagonal of each element.
    """
    op, source, result = node.op, node.operands[-1].data_type, node.output.data_type
    match op:
        case ops.Where():
            return "a.x != 0 ? b : c"
        case ops.Compare() if op.kind in _COMPARISONS:
            return f"truth({_COMPARISONS[op.kind][not source.is_float]})"
        case _ if source.is_quantized or result.is_quantized:
            return None
        case ops.Convert() if source.is_float:
            return "a" if result.is_float else _FROM_FLOATS.get(result)
        case ops.Convert():
            return (
                "real_of(a)" if result.is_float else "truth(!is_same(a, whole(0)))" if result is DataType.BOOL else "a"
            )
        case ops.Activation() if source.is_float:
            return "a"
        case ops.Activation():
            return _CLAMP if op.activation.bounds else _INTEGER_FUNCTIONS.get(op.activation.function)
        case ops.Binary() if source.is_float:
            return BINARIES.get(op.kind)
        case ops.Binary() if op.activation.is_identity:
            return INTEGER_BINARIES.get(op.kind)
        case ops.Range():
            return "a + b * real_of(c)" if source.is_float else "plus(a, times(b, c))"
        case ops.Trilu():
            is_cut = "is_less(c, b)" if op.upper else "is_less(b, c)"
            return f"{is_cut} ? {'vec4(0.0f)' if result.is_float else 'whole(0)'} : a"
    return None


def operands_of(nodes: Sequence[Node]) -> list[Value]:
    """Those that need a buffer."""
    written = {node.output for node in nodes}
    read = dict.fromkeys(value for node in nodes for value in node.operands)
    return [value for value in read if value not in written and not _is_number(value)]


def _is_number(value: Value) -> bool:
    return value.constant is not None and surely_equal(value.info.size, 1)
