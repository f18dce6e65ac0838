"""The lowering of each ONNX operator to core operators."""

from . import (  # noqa: F401 (they fill the table)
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
    shapes,
)
from .table import DEFINITIONS, Definition, find_definition

__all__ = ["DEFINITIONS", "Definition", "find_definition"]
