"""Finds each layer's fastest tiling, and then the mix of them that is fastest as a whole program."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...backend.protocol import CompileOptions
from ...errors import DeviceError, LimitError
from ...ir.program import Program
from ..driver.device import Dispatch
from ..driver.timing import race, wall_seconds
from ..lowering.problem import Problem
from ..lowering.tiling import APART, Tiling
from ..lowering.units import units_of
from .trial import Timing, Trial, Tunable, random_array
from .winners import add_winners, read_winners

# What a launch may cost the host, in seconds. It counts only in a program whose layers are so short that the device
# waits for the host, so no single layer shows it. The first holds until the whole program is timed.
_LAUNCH_COSTS = 2e-6, 0, 5e-6, 12e-6
_FINALISTS = 3
_PROGRAM_RACE_SECONDS = 0.2

Timings = Mapping[Tiling, Timing]  # the default comes first
Mix = Mapping[Problem, Tiling]


@dataclass(frozen=True)
class TunedLayer:
    name: str
    problem: str
    kernel: str
    default_seconds: float
    best_seconds: float
    candidates: int
    rejected: int  # candidates that did not build, did not run or gave a wrong result


def tune(
    backend: Tunable, program: Program, retune: bool, progress: Callable[[int, int, str], object]
) -> list[TunedLayer]:
    known = {} if retune else read_winners(backend.tuning_path)
    layers = {
        unit.problem: unit
        for whole in units_of(program, CompileOptions(), backend.device.limits)
        if all(map(backend.validate, whole.nodes))
        for unit in (*whole.halves, whole)  # in this order, so that the whole has to beat its tuned halves
        if unit.problem and unit.problem.key not in known and tuple(backend.tilings(unit.problem)) != (APART,)
    }
    timed: dict[Problem, Timings] = {}
    for done, (problem, unit) in enumerate(layers.items()):
        progress(done, len(layers), unit.node.name)
        trial = Trial(backend, unit)
        if trial.is_checkable:
            timed[problem] = _time_layer(backend, trial, problem)
            _store(backend, {problem: _winner(timed[problem])})
    mix: Mix = {problem: _winner(timings) for problem, timings in timed.items()}
    if timed and backend.device.limits.is_gpu and all(map(backend.validate, program.nodes)):
        with contextlib.suppress(LimitError):  # the program may not fit twice
            mix = _fastest_mix(backend, program, timed)
        _store(backend, mix)
    progress(len(layers), len(layers), "")
    return [_report(layers[problem].node.name, problem, mix[problem], timings) for problem, timings in timed.items()]


def _time_layer(backend: Tunable, trial: Trial, problem: Problem) -> Timings:
    """On a GPU the fastest few meet the default again, and are also compiled for this shape alone."""
    candidates = backend.tilings(problem)[: backend.tuned_candidates]
    timings = trial.times(candidates)
    fastest = sorted((tiling for tiling in timings if timings[tiling].passed), key=timings.__getitem__)
    if fastest and backend.device.limits.is_gpu:
        finalists = [*fastest[:_FINALISTS], *(_winner(timings, cost) for cost in _LAUNCH_COSTS)]
        baked = [replace(tiling, baked=True) for tiling in finalists if tiling != APART]
        timings |= trial.times(list(dict.fromkeys([candidates[0], *finalists, *baked])))
    if not timings[_winner(timings)].passed:
        raise DeviceError(f"no kernel gives the right result for {problem.key} on {backend.device.name}")
    return timings


def _winner(timings: Timings, launch_cost: float = _LAUNCH_COSTS[0]) -> Tiling:
    return min(timings, key=lambda tiling: timings[tiling].seconds + launch_cost * timings[tiling].launches)


def _default(timings: Timings) -> Tiling:
    return next(tiling for tiling, timing in timings.items() if timing.passed)


def _fastest_mix(backend: Tunable, program: Program, timed: Mapping[Problem, Timings]) -> Mix:
    """The defaults take part too, so that tuning does not leave a program slower than it found it."""
    options, generator = CompileOptions(), np.random.default_rng(0)
    inputs = [random_array(generator, value.info) for value in program.inputs]

    def dispatches(mix: Mix) -> list[Dispatch]:
        executable = backend.load(program, options, mix)
        executable.profile(inputs)  # unlike `run`, it always leaves them on the device
        return executable.dispatches

    best = {problem: _default(timings) for problem, timings in timed.items()}
    holder, tried = dispatches(best), [best]
    rounds = min(200, 3 + math.ceil(_PROGRAM_RACE_SECONDS / 2 / wall_seconds(backend.device, holder)))
    for cost in _LAUNCH_COSTS:
        mix = {problem: _winner(timings, cost) for problem, timings in timed.items()}
        if mix not in tried:
            tried.append(mix)
            challenger = dispatches(mix)
            held, challenged = race(backend.device, [holder, challenger], rounds)
            if challenged < held:
                best, holder = mix, challenger
            del challenger
    return best


def _store(backend: Tunable, mix: Mix) -> None:
    add_winners(backend.tuning_path, {problem.key: str(tiling) for problem, tiling in mix.items()})


def _report(name: str, problem: Problem, winner: Tiling, timings: Timings) -> TunedLayer:
    seconds = timings[_default(timings)].seconds, timings[winner].seconds
    rejected = sum(not timing.passed for timing in timings.values())
    return TunedLayer(name, problem.key, str(winner), *seconds, len(timings), rejected)
