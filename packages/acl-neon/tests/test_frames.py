"""The frame kernel against the reference, in both vector widths, with each frame ending at an unreadable page."""

import numpy as np
import pytest

from acl.core import CompileOptions, DataType, ProgramBuilder, TensorInfo
from acl.core.numerics.evaluate import evaluate
from acl.core.ops.frames import Channel, Framing, PixelFormat, PrepareFrame
from acl.neon import machine
from acl.neon.backend import NeonBackend

MIXES = (1, 0, 0), (0, 1, 0), (0, 0, 1), (0.3, 0.6, 0.1)


def framing(random, extent):
    count, before, after = (int(random.integers(*reach)) for reach in ((1, 45), (0, 3), (0, 3)))
    origin = random.choice([0, random.uniform(0, extent / 2)])
    return Framing(before + count + after, before, count, origin, (extent - origin) / count)


@pytest.mark.tiny
@pytest.mark.parametrize("pixel_format", PixelFormat)
@pytest.mark.parametrize("isa", sorted({NeonBackend.devices()[0], "generic"}))
def test_random_frames(isa, pixel_format, monkeypatch, against_guard_page):
    monkeypatch.setattr(machine, "_LEAST_TILE_CYCLES", 1)
    random, is_nv12 = np.random.default_rng(0), pixel_format is PixelFormat.NV12
    for _ in range(24):
        height, width = (int(side) * (1 + is_nv12) for side in random.choice([1, 2, 3, 17, 40], 2))
        frame = random.integers(0, 256, (height * 3 // 2, width) if is_nv12 else (height, width, 3), np.uint8)
        mixes = [MIXES[index] for index in random.permutation(4)[: random.choice([1, 3])]]
        channels = tuple(Channel(mix, random.uniform(0.5, 2), random.uniform(-128, 0)) for mix in mixes)
        data_type = [DataType.F32, DataType.U8, DataType.S8][random.integers(3)]
        axes = framing(random, height), framing(random, width)
        op = PrepareFrame(pixel_format, *axes, channels, 114, bool(random.integers(2)), data_type)
        builder, info = ProgramBuilder(), TensorInfo.of(frame)
        program = builder.finish([builder.add(op, builder.input("frame", info))])
        [exact] = evaluate(op.changed(data_type=DataType.F32), [frame], [info])
        if not data_type.is_float:
            exact = exact.clip(np.iinfo(data_type.dtype).min, np.iinfo(data_type.dtype).max)
        executable = NeonBackend(isa).compile(program, CompileOptions(threads=int(random.integers(1, 3))))
        [result] = executable.run([against_guard_page(frame)])
        assert result.dtype == data_type.dtype
        np.testing.assert_allclose(result, exact, rtol=0, atol=1e-3 + 0.5 * (not data_type.is_float))
