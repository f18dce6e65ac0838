"""The operators of a program. Each one's `infer` both validates its inputs and describes its outputs."""

from typing import TYPE_CHECKING

from ..lazy import export_lazily

_FAMILIES = (
    *("base", "elementwise", "linear", "movement", "reduction", "indexing", "sequences", "attention", "resize"),
    *("scatter", "detection", "transposed", "recurrent", "fourier", "integers", "maxima", "random", "sampling"),
    "volumes",
)

if TYPE_CHECKING:
    from .attention import Attention
    from .base import Operator
    from .detection import DetectionPostProcess, NonMaxSuppression
    from .elementwise import Activation, Binary, BinaryKind, Compare, CompareKind, Convert, Where
    from .fourier import Fourier
    from .indexing import ArgMax, Gather, GatherND, TopK
    from .integers import IntegerNorm, IntegerPower
    from .linear import Conv2D, ConvolutionMethod, Convolving, Dense, DepthwiseConv2D, MatMul, Weighted
    from .maxima import LocateMaxima
    from .movement import Broadcast, Concat, Pad, PaddingMode, Reinterpret, Reshape, Slice, Take, Transpose
    from .random import Distribution, Random
    from .recurrent import Cell, Coupling, Direction, Recurrent
    from .reduction import (
        LocalResponseNorm,
        Normalize,
        Normalizing,
        Pool2D,
        PoolingType,
        Reduce,
        ReduceKind,
        RmsNormalize,
        Softmax,
    )
    from .resize import Coordinates, Interpolation, NearestRounding, Resize
    from .sampling import GridSample, RoiAlign
    from .scatter import GatherElements, NonZero, ScatterElements, ScatterND
    from .sequences import CumSum, Range, Trilu
    from .transposed import ConvTranspose2D
    from .volumes import Conv3D, ConvTranspose3D
else:
    __getattr__, __dir__ = export_lazily(__name__, _FAMILIES)

__all__ = [
    "Activation",
    "ArgMax",
    "Attention",
    "Binary",
    "BinaryKind",
    "Broadcast",
    "Cell",
    "Compare",
    "CompareKind",
    "Concat",
    "Conv2D",
    "Conv3D",
    "ConvTranspose2D",
    "ConvTranspose3D",
    "Convert",
    "ConvolutionMethod",
    "Convolving",
    "Coordinates",
    "Coupling",
    "CumSum",
    "Dense",
    "DepthwiseConv2D",
    "DetectionPostProcess",
    "Direction",
    "Distribution",
    "Fourier",
    "Gather",
    "GatherElements",
    "GatherND",
    "GridSample",
    "IntegerNorm",
    "IntegerPower",
    "Interpolation",
    "LocalResponseNorm",
    "LocateMaxima",
    "MatMul",
    "NearestRounding",
    "NonMaxSuppression",
    "NonZero",
    "Normalize",
    "Normalizing",
    "Operator",
    "Pad",
    "PaddingMode",
    "Pool2D",
    "PoolingType",
    "Random",
    "Range",
    "Recurrent",
    "Reduce",
    "ReduceKind",
    "Reinterpret",
    "Reshape",
    "Resize",
    "RmsNormalize",
    "RoiAlign",
    "ScatterElements",
    "ScatterND",
    "Slice",
    "Softmax",
    "Take",
    "TopK",
    "Transpose",
    "Trilu",
    "Weighted",
    "Where",
]
