"""What a back end provides. A package registers its `Backend` subclass under the `acl.backends` entry point."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..errors import ArgumentError, Status, UnsupportedError, printable
from ..ir.builder import decomposed
from ..ir.constant import WeightCache
from ..ir.program import Node, Program
from ..ops import ConvolutionMethod, Operator
from ..ops.elementwise import COMMON_FORMULAS, Formula
from ..tensor import Tensor, conform
from ..types import COMMON_TYPES, Array, DataType, Shape


@dataclass(frozen=True, kw_only=True)
class CompileOptions:
    threads: int | None = None  # None: all the cores that the process may use
    winograd: bool = True
    fuse: bool = True  # whether the back end may merge nodes into one step
    weights: WeightCache = field(default_factory=WeightCache)
    fast_math: bool = False  # whether the back end may round the operands of products to 16 bits
    keep_wide: bool = False  # whether an F16 result that only other layers read may stay F32

    def __post_init__(self) -> None:
        if self.threads is not None and (type(self.threads) is not int or not 1 <= self.threads <= 1024):
            raise ArgumentError(f"threads must be an integer from 1 to 1024, not {self.threads!r}")


@dataclass(frozen=True)
class Step:
    """One unit of an executable's work: a node, or several that were fused."""

    name: str
    op: str
    target: str
    kernel: str
    multiply_adds: int = 0  # of the plain algorithm, whichever the kernel uses
    bytes_moved: int = 0  # its operands and results, each counted once

    @classmethod
    def of(cls, nodes: Sequence[Node], target: str, kernel: str) -> Step:
        written = {value for node in nodes for value in node.outputs}
        read = {value for node in nodes for value in node.operands}
        return cls(
            nodes[-1].name,
            "+".join(node.op.kind_name for node in nodes),
            target,
            kernel,
            sum(node.multiply_adds for node in nodes),
            sum(value.info.nbytes for value in written ^ read),
        )


class Executable(ABC):
    """A compiled program. Any thread may call it, also while others do."""

    steps: Sequence[Step] = ()
    arena_bytes: int = 0

    def __init__(self, program: Program) -> None:
        self.input_infos = [value.info for value in program.inputs]

    @abstractmethod
    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """New output arrays. The caller has passed each input through `conform`."""

    @abstractmethod
    def profile(self, inputs: Sequence[Array]) -> list[float]:
        """Run once, and return the seconds that each of `steps` took."""

    def at(self, numbers: tuple[int, ...]) -> Executable:
        """This executable at the sizes that `numbers` give its program's free ones. It starts at the planned sizes."""
        return self

    def run_appending(self, inputs: Sequence[Array], grow: Callable[[int, Shape], Array | None]) -> list[Array]:
        """As `run`. For an output that is an input with more appended, a back end may call `grow(input's position,
        output's shape)`, and write into what it returns. That may start where the input does, which stays unchanged.
        """
        return self.run(inputs)

    def run_tensors(self, inputs: Sequence[Tensor]) -> list[Tensor] | None:
        """Run on this device's own tensors and return new ones there. None where the back end has no device memory."""
        return None

    def bind(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Callable[[], object]:
        """A call that reads what `inputs` then hold and overwrites `outputs`. Back ends override it to avoid copies.

        An output may be, or overlap, an input: the result is then as if all inputs had been read first.
        """

        def run() -> None:
            arrays = [conform(tensor.numpy(), info, "an input") for tensor, info in zip(inputs, self.input_infos)]
            for tensor, result in zip(outputs, self.run(arrays)):
                tensor.write(result)

        return run

    def close(self) -> None:  # noqa: B027 (most back ends hold nothing that needs it)
        """Release threads and device memory now."""


class Backend(ABC):
    """Compiles programs for one device. The constructor raises `NoDeviceError` where there is none."""

    name: ClassVar[str]
    lowerings: ClassVar[Mapping[type[Operator], Callable[..., Any]]]  # one entry for each operator that it runs
    data_types: ClassVar[Collection[DataType]] = COMMON_TYPES  # a node with any other type is refused
    formulas: ClassVar[Collection[Formula]] = COMMON_FORMULAS  # and so is one with any other element-wise function
    decomposes: ClassVar[bool] = False  # whether `compile` itself takes apart the operators that `lowerings` lacks
    # Whether programs may have free sizes, and float weights that are not constant. A subclass must say so again.
    plans_ahead: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.plans_ahead = vars(cls).get("plans_ahead", False)

    def __init__(self, device: Any = None) -> None:
        if device is not None:
            raise ArgumentError(f"the {self.name} back end has no devices to choose from, but got {device!r}")

    @classmethod
    def devices(cls) -> list[str]:
        """A line for each device. Raises `NoDeviceError`, with what to install, where there is none."""
        return [cls().description]

    @property
    def description(self) -> str:
        """The instruction set or the device in use."""
        return self.name

    def outpaces_cpu(self, program: Program) -> bool:
        """Whether target "auto" should prefer this device to the CPU for `program`."""
        return False

    def measure_peaks(self) -> tuple[float, float] | None:
        """The measured (FLOP/s, bytes/s) of the device, or of one core of a CPU; None if the back end cannot tell."""
        return None

    def convolution_method(self, node: Node, options: CompileOptions) -> ConvolutionMethod:
        """The method that `compile` will use for a Conv2D node."""
        return ConvolutionMethod.DIRECT

    def validate(self, node: Node) -> Status:
        """Whether this back end runs `node`, which its operator has already found valid. It reads no constant."""
        for data_type in (value.data_type for value in (*node.operands, *node.outputs)):
            if data_type not in self.data_types:
                return Status.unsupported(f"{self.name} has no kernel for {data_type.name} tensors")
        for formula in node.formulas:
            if formula not in self.formulas:
                return Status.unsupported(f"{self.name} has no formula for {formula.value}")
        is_native = type(node.op) in self.lowerings
        parts = decomposed(node) if self.decomposes and not is_native else None
        if not is_native and parts is None:
            return Status.unsupported(f"{self.name} has no kernel for {node.op.kind_name}")
        for index in node.op.weight_operands:
            value = node.inputs[index]
            if value is not None and value.constant is None and not (self.plans_ahead and value.data_type.is_float):
                return Status.unsupported(f"{self.name} needs constant {node.op.operands[index]}")
        if parts is not None:
            return next((status for part in parts if not (status := self.validate(part))), Status())
        reason = self.refusal(node)
        return Status() if reason is None else Status.unsupported(f"{self.name}: {reason}")

    def refusal(self, node: Node) -> str | None:
        """Why a node of an operator in `lowerings` cannot run here, if it cannot."""
        return None

    def require_support(self, program: Program) -> None:
        """Raise one error that lists every node that this back end refuses."""
        refusals = [
            f"'{printable(node.name)}' ({node.op.kind_name}): {status.reason}"
            for node in program.nodes
            if not (status := self.validate(node))
        ]
        if refusals:
            raise UnsupportedError("cannot run " + "; ".join(refusals))

    @abstractmethod
    def compile(self, program: Program, options: CompileOptions) -> Executable:
        """Decide everything, so that a run only replays."""
