"""The lowering of each ONNX operator to core operators."""

from . import (  # noqa: F401 (they fill the table)
    einsum,
    elementwise,
    host,
    indexing,
    linear,
    normalization,
    pooling,
    qoperator,
    quantization,
    reduction,
    resize,
    sampling,
    shapes,
)
from .table import DEFINITIONS, Definition, find_definition

__all__ = ["DEFINITIONS", "Definition", "find_definition"]
