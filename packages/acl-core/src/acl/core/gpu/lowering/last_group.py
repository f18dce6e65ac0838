"""Adds a normalization to the launch of the product before it, where a launch costs more than the work."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ... import ops
from ...geometry import ceil_div
from ...ir.program import Node
from ..driver.launch import Slot
from .choices import power_of_two_from
from .recorder import Recorder

_MOST_HELD = 12  # quads of a row in one item's registers
_MOST_TURNS = 4  # in which one group gets through its rows


def normalizes(recorder: Recorder, node: Node[ops.Normalizing], affine: Slot) -> bool:
    """Whether the latest launch now does `node` too, which is along the last axis."""
    product = recorder.launches[-1] if recorder.fuses and recorder.launches else None
    if product is None or product.kernel != "gemm_mma" or product.is_free or "NORMALIZES" in product.constants:
        return False
    numbers, (groups, *others) = {**product.constants, **product.arguments}, product.groups
    length, tile_rows = int(numbers["N"]), int(numbers["BM"])
    lanes = max(8, power_of_two_from(ceil_div(length, 4 * _MOST_HELD)))
    is_source = product.writes["dst"] is recorder.slot(node.source) and math.prod(others) == 1
    is_short = groups <= 4 * recorder.limits.compute_units and tile_rows * lanes <= _MOST_TURNS * product.group_size
    if not (is_source and is_short and lanes <= 32 and length == node.output.shape[-1]):
        return False
    constants = {"NORMALIZES": 1, "CENTRES": int(node.op.centres), "LANES": lanes, "HELD": ceil_div(length, 4 * lanes)}
    arrivals = Slot(0, recorder.device.upload(np.zeros(groups, np.int32)))
    recorder.launches[-1] = replace(
        product,
        constants={**product.constants, **constants},
        arguments={**product.arguments, "EPSILON": float(np.float32(node.op.epsilon))},
        reads={**product.reads, "affine": affine},
        writes={**product.writes, "twin": recorder.slot(node.output), "arrivals": arrivals},
    )
    return True
