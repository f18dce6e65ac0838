"""The operators of a program. Each one's `infer` both validates its inputs and describes its outputs."""

from .base import Operator
from .detection import NonMaxSuppression
from .elementwise import Activation, Binary, BinaryKind, Compare, CompareKind, Convert, Where
from .indexing import ArgMax, Gather, GatherND, TopK
from .linear import Conv2D, ConvolutionMethod, Convolving, ConvTranspose2D, Dense, DepthwiseConv2D, MatMul, Weighted
from .movement import Broadcast, Concat, Pad, PaddingMode, Reinterpret, Reshape, Slice, Take, Transpose
from .reduction import LocalResponseNorm, Normalize, Pool2D, PoolingType, Reduce, ReduceKind, Softmax
from .resize import Coordinates, Interpolation, NearestRounding, Resize

__all__ = [
    "Activation",
    "ArgMax",
    "Binary",
    "BinaryKind",
    "Broadcast",
    "Compare",
    "CompareKind",
    "Concat",
    "Conv2D",
    "ConvTranspose2D",
    "Convert",
    "ConvolutionMethod",
    "Convolving",
    "Coordinates",
    "Dense",
    "DepthwiseConv2D",
    "Gather",
    "GatherND",
    "Interpolation",
    "LocalResponseNorm",
    "MatMul",
    "NearestRounding",
    "NonMaxSuppression",
    "Normalize",
    "Operator",
    "Pad",
    "PaddingMode",
    "Pool2D",
    "PoolingType",
    "Reduce",
    "ReduceKind",
    "Reinterpret",
    "Reshape",
    "Resize",
    "Slice",
    "Softmax",
    "Take",
    "TopK",
    "Transpose",
    "Weighted",
    "Where",
]
