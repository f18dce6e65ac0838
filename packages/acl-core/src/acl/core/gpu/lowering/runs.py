"""Runs of element-wise operators on floats, integers and truths, as one formula."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ... import ops
from ...activation import ActivationFunction, ActivationInfo
from ...ir.program import Node, Value
from ...sizes import surely_equal
from ...types import DataType
from ..driver.launch import Element
from ..kernels.formulas import BINARIES
from .choices import sure_divisor
from .recorder import Recorder, activation_numbers
from .strides import Layout, merged_axes, offset_formulas

OPERATORS = ops.Activation, ops.Binary, ops.Convert, ops.Compare, ops.Where, ops.Range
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
# For floats, and for integers.
_COMPARISONS = {
    ops.CompareKind.EQUAL: ("are_ordered(a, b) && a.x == b.x", "is_same(a, b)"),
    ops.CompareKind.GREATER: ("are_ordered(a, b) && a.x > b.x", "is_less(b, a)"),
    ops.CompareKind.LESS: ("are_ordered(a, b) && a.x < b.x", "is_less(a, b)"),
}
_FROM_FLOATS = {DataType.BOOL: "truth(size_bits(a) != 0)", DataType.S32: "s32_of(a)", DataType.S64: "s64_of(a)"}
# What storing a value and loading it again would make of it.
_AS_STORED = {
    Element.F16: "in_halves(a)",
    Element.U8: "whole(a.x & 255)",
    Element.S8: "whole(((a.x & 255) ^ 128) - 128)",
    Element.S32: "whole(a.x)",
}


def formula_of(node: Node) -> str | None:
    """Of the operands `a`, `b` and `c`, before any activation of floats. None where the kernel has none."""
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
        case ops.Activation():
            return "a" if source.is_float else _INTEGER_FUNCTIONS.get(op.activation.function)
        case ops.Binary() if source.is_float:
            return BINARIES.get(op.kind)
        case ops.Binary() if op.activation.is_identity:
            return INTEGER_BINARIES.get(op.kind)
        case ops.Range() if not source.is_float:
            return "plus(a, times(b, c))"
    return None


def operands_of(nodes: Sequence[Node]) -> list[Value]:
    """Those that need a buffer."""
    written = {node.output for node in nodes}
    read = dict.fromkeys(value for node in nodes for value in node.operands)
    return [value for value in read if value not in written and not _is_number(value)]


def compute(recorder: Recorder, node: Node, before: Sequence[Node] = ()) -> None:
    """The nodes `before` are read only by each other and by `node`."""
    nodes, shape = (*before, node), node.output.shape
    operands = {f"IN{index}": value for index, value in enumerate(operands_of(nodes))}
    layouts = {name: recorder.layout(value).in_rank(len(shape)) for name, value in operands.items()}
    is_real = all(value.data_type.is_float for each in nodes for value in (*each.operands, each.output))
    width, widths = _widths(shape, layouts) if is_real else (1, dict.fromkeys(layouts, 1))

    text = _Text()
    for name, value in operands.items():
        loaded = text.assign(value.data_type, f"load_{name.lower()}({name}_AT)")
        text.variables[value] = loaded if value.data_type.is_float else text.as_stored(value.data_type, loaded)
    for position, each in enumerate(nodes):
        arguments = list(map(text.variable, each.operands))
        if isinstance(each.op, ops.Range):
            layouts[f"COUNT{position}"] = Layout.dense(each.output.shape).in_rank(len(shape))
            arguments.append(f"whole(COUNT{position}_AT)")
        text.variables[each.output] = text.apply(each, arguments)

    offsets, numbers = offset_formulas("index", shape, layouts)
    constants: dict[str, int | str] = {**offsets}
    for name, value in operands.items():
        constants |= {f"{name}_T": Element.of(value.info.dtype), f"{name}_V": widths[name]}
    constants |= {"RESULT": ", ".join([*text.steps, text.variables[node.output]]), "V": width}
    constants |= {name.upper(): max(1, count) for name, count in text.counts.items()}
    slots = {name.lower(): recorder.beneath(value) for name, value in operands.items()}
    recorder.add_flat(
        "formula",
        {**constants, "DST_T": Element.of(node.output.info.dtype)},
        {**numbers, **text.arguments},
        {**slots, "dst": recorder.slot(node.output)},
        node.output.info.size // width,
    )


class _Text:
    """The assignments of a formula, and the numbers that they take."""

    def __init__(self) -> None:
        self.steps: list[str] = []
        self.arguments: dict[str, float] = {}
        self.variables: dict[Value, str] = {}
        self.counts = {"reals": 0, "wholes": 0}

    def assign(self, data_type: DataType, formula: str, **operands: str) -> str:
        array = "reals" if data_type.is_float else "wholes"
        variable = f"{array}[{self.counts[array]}]"
        self.counts[array] += 1
        spelt = re.sub(r"(?<![\w.])[abcx]\b", lambda name: operands[name[0]], formula)
        self.steps.append(f"{variable} = ({spelt})")
        return variable

    def variable(self, value: Value) -> str:
        if value not in self.variables:
            if value.data_type.is_float:
                formula = f"vec4({self._argument(float(value.read().item()))})"
            else:
                words = value.read().reshape(1).astype(np.int64).view(np.int32).tolist()
                formula = f"words({', '.join(map(self._argument, words))})"
            self.variables[value] = self.assign(value.data_type, formula)
        return self.variables[value]

    def apply(self, node: Node, operands: Sequence[str]) -> str:
        formula, data_type = formula_of(node), node.output.data_type
        assert formula is not None
        result = self.assign(data_type, formula, **dict(zip("abc", operands)))
        activation = node.op.activation if isinstance(node.op, ops.Activation) else node.op.epilogue
        if data_type.is_float and activation and not activation.is_identity:
            result = self._activate(activation, result)
        return self.as_stored(data_type, result)

    def as_stored(self, data_type: DataType, variable: str) -> str:
        """So that a run gives what its operators give one by one."""
        formula = _AS_STORED.get(Element.of(data_type.dtype))
        return variable if formula is None else self.assign(data_type, formula, a=variable)

    def _activate(self, activation: ActivationInfo, x: str) -> str:
        formula, parameters = activation_numbers(activation)
        a, b = (self._argument(float(parameters[name])) for name in ("ACT_A", "ACT_B"))
        return self.assign(DataType.F32, f"keep_nan(({formula['ACTIVATION']}), x)", x=x, a=a, b=b)

    def _argument(self, number: float) -> str:
        name = f"NUMBER_{len(self.arguments)}"
        self.arguments[name] = number
        return name


def _is_number(value: Value) -> bool:
    return value.constant is not None and surely_equal(value.info.size, 1)


def _widths(shape: Sequence[int], layouts: dict[str, Layout]) -> tuple[int, dict[str, int]]:
    """How many neighbours an item computes, and how many it loads of each operand."""
    (run, *steps), *outer = merged_axes(
        shape, [Layout.dense(tuple(shape)).strides, *(each.strides for each in layouts.values())]
    )
    widths = {}
    for position, (name, layout) in enumerate(layouts.items(), 1):
        is_aligned = sure_divisor(4, layout.start, *(axis[1 + position] for axis in outer)) == 4
        widths[name] = 4 if surely_equal(steps[position], 1) and is_aligned else int(surely_equal(steps[position], 0))
    return (4, widths) if sure_divisor(4, run) == 4 and all(widths.values()) else (1, dict.fromkeys(layouts, 1))
