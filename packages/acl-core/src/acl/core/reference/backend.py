"""The reference back end."""

from __future__ import annotations

import copy
import time
from collections.abc import Sequence

import numpy as np

from ..backend.draws import draw_counter, next_draw
from ..backend.protocol import Backend, CompileOptions, Executable, Step
from ..errors import Status
from ..ir.program import Node, Program, Value
from ..numerics.evaluate import KERNELS, evaluate
from ..ops import Random
from ..sizes import Numbers, Template
from ..types import Array


class ReferenceBackend(Backend):
    """Plain NumPy in float64: slow, and the oracle for the other back ends."""

    name = "reference"
    lowerings = KERNELS
    plans_ahead = True

    @property
    def description(self) -> str:
        return "NumPy"

    def validate(self, node: Node) -> Status:
        # Nothing is packed here, so weights need not be constant.
        return Status() if type(node.op) in KERNELS else super().validate(node)

    def compile(self, program: Program, options: CompileOptions) -> Executable:
        self.require_support(program)
        return _Interpreter(program, self.name, options)


class _Interpreter(Executable):
    def __init__(self, program: Program, target: str, options: CompileOptions) -> None:
        super().__init__(program)
        self._program = program
        self._last_readers = {value: nodes[-1] for value, nodes in program.readers().items()}
        for value in program.outputs:
            self._last_readers.pop(value, None)
        self.steps = [Step.of([node], target, "numpy") for node in program.nodes]
        self._draws = {node: draw_counter(node, options) for node in program.nodes if isinstance(node.op, Random)}
        self._calls = Template([(node.op, node.input_infos) for node in program.nodes])
        self._sized_calls = self._calls.at(self._calls.planned)

    def at(self, numbers: Numbers) -> Executable:
        bound = copy.copy(self)
        bound._sized_calls = self._calls.at(numbers)
        return bound

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        return self._run(inputs)[0]

    def profile(self, inputs: Sequence[Array]) -> list[float]:
        return self._run(inputs)[1]

    def _run(self, inputs: Sequence[Array]) -> tuple[list[Array], list[float]]:
        arrays = dict(zip(self._program.inputs, inputs))
        seconds = []

        def fetch(value: Value) -> Array:
            return arrays[value] if value in arrays else value.read()

        for node, (op, infos) in zip(self._program.nodes, self._sized_calls):
            start = time.perf_counter()
            operands = [None if value is None else fetch(value) for value in node.inputs]
            if node in self._draws:
                op = op.changed(draw=next_draw(self._draws[node]))
            arrays.update(zip(node.outputs, evaluate(op, operands, infos)))
            for value in node.operands:
                if self._last_readers.get(value) is node:
                    arrays.pop(value, None)
            seconds.append(time.perf_counter() - start)
        return [np.array(fetch(value), order="C") for value in self._program.outputs], seconds
