"""The types that all acl packages share, and the protocol that a back end implements."""

from typing import TYPE_CHECKING

from .lazy import export_lazily

if TYPE_CHECKING:
    from . import ops
    from .activation import ActivationFunction, ActivationInfo
    from .backend.protocol import Backend, CompileOptions, Executable, Step
    from .errors import (
        AclError,
        ArgumentError,
        DataTypeError,
        DeviceError,
        FileError,
        LimitError,
        MissingFileError,
        ModelError,
        NoDeviceError,
        NotInstalledError,
        ShapeError,
        StateError,
        Status,
        UnsupportedError,
    )
    from .geometry import DimensionRoundingType, PadStrideInfo
    from .ir.builder import ProgramBuilder
    from .ir.program import Node, Program, Value
    from .ops import ConvolutionMethod, PaddingMode, PoolingType
    from .tensor import Tensor
    from .types import DataLayout, DataType, QuantizationInfo, TensorInfo
    from .window import Window
else:
    __getattr__, __dir__ = export_lazily(
        __name__,
        [
            "errors",
            "types",
            "tensor",
            "activation",
            "geometry",
            "ops",
            "ops.linear",
            "ir.program",
            "ir.builder",
            "backend.protocol",
            "ops.reduction",
            "ops.movement",
            "window",
        ],
    )

__version__ = "0.1.0"

__all__ = [
    "AclError",
    "ActivationFunction",
    "ActivationInfo",
    "ArgumentError",
    "Backend",
    "CompileOptions",
    "ConvolutionMethod",
    "DataLayout",
    "DataType",
    "DataTypeError",
    "DeviceError",
    "DimensionRoundingType",
    "Executable",
    "FileError",
    "LimitError",
    "MissingFileError",
    "ModelError",
    "NoDeviceError",
    "Node",
    "NotInstalledError",
    "PadStrideInfo",
    "PaddingMode",
    "PoolingType",
    "Program",
    "ProgramBuilder",
    "QuantizationInfo",
    "ShapeError",
    "StateError",
    "Status",
    "Step",
    "Tensor",
    "TensorInfo",
    "UnsupportedError",
    "Value",
    "Window",
    "ops",
]
