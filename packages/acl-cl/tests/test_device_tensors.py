import gc
import weakref

import numpy as np
import pyopencl.array
import pyopencl.tools
import pytest

import acl.cl
from acl.cl import dispatch
from acl.cl.backend import ClBackend
from acl.core import (
    ArgumentError,
    CompileOptions,
    DataTypeError,
    PadStrideInfo,
    ProgramBuilder,
    Tensor,
    TensorInfo,
    ops,
)

X = np.arange(16, dtype=np.float32).reshape(1, 2, 2, 4)
MIX = np.arange(16, dtype=np.float32).reshape(4, 1, 1, 4) - 8
MIXED = X @ MIX[:, 0, 0].T


def mixing(backend, options=None):
    builder = ProgramBuilder()
    y = builder.add(ops.Conv2D(), builder.input("x", TensorInfo.of(X)), builder.constant(MIX))
    return backend.compile(builder.finish([y]), options or CompileOptions())


def forbid_transfers(patch, device):
    for name in ("read", "write"):
        patch.setattr(device, name, lambda *arguments: pytest.fail("data crossed to or from the host"))


@pytest.mark.parametrize("pooled", [False, True])
def test_a_layer_in_the_callers_pipeline(new_queue, monkeypatch, pooled):
    queue = new_queue()
    allocator = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue)) if pooled else None
    source = pyopencl.array.to_device(queue, 0 * X, allocator)
    result = pyopencl.array.empty_like(source)
    src, layer = acl.cl.wrap(source), acl.cl.ConvolutionLayer()
    layer.configure(src, Tensor(MIX), None, acl.cl.wrap(result), PadStrideInfo())
    assert src.storage.device.queue == queue
    forbid_transfers(monkeypatch, src.storage.device)
    for factor in (1, 3):
        source.set(factor * X)
        layer.run()
        np.testing.assert_array_equal(result.get(), factor * MIXED)


def test_a_view_at_an_offset(new_queue):
    whole = pyopencl.array.to_device(new_queue(), np.arange(4096, dtype=np.float32))
    acl.cl.wrap(whole[1024:1027]).write(np.zeros(3))
    whole.queue.finish()
    assert whole.get()[1023:1028].tolist() == [1023, 0, 0, 0, 1027]


def test_arrays_that_cannot_be_wrapped(new_queue):
    whole = pyopencl.array.to_device(new_queue(), X)
    for array, error, message in (
        (X, DataTypeError, "to_device"),
        (whole.with_queue(None), ArgumentError, "no queue"),
        (whole.transpose(), ArgumentError, "contiguous"),
        (whole.reshape(-1)[1:], ArgumentError, "starts at byte 4"),
        (whole.view(np.float64), DataTypeError, "float64"),
    ):
        with pytest.raises(error, match=message):
            acl.cl.wrap(array)
    with pytest.raises(ArgumentError, match="not on an OpenCL device"):
        acl.cl.as_pyopencl(Tensor(X))


def test_one_context_is_one_device(backend):
    context = backend.device.queue.context
    first = ClBackend(context)
    assert ClBackend(context).device is first.device


def test_results_stay_on_the_device_and_keep_their_values(backend, monkeypatch):
    executable, inputs = mixing(backend), [acl.cl.to_device(factor * X) for factor in range(5)]
    with monkeypatch.context() as patch:
        forbid_transfers(patch, backend.device)
        kept = executable.run_tensors(inputs[1:2])[0]
        exported = acl.cl.as_pyopencl(executable.run_tensors(inputs[2:3])[0])
        for _ in range(4):
            [last] = executable.run_tensors(inputs[3:4])
    np.testing.assert_array_equal(executable.run([4 * X])[0], 4 * MIXED)
    np.testing.assert_array_equal([kept.numpy(), exported.get(), last.numpy()], [MIXED, 2 * MIXED, 3 * MIXED])


def test_a_tensor_on_another_queue_is_copied(backend, new_queue):
    [y] = mixing(backend).run_tensors([acl.cl.to_device(X, device=new_queue())])
    np.testing.assert_array_equal(y, MIXED)


def test_in_place(backend):
    tensor = acl.cl.to_device(X)
    mixing(backend).bind([tensor], [tensor])()
    np.testing.assert_array_equal(tensor, MIXED)


def test_plans_share_weights_and_closing_frees_memory(backend, monkeypatch):
    allocated, new_buffer = weakref.WeakSet(), backend.device.new_buffer

    def recording(nbytes):
        allocated.add(buffer := new_buffer(nbytes))
        return buffer

    monkeypatch.setattr(backend.device, "new_buffer", recording)
    options = CompileOptions()
    executables = [mixing(backend, options) for _ in range(2)]
    assert len(options.weights) == 1
    for executable in executables:
        executable.run_tensors([Tensor(X)])
        executable.close()
    backend.device.finish()
    gc.collect()
    assert not allocated


def test_profile_times_each_step(backend):
    [seconds] = mixing(backend).profile([X])
    assert seconds > 0


def test_launching_through_pyopencl(backend, monkeypatch):
    """For systems on which the driver's entry point cannot be looked up."""
    monkeypatch.setattr(dispatch, "entry_point", lambda name: None)
    np.testing.assert_array_equal(mixing(backend).run([X])[0], MIXED)
