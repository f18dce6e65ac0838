"""Times a network in 8 bits beside itself in F32, on one GPU: python -m benchmarks.gpu_quantized --help

Needs onnxruntime, which quantizes it. The 8-bit result must equal the reference back end's. The data is on the device.
"""

from __future__ import annotations

import argparse
import functools
import importlib
import statistics
import tempfile
import timeit
from pathlib import Path

import numpy as np
from onnxruntime import quantization

import acl.graph
from acl.core.types import Array


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feed: dict[str, Array]) -> None:
        self._feeds = iter([feed])

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def quantized(path: Path, feed: dict[str, Array]) -> bytes:
    """In QDQ form, with signed bytes and a scale for each filter."""
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "quantized.onnx")
        quantization.quantize_static(path, target, Calibration(feed), per_channel=True)
        return target.read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a float ONNX file with one input")
    parser.add_argument("--shape", nargs="+", type=int, default=[32, 3, 224, 224])
    parser.add_argument("--target", choices=["cl", "gles"], default="cl")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--calls", type=int, default=20, help="in each round")
    options = parser.parse_args()

    x = np.random.default_rng(0).standard_normal(options.shape, np.float32)
    with acl.graph.load(options.model, "reference") as described:
        name = described.inputs[0].name
    files = options.model, quantized(options.model, {name: x[:4]})
    with acl.graph.load(files[1], "reference") as reference:
        expected = reference.run(x[:1])[0]
    models = [acl.graph.load(file, options.target, shapes={name: x.shape}) for file in files]
    if not np.array_equal(models[1].run(x)[0][:1], expected):
        raise SystemExit("the 8-bit result is not the reference's")

    tensor = importlib.import_module(f"acl.{options.target}").to_device(x)
    calls = [functools.partial(model.run, tensor) for model in models]
    for call in calls:
        call()
    rounds = [
        [statistics.median(timeit.repeat(call, repeat=options.calls, number=1)) for call in calls]
        for _ in range(options.rounds)
    ]
    in_floats, in_bytes = (1e3 * statistics.median(seconds) for seconds in zip(*rounds))
    ratios = [first / second for first, second in rounds]
    print(f"F32 {in_floats:.2f} ms, 8 bits {in_bytes:.2f} ms")
    print(f"F32 / 8 bits: {statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
