"""Runs a case on a back end and on the reference, and compares."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np

from .. import ops
from ..backend.protocol import Backend, CompileOptions
from ..ir.program import Node, Program
from ..ops.elementwise import COMMON_FORMULAS
from ..reference import ReferenceBackend
from ..types import Array, DataType
from .case import Case

# Fractions of the largest output. One F16 step is up to 2**-10 of a value.
_TOLERANCES = {DataType.F32: 1e-5, DataType.F16: 1.1e-3}
# Rounding adds up over layers and over long F32 sums, and Winograd's transforms magnify it.
_COMPOUND_TOLERANCES = {DataType.F32: 5e-5, DataType.F16: 4e-3}
_LONG_SUM = 4096


def check(
    backend: Backend,
    case: Case,
    options: CompileOptions | None = None,
    place: Callable[[Array], Array] | None = None,
    *,
    refusals: Sequence[str] | None = None,
) -> bool:
    """Raise `AssertionError` unless `backend` gives the reference's results for `case`.

    Returns False, having run nothing, if the back end refuses a node that it may leave to the host or to its parts.
    With `refusals`,
    the reason must also end in one of those patterns. `place` returns a copy of an input array in memory of the
    test's choosing, such as next to a guard page.
    """
    program, inputs = case.build()
    options = options or CompileOptions()
    if not _accepts(backend, case, program, options, refusals):
        return False
    expected = ReferenceBackend().compile(program, CompileOptions()).run(inputs)
    placed = [place(array) if place else array.copy() for array in inputs]
    constants = [value for node in program.nodes for value in node.operands if value.constant is not None]
    read_only = [*placed, *(value.read() for value in (*constants, *program.outputs) if value.constant is not None)]
    before = [array.tobytes() for array in read_only]
    executable = backend.compile(program, options)
    try:
        first, second = executable.run(placed), executable.run(placed)
    finally:
        executable.close()

    _require(len(first) == len(second) == len(expected), f"{case}: {len(first)} outputs, not {len(expected)}")
    kernels = ", ".join(step.kernel for step in executable.steps)
    for index, (value, actual) in enumerate(zip(program.outputs, first)):
        what = f"{case} [{kernels}], output {index}"
        assert_matches(actual, expected[index], tolerance(program, value.data_type), what)
        assert_matches(second[index], actual, 0, f"{what} of a second run, against the first")
        others = (*read_only, *first[:index], *second)
        _require(not any(np.shares_memory(actual, other) for other in others), f"{what} is not a new array")
    _require([array.tobytes() for array in read_only] == before, f"{case}: an input or a constant was changed")
    return True


def assert_matches(actual: Array, expected: Array, tolerance: float, what: str = "the result") -> None:
    """Integers must be equal. Floats may differ by `tolerance` times the largest finite expected value.

    NaN and infinities must be in the same places.
    """
    _require(
        (actual.shape, actual.dtype) == (expected.shape, expected.dtype),
        f"{what} is {actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}",
    )
    wrong, allowed = np.asarray(actual != expected), 0.0
    if expected.dtype.kind == "f":
        allowed = tolerance * float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        with np.errstate(invalid="ignore"):
            close = np.abs(actual.astype(np.float64) - expected) <= allowed
        wrong = wrong & ~close & ~(np.isnan(actual) & np.isnan(expected))
    if wrong.any():
        places = [tuple(place) for place in np.argwhere(wrong)[:4].tolist()]
        shown = "; ".join(f"{actual[place]} for {expected[place]} at {place}" for place in places)
        raise AssertionError(f"{what}: {wrong.sum()} of {wrong.size} elements are off by over {allowed:.3g}: {shown}")


def tolerance(program: Program, data_type: DataType) -> float:
    """How far an output of `data_type` may be from the reference's, as a fraction of its largest value."""
    if not data_type.is_float:
        return 0.0
    arithmetic = [node for node in program.nodes if node.op.is_heavy]
    chained = any(reader.op.is_heavy for node in arithmetic for reader in program.readers().get(node.output, ()))
    compound = chained or any(_may_use_winograd(node) or _terms(node) > _LONG_SUM for node in arithmetic)
    if any(node.output.data_type is DataType.F16 for node in arithmetic):
        data_type = DataType.F16
    return (_COMPOUND_TOLERANCES if compound else _TOLERANCES)[data_type]


def _may_use_winograd(node: Node) -> bool:
    if not isinstance(node.op, ops.Conv2D) or node.op.method not in (None, ops.ConvolutionMethod.WINOGRAD):
        return False
    return node.op.suits_winograd(node.operands[0].info, node.operands[1].info)


def _terms(node: Node) -> int:
    """About how many terms the sum behind one output has."""
    if isinstance(node.op, ops.Softmax | ops.Normalizing):
        return max(node.output.shape)
    return max(node.multiply_adds, node.operands[0].info.size) // max(node.output.info.size, 1)


def _accepts(
    backend: Backend, case: Case, program: Program, options: CompileOptions, refusals: Sequence[str] | None
) -> bool:
    accepted = True
    for node in program.nodes:
        status = backend.validate(node)
        is_named = refusals is None or any(re.search(f"(?:{pattern})$", status.reason) for pattern in refusals)
        is_rare = not COMMON_FORMULAS.issuperset(node.formulas)
        is_excused = (node.may_run_on_host or node.op.is_fusion or is_rare) and is_named
        _require(status.ok or is_excused, f"{case}: {node.op.kind_name} is refused: {status.reason}")
        accepted &= status.ok
        if isinstance(node.op, ops.Conv2D) and node.op.method and not isinstance(backend, ReferenceBackend):
            method = backend.convolution_method(node, options)
            _require(method is node.op.method, f"{case}: {node.op.method} was forced, but {method} would run")
    return accepted


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise AssertionError(message)
