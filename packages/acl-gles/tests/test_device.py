"""The device alone, with shaders of the tests' own."""

import gc
import math
import threading
from ctypes import c_ubyte, c_uint

import numpy as np
import pytest

from acl.core import AclError, DeviceError, LimitError
from acl.core.gpu import Launch
from acl.core.gpu.driver.launch import Slot
from acl.gles import egl, source

HEAD = "VIEW(src, S32, 1)\nVIEW(dst, S32, 1)\n"
SHADERS = {
    "common": "layout(local_size_x = WG) in;\nACCESSORS\n",
    "increment": HEAD + "void main() { store_dst(GROUP.x, load_src(GROUP.x) + 1); }",
    "count": "VIEW(dst, U8, 1)\nvoid main() { dst_units[(GROUP.z * DOWN + GROUP.y) * ACROSS + GROUP.x] += 1u; }",
    "echo": HEAD + "void main() { store_dst(0, ivec4(WHOLE)); store_dst(1, ivec4(floatBitsToInt(REAL))); }",
    "broken": HEAD + "void main() { store_dst(0, no_such_name); }",
    "digits": "".join(f"VIEW({name}, S32, 1)\n" for name in ("a", "b", "c", "d", "e", "dst"))
    + "void main() { ivec4 low = load_a(0) + 10 * load_b(0) + 100 * load_c(0);"
    + "store_dst(0, low + 1000 * load_d(0) + 10000 * load_e(0)); }",
}


@pytest.fixture(autouse=True)
def own_shaders(monkeypatch):
    monkeypatch.setattr(source.SOURCES, "read", SHADERS.__getitem__)


def filled(device, array):
    buffer = device.allocate(array.nbytes)
    device.write(buffer, array)
    return buffer


def contents(device, buffer, count):
    array = np.empty(count, np.int32)
    device.read([buffer], [array])
    return array


def dispatch(device, kernel, buffers, groups=(1, 1, 1), constants=(), arguments=(), reads=("src",)):
    slots = {name: Slot(4) for name in reads}, {"dst": Slot(4)}
    (prepared,) = device.prepare([Launch(kernel, {"WG": 1, **dict(constants)}, dict(arguments), *slots, groups)])
    prepared.bind(buffers)
    return prepared


def test_the_context_is_opengl_es(device):
    assert device.context.egl.version.startswith("OpenGL ES 3.")


def test_arrays_of_any_size_come_back_as_they_went(device):
    arrays = [np.random.default_rng(size).integers(0, 256, size, np.uint8) for size in (1, 7, 9_000_001, 3_000_000, 5)]
    results = [np.empty_like(array) for array in arrays]
    device.read([filled(device, array) for array in arrays], results)
    assert all(np.array_equal(result, array) for result, array in zip(results, arrays))


def test_barriers_are_issued_only_between_dependent_dispatches(device, monkeypatch):
    a, b, c, d = (filled(device, np.zeros(1, np.int32)) for _ in range(4))
    dispatches = [dispatch(device, "increment", pair) for pair in ((a, b), (a, c), (c, d), (b, a), (d, b))]
    device.submit(dispatches[:1])
    device.time(dispatches[:1])  # ends in a barrier
    gl, issued = device.context.gl, []
    barrier = gl.memory_barrier
    monkeypatch.setattr(gl, "memory_barrier", lambda bits: (issued.append(bits), barrier(bits)))
    totals = []
    for each in dispatches:
        device.submit([each])
        totals.append(len(issued))
    assert totals == [0, 0, 1, 1, 2]
    assert [contents(device, buffer, 1)[0] for buffer in (a, b, c, d)] == [2, 3, 1, 2]


@pytest.mark.parametrize("bindings", [4, 6])
def test_inputs_beyond_the_bindings_are_packed_on_each_run(device, monkeypatch, bindings):
    monkeypatch.setattr(device, "bindings", bindings)
    *inputs, result = (filled(device, np.int32([digit])) for digit in (1, 2, 3, 4, 5, 0))
    digits = dispatch(device, "digits", (*inputs, result), reads="abcde")
    assert len(digits.buffers) == bindings
    device.submit([digits])
    assert contents(device, result, 1) == [54321]
    device.submit([dispatch(device, "increment", (inputs[4], inputs[0])), digits])
    assert contents(device, result, 1) == [54326]


@pytest.mark.parametrize("groups", [(140_000, 1, 1), (1, 65_536, 2), (2, 1, 65_537)])
def test_a_grid_beyond_the_dispatch_limit_runs_each_group_once(device, groups):
    count = math.prod(groups)
    visits = filled(device, np.zeros(count, np.int32))
    sizes = {"ACROSS": groups[0], "DOWN": groups[1]}
    device.submit([dispatch(device, "count", (device.allocate(4), visits), groups, arguments=sizes)])
    assert (contents(device, visits, count) == 1).all()


@pytest.mark.parametrize("way", ["constants", "arguments"])
@pytest.mark.parametrize(("whole", "real"), [(-(2**31), -math.inf), (2**31 - 1, 0.1), (-7, 1e300)])
def test_numbers_reach_a_shader_exactly(device, way, whole, real):
    result = device.allocate(8)
    device.submit([dispatch(device, "echo", (device.allocate(4), result), **{way: {"WHOLE": whole, "REAL": real}})])
    words = contents(device, result, 2)
    assert words[0] == whole
    assert words.view(np.float32)[1] == (math.inf if real == 1e300 else np.float32(real))


def test_a_shader_that_does_not_compile_is_named_with_the_drivers_reason(device):
    with pytest.raises(DeviceError, match=r"cannot compile the shader broken; update its driver.*no_such_name"):
        dispatch(device, "broken", ())
    assert contents(device, filled(device, np.int32([5])), 1) == [5]


def test_a_buffer_beyond_the_limit_is_refused(device):
    with pytest.raises(LimitError, match="smaller batch"):
        device.allocate(device.limits.buffer_bytes + 1)


def test_a_dispatch_that_gl_ignores_is_an_error(device):
    ignored = dispatch(device, "increment", (device.allocate(4), device.allocate(4)))
    ignored.parts = [(b"", (1, 2**31 - 1, 1))]
    with pytest.raises(DeviceError, match=r"running shaders \(GL error 0x0501\)"):
        device.submit([ignored])
    device.finish()


@pytest.mark.parametrize(("code", "advice"), [(0x0505, "out of memory; close other"), (0x0507, "reset; restart")])
def test_lack_of_memory_and_a_reset_say_what_to_do(device, monkeypatch, code, advice):
    codes = iter([code])
    monkeypatch.setattr(device.context, "_get_error", lambda: next(codes, 0))
    with pytest.raises(AclError, match=advice):
        device.allocate(64)


def test_a_buffer_is_deleted_whichever_thread_collects_it(backend):
    device, is_buffer = backend.device, egl.function("glIsBuffer", c_ubyte, c_uint)
    with device.active():
        holder = [device.allocate(64)]
        name = holder[0].gl.glo
        assert is_buffer(name)
        thread = threading.Thread(target=lambda: (holder.clear(), gc.collect()))
        thread.start()
        thread.join()
    with device.active():
        assert not is_buffer(name)
