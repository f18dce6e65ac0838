import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl
import pytest

import acl.cl
from acl.cl import programs
from acl.cl.backend import ClBackend
from acl.core import (
    ArgumentError,
    CompileOptions,
    DataType,
    DeviceError,
    LimitError,
    NoDeviceError,
    PadStrideInfo,
    ProgramBuilder,
    StateError,
    TensorInfo,
    ops,
)


def doubling(size, times=1):
    builder = ProgramBuilder()
    x = builder.input("x", TensorInfo((size,)))
    for _ in range(times):
        x = builder.add(ops.Binary(ops.BinaryKind.ADD), x, x)
    return builder.finish([x])


def test_no_driver(python, tmp_path):
    script = """
        import pyopencl
        from acl.cl.backend import ClBackend
        from acl.core import NoDeviceError

        for call in ClBackend, ClBackend.devices:
            try:
                call()
            except NoDeviceError as error:
                print(error)
    """
    printed = python(script, OCL_ICD_VENDORS=str(tmp_path), OCL_ICD_FILENAMES="", PYOPENCL_HOME=str(tmp_path))
    assert printed.count("no OpenCL driver is installed; install") == printed.count("pocl-opencl-icd") == 2


def test_choice_of_device(backend, monkeypatch):
    [line] = [line for line in ClBackend.devices() if backend.description in line][:1]
    index = line.partition(":")[0]
    for choice in (int(index), index, backend.description.upper(), backend.device.queue.device, backend.device.queue):
        assert ClBackend(choice).device is backend.device
    monkeypatch.setenv("ACL_CL_DEVICE", "no such card")
    assert ClBackend(index).device is backend.device
    with pytest.raises(NoDeviceError, match=f"ACL_CL_DEVICE='no such card'.*{re.escape(line)}"):
        ClBackend()


@pytest.mark.parametrize(("choice", "error"), [(99, NoDeviceError), (-1, NoDeviceError), (0.5, ArgumentError)])
def test_bad_choice_of_device(choice, error):
    with pytest.raises(error, match=re.escape(str(choice))):
        ClBackend(choice)


def test_failed_build(new_queue, monkeypatch):
    backend = ClBackend(new_queue())
    with monkeypatch.context() as patch:
        patch.setattr(programs, "source_of", lambda launch: "kernel void binary() { undeclared; }")
        with pytest.raises(DeviceError, match=r"(?s)could not build the kernel 'binary'.*ACL_CL_DEVICE.*undeclared"):
            backend.compile(doubling(4), CompileOptions())
    assert backend.compile(doubling(4), CompileOptions()).run([np.ones(4, np.float32)])[0].tolist() == [2] * 4


def test_buffer_beyond_the_limit(limited):
    with pytest.raises(LimitError, match=r"4,000 bytes exceeds the largest buffer.*1,024 bytes; use a smaller batch"):
        limited(buffer_bytes=1024).compile(doubling(1000), CompileOptions())


def test_more_than_the_devices_memory(limited):
    with pytest.raises(LimitError, match=r"out of memory \(8,000 bytes are needed.*smaller batch"):
        limited(memory_bytes=5000).compile(doubling(1000), CompileOptions())


@pytest.mark.parametrize(
    ("status", "error", "message"), [(-4, LimitError, "out of memory"), (-5, DeviceError, "OUT_OF_RESOURCES; try")]
)
def test_a_launch_that_the_driver_refuses(backend, monkeypatch, status, error, message):
    """Drivers that allocate lazily only notice a lack of memory here."""
    prepared, prepare = [], backend.device.prepare
    monkeypatch.setattr(backend.device, "prepare", lambda launches: prepared.extend(prepare(launches)) or prepared)
    executable, x = backend.compile(doubling(4), CompileOptions()), np.ones(4, np.float32)
    with monkeypatch.context() as patch:
        patch.setattr(prepared[0], "enqueue", lambda: status)
        with pytest.raises(error, match=message):
            executable.run([x])
    assert executable.run([x])[0].tolist() == [2] * 4


def test_a_drivers_error_becomes_ours(backend):
    with pytest.raises(DeviceError, match="INVALID_BUFFER_SIZE"), backend.device.active():
        backend.device.new_buffer(0)


def test_validate_takes_the_device(backend, new_queue):
    infos = TensorInfo((1, 8, 8, 4)), TensorInfo((4, 3, 3, 4)), None, None, PadStrideInfo()
    assert acl.cl.DirectConvolutionLayer.validate(*infos, device=new_queue())
    assert "no such card" in acl.cl.DirectConvolutionLayer.validate(*infos, device="no such card").reason


def test_an_integer_power_is_refused_by_name(backend):
    builder = ProgramBuilder()
    x = builder.input("x", TensorInfo((4,), DataType.S64))
    builder.add(ops.Binary(ops.BinaryKind.POW), x, x)
    assert backend.validate(builder.nodes[0]).reason == "cl: no kernel computes Pow on S64"


def test_out_of_order_queue_is_refused(backend):
    queue = backend.device.queue
    unordered = pyopencl.CommandQueue(
        queue.context, properties=pyopencl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    )
    with pytest.raises(ArgumentError, match="in-order"):
        ClBackend(unordered)


def test_closed(backend):
    executable = backend.compile(doubling(4), CompileOptions())
    executable.close()
    executable.close()
    with pytest.raises(StateError, match="closed"):
        executable.run([np.ones(4, np.float32)])


def test_buffers_are_reused(backend):
    executable = backend.compile(doubling(1000, times=20), CompileOptions(fuse=False))
    assert executable.arena_bytes == 4 * 4000  # the input, the output, and two that take turns
    assert (executable.run([np.ones(1000, np.float32)])[0] == 2**20).all()


def test_arrays_larger_than_the_staging_area(backend):
    x = np.arange(2_500_001, dtype=np.float32)
    np.testing.assert_array_equal(backend.compile(doubling(x.size), CompileOptions()).run([x])[0], 2 * x)


def test_threads_share_executables(backend):
    executables = [backend.compile(doubling(5000, times), CompileOptions()) for times in (1, 3)]

    def run(number):
        x, executable = np.full(5000, number, np.float32), executables[number % 2]
        [y] = executable.run([x]) if number % 3 else executable.run_tensors([acl.cl.to_device(x)])
        return set(np.asarray(y).tolist())

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(run, range(120))) == [{number * (8 if number % 2 else 2)} for number in range(120)]


def test_forked_child_gets_an_error(python):
    script = """
        import os
        import numpy as np
        import acl.cl
        from acl.cl.backend import ClBackend
        from acl.core import ActivationInfo, DeviceError, Tensor

        src, dst, layer = acl.cl.to_device(np.float32([-1, 2, -3, 4])), Tensor(), acl.cl.ActivationLayer()
        layer.configure(src, dst, ActivationInfo("relu"))
        layer.run()
        if os.fork() == 0:
            for call in layer.run, dst.numpy, ClBackend, ClBackend.devices:
                try:
                    call()
                except DeviceError as error:
                    print(error, flush=True)
            layer.close()
            os._exit(0)
        assert os.wait()[1] == 0
        layer.run()
        print(dst.numpy())
    """
    printed = python(script)
    assert printed.count("'spawn'") == 4
    assert printed.endswith("[0. 2. 0. 4.]\n")


def test_forked_child_releases_nothing(python):
    """A release hangs only if another thread held a lock at the fork, so this looks for the release itself."""
    script = """
        import gc, os, weakref
        import numpy as np
        import acl.cl
        from acl.cl.backend import ClBackend
        from acl.core import CompileOptions
        from acl.core.testing import CASES

        tensor = acl.cl.to_device(np.ones(4, np.float32))
        executable = ClBackend().compile(CASES[0].build()[0], CompileOptions())
        owned = [weakref.ref(each) for each in (tensor.storage.buffer, *executable.dispatches)]
        is_child = os.fork() == 0
        if not is_child:
            os.wait()
        executable.close()
        del tensor, executable
        gc.collect()
        print(*{"kept" if each() else "released" for each in owned}, flush=True)
        os._exit(0)
    """
    assert python(script).split() == ["kept", "released"]


def test_a_home_that_cannot_be_written(python, tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder below a file
    script = "import acl.cl, numpy; print(acl.cl.activate(numpy.float32([-1, 1]), 'relu'))"
    folders = {"XDG_CACHE_HOME": str(tmp_path / "file/cache"), "POCL_CACHE_DIR": str(tmp_path / "pocl")}
    assert python(script, ACL_CACHE_DIR="", **folders).strip() == "[0. 1.]"


def test_the_process_ends_cleanly_under_a_daemon_thread(python):
    script = """
        import threading, time
        import numpy as np
        import acl.cl

        def serve():
            while True:
                acl.cl.activate(np.zeros(2**16, np.float32), "tanh")
                served.set()

        served = threading.Event()
        threading.Thread(target=serve, daemon=True).start()
        print(served.wait())
        time.sleep(0.05)
    """
    assert python(script).strip() == "True"
