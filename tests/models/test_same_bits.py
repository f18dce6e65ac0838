"""8-bit models give the same bits on the reference, every instruction set and any number of threads.

test_published.py holds the GPUs to the CPU's bits.
"""

import os
import subprocess
import sys

import numpy as np
import pytest

import acl.graph
from acl.neon.runtime.cpu import supported_instruction_sets

from .catalogue import PUBLISHED

CASES = {name: case for name, case in PUBLISHED.items() if case.is_8_bit}
RUN_ALL = """
import sys, numpy as np, acl.graph
from acl.graph.inspection import describe
outputs = {}
for path, x in np.load(sys.argv[1]).items():
    model = acl.graph.load(sys.argv[2] + "/" + path, "neon")
    (outputs[path],) = model.run(x)
np.savez(sys.argv[3], **outputs)
print(describe(model))
"""


@pytest.fixture(scope="module")
def inputs(photos_dir):
    return {case.file: case.input(photos_dir / "astronaut.png") for case in CASES.values()}


@pytest.fixture(scope="module")
def expected(inputs, models_dir):
    return {file: acl.graph.load(models_dir / file, "reference").run(x)[0] for file, x in inputs.items()}


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_thread_counts(threads, inputs, expected, models_dir):
    for file, x in inputs.items():
        with acl.graph.load(models_dir / file, "neon", threads=threads) as model:
            np.testing.assert_array_equal(model.run(x)[0], expected[file], file)


@pytest.mark.parametrize("isa", supported_instruction_sets())
def test_instruction_sets(isa, inputs, expected, models_dir, tmp_path):
    np.savez(tmp_path / "in.npz", **inputs)
    command = [sys.executable, "-c", RUN_ALL, tmp_path / "in.npz", models_dir, tmp_path / "out.npz"]
    result = subprocess.run(command, env=os.environ | {"ACL_ISA": isa}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert isa in result.stdout
    outputs = np.load(tmp_path / "out.npz")
    for file in inputs:
        np.testing.assert_array_equal(outputs[file], expected[file], file)
