"""The lowering of each ONNX operator to core operators. Importing a module enters its operators in the table."""

from . import elementwise, indexing, linear, normalization, pooling, quantization, reduction, resize, shapes
from .table import DEFINITIONS, Definition, find_definition

__all__ = [
    "DEFINITIONS",
    "Definition",
    "elementwise",
    "find_definition",
    "indexing",
    "linear",
    "normalization",
    "pooling",
    "quantization",
    "reduction",
    "resize",
    "shapes",
]
