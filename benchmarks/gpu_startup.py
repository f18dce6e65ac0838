"""The time from `load` to the first result on a GPU, cold and warm: python -m benchmarks.gpu_startup MODEL"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile

CHILD = """
import sys, time
import numpy as np
import acl.graph

start = time.perf_counter()
model = acl.graph.load(sys.argv[1], sys.argv[2])
model.run([np.ones([size or 1 for size in spec.shape], spec.dtype) for spec in model.inputs])
print(f"{time.perf_counter() - start:.2f} s")
"""
CACHES = "ACL_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--target", choices=["cl", "gles"], default="cl")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | dict.fromkeys(CACHES, folder)  # the driver's own cache starts empty too
        for state in ("cold", "warm", "warm", "warm"):
            print(state, end=": ", flush=True)
            subprocess.run([sys.executable, "-c", CHILD, options.model, options.target], env=environment, check=True)


if __name__ == "__main__":
    main()
