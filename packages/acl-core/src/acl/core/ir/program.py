"""Programs: operators wired together, with every type and rank known. A size may be free."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

from ..ops import Operator
from ..ops.elementwise import COMMON_FORMULAS, Activation, Binary, Formula
from ..sizes import Numbers, Template
from ..types import COMMON_TYPES, Array, DataType, Shape, TensorInfo
from .constant import Constant

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Op = TypeVar("Op", bound=Operator, covariant=True, default=Operator)
else:  # a default needs Python 3.13
    from typing import TypeVar

    Op = TypeVar("Op", bound=Operator, covariant=True)


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a program: an input, a constant, or one node's output. Names are for people and may repeat."""

    name: str
    info: TensorInfo
    constant: Constant | None = None

    @property
    def shape(self) -> Shape:
        return self.info.shape

    @property
    def data_type(self) -> DataType:
        return self.info.data_type

    def read(self) -> Array:
        """The data of a constant."""
        assert self.constant is not None, f"{self.name} is not a constant"
        return self.constant.read()


@dataclass(frozen=True, eq=False)
class Node(Generic[Op]):
    """One use of an operator. `inputs` has an entry for each of the operator's operands, None for one left out."""

    name: str
    op: Op
    inputs: tuple[Value | None, ...]
    outputs: tuple[Value, ...]
    target: str | None = None  # the back end that the graph's author asked for

    @property
    def output(self) -> Value:
        return self.outputs[0]

    @property
    def source(self) -> Value:
        """The first operand."""
        return self.operand(0)

    def operand(self, which: str | int) -> Value:
        """The operand with this name or position, which is not left out."""
        value = self.optional(which)
        assert value is not None, f"{self.name} lacks operand {which}"
        return value

    def optional(self, which: str | int) -> Value | None:
        return self.inputs[self.op.operands.index(which) if isinstance(which, str) else which]

    @property
    def operands(self) -> list[Value]:
        """The inputs that are present."""
        return [value for value in self.inputs if value is not None]

    @property
    def input_infos(self) -> list[TensorInfo | None]:
        return [None if value is None else value.info for value in self.inputs]

    @property
    def multiply_adds(self) -> int:
        return self.op.multiply_adds([value.info for value in self.operands], self.output.info)

    @property
    def formulas(self) -> list[Formula]:
        """The element-wise functions that it applies, with that of its epilogue."""
        op = self.op
        activation = op.activation if isinstance(op, Activation) else op.epilogue
        return [*([op.kind] if isinstance(op, Binary) else []), *([activation.function] if activation else [])]

    @property
    def may_run_on_host(self) -> bool:
        """Whether NumPy may stand in for a back end: for index work, integers, empty tensors and what is rare."""
        infos = [value.info for value in (*self.operands, *self.outputs)]
        if not self.op.is_heavy or any(info.size == 0 for info in infos):
            return True
        if not COMMON_TYPES.issuperset(info.data_type for info in infos):
            return True
        if self.op.is_elementwise and not COMMON_FORMULAS.issuperset(self.formulas):
            return True
        return not (infos[0].data_type.is_float or infos[0].data_type.is_quantized)


@dataclass(frozen=True)
class Program:
    """Nodes in an order in which they can run. An output may be an input, a constant, or the same as another."""

    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    nodes: tuple[Node, ...]

    def readers(self) -> dict[Value, list[Node]]:
        """The nodes that read each value, once for each operand that it fills."""
        readers: dict[Value, list[Node]] = {}
        for node in self.nodes:
            for value in node.operands:
                readers.setdefault(value, []).append(node)
        return readers

    def writers(self) -> dict[Value, Node]:
        return {value: node for node in self.nodes for value in node.outputs}


def with_numbers(program: Program, numbers: Numbers) -> Program:
    """A copy in which no size is free."""
    values = list(dict.fromkeys([*program.inputs, *program.writers()]))
    infos, operators = Template(([value.info for value in values], [node.op for node in program.nodes])).at(numbers)
    renamed = {value: Value(value.name, info) for value, info in zip(values, infos) if info is not value.info}
    if not renamed and all(op is node.op for op, node in zip(operators, program.nodes)):
        return program

    def fixed(free: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple([renamed.get(value, value) for value in free])

    nodes = (
        Node(node.name, op, fixed(node.inputs), fixed(node.outputs), node.target)
        for node, op in zip(program.nodes, operators)
    )
    return Program(fixed(program.inputs), fixed(program.outputs), tuple(nodes))


def live_nodes(nodes: Sequence[Node], outputs: Sequence[Value]) -> tuple[Node, ...]:
    """The nodes that `outputs` depend on, in their order."""
    needed = set(outputs)
    live = []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.outputs):
            live.append(node)
            needed.update(node.operands)
    return tuple(reversed(live))
