"""What all layers share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Self

from acl.core import (
    ConvolutionMethod,
    DataLayout,
    PadStrideInfo,
    ProgramBuilder,
    ShapeError,
    TensorInfo,
    Value,
    ops,
)
from acl.core.ir.builder import constant_value

from .accessors import Request, read

NO_PAD_STRIDE = PadStrideInfo()
TO_NHWC, TO_NCHW = ops.Transpose((0, 2, 3, 1)), ops.Transpose((0, 3, 1, 2))


class Branch:
    """A `Stream` or a `SubStream`, as the layers that join them see it."""


@dataclass(eq=False)
class Layer:
    """A description, which may be added to any number of streams. Its fields are part of the pickle format."""

    name: str = field(default="", kw_only=True)

    def set_name(self, name: str) -> Self:
        self.name = name
        return self

    def _lower(self, site: Site, *inputs: Any, **unused: Any) -> Value:
        """Add the layer's operators for inputs in the stream's own layout."""
        raise NotImplementedError


@dataclass(frozen=True)
class Site:
    """One layer at its place in a network, while a program is built."""

    builder: ProgramBuilder
    layer: Layer
    layout: DataLayout
    method: ConvolutionMethod | None
    constants: dict[str, Value]  # by role; the same for each plan, so that they share packed weights

    @property
    def is_nchw(self) -> bool:
        return self.layout is DataLayout.NCHW

    def channel_axis(self, source: Value) -> int:
        if not source.shape:
            raise ShapeError("its input has no axes")
        return 1 if self.is_nchw and source.info.rank == 4 else source.info.rank - 1

    def to_nhwc(self, image: Value) -> Value:
        if image.info.rank != 4:
            raise ShapeError(f"it needs an {self.layout.value} image, but its input has shape {image.shape}")
        return self.builder.add(TO_NHWC, image) if self.is_nchw else image

    def from_nhwc(self, image: Value) -> Value:
        return self.builder.add(TO_NCHW, image) if self.is_nchw else image

    def tensor(self, role: str, info: TensorInfo, usual_range: tuple[float, float], unit: float = 1.0) -> Value:
        """The constant that the layer's field `role` gives. The accessor is read once, and replaced by its array."""
        if role not in self.constants:
            array = read(getattr(self.layer, role), Request(self.layer.name, role, info, usual_range, unit))
            setattr(self.layer, role, array)
            self.constants[role] = constant_value(array, info.quantization, f"{self.layer.name}/{role}")
            constant = self.constants[role].constant
            assert constant is not None
            constant.set_place((self.layer.name, role), info.nbytes)
        return self.constants[role]
