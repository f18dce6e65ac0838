"""A conformance case, and the draft on which its recipe builds a program with seeded data."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from .. import ops
from ..activation import ActivationInfo
from ..geometry import Padding
from ..ir.builder import ProgramBuilder
from ..ir.program import Program, Value
from ..types import Array, DataType, QuantizationInfo, Shape, TensorInfo

F32, F16, U8, S8 = DataType.F32, DataType.F16, DataType.QASYMM8, DataType.QASYMM8_SIGNED
FLOATS = (F32, F16)
EIGHT_BIT = (U8, S8)
REALS = FLOATS + EIGHT_BIT

Recipe = Callable[["Draft"], Value | Sequence[Value]]


@dataclass(frozen=True)
class Case:
    """A named program with inputs, the same on every machine.

    `tags` holds the data type ("f32", "f16", "qasymm8", "qasymm8_signed", "s32"...), each word of the name's first part
    ("conv", "winograd", "pool", "network"...), "tiny" for the cases that an emulator finishes at once, and "sample" for
    about a quarter of the cases, spread over operators and types, for devices that compile slowly.
    """

    name: str
    tags: frozenset[str]
    data_type: DataType
    recipe: Recipe

    def build(self) -> tuple[Program, list[Array]]:
        """A new program, and new inputs for it."""
        draft = Draft(self.data_type, zlib.crc32(self.name.encode()))
        outputs = self.recipe(draft)
        return draft.finish([outputs] if isinstance(outputs, Value) else outputs), draft.arrays

    def __str__(self) -> str:
        return self.name


def each(name: str, types: Iterable[DataType], recipe: Recipe, *, tiny: bool = True) -> Iterator[Case]:
    """The case `name` in each of `types`."""
    for data_type in types:
        suffix = data_type.name.lower()
        tags = {suffix, *name.partition("-")[0].split("_")}
        if tiny:
            tags.add("tiny")
        if zlib.crc32(f"{suffix} {name}".encode()) % 4 == 0:
            tags.add("sample")
        yield Case(f"{name}-{suffix}", frozenset(tags), data_type, recipe)


def around(pixels: int) -> Padding:
    return (pixels, pixels), (pixels, pixels)


class Draft(ProgramBuilder):
    """Makes data whose real values are about 1 in size in any type, so that one recipe serves all types."""

    def __init__(self, data_type: DataType, seed: int) -> None:
        super().__init__()
        self.data_type = data_type
        self.arrays: list[Array] = []
        self.random = np.random.RandomState(seed)  # its stream is frozen across NumPy releases

    def quantization(self, reach: float = 2.0) -> QuantizationInfo | None:
        """A new one that covers about -reach..reach; None for a type that takes none."""
        if not self.data_type.is_quantized:
            return None
        middle = 128 if self.data_type is U8 else 0
        return QuantizationInfo(reach / 128 * self.random.uniform(1.1, 1.4), middle + self.random.randint(-25, 25))

    def noise(self, shape: Shape, low: float = -2.0, high: float = 2.0) -> Array:
        return np.asarray(self.random.uniform(low, high, shape))

    def given(
        self, data: npt.ArrayLike, quantization: QuantizationInfo | None = None, data_type: DataType | None = None
    ) -> Value:
        """An input that stores exactly `data`."""
        data_type = data_type or self.data_type
        self.arrays.append(np.array(data, data_type.dtype, order="C"))
        info = TensorInfo(self.arrays[-1].shape, data_type, quantization=quantization)
        return self.input(f"input{len(self.inputs)}", info)

    def tensor(self, *shape: int, low: float = -2.0, high: float = 2.0, like: Value | None = None) -> Value:
        """A random input, quantized `like` another or in its own way."""
        return self.given(*self._random(shape, low, high, like))

    def fixed(self, *shape: int, low: float = -2.0, high: float = 2.0, like: Value | None = None) -> Value:
        """A random constant."""
        return self.constant(*self._random(shape, low, high, like))

    def spoilt(self, *shape: int, value: float = math.nan) -> Value:
        """A random input with `value` as its first element, its last, and one between."""
        data = self.noise(shape)
        data.flat[[0, data.size // 2 + 1, -1]] = value
        return self.given(data)

    def weighted(
        self,
        kind: type[ops.Weighted],
        source: Value,
        shape: Shape,
        activation: ActivationInfo | str | None = None,
        *,
        bias: bool = True,
        residual: Value | None = None,
        **options: Any,
    ) -> Value:
        """A convolution or dense layer with random weights of `shape`.

        As in published models, QASYMM8 weights have one scale and a zero point, and signed ones a scale per filter.
        """
        op = kind(activation=ActivationInfo.of(activation), quantization=self.quantization(3), **options)
        filters = shape[op.filter_axis]
        reach = math.sqrt(3 * filters / math.prod(shape))
        if self.data_type is S8:
            scales = QuantizationInfo(reach / 127 * self.noise((filters,), 0.5, 1.2), 0, op.filter_axis)
            weights = self.constant(self.random.randint(-128, 128, shape).astype(np.int8), scales)
        else:
            weights = self.fixed(*shape, low=-reach, high=reach)
        return self.add(op, source, weights, self._bias(source, weights, filters) if bias else None, residual)

    def conv(
        self, source: Value, filters: int, kernel: int = 1, activation: str | None = None, **options: Any
    ) -> Value:
        """A square convolution, padded to keep the size unless `padding` is given."""
        shape = filters, kernel, kernel, source.shape[3] // options.get("groups", 1)
        return self.weighted(ops.Conv2D, source, shape, activation, **{"padding": around(kernel // 2), **options})

    def depthwise(self, source: Value, kernel: int = 3, activation: str | None = None, **options: Any) -> Value:
        shape, options = (kernel, kernel, source.shape[3]), {"padding": around(kernel // 2), **options}
        return self.weighted(ops.DepthwiseConv2D, source, shape, activation, **options)

    def activate(self, source: Value, activation: ActivationInfo | str, reach: float = 2.0) -> Value:
        return self.add(ops.Activation(ActivationInfo.of(activation), self.quantization(reach)), source)

    def binary(self, kind: str, left: Value, right: Value, activation: ActivationInfo | str | None = None) -> Value:
        op = ops.Binary(ops.BinaryKind(kind), ActivationInfo.of(activation), self.quantization(4))
        return self.add(op, left, right)

    def _random(
        self, shape: Shape, low: float, high: float, like: Value | None
    ) -> tuple[Array, QuantizationInfo | None]:
        dtype, real = self.data_type.dtype, self.noise(shape, low, high)
        quantization = self.quantization(max(-low, high)) if like is None else like.info.quantization
        if quantization is not None:
            return quantization.quantize(real, dtype), quantization
        if self.data_type.is_float:
            return real.astype(dtype), None
        return (real > 0 if self.data_type is DataType.BOOL else (real * 50).astype(np.int64).astype(dtype)), None

    def _bias(self, source: Value, weights: Value, filters: int) -> Value:
        real = self.noise((filters,), -0.5, 0.5)
        if source.info.quantization is None or weights.info.quantization is None:
            return self.constant(real.astype(np.float32 if filters % 2 else source.info.dtype))  # both are allowed
        units = source.info.quantization.scale * np.array(weights.info.quantization.scales)
        return self.constant((real / units).astype(np.int32))
