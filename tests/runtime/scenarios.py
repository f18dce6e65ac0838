"""Faults that need a process of their own: `python scenarios.py SCENARIO TARGET` fails with an assertion, or hangs."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from acl.core import DeviceError, StateError
from acl.graph import frontend as nn

GPUS = ("cl", "gles")
MEGABYTE = 2**20


def network(target, layers=2, kernel=3, channels=8, **options):
    padded = nn.PadStrideInfo(1, 1, kernel // 2, kernel // 2)
    stream = nn.Stream() << nn.InputLayer((None, None, None, channels))
    for _ in range(layers):
        stream << nn.ConvolutionLayer(kernel, channels, nn.RandomAccessor(), None, padded, activation="relu6")
    return (stream << nn.OutputLayer()).finalize(target, **options)


def image(height, width=None, channels=8, seed=0):
    return np.random.default_rng(seed).standard_normal((1, height, width or height, channels), np.float32)


def assert_right(model, x):
    np.testing.assert_allclose(model.run(x)[0], network("reference").run(x)[0], atol=1e-3)


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def growth(action, warm_up, count):
    for index in range(warm_up):
        action(index)
    before = resident_bytes()
    for index in range(warm_up, warm_up + count):
        action(index)
    return resident_bytes() - before


def many_threads(target):
    """Their shapes differ, and there are more than the model keeps plans for."""
    from acl.graph.planning import planner

    planner.MAX_PLANS = 2
    sys.setswitchinterval(1e-5)
    model, reference = network(target, threads=2), network("reference")
    images = [image(24 + seed % 3, seed=seed) for seed in range(120)]
    with ThreadPoolExecutor(6) as pool:
        for x, [y] in zip(images, pool.map(model.run, images)):
            np.testing.assert_allclose(y, reference.run(x)[0], atol=1e-3)


def close_during_runs(target):
    """Each run gives the right result or a StateError."""
    x = image(24)

    def run_until_closed(model, expected, started):
        with suppress(StateError):
            while True:
                np.testing.assert_array_equal(model.run(x)[0], expected)
                started.set()

    with ThreadPoolExecutor(3) as pool:
        for _ in range(10):
            with network(target, threads=2) as model:
                started, [expected] = threading.Event(), model.run(x)
                runs = [pool.submit(run_until_closed, model, expected, started) for _ in range(3)]
                started.wait(60)
            for run in runs:
                run.result()


def fork(target):
    """The parent forks while another of its threads runs and plans the same model."""
    model, stop = network(target, threads=2), threading.Event()
    assert_right(model, image(48))

    def keep_busy():
        height = 0
        while not stop.is_set():
            height = (height + 1) % (2 if target in GPUS else 40)
            model.run(image(48))
            model.run(image(49 + height, 48))

    def child():
        for use in (lambda: assert_right(model, image(48)), lambda: assert_right(model, image(31))):
            if target in GPUS:
                np.testing.assert_raises_regex(DeviceError, "spawn", use)
            else:
                use()
        if target in GPUS:
            np.testing.assert_raises_regex(DeviceError, "spawn", lambda: network(target).run(image(48)))
        model.close()

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            for _ in range(8):
                process = multiprocessing.get_context("fork").Process(target=child)
                process.start()
                process.join(200)
                process.kill()
                assert process.exitcode == 0
        finally:
            stop.set()
        busy.result()
    assert_right(model, image(48))


def spawn(target):
    model = network(target)
    assert_right(pickle.loads(pickle.dumps(model)), image(24))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(assert_right, (model, image(24)))


def interrupt(target):
    """Work is counted in processor time, which other jobs on the machine do not change."""
    model = network(target, layers=100, kernel=7, threads=1)
    for side in (32, 64, 128, 256, 512, 1024, 2048):  # until a run is long on this device
        x = image(side)
        model.run(x)
        start = time.process_time()
        [expected] = model.run(x)
        whole_run = time.process_time() - start
        if whole_run > 0.6:
            break

    def press_ctrl_c():
        while time.process_time() - start < whole_run / 10:
            time.sleep(0.005)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.process_time()
    threading.Thread(target=press_ctrl_c).start()
    np.testing.assert_raises(KeyboardInterrupt, model.run, x)
    assert time.process_time() - start < 0.7 * whole_run, (time.process_time() - start, whole_run)
    np.testing.assert_array_equal(model.run(x)[0], expected)


def close_releases(target):
    def thread_count():
        return len(os.listdir("/proc/self/task"))

    x = image(1024)  # 32 MB, so that the allocator hands each such block back to the system
    with network(target, kernel=1, threads=1) as first:  # starts the driver, and its compiler
        first.run(x)
    threads, resident = thread_count(), resident_bytes()
    with network(target, kernel=1, threads=4) as model:
        model.run(x)
    assert resident_bytes() - resident < 16 * MEGABYTE, resident_bytes() - resident
    for _ in range(1000):  # a thread that has been joined stays listed for a moment
        if thread_count() <= threads:
            return
        time.sleep(0.01)
    raise AssertionError(f"{thread_count() - threads} threads are left")


def many_runs(target):
    model, x = network(target, kernel=1), image(8)
    grown = growth(lambda _: model.run(x), 1000, 10_000)
    assert grown < MEGABYTE, grown


def many_loads(target):
    x = image(8, channels=64)

    def cycle(_):
        with network(target, channels=64, threads=2) as model:
            model.run(x)

    grown = growth(cycle, 40, 200)  # each has 0.3 MB of weights
    assert grown < 6 * MEGABYTE, grown


def many_shapes(target):
    model = network(target, layers=3)
    grown = growth(lambda index: model.run(image(80 - index // 16, 80 - index % 16)), 48, 200)
    assert grown < 8 * MEGABYTE, grown  # each plan's tensors take 0.3 MB


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
