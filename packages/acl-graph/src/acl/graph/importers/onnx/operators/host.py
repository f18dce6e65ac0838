"""Operators that NumPy computes, since no core operator stands for them.

Exporters mostly use them on constants, as in position encodings, and there they are folded away.
"""

from __future__ import annotations

import numpy as np

from acl.core import Value
from acl.core.ops.base import require_float

from ...emitter import Emitter
from .table import operator


@operator("Sin")
def sine(emit: Emitter, x: Value) -> Value:
    require_float(x.info)
    return emit.derive("sin", x.info, np.sin, x)


@operator("Cos")
def cosine(emit: Emitter, x: Value) -> Value:
    require_float(x.info)
    return emit.derive("cos", x.info, np.cos, x)


@operator("Atan")
def arc_tangent(emit: Emitter, x: Value) -> Value:
    require_float(x.info)
    return emit.derive("atan", x.info, np.arctan, x)
