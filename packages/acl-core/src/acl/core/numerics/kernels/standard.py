"""Reference kernels for the rarer operators of ONNX."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...ops.elementwise import BitCast
from ...types import Array, DataType
from .call import Call


def bit_cast(op: BitCast, call: Call) -> Array:
    return call.stored(0).view(np.uint8 if op.data_type is DataType.BOOL else op.data_type.dtype)


KERNELS: dict[Any, Any] = {BitCast: bit_cast}
