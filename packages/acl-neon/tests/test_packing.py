"""Weights that are large enough for several threads to pack, in the forms in which files hold them."""

import threading

import numpy as np
import pytest

from acl.core import CompileOptions, ConvolutionMethod, DataType, ops
from acl.core.testing import Case, check
from acl.neon.backend import NeonBackend
from acl.neon.lowering.sharing import share


@pytest.mark.parametrize("method", [ConvolutionMethod.GEMM, ConvolutionMethod.WINOGRAD])
def test_threads_pack_an_unaligned_oihw_view(method):
    def recipe(draft):
        oihw = (draft.noise((350, 250, 3, 3)) / 50).astype(np.float32)
        unaligned = np.frombuffer(b"\0" + oihw.tobytes(), np.float32, offset=1).reshape(oihw.shape)
        weights = draft.constant(unaligned.transpose(0, 2, 3, 1))
        return draft.add(ops.Conv2D(method=method), draft.tensor(1, 3, 4, 250), weights)

    assert check(NeonBackend(), Case("large", frozenset(), DataType.F32, recipe), CompileOptions(threads=3))


def test_a_failure_on_another_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        share([lambda: None, lambda: 1 / 0], 2**30, 2)


def test_the_caller_does_the_work_of_threads_that_cannot_start(monkeypatch):
    def refuse(self):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    done = []
    share([lambda job=job: done.append(job) for job in range(7)], 2**30, 3)
    assert sorted(done) == list(range(7))
