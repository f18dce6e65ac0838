"""Threads, fork, Ctrl-C, closing, memory and pickling, on every back end."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

QUICK = ["many_threads", "close_during_runs", "fork", "spawn"]
SLOW = ["interrupt", "close_releases", "many_runs", "many_loads", "many_shapes"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and forks")
@pytest.mark.parametrize("scenario", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)])
def test_scenario(scenario, target):
    command = [sys.executable, Path(__file__).with_name("scenarios.py"), scenario, target]
    # With many cores, PoCL would finish the long run before its first pause.
    environment = os.environ | {"POCL_MAX_PTHREAD_COUNT": "2"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stderr
    assert "Exception ignored" not in result.stderr
