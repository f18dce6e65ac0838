"""The first layers of a network, which start on a batch's first images while the others are still being copied."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ... import ops
from ...geometry import ceil_div
from ...ir.program import Program
from ...sizes import estimate
from ..driver import staging
from ..driver.launch import Launch
from .problem import has_fed_weights
from .recorder import Recorder
from .units import Unit

_PRODUCTS = "gemm", "gemm_mma", "direct", "separable"
_FLAT = "depthwise", "pool", "finish", "winograd_input", "winograd_output"
# For each byte of input. Writing so much takes a GPU about as long as the copy, and none of that memory is reused
# until the last of these layers is done.
_WRITTEN_BYTES = 32


def mark(recorder: Recorder, program: Program, units: Sequence[Unit], ends: Sequence[int]) -> None:
    """Give the leading launches their `abreast`. `ends` has how many launches exist after each of `units`."""
    limits, launches = recorder.limits, recorder.launches
    if not (limits.overlaps_transfers and program.inputs):
        return
    images = program.inputs[0]
    nbytes = estimate(images.info.nbytes)
    if images.info.rank != 4 or estimate(images.shape[0]) < 2 or nbytes <= staging.LARGE_BYTES:
        return
    room, known, count = min(_WRITTEN_BYTES * nbytes, (limits.memory_bytes or 0) // 16), {images}, 0
    for unit, end in zip(units, ends):
        own = launches[count:end]
        known.update(node.output for node in unit.nodes)
        room -= sum(slot.nbytes for launch in own for slot in launch.writes.values())
        operands = {value for node in unit.nodes for value in node.operands if value.constant is None}
        if room < 0 or not (_takes_images_apart(unit, own) and operands <= known):
            break
        count = end
    launches[:count] = [replace(launch, abreast=_abreast(launch)) for launch in launches[:count]]


def _takes_images_apart(unit: Unit, launches: Sequence[Launch]) -> bool:
    op = unit.node.op
    is_windowed = isinstance(op, ops.Pool2D) or (isinstance(op, ops.Convolving) and not has_fed_weights(unit.node))
    are_plain = not any(launch.is_cut or "NORMALIZES" in launch.constants for launch in launches)
    return is_windowed and are_plain and all(launch.kernel in (*_PRODUCTS, *_FLAT) for launch in launches)


def _abreast(launch: Launch) -> int:
    if launch.kernel in _FLAT:
        return 1
    return ceil_div(int({**launch.constants, **launch.arguments}["N"]), int(launch.constants["BN"]))
