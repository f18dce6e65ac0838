"""The operator base class, and the checks that operators share."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import FrozenInstanceError, replace
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy.typing as npt

from ..activation import ActivationInfo
from ..errors import ArgumentError, DataTypeError, ShapeError, UnsupportedError
from ..types import QuantizationInfo, Shape, TensorInfo

Order = tuple[int, ...]  # a permutation of axes


class Operand(Protocol):
    @property
    def info(self) -> TensorInfo: ...


V = TypeVar("V", bound=Operand)


class Builder(Protocol[V]):
    """What a decomposition needs of a `ProgramBuilder`."""

    def add(self, op: Operator, *inputs: V | None) -> V: ...

    def constant(self, data: npt.ArrayLike, quantization: QuantizationInfo | None = None) -> V: ...


class Operator(ABC):
    """A frozen description of what a node computes. Images are NHWC, and axes count from zero, never from the end."""

    operands: ClassVar[tuple[str, ...]] = ("input",)  # empty for any number of them
    optional_operands: ClassVar[int] = 0  # how many of the last operands may be None
    weight_operands: ClassVar[tuple[int, ...]] = ()  # those that back ends need as constants
    is_heavy: ClassVar[bool] = True  # whether a named target must run it itself, and not hand it to NumPy
    is_view: ClassVar[bool] = False  # whether the output is the input's bytes
    is_movement: ClassVar[bool] = False  # whether it only moves elements, of any type, in a fixed pattern
    is_elementwise: ClassVar[bool] = False  # whether it mixes no axes, and broadcasts its operands
    sums_products: ClassVar[bool] = False  # as convolutions and matrix products do
    is_fusion: ClassVar[bool] = False  # whether files spell it out, so a back end may expect any of its parts
    unrolls: ClassVar[bool] = False  # whether its parts repeat for each step, so that any back end's kernel beats them
    is_random: ClassVar[bool] = False  # whether each run gives other results, so that it is never a constant
    takes_epilogue: ClassVar[bool] = False  # whether it ends with its field `activation`
    requantizes: ClassVar[bool] = False  # whether its field `quantization` is that of an 8-bit output

    @property
    def only_selects(self) -> bool:
        """Whether each result is an element of an operand, or zero."""
        return self.is_movement

    @property
    def is_step(self) -> bool:
        """Whether an operand's last bit can make a result jump, as in a floor or a comparison."""
        return False

    @property
    def dropped_axes(self) -> tuple[int, ...]:
        """The axes of the first operand that the output lacks."""
        return ()

    @property
    def epilogue(self) -> ActivationInfo | None:
        return vars(self)["activation"] if self.takes_epilogue else None

    @property
    def kind_name(self) -> str:
        return type(self).__name__

    def infer(self, inputs: Sequence[TensorInfo | None]) -> tuple[TensorInfo, ...]:
        """The outputs' infos. Raises an `AclError` unless the operator and its inputs are valid together."""
        names = self.operands or ("input",) * max(1, len(inputs))
        infos = [*inputs, *[None] * (len(names) - len(inputs))]
        if len(infos) > len(names):
            raise ArgumentError(f"{self.kind_name} takes {len(names)} inputs, not {len(infos)}")
        for name, info in zip(names[: len(names) - self.optional_operands], infos):
            if info is None:
                raise ArgumentError(f"{self.kind_name} lacks its {name}")
        outputs = self._infer(*infos)
        return outputs if isinstance(outputs, tuple) else (outputs,)

    def changed(self, **fields: object) -> Self:
        return replace(self, **fields)  # type: ignore[type-var]

    def in_order(self, order: Order) -> Operator | None:
        """The operator that does the same to operands that were transposed by `order`, if there is one."""
        return self if self.is_elementwise else None

    def decompose(self, builder: Builder[V], inputs: Sequence[V | None]) -> Sequence[V] | None:
        """Add simpler operators that compute the same outputs, for a back end that lacks this one. None if none do."""
        return None

    def multiply_adds(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> int:
        return 0

    @abstractmethod
    def _infer(self, *inputs: Any, **unused: Any) -> TensorInfo | tuple[TensorInfo, ...]:
        """`infer`, with one argument for each operand."""


class CoreOperator(Operator):
    """Shares the methods that a dataclass would otherwise compile for each operator at start-up."""

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"cannot delete field {name!r}")

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


class AlongAxis(CoreOperator):
    """An operator that mixes elements along `axis` alone."""

    axis: int

    def in_order(self, order: Order) -> Operator:
        return self.changed(axis=order.index(self.axis))


def require_rank(info: TensorInfo, rank: int, what: str) -> None:
    if info.rank != rank:
        raise ShapeError(f"{what} must have {rank} axes, not shape {info.shape}")


def require_axes(axes: Sequence[int], info: TensorInfo) -> None:
    if any(not 0 <= axis < info.rank for axis in axes) or len(set(axes)) != len(axes):
        raise ShapeError(f"axes {tuple(axes)} do not fit shape {info.shape}")


def require_float(info: TensorInfo, what: str = "the input") -> None:
    if not info.data_type.is_float:
        raise DataTypeError(f"{what} must be F32 or F16, not {info.data_type.name}")


def require_real(info: TensorInfo, what: str = "the input") -> None:
    """Floats, or 8-bit integers with one scale."""
    if not (info.data_type.is_float or info.data_type.is_quantized):
        raise DataTypeError(f"{what} must be F32, F16, QASYMM8 or QASYMM8_SIGNED, not {info.data_type.name}")
    require_per_tensor(info, what)


def require_per_tensor(info: TensorInfo, what: str = "the input") -> None:
    if info.quantization is not None and info.quantization.per_channel:
        raise UnsupportedError(f"{what} is quantized per channel, which only weights may be")


def require_same_type(first: TensorInfo, second: TensorInfo, what: str) -> None:
    if first.data_type is not second.data_type:
        raise DataTypeError(f"{what} must have one type, not {first.data_type.name} and {second.data_type.name}")


def require_fusable(activation: ActivationInfo, info: TensorInfo) -> None:
    if not activation.is_identity and not info.data_type.is_float:
        require_real(info)
        if activation.bounds is None:
            raise UnsupportedError(f"8-bit operators fuse only activations that clamp, not {activation.function.value}")


def broadcast(*shapes: Shape) -> Shape:
    result = []
    for sizes in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        first, *others = [size for size in sizes if size != 1] or [1]
        if any(size != first for size in others):
            raise ShapeError(f"shapes {' and '.join(map(str, shapes))} do not broadcast")
        result.append(first)
    return tuple(reversed(result))


def result_info(source: TensorInfo, shape: Shape, quantization: QuantizationInfo | None) -> TensorInfo:
    """An output of `source`'s type. An 8-bit one keeps `source`'s quantization unless it is given its own."""
    info = TensorInfo(shape, source.data_type, quantization=quantization or source.quantization)
    require_per_tensor(info, "the output")
    return info
