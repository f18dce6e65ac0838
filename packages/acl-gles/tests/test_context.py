"""Finding a device, and living beside the application's threads, contexts and processes."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from acl.core import ActivationInfo, ArgumentError, CompileOptions, NoDeviceError, ProgramBuilder, TensorInfo, ops
from acl.gles.backend import GlesBackend

SQUARES = "[0.0, 1.0, 4.0, 9.0]"
REPORT_ERROR = """
try:
    GlesBackend()
except NoDeviceError as error:
    print(error)
"""


@pytest.fixture
def mesa(backend):
    if "Mesa" not in backend.description:
        pytest.skip("only Mesa can imitate another version of GL")


def chain(length):
    builder = ProgramBuilder()
    value = builder.input("x", TensorInfo((1000,)))
    for _ in range(length):
        value = builder.add(ops.Activation(ActivationInfo.linear(1, 1)), value)
    return builder.finish([value])


def test_every_way_to_name_a_device_gives_the_same_one(backend, monkeypatch):
    description = backend.description
    assert GlesBackend.devices()[0] == f"0: {description}"
    monkeypatch.setenv("ACL_GLES_DEVICE", description[:6].upper())
    assert {GlesBackend(choice).device for choice in (0, "0", description, None)} == {backend.device}


@pytest.mark.parametrize("choice", [99, -1, "no such \x1b[2J GPU"])
def test_an_unknown_device_lists_the_known_ones(backend, choice):
    with pytest.raises(NoDeviceError, match="the devices are 0: ") as caught:
        GlesBackend(choice)
    assert str(caught.value).isprintable()


def test_bad_settings_are_named(monkeypatch):
    with pytest.raises(ArgumentError, match="number or a part of its name"):
        GlesBackend(1.5)
    monkeypatch.setenv("ACL_GLES_LIMITS", "small")
    with pytest.raises(ArgumentError, match="ACL_GLES_LIMITS must be"):
        GlesBackend()


def test_without_egl_the_error_says_what_to_install(in_new_process):
    message = in_new_process("from acl.gles import egl; egl.LIBRARY = 'libEGL-absent.so.1'" + REPORT_ERROR)
    assert "EGL cannot be loaded" in message
    assert "apt install libegl1" in message


def test_without_a_driver_the_error_says_what_to_install(in_new_process, tmp_path):
    message = in_new_process(REPORT_ERROR, __EGL_VENDOR_LIBRARY_FILENAMES=str(tmp_path / "absent.json"))
    assert "no driver" in message
    assert "libegl-mesa0" in message


@pytest.mark.usefixtures("mesa")
def test_too_old_a_driver_is_told_the_versions_needed(in_new_process):
    message = in_new_process(REPORT_ERROR, MESA_GLES_VERSION_OVERRIDE="3.0", MESA_GL_VERSION_OVERRIDE="3.3")
    assert "no device offers OpenGL ES 3.1 or OpenGL 4.3" in message


@pytest.mark.usefixtures("mesa")
def test_desktop_gl_stands_in_where_es_is_too_old(in_new_process):
    code = """
    backend = GlesBackend()
    print(backend.description, sum(check(backend, case) for case in [c for c in CASES if "tiny" in c.tags][::60]) > 5)
    """
    printed = in_new_process(code, MESA_GLES_VERSION_OVERRIDE="3.0", MESA_GL_VERSION_OVERRIDE="4.3")
    assert ", OpenGL 4.3" in printed
    assert printed.endswith("True")


USE_BESIDE_OWN_CONTEXT = """
    buffer = gl.buffer(b"mine")
    gl.clear_errors()
    before = what_is_current()
    GlesBackend.devices()
    print(squarer()(), what_is_current() == before, moderngl.get_context() is gl, buffer.read(), gl.error)
"""


@pytest.mark.usefixtures("mesa")
def test_the_applications_egl_context_stays_current_and_usable(in_new_process):
    code = """
    import moderngl
    from acl.gles.egl import library as egl

    gl = moderngl.create_context(standalone=True, backend="egl", libgl="libGLESv2.so.2", libegl="libEGL.so.1")
    what_is_current = lambda: (egl().eglGetCurrentContext(), egl().eglQueryAPI())
    """
    printed = in_new_process(code + USE_BESIDE_OWN_CONTEXT, MESA_GL_VERSION_OVERRIDE="3.3")
    assert printed == f"{SQUARES} True True b'mine' GL_NO_ERROR"


@pytest.mark.usefixtures("mesa")
@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="a GLX context needs an X server: install xvfb")
def test_the_applications_glx_context_stays_current_and_usable(in_new_process):
    code = """
    import ctypes, moderngl

    gl = moderngl.create_context(standalone=True, libgl="libGL.so.1", libx11="libX11.so.6")
    glx = ctypes.CDLL("libGL.so.1")
    what_is_current = lambda: (glx.glXGetCurrentContext(), glx.glXGetCurrentDrawable())
    assert all(what_is_current())
    """
    printed = in_new_process(code + USE_BESIDE_OWN_CONTEXT, "xvfb-run", "-a", MESA_GL_VERSION_OVERRIDE="3.3")
    assert printed == f"{SQUARES} True True b'mine' GL_NO_ERROR"


def test_a_device_outlives_the_thread_that_opened_it(in_new_process):
    code = """
    import threading
    made = []
    thread = threading.Thread(target=lambda: made.append(squarer()))
    thread.start()
    thread.join()
    print(made[0]())
    """
    assert in_new_process(code) == SQUARES


def test_many_threads_share_and_compile_executables(backend):
    shared = backend.compile(chain(3), CompileOptions())

    def work(number):
        own = backend.compile(chain(2), CompileOptions())
        (result,) = own.run(shared.run([np.full(1000, number, np.float32)]))
        return set(result.tolist())

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(60))) == [{number + 5} for number in range(60)]


def test_a_forked_child_gets_an_error_and_the_parent_goes_on(in_new_process):
    code = """
    import os, sys
    run = squarer()
    if os.fork() == 0:
        for attempt in (run, GlesBackend, GlesBackend.devices):
            try:
                attempt()
            except DeviceError as error:
                print("'spawn'" in str(error), end=" ")
        del run
        sys.stdout.flush()
        os._exit(0)  # as multiprocessing does: Mesa's own exit handler crashes in a child
    print(os.wait()[1], run())
    """
    assert in_new_process(code) == f"True True True 0 {SQUARES}"


def test_a_child_forked_before_first_use_opens_its_own_device(in_new_process):
    code = """
    import os
    print(squarer()() if os.fork() == 0 else os.wait()[1])
    """
    assert in_new_process(code).splitlines() == [SQUARES, "0"]


def test_an_interrupted_run_leaves_the_device_to_other_threads(backend, monkeypatch):
    executable, zeros = backend.compile(chain(5), CompileOptions(fuse=False)), np.zeros(1000, np.float32)

    def interrupt():
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(backend.device.context, "flush", interrupt)
        with pytest.raises(KeyboardInterrupt):
            executable.run([zeros])
    with ThreadPoolExecutor(1) as pool:
        assert (pool.submit(executable.run, [zeros + 1]).result()[0] == 6).all()


def test_a_software_renderer_is_never_preferred_to_the_cpu(backend):
    builder = ProgramBuilder()
    image = builder.input("x", TensorInfo((32, 56, 56, 256)))
    weights = builder.constant(np.zeros((256, 3, 3, 256), np.float32))
    heavy = builder.finish([builder.add(ops.Conv2D(), image, weights)])
    assert not (backend.outpaces_cpu(heavy) and "llvmpipe" in backend.description)
    assert backend.device.limits.is_gpu != ("(software)" in backend.description)
