"""The launch of a run of element-wise operators, which is written as one expression."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ... import ops
from ...activation import ActivationInfo
from ...ir.program import Node, Value
from ...sizes import estimate, surely_equal
from ...types import DataType, Shape
from ..driver.launch import Element
from .choices import sure_divisor
from .recorder import Recorder, activation_numbers
from .runs import formula_of, operands_of
from .strides import Layout, merged_axes, offset_formulas

# What storing a value and loading it again would make of it.
_AS_STORED = {
    Element.F16: "in_halves(a)",
    Element.U8: "whole(a.x & 255)",
    Element.S8: "whole(((a.x & 255) ^ 128) - 128)",
    Element.S32: "whole(a.x)",
}


def compute(recorder: Recorder, node: Node, before: Sequence[Node] = ()) -> None:
    """The nodes `before` are read only by each other and by `node`.

    A reshape or a concatenation among them has as many elements as the result.
    """
    nodes = *before, node
    text = _Text(recorder, nodes)
    result = text.expression(node.output, _Frame(node.output.shape))
    is_real = all(value.data_type.is_float for each in nodes for value in (*each.operands, each.output))
    widths = text.widths() if is_real and not any(isinstance(each.op, ops.Range) for each in nodes) else None
    width = 4 if widths else 1

    constants: dict[str, int | str] = {**text.offsets}
    for value, name in text.views.items():
        constants |= {f"{name}_T": Element.of(value.info.dtype), f"{name}_V": widths.get(name, 1) if widths else 1}
    constants |= {"RESULT": result, "V": width, "DST_T": Element.of(node.output.info.dtype)}
    constants |= {name.upper(): max(1, count) for name, count in text.counts.items()}
    slots = {name.lower(): recorder.beneath(value) for value, name in text.views.items()}
    slots["dst"] = recorder.slot(node.output)
    recorder.add_flat("formula", constants, text.arguments, slots, node.output.info.size // width)


@dataclass(eq=False)
class _Frame:
    """The shape in which the kernel's `index` counts. A part of a concatenation begins at `offset` on `axis`."""

    shape: Shape
    axis: int = 0
    offset: int = 0
    variables: dict[Value, str] = field(default_factory=dict)
    loads: list[str] = field(default_factory=list)  # they come first, so that they overlap
    steps: list[str] = field(default_factory=list)

    def placed(self, layout: Layout) -> Layout:
        start, strides = layout.in_rank(len(self.shape))
        return Layout(start - self.offset * strides[self.axis] if strides else start, strides)


class _Text:
    """The assignments of a formula, and the numbers that they take."""

    def __init__(self, recorder: Recorder, nodes: Sequence[Node]) -> None:
        self.views = {value: f"IN{index}" for index, value in enumerate(operands_of(nodes))}
        self.offsets: dict[str, str] = {}
        self.arguments: dict[str, float] = {}
        self.counts = {"reals": 0, "wholes": 0}
        self._recorder, self._writers = recorder, {node.output: node for node in nodes}
        self._reads: list[tuple[str, Shape, Layout]] = []
        self._seams: list[int] = []  # the elements at which a concatenation changes its source
        self._frame = _Frame(())

    def expression(self, value: Value, frame: _Frame) -> str:
        outer, self._frame = self._frame, frame
        variable = self._variable(value)
        self._frame = outer
        return ", ".join([*frame.loads, *frame.steps, variable])

    def widths(self) -> dict[str, int] | None:
        """How many neighbours an item loads of each view, if it can compute four."""
        widths: dict[str, int] = {}
        for name, shape, layout in self._reads:
            if not (width := _width(shape, layout)) or widths.setdefault(name, width) != width:
                return None
        return widths if sure_divisor(4, *self._seams) == 4 else None

    def _variable(self, value: Value) -> str:
        variables = self._frame.variables
        if value in variables:
            return variables[value]
        if value in self._writers:
            variables[value] = self._apply(self._writers[value])
        elif value in self.views:
            variables[value] = self._load(value)
        else:
            variables[value] = self._number(value.data_type, value.read().item())
        return variables[value]

    def _load(self, value: Value) -> str:
        name, layout = self.views[value], self._frame.placed(self._recorder.layout(value))
        self._reads.append((name, self._frame.shape, layout))
        loaded = self._declare(value.data_type)
        self._frame.loads.append(f"{loaded} = load_{name.lower()}({self._offset(layout)})")
        return loaded if value.data_type.is_float else self._as_stored(value.data_type, loaded)

    def _number(self, data_type: DataType, number: float) -> str:
        if data_type.is_float:
            return self._assign(data_type, f"vec4({self._argument(float(number))})")
        words = np.array([number], np.int64).view(np.int32).tolist()
        return self._assign(data_type, f"words({', '.join(map(self._argument, words))})")

    def _apply(self, node: Node) -> str:
        op, data_type = node.op, node.output.data_type
        if isinstance(op, ops.Reshape):
            return self._keep(data_type, self.expression(node.source, _Frame(node.source.shape)))
        if isinstance(op, ops.Concat):
            return self._keep(data_type, self._choice(node.operands, node.output.shape, op.axis))
        formula, operands = formula_of(node), [*map(self._variable, node.operands), *self._implied_operands(node)]
        assert formula is not None
        result = self._assign(data_type, formula, **dict(zip("abc", operands)))
        activation = op.activation if isinstance(op, ops.Activation) else op.epilogue
        if data_type.is_float and activation and not activation.is_identity:
            result = self._activate(activation, result)
        return self._as_stored(data_type, result)

    def _choice(self, parts: Sequence[Value], shape: Shape, axis: int) -> str:
        """Only the part in which `index` lies is loaded and computed."""
        inner, offset, choice = math.prod(shape[axis + 1 :]), 0, ""
        place = f"modulo(index, {self._argument(shape[axis] * inner)})"
        for position, part in enumerate(parts, 1):
            branch = f"({self.expression(part, _Frame(shape, axis, offset))})"
            offset += part.shape[axis]
            self._seams.append(offset * inner)
            choice += f"{place} < {self._argument(offset * inner)} ? {branch} : " if position < len(parts) else branch
        return choice

    def _implied_operands(self, node: Node) -> list[str]:
        op, output = node.op, node.output.info
        if isinstance(op, ops.Activation) and op.activation.bounds and not output.data_type.is_float:
            extent = np.iinfo(output.dtype)
            bounds = (int(min(max(bound, extent.min), extent.max)) for bound in op.activation.bounds)
            return [self._number(output.data_type, bound) for bound in bounds]
        if isinstance(op, ops.Range):
            layout = Layout.dense(output.shape)
        elif isinstance(op, ops.Trilu):
            layout = Layout(0, [step * (estimate(size) > 1) for step, size in zip((-1, 1), output.shape[-2:])])
        else:
            return []
        return [f"whole({self._offset(self._frame.placed(layout))})"]

    def _offset(self, layout: Layout) -> str:
        name = f"PLACE{len(self.offsets)}"
        offsets, numbers = offset_formulas("index", self._frame.shape, {name: layout})
        self.offsets |= offsets
        self.arguments |= numbers
        return f"{name}_AT"

    def _declare(self, data_type: DataType) -> str:
        array = "reals" if data_type.is_float else "wholes"
        self.counts[array] += 1
        return f"{array}[{self.counts[array] - 1}]"

    def _keep(self, data_type: DataType, expression: str) -> str:
        variable = self._declare(data_type)
        self._frame.steps.append(f"{variable} = ({expression})")
        return variable

    def _assign(self, data_type: DataType, formula: str, **operands: str) -> str:
        return self._keep(data_type, re.sub(r"(?<![\w.])[abcx]\b", lambda name: operands[name[0]], formula))

    def _as_stored(self, data_type: DataType, variable: str) -> str:
        """So that a run gives what its operators give one by one."""
        formula = _AS_STORED.get(Element.of(data_type.dtype))
        return variable if formula is None else self._assign(data_type, formula, a=variable)

    def _activate(self, activation: ActivationInfo, x: str) -> str:
        formula, parameters = activation_numbers(activation)
        a, b = (self._argument(float(parameters[name])) for name in ("ACT_A", "ACT_B"))
        return self._assign(DataType.F32, f"keep_nan(({formula['ACTIVATION']}), x)", x=x, a=a, b=b)

    def _argument(self, number: float) -> str:
        name = f"NUMBER_{len(self.arguments)}"
        self.arguments[name] = number
        return name


def _width(shape: Shape, layout: Layout) -> int:
    """How many elements hold four neighbours of `shape`: an aligned four, one that is broadcast, or else 0."""
    (run, step), *outer = merged_axes(shape, [layout.strides])
    if sure_divisor(4, run) != 4:
        return 0
    is_aligned = sure_divisor(4, layout.start, *(stride for _, stride in outer)) == 4
    return 4 if surely_equal(step, 1) and is_aligned else int(surely_equal(step, 0))
