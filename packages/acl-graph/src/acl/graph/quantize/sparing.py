"""Finds where the outputs' noise comes from, and spares the layers that suffer most."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np

from .calibration import Calibration
from .layers import Layer
from .progress import Progress
from .rounding import Range
from .trials import RangeTrials, WeightTrials

Noises = dict[str | Layer, float]  # what rounding a tensor, or a layer's weights, alone does to the outputs

_TRIAL_WORK = 2e12  # multiply-adds, which limit the samples that each trial runs
_TRIAL_SAMPLES = 2, 12
_PACKING_WORK = 32  # for each weight, in a run that is fed them
_NOTABLE = 0.02  # a share of all noise
# At 20 dB, a share of the work in float must remove the same share of the noise, and at 40 dB ten times that.
_EVEN_NOISE = 0.01
_CONVERSION_WORK = 0.005  # a share of the work, added for each step
_FLOAT_WEIGHTS = 0.06  # the share of the weights that may stay F32
_ROOM_SHARE, _ROOM_NOISE = 0.25, 10 ** (-38 / 10)  # wider ranges may add this share of the noise, or else this much
_SUSPECTS = 32


@dataclass(frozen=True)
class Choice:
    integer: frozenset[Layer]  # the layers that compute on 8 bits
    rounded: frozenset[Layer]  # those whose weights are stored in 8 bits, as the former's all are


def measure_noises(calibration: Calibration, progress: Progress) -> Noises:
    """Also mends the ranges that cause much noise."""
    network, layers, whole = calibration.network, calibration.layers, calibration.whole
    tensors = list(dict.fromkeys([*calibration.rounding_points(whole), *(layer.source for layer in layers)]))
    run_work = sum(calibration.work[layer] + _PACKING_WORK * layer.filters.size for layer in layers)
    affordable = _TRIAL_WORK / (len(tensors) + len(layers)) / run_work
    count = min(len(calibration.feeds), int(np.clip(affordable, *_TRIAL_SAMPLES)))
    feeds = [calibration.feeds[index * len(calibration.feeds) // count] for index in range(count)]
    noises: Noises = {}
    with contextlib.closing(WeightTrials(network, layers, feeds)) as weight_trials:
        for layer in progress.part(0.3).over(layers):
            rounded, bias = calibration.weights[layer]
            noises[layer] = weight_trials.noise(layer, rounded.real, bias)
    with contextlib.closing(RangeTrials(network, layers, feeds, whole)) as trials:
        for name in progress.part(0.5).over(tensors):
            noises[name] = trials.noise([name], calibration.range_of(name))
        for leader in progress.part(0.2).over(list(calibration.ranges)):
            _mend_range(calibration, leader, trials, noises)
    return noises


def _mend_range(calibration: Calibration, leader: str, trials: RangeTrials, noises: Noises) -> None:
    """The outputs may hang on a tensor's few largest values, or ignore a whole end of its range."""
    members = [name for name in calibration.members(leader) if name in noises]
    if sum(noises[name] for name in members) <= _NOTABLE * sum(noises.values()):
        return
    best, widest = calibration.ranges[leader], calibration.widest_range(leader)
    least = before = trials.noise(members, best)
    changes: list[tuple[Callable[[Range], Range], float]] = [
        (lambda each: each._replace(high=widest.high), 1),
        (lambda each: each._replace(low=widest.low), 1),
        # Other inputs may reach further than the samples, so narrowing must gain more.
        (lambda each: each._replace(low=each.low * 0.6), 0.8),
        (lambda each: each._replace(high=each.high * 0.6), 0.8),
    ]
    for change, margin in changes:
        while (tried := change(best)) != best and (noise := trials.noise(members, tried)) < least * margin:
            best, least = tried, noise
    if least < before:
        calibration.ranges[leader] = best
        noises.update({name: noises[name] * least / before for name in members})


def spare_layers(calibration: Calibration, noises: Noises, kept: Collection[Layer], float_share: float) -> Choice:
    """`kept` stay as they are, and up to `float_share` of the work is done in float besides.

    Noises add up, so it takes one step after another, each the one that removes most for its cost.
    """
    layers, work = calibration.layers, calibration.work
    all_work, all_weights = max(1, sum(work.values())), sum(layer.filters.size for layer in layers)
    quantized = frozenset(layers).difference(kept)

    sources = functools.partial(_remaining, calibration, noises)

    def costs(choice: Choice) -> tuple[float, float]:
        """The shares of the work and of the weights that it spares."""
        in_float = [layer for layer in layers if layer in quantized and layer not in choice.integer]
        whole = [layer for layer in in_float if layer not in choice.rounded]
        return sum(map(work.__getitem__, in_float)) / all_work, sum(each.filters.size for each in whole) / all_weights

    def steps(choice: Choice, present: Noises) -> Iterator[tuple[float, Choice]]:
        for key in sorted(present, key=present.__getitem__, reverse=True)[:_SUSPECTS]:
            if isinstance(key, Layer):
                step = Choice(choice.integer - {key}, choice.rounded - {key})
            else:
                step = Choice(choice.integer - _layers_beside(calibration, key), choice.rounded)
            if (cost := costs(step))[0] <= float_share and cost[1] <= _FLOAT_WEIGHTS:
                gain = 1 - sum(sources(step).values()) / sum(present.values())
                yield gain / (sum(cost) - sum(costs(choice)) + _CONVERSION_WORK), step

    choice = Choice(quantized, quantized)
    while noise := sum((present := sources(choice)).values()):
        merit, step = max(steps(choice, present), key=lambda pair: pair[0], default=(0, choice))
        if merit <= math.sqrt(_EVEN_NOISE / noise):
            break
        choice = step
    return choice


def leave_room(calibration: Calibration, noises: Noises, choice: Choice) -> None:
    """Widens ranges for inputs that go beyond the samples, as far as a little more noise allows.

    Clipping does far more harm than coarser steps, and most tensors add so little noise that room is all but free.
    """
    remaining = _remaining(calibration, noises, choice)
    budget, wishes = max(_ROOM_SHARE * sum(remaining.values()), _ROOM_NOISE), []
    for leader, present in calibration.ranges.items():
        roomy = calibration.roomy_range(leader)
        noise = sum(remaining.get(name, 0) for name in calibration.members(leader))
        wishes.append((max(0, noise * ((roomy.scale / present.scale) ** 2 - 1)), noise, leader, roomy))
    for position, (wish, noise, leader, roomy) in enumerate(sorted(wishes)):
        granted = min(wish, budget / (len(wishes) - position))
        growth = math.sqrt(1 + granted / noise) if granted < wish else math.inf
        low, high = calibration.ranges[leader]
        calibration.ranges[leader] = Range(
            low and max(roomy.low, low * growth), high and min(roomy.high, high * growth)
        )
        budget -= granted


def _remaining(calibration: Calibration, noises: Noises, choice: Choice) -> Noises:
    points = calibration.rounding_points(calibration.topology.cover(choice.integer))
    keys: list[str | Layer] = [*points, *(layer for layer in calibration.layers if layer in choice.rounded)]
    return {key: noises.get(key, 0) for key in keys}


def _layers_beside(calibration: Calibration, tensor: str) -> set[Layer]:
    """Those for whose sake `tensor` is rounded: its writer, and the first that it leads to."""
    layers, writer = {layer.result: layer for layer in calibration.layers}, calibration.whole.results.get(tensor)
    found, reached = {layers[writer.output[0]]} if writer and writer.output[0] in layers else set(), {tensor}
    for name, node in reversed(calibration.whole.results.items()):
        if reached.intersection(calibration.whole.operands[node.output[0]]):
            if node.output[0] in layers:
                found.add(layers[node.output[0]])
            else:
                reached.add(name)
    return found
