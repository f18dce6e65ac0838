"""Times acl's GPU back ends beside PyTorch with cuDNN on one NVIDIA card: python -m benchmarks.gpu --help

Needs torch, timm, onnx and rich. All engines run in this process, in interleaved rounds, with checked outputs.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import json
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.console import Console
from rich.table import Table

import acl.graph
from acl.core import Tensor, TensorInfo
from acl.core.gpu import GpuBackend, GpuStorage
from acl.core.types import Array
from acl.graph import inspection

from .gpu_cudnn import Cudnn, median_seconds, network, other_arrays, to_onnx

MODELS = [
    "resnet50",
    "mobilenetv2_100",
    "efficientnet_b0",
    "convnext_tiny",
    "vit_small_patch16_224",
    "swin_tiny_patch4_window7_224",
]
MODES = {
    "on_card": "Data on the card",
    "from_host": "Host arrays in and out, with one input array for all calls",
    "from_others": "Host arrays in and out, with another input array for each call",
}
TOLERANCES = {"f32": 1e-4, "f16": 2e-2}  # of the largest output, against PyTorch in F32 on the CPU


class Acl:
    def __init__(self, onnx: bytes, x: Array, precision: str, target: str, tune: bool) -> None:
        load = functools.partial(acl.graph.load, onnx, target, precision=precision, shapes={"x": x.shape})
        self._x, self._model = x, load()
        self._others = other_arrays(x)
        self._model.run(x)
        [part] = inspection.parts(self._model)
        assert isinstance(part.backend, GpuBackend)
        if tune and part.backend.tune(part.program):
            self._model = load()
        info = TensorInfo.of(x)
        self._tensor = Tensor.on_device(info, GpuStorage.holding(part.backend.device, info, x))
        self.device = part.backend.description

    def on_card(self) -> Tensor:
        return self._model.run(self._tensor)[0]

    def from_host(self) -> Array:
        return self._model.run(self._x)[0]

    def from_others(self) -> Array:
        return self._model.run(next(self._others))[0]

    def profile(self) -> list[dict[str, Any]]:
        [part] = inspection.parts(self._model)
        seconds = np.median([part.executable.profile([self._x]) for _ in range(5)], axis=0)
        return [{**vars(step), "seconds": time} for step, time in zip(part.executable.steps, seconds.tolist())]


def measure(model: torch.nn.Module, onnx: bytes, batch: int, options: argparse.Namespace) -> dict[str, Any]:
    """By precision and engine: its error, and each round's median seconds with data on the card and on the host."""
    x = images(batch)
    engines: dict[tuple[str, str], Any] = {}
    for precision in options.precisions:
        engines[precision, "cudnn"] = Cudnn.fastest(model, x, precision)
        engines |= {(precision, target): Acl(onnx, x, precision, target, options.tune) for target in options.targets}
    return race(engines, model, x, options.rounds)


def images(batch: int) -> Array:
    return np.random.default_rng(0).standard_normal((batch, 3, 224, 224), np.float32)


def race(engines: dict[tuple[str, str], Any], model: torch.nn.Module, x: Array, rounds: int) -> dict[str, Any]:
    checked = sorted({0, len(x) // 2, len(x) - 1})
    expected = model(torch.from_numpy(x[checked])).numpy()
    results: dict[str, Any] = {precision: {} for precision, _ in engines}
    for (precision, name), engine in engines.items():
        outputs = [engine.from_host(), *([engine.on_card().numpy()] if isinstance(engine, Acl) else [])]
        error = float(np.abs(np.array(outputs)[:, checked] - expected).max() / np.abs(expected).max())
        if not error <= TOLERANCES[precision]:
            raise SystemExit(f"{name} is off by {error:.2g} of the largest output, at batch {len(x)} in {precision}")
        results[precision][name] = {"error": error, **{mode: [] for mode in MODES}}
        if isinstance(engine, Acl):
            results[precision][name] |= {"device": engine.device, "profile": engine.profile()}
    for _, mode, (precision, name) in itertools.product(range(rounds), MODES, engines):
        call: Callable[[], object] = getattr(engines[precision, name], mode)
        results[precision][name][mode].append(median_seconds(call))
    return results


def table(rows: list[dict[str, Any]], mode: str, targets: list[str]) -> Table:
    title = MODES[mode]
    ratios = [f"cudnn / {target}" for target in targets]
    shown = Table(
        "model", "precision", "batch", "cudnn", *targets, *ratios, title=f"{title}: ms (spread of the rounds)"
    )
    speedups: dict[tuple[str, str], list[float]] = {}
    for row in rows:
        rounds = [row["engines"][name][mode] for name in ("cudnn", *targets)]
        medians = [statistics.median(seconds) for seconds in rounds]
        times = [
            f"{1e3 * median:.3f} ({(max(each) - min(each)) / median:.0%})" for median, each in zip(medians, rounds)
        ]
        for target, median in zip(targets, medians[1:]):
            speedups.setdefault((target, row["precision"]), []).append(medians[0] / median)
        shown.add_row(
            row["model"],
            row["precision"],
            str(row["batch"]),
            *times,
            *(f"{medians[0] / median:.2f}x" for median in medians[1:]),
        )
    means = (f"{' '.join(key)} {statistics.geometric_mean(each):.2f}x" for key, each in speedups.items())
    shown.caption = "geometric means: " + ", ".join(means)
    return shown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS, help="timm's names")
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--precisions", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    parser.add_argument("--targets", nargs="+", choices=["cl", "gles"], default=["cl"])
    parser.add_argument("--tune", action="store_true", help="first tune the layers that have no stored tiling")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="where to write every figure, with the profile of each step")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no CUDA device to compare with")

    console, rows = Console(width=120), []
    for name in options.models:
        model = network(name)
        onnx = to_onnx(model)
        for batch in options.batches:
            console.log(f"{name}, batch {batch}")
            for precision, engines in measure(model, onnx, batch, options).items():
                rows.append({"model": name, "precision": precision, "batch": batch, "engines": engines})
            if options.json:
                options.json.write_text(json.dumps(rows))
    console.print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    )
    for mode in MODES:
        console.print(table(rows, mode, options.targets))


if __name__ == "__main__":
    main()
