"""The sweep that every pass is made of."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

from ..ir.builder import ProgramBuilder
from ..ir.program import Node, Op, Program, Value
from ..numerics.evaluate import KERNELS
from ..ops import Operator
from ..types import DataType

_RARE_FLOATS = (DataType.F64, DataType.BF16)  # rules weigh the rounding of F32 and F16 only, and never see these

Rule = Callable[["Rewriter", Node[Any]], Value | Sequence[Value] | None]
Rules = Mapping[type, Sequence[Rule]]  # those of a base class hold for its subclasses, after their own


class Rewriter(ProgramBuilder):
    """Copies a program node by node, and merges nodes that compute the same.

    A rule looks back from the current node at those already copied, and may return another value for its output.
    It never changes a node: it adds new ones, and those that lose their readers are dropped at the end. So a tensor
    with a second reader cannot be spoilt, and a fused node comes after everything that it reads.
    """

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.program = program
        self.inputs = list(program.inputs)
        self._places: dict[Value, int] = {}
        self._computed: dict[Hashable, tuple[Value, ...]] = {}
        self._reads = Counter(value for node in program.nodes for value in node.inputs)
        self._reads.update(program.outputs)
        self._rare = {value for value in self._reads if value is not None and value.data_type in _RARE_FLOATS}

    @classmethod
    def sweep(cls, program: Program, rules: Rules) -> Program:
        """Replace each node by the result of the first of its operator's rules that has one."""
        self = cls(program)
        kinds = {type(node.op) for node in program.nodes}
        inherited = {kind: [rule for base in kind.__mro__ for rule in rules.get(base, ())] for kind in kinds}
        replaced: dict[Value | None, Value] = {}
        for node in program.nodes:
            self.enter(node)
            inputs = tuple([replaced.get(value, value) for value in node.inputs])
            current = node if inputs == node.inputs else Node(node.name, node.op, inputs, node.outputs, node.target)
            for rule in inherited[type(node.op)] if self._is_open(node) else ():
                if (result := rule(self, current)) is not None:
                    results = (result,) if isinstance(result, Value) else result
                    assert [new.info for new in results] == [old.info for old in node.outputs], (rule, node.name)
                    break
            else:
                results = self.copy(current, inputs)
            for old, new in zip(node.outputs, results):
                if new is not old:
                    replaced[old] = new
                    self._reads[new] = max(self._reads[new] - 1, 0) + self._reads[old]
        return self.finish([replaced.get(value, value) for value in program.outputs])

    @classmethod
    def exhaust(cls, program: Program, rules: Rules) -> Program:
        """Sweep until nothing changes, so that the rules also see the nodes that they add."""
        while (result := cls.sweep(program, rules)).nodes != program.nodes:
            program = result
        return result

    def enter(self, node: Node) -> None:
        """Give the nodes that are added from now on `node`'s names and target."""
        self.scope, self.target, self.tensor_name = node.name, node.target, node.output.name

    def copy(self, node: Node, inputs: tuple[Value | None, ...]) -> tuple[Value, ...]:
        """Add `node` again, reading `inputs`, which have the shapes and types of its own."""
        key = self._key(node.op, inputs)
        if key in self._computed:
            return self._reuse(key)
        self.nodes.append(
            node if inputs == node.inputs else Node(node.name, node.op, inputs, node.outputs, node.target)
        )
        return self._record(key)

    def add_node(
        self, op: Operator, inputs: Sequence[Value | None], name: str = "", output_names: Sequence[str] = ()
    ) -> tuple[Value, ...]:
        operands = (*inputs, *[None] * (len(op.operands) - len(inputs)))
        key = self._key(op, operands)
        if key in self._computed:
            return self._reuse(key)
        outputs = super().add_node(op, operands, name, output_names)
        return outputs if outputs[0].constant is not None else self._record(key)

    def writer(self, value: Value, kind: type[Op] | tuple[type[Op], ...]) -> Node[Op] | None:
        """The node that wrote `value`, if its operator is a `kind` and its target is the current node's."""
        place = self._places.get(value)
        if place is None:
            return None
        node = self.nodes[place]
        if node.target != self.target or not isinstance(node.op, kind) or not self._is_open(node):
            return None
        return cast("Node[Op]", node)

    def private(self, value: Value, kind: type[Op] | tuple[type[Op], ...]) -> Node[Op] | None:
        """`writer`, if nothing else reads `value`: only then does absorbing the node save its work."""
        return self.writer(value, kind) if self._reads[value] <= 1 else None

    def read_count(self, value: Value) -> int:
        """How many operands and outputs it fills."""
        return self._reads[value]

    def place(self, value: Value) -> int:
        """Larger for a value that is written later."""
        return self._places.get(value, -1)

    @cached_property
    def exact(self) -> set[Value]:
        """The original values whose last bit may decide a floor, an index or a comparison: x / 49 is not x * (1/49)."""
        exact: set[Value] = set()
        for node in reversed(self.program.nodes):
            if node.op.is_step or (node.output in exact and not node.op.sums_products):
                exact.update(node.operands)
        return exact

    def _is_open(self, node: Node) -> bool:
        return not self._rare or self._rare.isdisjoint((*node.inputs, *node.outputs))

    def _key(self, op: Operator, inputs: Sequence[Value | None]) -> Hashable:
        if type(op) not in KERNELS:  # nothing is known of other packages' operators
            return object()
        return op, self.target, *[_identity(value) for value in inputs]

    def _reuse(self, key: Hashable) -> tuple[Value, ...]:
        outputs = self._computed[key]
        for value in outputs:
            self._reads[value] = max(self._reads[value], 1) + 1
        return outputs

    def _record(self, key: Hashable) -> tuple[Value, ...]:
        outputs = self._computed[key] = self.nodes[-1].outputs
        for value in outputs:
            self._places[value] = len(self.nodes) - 1
        return outputs


def either_way(node: Node) -> tuple[tuple[Value, Value], tuple[Value, Value]]:
    """The two operands, in both orders."""
    left, right = node.operands
    return (left, right), (right, left)


def _identity(value: Value | None) -> Hashable:
    """Exporters repeat a scalar for each of its uses."""
    if value is not None and value.constant is not None and value.info.size == 1:
        return value.constant.key, value.info
    return value
