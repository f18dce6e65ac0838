"""Runs single operators on arrays in the host's memory."""

from __future__ import annotations

import functools

from acl.core import Backend, CompileOptions, Executable, NotInstalledError, ProgramBuilder, TensorInfo
from acl.core.ops import Operator

from ..registry import open_backend


def compile_on_host(op: Operator, *operands: TensorInfo) -> Executable:
    """It runs on its caller's thread alone, and leaves the other cores to the model."""
    builder = ProgramBuilder()
    inputs = [builder.input(name, info) for name, info in zip(op.operands, operands)]
    return _backend().compile(builder.finish(builder.add_node(op, inputs)), CompileOptions(threads=1))


@functools.cache
def _backend() -> Backend:
    """The CPU's kernels or, where only a GPU's package is installed, NumPy."""
    try:
        return open_backend("neon")
    except NotInstalledError:
        from acl.core.reference import ReferenceBackend

        return ReferenceBackend()
