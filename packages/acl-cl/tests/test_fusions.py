"""How few launches fused work takes. Oclgrind and the OpenGL ES tests check its results."""

import numpy as np
import pytest

from acl.cl import to_device
from acl.core import ArgumentError, CompileOptions, DataType, ProgramBuilder, TensorInfo, ops
from acl.core.testing.gpu_cases import GPU_CASES, MOST_LAUNCHES


@pytest.mark.parametrize("case", GPU_CASES, ids=str)
def test_launches(limited, monkeypatch, case):
    backend, launches = limited(is_gpu=True, fast_local_memory=True), []

    def stop(listed):
        launches.extend(listed)
        raise InterruptedError

    monkeypatch.setattr(backend.device, "prepare", stop)
    with pytest.raises(InterruptedError):
        backend.compile(case.build()[0], CompileOptions())
    assert 0 < len(launches) <= MOST_LAUNCHES[case], [launch.kernel for launch in launches]


@pytest.mark.parametrize("index", [4, -5, 2**32 + 1])
def test_an_index_outside_is_reported_and_the_next_run_is_sound(backend, index):
    builder, table = ProgramBuilder(), np.arange(8, dtype=np.float32).reshape(4, 2)
    rows = builder.add(ops.Gather(), builder.constant(table), builder.input("at", TensorInfo((2,), DataType.S64)))
    executable, bad = backend.compile(builder.finish([rows]), CompileOptions()), np.array([0, index])
    for run, given in (executable.run, bad), (executable.profile, bad), (executable.run_tensors, to_device(bad)):
        with pytest.raises(ArgumentError, match=f"index {index} lies outside an axis of 4 elements"):
            run([given])
        np.testing.assert_array_equal(executable.run([np.array([-4, 3])])[0], table[[0, 3]])
