"""A whole back end that runs one operator. Once it is installed, try `load(path, target=["softmax", "neon"])`."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from acl.core import Backend, CompileOptions, DataType, Executable, Node, Program, Step, ops


def lower_softmax(node: Node) -> Callable[[np.ndarray], np.ndarray]:
    axis, beta = node.op.axis, np.float32(node.op.beta)

    def softmax(x: np.ndarray) -> np.ndarray:
        terms = np.exp(beta * (x - x.max(axis, keepdims=True)))
        return terms / terms.sum(axis, keepdims=True)

    return softmax


class SoftmaxBackend(Backend):
    name = "softmax"
    lowerings = {ops.Softmax: lower_softmax}

    def refusal(self, node: Node) -> str | None:
        return "only a plain F32 softmax is supported" if node.op.log or node.output.data_type != DataType.F32 else None

    def compile(self, program: Program, options: CompileOptions) -> Executable:
        self.require_support(program)
        return Replay(program, [self.lowerings[type(node.op)](node) for node in program.nodes])


class Replay(Executable):
    def __init__(self, program: Program, kernels: Sequence[Callable[..., np.ndarray]]) -> None:
        super().__init__(program)
        self.program, self.kernels = program, kernels
        self.steps = [Step.of([node], SoftmaxBackend.name, "exp_and_divide") for node in program.nodes]

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self._replay(inputs)[0]

    def profile(self, inputs: Sequence[np.ndarray]) -> list[float]:
        return self._replay(inputs)[1]

    def _replay(self, inputs: Sequence[np.ndarray]) -> tuple[list[np.ndarray], list[float]]:
        held, seconds = dict(zip(self.program.inputs, inputs)), []
        for node, kernel in zip(self.program.nodes, self.kernels):
            start = time.perf_counter()
            held[node.output] = kernel(*(value.read() if value.constant else held[value] for value in node.operands))
            seconds.append(time.perf_counter() - start)
        # An output may be an input, a constant or another output, and each must be a new array.
        outputs = [value.read() if value.constant else held[value] for value in self.program.outputs]
        return [np.array(output, order="C") for output in outputs], seconds
