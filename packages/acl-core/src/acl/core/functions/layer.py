"""The small program behind one function, and the link between its values and the caller's tensors."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypedDict

import numpy as np

from .. import ops
from ..backend.overflow import warn_of_overflow
from ..backend.protocol import Backend, CompileOptions, Executable
from ..errors import ArgumentError, DataTypeError, ShapeError
from ..ir.builder import ProgramBuilder
from ..ir.constant import Constant
from ..ir.program import Value
from ..tensor import Tensor, conform
from ..types import Array, DataLayout, DataType, QuantizationInfo, TensorInfo
from .arguments import expect

Operand = Tensor | TensorInfo | Array  # `validate` takes any of them; `configure` needs more than an info

_TO_NHWC, _TO_NCHW = ops.Transpose((0, 2, 3, 1)), ops.Transpose((0, 3, 1, 2))


class Options(TypedDict, total=False):
    """The keywords that every function takes."""

    quantization: QuantizationInfo | None  # of an 8-bit result, where `dst` has no info to tell it
    device: Any  # whatever the back end's constructor takes
    threads: int | None


class Layer(ProgramBuilder):
    """A function's description adds its nodes here. Nothing is allocated, read or changed until `compile`."""

    def __init__(self, variant: Any, options: Options, native: Collection[type[ops.Operator]]) -> None:
        super().__init__()
        self.variant = variant  # what sets apart the classes that share one description
        self.options = options
        self.native = native  # the operators that the back end runs whole
        self.winograd = True
        self.layout = DataLayout.NHWC  # the first source's
        self.sources: list[Tensor | TensorInfo] = []
        self.parameters: dict[str, Tensor | TensorInfo] = {}
        self.snapshots: dict[str, Array] = {}
        self.results: list[Value] = []
        self.destinations: list[Tensor | TensorInfo | None] = []  # one for each result
        self.given: list[str] = []  # the operands so far, for messages

    def result_info(self, result: Value) -> TensorInfo:
        return TensorInfo(result.shape, result.data_type, self.layout, result.info.quantization)

    def described(self, name: str, operand: Operand) -> TensorInfo:
        """An operand of which only the info counts."""
        return self._hold(name, operand)[1]

    def source(self, name: str, operand: Operand) -> Value:
        """An operand that each run reads."""
        held, info = self._hold(name, operand)
        if not self.sources:
            self.layout = info.layout
        self.sources.append(held)
        return self.input(name, _untagged(info))

    def image(self, name: str, operand: Operand) -> Value:
        """A source with four axes, as NHWC."""
        return self.channels_last(self.source(name, operand))

    def channels_last(self, value: Value) -> Value:
        if value.info.rank != 4:
            hint = "; add a batch axis" if value.info.rank == 3 else ""
            raise ShapeError(f"{value.name} must have 4 axes in {self.layout.value} order, not {value.shape}{hint}")
        return self.add(_TO_NHWC, value) if self.layout is DataLayout.NCHW else value

    def adopt_layout(self, operands: Sequence[Operand]) -> None:
        """The result takes the layout of the images among `operands`, which must agree."""
        tagged = [known_info(operand) for operand in operands if not isinstance(operand, np.ndarray)]
        layouts = {info.layout for info in tagged if info is not None and info.rank == 4}
        if len(layouts) > 1:
            raise ArgumentError("some operands are NHWC and some NCHW")
        self.layout = layouts.pop() if layouts else self.layout

    def parameter(self, name: str, operand: Operand) -> Value:
        """An operand that is read once, by `compile`."""
        self.parameters[name], info = self._hold(name, operand)
        if info.rank > 2 and info.layout is DataLayout.NCHW and self.layout is not DataLayout.NCHW:
            raise ArgumentError(f"the layout of {name} is NCHW, but that of src is NHWC")
        snapshots = self.snapshots  # the constant must not keep the caller's tensors alive through `self`
        return Value(name, _untagged(info), Constant.derive(os.urandom(16), (), lambda: snapshots[name]))

    def optional(self, name: str, operand: Operand | None) -> Value | None:
        return None if operand is None else self.parameter(name, operand)

    def derived(self, name: str, info: TensorInfo, compute: Callable[..., Array], *parameters: Value) -> Value:
        constants = [value.constant for value in parameters if value.constant is not None]
        return Value(name, info, Constant.derive(name, constants, compute))

    def quantization(self, dst: Operand | None, source: Value) -> QuantizationInfo | None:
        """What the caller asks of an 8-bit result, if anything."""
        return self.asked_quantization(dst) if source.data_type.is_quantized else None

    def asked_quantization(self, dst: Operand | None) -> QuantizationInfo | None:
        asked, info = self.options.get("quantization"), known_info(dst)
        if asked is not None:
            expect(asked, QuantizationInfo, "quantization")
        return asked or (info.quantization if info is not None else None)

    def in_place(self, src: Operand, dst: Operand | None) -> Operand | None:
        """Where the result goes, for a function that overwrites `src` if it is given no `dst`."""
        return src if dst is None and self.options.get("quantization") is None else dst

    def in_f32(self, value: Value, dst: Operand | None, compute: Callable[[Value], Value]) -> Value:
        """`compute(value)` between conversions, for formulas that have no form in `value`'s own type."""
        if not (value.data_type.is_quantized or value.data_type is DataType.F16):
            return compute(value)
        return self.like(compute(self.converted(value, DataType.F32)), value, dst)

    def converted(self, value: Value, data_type: DataType, quantization: QuantizationInfo | None = None) -> Value:
        if value.data_type is data_type and value.info.quantization == quantization:
            return value
        return self.add(ops.Convert(data_type, quantization), value)

    def like(self, value: Value, source: Value, dst: Operand | None) -> Value:
        """`value` in the type of `source`, and with its quantization unless another is asked for."""
        return self.converted(value, source.data_type, self.quantization(dst, source) or source.info.quantization)

    def in_layout(self, image: Value) -> Value:
        """An NHWC value in the source's layout."""
        return self.add(_TO_NCHW, image) if self.layout is DataLayout.NCHW else image

    def store_image(self, value: Value, dst: Operand | None) -> None:
        """`store` an NHWC result in the source's layout."""
        info = known_info(dst)
        if info is not None and info.layout is not self.layout and not isinstance(dst, np.ndarray):
            raise ArgumentError(f"the layout of dst is {info.layout.value}, but that of src is {self.layout.value}")
        self.store(self.in_layout(value), dst)

    def store(self, value: Value, dst: Operand | None, name: str = "dst") -> None:
        """Make `value` a result, quantized as the caller asks. It must fit `dst` unless that is empty."""
        info, asked = known_info(dst, name), self.asked_quantization(dst)
        _require_fit(value, info, name)
        if info is not None and info.quantization != asked:
            raise ArgumentError(f"{name} has {info.quantization or 'no quantization'}, but {asked} is asked for")
        self.store_as_it_is(self.converted(value, value.data_type, asked or value.info.quantization), dst, name)

    def store_as_it_is(self, value: Value, dst: Operand | None, name: str) -> None:
        """`store` a further result, such as indices, to which the keyword `quantization` does not apply."""
        info, held = known_info(dst, name), Tensor(dst) if isinstance(dst, np.ndarray) else dst
        _require_fit(value, info, name)
        if info is not None and info.quantization != value.info.quantization:
            raise ArgumentError(f"{name} has {info.quantization}, but the result has {value.info.quantization}")
        array = host_array(held)
        if array is not None and not array.flags.writeable:
            raise ArgumentError(f"{name} wraps a read-only array")
        if isinstance(held, Tensor) and any(held is other for other in self.destinations):
            if self.results[self.destinations.index(held)] is not value:
                raise ArgumentError(f"the tensor given as {name} already takes another result")
            return
        self.results.append(value)
        self.destinations.append(held)

    def store_indices(self, value: Value, dst: Operand | None, name: str) -> None:
        """As S32, unless `dst` has another integer type of 32 bits or more."""
        info = known_info(dst, name)
        is_wide = info is not None and info.dtype.kind in "iu" and info.dtype.itemsize >= 4
        self.store_as_it_is(self.converted(value, info.data_type if info and is_wide else DataType.S32), dst, name)

    def compile_options(self) -> CompileOptions:
        return CompileOptions(threads=self.options.get("threads"), winograd=self.winograd)

    def compile(self, backend: Backend) -> Executable:
        """Copy the parameters as they are now, so that no back end can see a later change, and compile."""
        for name, tensor in self.parameters.items():
            assert isinstance(tensor, Tensor)
            self.snapshots[name] = np.array(conform(tensor.numpy(), tensor.info, name))
        program = self.finish(self.results)
        warn_of_overflow(program)
        return backend.compile(program, self.compile_options())

    def _hold(self, name: str, operand: Operand) -> tuple[Tensor | TensorInfo, TensorInfo]:
        info = known_info(operand, name)
        if info is None:
            raise ArgumentError(f"{name} is {'None' if operand is None else 'an empty tensor'}")
        self.given.append(f"{name} {info}{f' {info.layout.value}' if info.rank == 4 and not self.given else ''}")
        return Tensor(operand) if isinstance(operand, np.ndarray) else operand, info


def known_info(operand: Operand | None, name: str = "dst") -> TensorInfo | None:
    """None for an operand that is left out or empty."""
    if isinstance(operand, np.ndarray):
        operand = Tensor(operand)
    if isinstance(operand, Tensor):
        return operand.info if operand.has_info else None
    if operand is None or isinstance(operand, TensorInfo):
        return operand
    raise ArgumentError(f"{name} must be a Tensor, a TensorInfo or an array, not {type(operand).__name__}")


def host_array(operand: Tensor | TensorInfo | None) -> Array | None:
    """The array that `operand` already wraps, if any."""
    return operand.numpy() if isinstance(operand, Tensor) and operand.has_data and operand.storage is None else None


def _require_fit(value: Value, info: TensorInfo | None, name: str) -> None:
    if info is not None and info.shape != value.shape:
        raise ShapeError(f"{name} has shape {info.shape}, but the result has {value.shape}")
    if info is not None and info.data_type is not value.data_type:
        raise DataTypeError(f"{name} is {info.data_type.name}, but the result is {value.data_type.name}")


def _untagged(info: TensorInfo) -> TensorInfo:
    return TensorInfo(info.shape, info.data_type, quantization=info.quantization)
