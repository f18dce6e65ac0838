"""The shared conformance cases on every instruction set, with each input ending at a page that cannot be read."""

import numpy as np
import pytest

from acl.core import CompileOptions
from acl.core.testing import CASES, check
from acl.neon import machine
from acl.neon.backend import NeonBackend

REFUSALS = (
    "no kernel for (IntegerNorm|IntegerPower|GridSample|RoiAlign|DetectionPostProcess)",
    "no kernel computes on (S32|S64)",
    "a tensor is empty",
    "no kernel for (BitCast|Unique|Determinant)",
    "only weights may be quantized per channel",
)
MARKED = [pytest.param(case, id=case.name, marks=[pytest.mark.tiny] * ("tiny" in case.tags)) for case in CASES]


@pytest.mark.parametrize("case", MARKED)
@pytest.mark.parametrize("isa", NeonBackend.devices())
def test_case(isa, case, monkeypatch, against_guard_page):
    monkeypatch.setattr(machine, "_LEAST_TILE_CYCLES", 1)  # so that small cases are shared between threads too
    backend = NeonBackend(isa)
    if not check(backend, case, CompileOptions(threads=1), against_guard_page, refusals=REFUSALS):
        return
    program, inputs = case.build()
    placed = [against_guard_page(array) for array in inputs]
    alone = backend.compile(program, CompileOptions(threads=1)).run(placed)
    for options in CompileOptions(threads=2), CompileOptions(threads=3, fuse=False):
        for shared, expected in zip(backend.compile(program, options).run(placed), alone, strict=True):
            np.testing.assert_array_equal(shared, expected)
