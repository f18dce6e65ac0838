"""Turns subgraphs into graphs. A variable becomes a row of tensors, one for each value that it takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from acl.core import AclError, LimitError, ModelError, UnsupportedError, Value, limits
from acl.core.errors import printable

from ... import control
from ...graph import Graph, Operation, TensorSpec
from .operations import operations_of, relabelling
from .records import FileRecord, OperatorRecord, SubgraphRecord, TensorRecord
from .rules import RULES
from .variables import Variable, numbered_name
from .weights import constant_of

Handles = tuple[Variable | None, ...]  # for each of some tensors, the variable that it refers to, if it is a handle


class Translation:
    """What the subgraphs of a file share."""

    def __init__(self, file: FileRecord) -> None:
        self.file = file
        self.initializers: dict[int, None] = {}  # the subgraphs that CALL_ONCE names
        self._variables: dict[object, Variable] = {}
        self._scopes: dict[tuple[int, Handles], Scope] = {}
        self._open: list[int] = []
        self._operators = self._unpacked_bytes = 0

    def variable(self, key: object, name: str) -> Variable:
        return self._variables.setdefault(key, Variable(numbered_name(name, len(self._variables))))

    def scope(self, index: int, handles: Handles) -> Scope:
        if index in self._open:
            raise ModelError(f"subgraph {index} runs itself")
        if len(self._open) > limits.MAX_NESTING:
            raise LimitError(f"loops and branches nest deeper than the limit of {limits.MAX_NESTING}")
        if (index, handles) not in self._scopes:
            self._operators += len(self.file.subgraphs[index].operators)
            if self._operators > limits.MAX_NODES:
                raise LimitError(f"the model exceeds the limit of {limits.MAX_NODES} nodes")
            self._open.append(index)
            self._scopes[index, handles] = Scope(self, index, handles)
            self._open.pop()
        return self._scopes[index, handles]

    def constant(self, tensor: TensorRecord) -> Value:
        try:
            value = constant_of(tensor)
        except AclError as error:
            raise about(tensor, error) from None
        self._unpacked_bytes += value.info.nbytes if tensor.sparsity else 0
        if self._unpacked_bytes > limits.MAX_FOLDED_BYTES:
            raise LimitError(f"the sparse weights unpack to more than the limit of {limits.MAX_FOLDED_BYTES >> 30} GiB")
        return value


class Scope:
    """One subgraph, whose handles refer to known variables. Each tensor must be written once, before it is read."""

    def __init__(self, translation: Translation, index: int, handles: Handles) -> None:
        self._translation, self._index = translation, index
        self.record: SubgraphRecord = translation.file.subgraphs[index]
        self.latest: dict[Variable, str] = {}  # for those that it uses, the tensor that holds the value
        self._operations: list[Operation] = []
        self._constants: dict[str, Value] = {}
        self._defined: set[str] = set()
        self._handles: dict[str, Variable] = {}
        if len(handles) != len(self.record.inputs):
            raise ModelError(f"subgraph {index} takes {len(self.record.inputs)} inputs, and is given {len(handles)}")
        self._inputs = self._define(self.record.inputs, handles)
        for operator in self.record.operators:
            try:
                STRUCTURAL.get(operator.kind, (Scope._compute,))[0](self, operator)
            except AclError as error:
                raise error if error.node else error.in_node(operator.name, operator.kind) from None
        self.output_handles = self._handles_of(self.record.outputs)
        self._outputs = self._read(self.record.outputs)

    def graph(self, variables: Sequence[Variable], gives_variables: bool = True) -> Graph:
        """It has no handles among its inputs and outputs, and the values of `variables` after them."""
        before = [variable.spec for variable in variables]
        after = [replace(each.spec, name=self.latest.get(each, each.name)) for each in variables if gives_variables]
        inputs, outputs = (*map(_body_spec, self._inputs), *before), (*map(_body_spec, self._outputs), *after)
        return Graph(self.record.name, inputs, outputs, self._constants, tuple(self._operations))

    def _compute(self, operator: OperatorRecord) -> None:
        rule = RULES[operator.kind]
        _require_counts(operator, range(1, rule.most_inputs + 1), range(1, limits.MAX_NODES))
        if handle := next((tensor for tensor in operator.tensors if tensor.is_handle), None):
            raise ModelError(f"it cannot take the handle '{printable(handle.name)}'")
        if self._starts_variable(operator):
            return
        inputs = tuple(tensor and self._read([tensor])[0] for tensor in operator.inputs)
        outputs = self._define(operator.outputs)
        for place in rule.states:
            if (state := operator.inputs[place] if place < len(inputs) else None) is None:
                raise ModelError(f"input {place} is missing")
            outputs.append(state._replace(name=f"{operator.name} (state {place})"))
            if variable := self._variable_in(state):
                self.latest[variable] = outputs[-1].name
        self._operations += operations_of(operator._replace(inputs=inputs, outputs=tuple(outputs)))

    def _starts_variable(self, operator: OperatorRecord) -> bool:
        """LiteRT dequantizes a constant once. In F16 models that gives a recurrent layer's state its first value."""
        source = operator.inputs[0]
        if operator.kind != "DEQUANTIZE" or source is None or source.data is None:
            return False
        if variable := self._variable_in(operator.outputs[0]):
            variable.first_value = self._translation.constant(source)
        return variable is not None

    def _make_handle(self, operator: OperatorRecord) -> None:
        _require_counts(operator, [0], [1])
        key = operator.options["Container"], operator.options["SharedName"]
        self._define(operator.outputs, (self._translation.variable(key, key[1].decode(errors="replace")),))

    def _read_variable(self, operator: OperatorRecord) -> None:
        _require_counts(operator, [1], [1])
        variable, [output] = self._variable_of(operator), self._define(operator.outputs)
        variable.holds(output)
        self._operations.append(relabelling(operator, self._value_of(variable), output))

    def _assign_variable(self, operator: OperatorRecord) -> None:
        _require_counts(operator, [2], [0])
        variable, values = self._variable_of(operator), self._read(_present(operator)[1:])
        if not values:
            raise ModelError("a variable cannot hold a handle")
        held = variable.holds(values[0])._replace(name=f"{variable.name} (value {len(self._operations)})")
        self._operations.append(relabelling(operator, values[0].name, held))
        self.latest[variable] = held.name

    def _initialize(self, operator: OperatorRecord) -> None:
        _require_counts(operator, [0], [0])
        self._translation.scope(operator.subgraphs[0], ())
        self._translation.initializers[operator.subgraphs[0]] = None

    def _decompose(self, operator: OperatorRecord) -> None:
        """A composite, such as a norm or attention from PyTorch, carries a subgraph that computes it."""
        body = self._translation.scope(operator.subgraphs[0], self._handles_of(_present(operator)))
        inputs, outputs = self._connect(operator, [body], list(body.latest))
        self._operations += control.call(operator.name, operator.kind, inputs, outputs, body.graph(list(body.latest)))

    def _choose(self, operator: OperatorRecord) -> None:
        _require_counts(operator, range(1, limits.MAX_NODES), range(limits.MAX_NODES))
        handles = self._handles_of(_present(operator)[1:])
        chosen, otherwise = (self._translation.scope(index, handles) for index in operator.subgraphs)
        if chosen.output_handles != otherwise.output_handles:
            raise UnsupportedError("branches that give handles of different variables are not supported")
        variables = list(chosen.latest | otherwise.latest)
        inputs, outputs = self._connect(operator, [chosen, otherwise], variables)
        bodies = chosen.graph(variables), otherwise.graph(variables)
        self._operations += control.choice(operator.name, operator.kind, inputs, outputs, *bodies)

    def _repeat(self, operator: OperatorRecord) -> None:
        handles = self._handles_of(_present(operator))
        condition, body = (self._translation.scope(index, handles) for index in operator.subgraphs)
        if condition.assigned or body.output_handles != handles:
            raise UnsupportedError(
                "a condition that assigns a variable, or a body that swaps handles, is not supported"
            )
        variables = list(condition.latest | body.latest)
        inputs, outputs = self._connect(operator, [body], variables)
        bodies = condition.graph(variables, gives_variables=False), body.graph(variables)
        self._operations += control.while_loop(operator.name, operator.kind, inputs, outputs, *bodies)

    @property
    def assigned(self) -> list[Variable]:
        return [variable for variable, name in self.latest.items() if name != variable.name]

    def _connect(
        self, operator: OperatorRecord, bodies: Sequence[Scope], variables: Sequence[Variable]
    ) -> tuple[list[str], list[str]]:
        """The names that an operator with bodies reads and writes."""
        body, assigned = bodies[0], {variable for each in bodies for variable in each.assigned}
        if len(operator.outputs) != len(body.output_handles):
            raise ModelError(f"it has {len(operator.outputs)} outputs, but its body gives {len(body.output_handles)}")
        inputs = [*(tensor.name for tensor in self._read(_present(operator))), *map(self._value_of, variables)]
        outputs = [tensor.name for tensor in self._define(operator.outputs, body.output_handles)]
        for variable in variables:
            outputs.append(f"{variable.name} (value {len(self._operations)})")
            if variable in assigned:
                self.latest[variable] = outputs[-1]
        return inputs, outputs

    def _define(self, tensors: Sequence[TensorRecord], handles: Handles = ()) -> list[TensorRecord]:
        """Returns those that are no handles."""
        for tensor, variable in zip(tensors, handles or [None] * len(tensors)):
            if tensor.name in self._defined:
                raise ModelError(f"tensor '{printable(tensor.name)}' is defined twice")
            if tensor.is_handle != (variable is not None):
                raise ModelError(f"tensor '{printable(tensor.name)}' cannot have the type {tensor.type_name}")
            self._defined.add(tensor.name)
            self._handles |= {tensor.name: variable} if variable else {}
        return [tensor for tensor in tensors if not tensor.is_handle]

    def _read(self, tensors: Sequence[TensorRecord]) -> list[TensorRecord]:
        """Those that are no handles, each under the name of its value."""
        values = []
        for tensor in tensors:
            if tensor.is_handle:
                continue
            if variable := self._variable_in(tensor):
                tensor = tensor._replace(name=self._value_of(variable))
            elif tensor.name not in self._defined:
                if tensor.data is None and 0 not in tensor.shape:
                    raise ModelError(
                        f"tensor '{printable(tensor.name)}' is read before anything writes it: "
                        "it has lost its data, or the operators form a cycle"
                    )
                self._constants[tensor.name] = self._translation.constant(*self._define([tensor]))
            values.append(tensor)
        return values

    def _variable_in(self, tensor: TensorRecord) -> Variable | None:
        if not tensor.is_variable or tensor.name in self._defined:
            return None
        variable = self._translation.variable((self._index, tensor.name), tensor.name)
        variable.holds(tensor._replace(signature=tensor.shape))
        return variable

    def _variable_of(self, operator: OperatorRecord) -> Variable:
        [variable] = self._handles_of(_present(operator)[:1])
        if variable is None:
            raise ModelError("input 0 must be a variable's handle")
        return variable

    def _value_of(self, variable: Variable) -> str:
        return self.latest.setdefault(variable, variable.name)

    def _handles_of(self, tensors: Sequence[TensorRecord]) -> Handles:
        for tensor in tensors:
            if tensor.is_handle and tensor.name not in self._handles:
                raise ModelError(f"the handle '{printable(tensor.name)}' is read before anything writes it")
        return tuple(self._handles.get(tensor.name) for tensor in tensors)


# The operators that compute nothing, each with its method and the name of its options.
STRUCTURAL: dict[str, tuple[Callable[[Scope, OperatorRecord], None], str]] = {
    "VAR_HANDLE": (Scope._make_handle, "VarHandle"),
    "READ_VARIABLE": (Scope._read_variable, ""),
    "ASSIGN_VARIABLE": (Scope._assign_variable, ""),
    "CALL_ONCE": (Scope._initialize, "CallOnce"),
    "STABLEHLO_COMPOSITE": (Scope._decompose, "StableHLOComposite"),
    "IF": (Scope._choose, "If"),
    "WHILE": (Scope._repeat, "While"),
}


def about(tensor: TensorRecord, error: AclError) -> AclError:
    kind = type(error) if isinstance(error, LimitError | UnsupportedError) else ModelError
    return kind(f"tensor '{printable(tensor.name)}': {error}")


def _body_spec(tensor: TensorRecord) -> TensorSpec:
    assert tensor.data_type is not None
    return TensorSpec(tensor.name, None, tensor.data_type.dtype, tensor.quantization)


def _present(operator: OperatorRecord) -> list[TensorRecord]:
    if None in operator.inputs:
        raise ModelError(f"input {operator.inputs.index(None)} is missing")
    return [tensor for tensor in operator.inputs if tensor]


def _require_counts(operator: OperatorRecord, inputs: Sequence[int], outputs: Sequence[int]) -> None:
    if len(operator.inputs) not in inputs or len(operator.outputs) not in outputs:
        raise ModelError(f"it cannot have {len(operator.inputs)} inputs and {len(operator.outputs)} outputs")
