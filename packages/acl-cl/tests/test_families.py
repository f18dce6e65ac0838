"""Plans for the GPUs of boards give the reference's results. tests/models/test_boards.py compiles them for those."""

import math
from dataclasses import replace

import numpy as np
import pyopencl
import pytest

from acl.core import CompileOptions, DataType, ops
from acl.core.gpu.driver.families import family_of
from acl.core.testing import Case, check
from acl.core.testing.gpu_free_sizes import FreeCase

MALI = family_of("Mali-G52 r1 (Panfrost)")


def convolved(draft, height=20, width=14):
    return [draft.conv(draft.tensor(1, height, width, 8), 72, 3, groups=2)]


@pytest.fixture
def dispatched(monkeypatch):
    """The groups of each launch that went through pyopencl."""
    groups, enqueue = [], pyopencl.enqueue_nd_range_kernel

    def counted(queue, kernel, items, group, *offset):
        groups.append(math.prod(items) // math.prod(group))
        return enqueue(queue, kernel, items, group, *offset)

    monkeypatch.setattr(pyopencl, "enqueue_nd_range_kernel", counted)
    return groups


@pytest.fixture
def hasty(limited):
    """It allows a dispatch four groups of `convolved`."""
    return limited(is_gpu=True, fast_local_memory=False, family=replace(MALI, dispatch_multiply_adds=4 * 32 * 16 * 48))


@pytest.mark.parametrize("name", ["Mali-G610 r0p0", "Immortalis-G715", "V3D 7.1.7.0"])
def test_boards_are_known_by_name(name):
    assert family_of(name)


@pytest.mark.parametrize("name", ["NVIDIA H100 80GB HBM3", "llvmpipe (LLVM 19.1.7, 256 bits)"])
def test_other_devices_have_no_family(name):
    assert family_of(name) is None


def test_a_long_launch_is_cut(hasty, dispatched):
    assert check(hasty, Case("cut", frozenset(), DataType.F32, convolved))
    assert len(dispatched) > 4
    assert max(dispatched) <= 4


def test_a_profile_is_cut_too(hasty, dispatched):
    program, inputs = Case("cut", frozenset(), DataType.F32, convolved).build()
    [seconds] = hasty.compile(program, CompileOptions()).profile(inputs)
    assert seconds > 0
    assert len(dispatched) > 4
    assert max(dispatched) <= 4


def test_a_launch_that_grows_is_cut(hasty, dispatched):
    FreeCase(convolved, DataType.F32, [(3, 4), (20, 14)]).check(hasty)
    assert len(dispatched) > 4
    assert max(dispatched) <= 4


@pytest.fixture
def mali(limited, monkeypatch):
    def imitate(**limits):
        backend, launches = limited(is_gpu=True, fast_local_memory=False, family=MALI, **limits), []
        prepare = backend.device.prepare
        monkeypatch.setattr(backend.device, "prepare", lambda more: launches.extend(more) or prepare(more))
        return backend, launches

    return imitate


def on_mali(draft):
    return draft.conv(draft.conv(draft.tensor(1, 9, 7, 16), 24, 3, "relu", method=ops.ConvolutionMethod.DIRECT), 22)


@pytest.mark.parametrize("data_type", [DataType.F32, DataType.F16, DataType.QASYMM8_SIGNED], ids=lambda each: each.name)
def test_weights_that_fit_are_read_as_images(mali, data_type):
    backend, launches = mali(image_texels=200)
    case = Case("images", frozenset(), data_type, on_mali)
    assert check(backend, case)
    assert [launch.texel is not None for launch in launches] == [False, True]
    program, inputs = case.build()
    executable = backend.compile(program, CompileOptions())
    first, *others = (executable.run(inputs)[0] for _ in range(4))
    np.testing.assert_array_equal(others, [first] * 3)


@pytest.mark.parametrize("fast_math", [False, True])
def test_only_fast_math_multiplies_in_f16(mali, fast_math):
    backend, launches = mali()
    assert check(backend, Case("halves", frozenset(), DataType.F16, on_mali), CompileOptions(fast_math=fast_math))
    in_halves = fast_math and backend.device.limits.half_arithmetic
    assert ["HALF_PRODUCTS" in launch.constants for launch in launches] == [False, in_halves]
