"""`acl devices` and `acl tune`."""

from __future__ import annotations

import timeit
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from acl.core import CompileOptions, DeviceError, NotInstalledError, Program, UnsupportedError

from .. import inspection, registry
from .feeds import make_inputs, shape_options
from .models import load_options, open_model, signature_option
from .terminal import json_option, print_json, print_table, progress_bar, say, shorten

if TYPE_CHECKING:
    from acl.core.gpu import GpuBackend

_RACE_RUNS = 7


@click.command()
@json_option
def devices(as_json: bool) -> None:
    """List each back end's devices, or why it has none.

    \b
    Examples:
      acl devices
      acl devices --json
    """
    report = {name: _devices_of(name) for name in registry.names()}
    if as_json:
        print_json(report)
        return
    for name, entry in report.items():
        say(name)
        for line in entry["devices"] or f"{entry['status']}: {entry['error']}".split("\n"):
            say(f"  {line}")


def _devices_of(name: str) -> dict[str, Any]:
    try:
        return {"status": "ready", "devices": registry.backend_class(name).devices(), "error": None}
    except NotInstalledError as error:
        return {"status": "not installed", "devices": [], "error": str(error)}
    except DeviceError as error:
        return {"status": "no device", "devices": [], "error": str(error)}


@click.command()
@click.argument("source", metavar="MODEL")
@shape_options()
@click.option("--retune", is_flag=True, help="Time the layers that were tuned before, too.")
@load_options(target="cl")
@signature_option
@json_option
def tune(source: str, shapes: Sequence[str], batch: int | None, retune: bool, as_json: bool, **options: Any) -> None:
    """Find a GPU's fastest tiles for a model's layers.

    The winners are stored by device, driver and shape, and every later load uses them. The GPU then races the
    CPU, and target auto takes the faster one for this model.

    \b
    Examples:
      acl tune model.onnx
      acl tune mobilenet_v2 --target gles --precision f16
      acl tune model.onnx --batch 32 --retune
    """
    from acl.core.gpu import GpuBackend

    layers: list[Any] = []
    with open_model(source, **options).model as model:
        inspection.plan_for(model, make_inputs(model, (), shapes, batch))
        described = inspection.describe(model)
        parts = [
            (part.backend, part.program) for part in inspection.parts(model) if isinstance(part.backend, GpuBackend)
        ]
        if not parts:
            raise UnsupportedError(f"{described} has nothing to tune; use --target cl or --target gles")
        with progress_bar("Tuning") as update:
            for backend, program in parts:
                layers += backend.tune(program, retune=retune, progress=lambda done, total, name: update(done, total))
        speedups = [_speedup_over_cpu(backend, program, options.get("threads")) for backend, program in parts]
    measured = [speedup for speedup in speedups if speedup is not None]
    stores = list(dict.fromkeys(str(backend.tuning_path) for backend, _ in parts))
    if as_json:
        print_json({"model": model.name, "backend": described, "files": stores, "layers": list(map(asdict, layers))})
        return
    if layers:
        print_table(["Layer", "Kernel", ">Default ms", ">Best ms", ">Tried", ">Rejected"], map(_cells, layers))
    outcome = (
        f"tuned {len(layers)} distinct layer(s)" if layers else "no layer is left to tune (--retune starts afresh)"
    )
    say(f"{model.name} on {described}: {outcome}; results are in {', '.join(stores)}")
    for speedup in measured:
        say(f"That is {speedup:.2g} times the CPU's speed; target auto will take the {'CPU' if speedup < 1 else 'GPU'}")


def _speedup_over_cpu(gpu: GpuBackend, program: Program, threads: int | None) -> float | None:
    """Also stores which of the two won. None where there is no contest."""
    try:
        cpu = registry.open_backend("neon")
    except NotInstalledError:
        return None
    if not gpu.device.limits.is_gpu or not all(map(cpu.validate, program.nodes)):
        return None
    inputs = [np.zeros(value.shape, value.info.dtype) for value in program.inputs]
    runs = [partial(backend.compile(program, CompileOptions(threads=threads)).run, inputs) for backend in (cpu, gpu)]
    cpu_seconds, gpu_seconds = (min(timeit.repeat(run, number=1, repeat=_RACE_RUNS)) for run in runs)
    gpu.record_race(program, won=gpu_seconds < cpu_seconds)
    return cpu_seconds / gpu_seconds


def _cells(layer: Any) -> list[str]:
    times = (f"{1e3 * seconds:.3f}" for seconds in (layer.default_seconds, layer.best_seconds))
    return [shorten(layer.name), layer.kernel, *times, str(layer.candidates), str(layer.rejected)]
