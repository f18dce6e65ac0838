"""The lowering of each ONNX operator to core operators."""

from . import (  # noqa: F401 (they fill the table)
    activations,
    attention,
    dynamic,
    einsum,
    elementwise,
    fused_attention,
    fused_layers,
    grouped_attention,
    indexing,
    linear,
    matrices,
    normalization,
    packed,
    patches,
    pooling,
    qoperator,
    quantization,
    random,
    recurrent,
    reduction,
    resize,
    rotary,
    sampling,
    sequences,
    shapes,
    sound,
)
from .table import DEFINITIONS as DEFINITIONS
from .table import Definition as Definition
from .table import find_definition as find_definition
