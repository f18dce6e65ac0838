"""Large inputs arrive in pieces or are used in place, and repeated runs are recorded. No result may change by a bit."""

import gc
import mmap
import weakref

import numpy as np
import pytest

import acl.cl
from acl.cl.backend import ClBackend
from acl.cl.command_buffers import CommandBuffer, Functions
from acl.cl.pinning import Pins
from acl.core import CompileOptions, ConvolutionMethod, DataType, ProgramBuilder, TensorInfo, ops
from acl.core.gpu.driver import staging
from acl.core.gpu.driver.grids import groups_of_images
from acl.core.testing import Case, check
from acl.core.testing.gpu_free_sizes import FreeCase

F32 = DataType.F32


def network(draft, batch=7, side=11):
    first = draft.conv(draft.tensor(batch, side, 9, 8), 40, 3, "relu")
    pooled = draft.add(ops.Pool2D(ops.PoolingType.MAX, (2, 2)), first)
    filtered = draft.depthwise(draft.conv(pooled, 40, 3, method=ConvolutionMethod.WINOGRAD))
    return [draft.activate(draft.conv(filtered, 40, residual=pooled), "tanh")]


def spy(monkeypatch, owner, name):
    calls, plain = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or plain(*arguments))
    return calls


@pytest.fixture
def card(monkeypatch, new_queue):
    """A back end that takes its device for a card, and a few kilobytes for a large input."""
    monkeypatch.setattr(staging, "LARGE_BYTES", 2**12)
    monkeypatch.setattr(staging, "AREA_BYTES", 2**14)
    backend = ClBackend(new_queue())
    traits = vars(backend.device.limits) | {"is_discrete": True, "overlaps_transfers": True}
    backend.device.limits = type(backend.device.limits)(**traits)
    return backend


def test_first_layers_start_on_the_first_images(card, monkeypatch):
    monkeypatch.setattr("acl.core.gpu.lowering.leading._WRITTEN_BYTES", 1000)
    parts, case = spy(monkeypatch, card.device, "submit_images"), Case("", frozenset(), F32, network)
    assert check(card, case)
    assert min(len(dispatches) for dispatches, _, _ in parts) >= 6
    assert max(len(images) for _, images, _ in parts) < 5

    program, [x] = case.build()
    executable = card.compile(program, CompileOptions())
    for factor in (1, np.nan, -2, 3):
        [whole] = executable.run_tensors([acl.cl.to_device(factor * x, device=card.device)])
        executable.run([x + 1])
        np.testing.assert_array_equal(executable.run([factor * x])[0], whole)


def test_parts_follow_a_free_batch(card, monkeypatch):
    parts = spy(monkeypatch, card.device, "submit_images")
    FreeCase(network, F32, [(5, 11), (2, 6), (9, 12)]).check(card)
    assert {batch for _, _, batch in parts} == {5, 2, 9}


@pytest.mark.parametrize(("batch", "pixels", "tile"), [(7, 99, 64), (32, 3, 128), (5, 128, 32), (9, 1000, 7)])
def test_a_part_has_every_group_of_its_images(batch, pixels, tile):
    groups = 3 * len(range(0, batch * pixels, tile))
    for image in range(batch):
        part = groups_of_images(groups, 3, range(image, image + 1), batch)
        assert 0 <= part.start <= 3 * (image * pixels // tile)
        assert 3 * (((image + 1) * pixels - 1) // tile + 1) <= part.stop <= groups


def test_an_abandoned_upload_leaves_no_trace(card):
    device, data = card.device, np.arange(30_001, dtype=np.int32)
    with device.active():
        buffer, result = device.allocate(data.nbytes), np.empty_like(data)
        next(device.write_in_pieces(buffer, -data))
        device.write(buffer, data)
        device.read([buffer], [result])
    np.testing.assert_array_equal(result, data)


@pytest.fixture
def locks(monkeypatch):
    """The locks that are held, also where the driver has none to give."""
    held, lock = weakref.WeakSet(), Pins.lock

    class Lock:
        def __init__(self, pins, address, nbytes):
            assert address % mmap.PAGESIZE == nbytes % mmap.PAGESIZE == 0
            self.real = lock(pins, address, nbytes)
            held.add(self)

    monkeypatch.setattr(Pins, "lock", lambda *arguments: Lock(*arguments))
    return held


def echo(device, array):
    with device.active():
        buffer, result = device.upload(array), np.empty_like(array)
        device.read([buffer], [result])
    return result


def test_an_array_that_comes_again_is_locked_for_as_long_as_it_lives(card, locks):
    for size in (100_003, 100_003, 70_000):  # NumPy gives the second the memory of the first
        array = np.empty(size, np.int32)
        for turn in range(5):
            array[:] = np.random.default_rng([size, turn]).integers(2**31, size=size)
            np.testing.assert_array_equal(echo(card.device, array), array)
            assert len(locks) == (turn >= 2)
        del array
        assert not locks


def test_few_arrays_are_locked_and_none_in_part_or_in_foreign_memory(card, locks):
    arrays = [np.full(50_000, fill) for fill in range(6)]
    for array in [arrays[0][9:], np.frombuffer(bytes(10**5), np.uint8)] * 4 + arrays * 4:
        echo(card.device, array)
    assert not locks
    for array in sorted(arrays * 3, key=id):
        echo(card.device, array)
    assert len(locks) == 4


def test_first_layers_start_on_a_locked_array(card, locks):
    program, [x] = Case("", frozenset(), F32, network).build()
    executable, reused = card.compile(program, CompileOptions()), np.empty_like(x)
    for factor in range(1, 5):
        reused[:] = factor * x
        [whole] = executable.run_tensors([acl.cl.to_device(factor * x, device=card.device)])
        np.testing.assert_array_equal(executable.run([reused])[0], whole)
    assert len(locks) == 1


@pytest.fixture
def subtraction(limited):
    builder, info = ProgramBuilder(), TensorInfo((50_001,))
    difference = builder.add(ops.Binary(ops.BinaryKind.SUB), builder.input("a", info), builder.input("b", info))
    return limited(is_discrete=False).compile(builder.finish([difference]), CompileOptions())


def test_shared_memory_is_not_copied_or_kept(subtraction, monkeypatch):
    a, b = (np.random.default_rng(seed).random(50_001, np.float32) for seed in range(2))
    b.flags.writeable = False
    with monkeypatch.context() as patch:
        patch.setattr("pyopencl.enqueue_copy", lambda *arguments, **options: pytest.fail("an array was copied"))
        [first], [second] = subtraction.run([a, b]), subtraction.run([b, a])
    np.testing.assert_array_equal([first, second], [a - b, b - a])
    kept = [weakref.ref(array) for array in (a, b, first, second)]
    del a, b, first, second
    gc.collect()
    assert [array() for array in kept] == [None] * 4


@pytest.mark.parametrize("shift", [0, 1, 4])
def test_inputs_that_overlap_or_are_not_aligned(subtraction, shift):
    whole = np.random.default_rng(0).random(50_005, np.float32)
    a, b = whole[shift : shift + 50_001], whole[:50_001]
    np.testing.assert_array_equal(subtraction.run([a, b])[0], a - b)


def test_repeated_runs_take_a_command_buffer(backend, monkeypatch):
    program, [x] = Case("", frozenset(), F32, network).build()
    executable, replays = backend.compile(program, CompileOptions()), spy(monkeypatch, CommandBuffer, "enqueue")
    inputs = [x, -x]
    expected = [executable.run([each])[0] for each in inputs]
    for each, result in 2 * list(zip(inputs, expected)):
        np.testing.assert_array_equal(executable.run([each])[0], result)
        np.testing.assert_array_equal(executable.run_tensors([acl.cl.to_device(each)])[0], result)
    target = acl.cl.to_device(0 * expected[0])
    run = executable.bind([acl.cl.to_device(x)], [target])
    for _ in range(3):  # none waits for the one before
        run()
    np.testing.assert_array_equal(target, expected[0])
    assert len(replays) == (11 if Functions.of(backend.device.queue.device) else 0)


def test_new_sizes_are_recorded_anew(backend):
    FreeCase(network, F32, [(2, 6)] * 4 + [(9, 12)] * 4 + [(2, 6)]).check(backend)
