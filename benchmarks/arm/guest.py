"""Runs under the emulator: `python -m benchmarks.arm.guest ENGINE MODEL INPUT.npy OUTPUTS.npz`."""

import os
import sys
from functools import partial

import numpy as np

from ..cpu.engines import ENGINES, load_acl, load_ncnn

LOADERS = {name: engine.load for name, engine in ENGINES.items()}
LOADERS |= {"acl-f16": partial(load_acl, fast_math=True), "ncnn-f16": partial(load_ncnn, halves=True)}

if __name__ == "__main__":
    engine, model_path, input_path, output_path = sys.argv[1:]
    run, x = LOADERS[engine](model_path, 1), np.load(input_path)
    run(x)
    os.getppid()  # the plugin counts what runs between two of these
    outputs = run(x)
    os.getppid()
    np.savez(output_path, *outputs)
