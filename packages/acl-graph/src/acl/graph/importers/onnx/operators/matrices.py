"""Identity matrices and determinants."""

from __future__ import annotations

from acl.core import Value, ops
from acl.core.ops.base import require_rank
from acl.core.ops.matrices import Determinant

from ...compositions import positions
from ...emitter import Emitter
from ..tensors import data_type_of
from .table import operator


@operator("EyeLike", since=9)
def eye_like(emit: Emitter, x: Value, *, dtype: int | None = None, k: int = 0) -> Value:
    require_rank(x.info, 2, "the input")
    is_one = emit.compare(ops.CompareKind.EQUAL, emit.add(positions(emit, x, 0), k), positions(emit, x, 1))
    return emit.cast(is_one, x.data_type if dtype is None else data_type_of(dtype))


@operator("Det", since=11)
def determinant(emit: Emitter, x: Value) -> Value:
    return emit(Determinant(), x)
