"""The quantizer's steps, from one file to another."""

from __future__ import annotations

import copy
import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from acl.core import AclError, ArgumentError, ModelError, UnsupportedError
from acl.core.errors import printable

from ..files import writing
from ..loading import load
from ..model import Model
from ..planning.inputs import checked_inputs
from .calibration import Calibration
from .coverage import Topology
from .formats import Dynamic, FourBit, Static, WeightsOnly, is_table_lookup
from .layers import Layer, find_layers
from .network import Network
from .noise import Noise
from .progress import Progress
from .reading import read_network
from .report import LayerReport, Report
from .rewriting import Rewriting
from .sparing import leave_room, measure_noises, spare_layers
from .statistics import Feed

_DYNAMIC_OPSET, _STATIC_OPSET, _FOUR_BIT_OPSET = 11, 13, 21  # the first that have what each form needs


def quantize(
    source: str | os.PathLike[str] | bytes,
    samples: Iterable[Any] | None,
    output: str | os.PathLike[str],
    *,
    weight_bits: int = 8,
    float_share: float = 0.25,
    keep_float: Collection[str] = (),
    progress: Callable[[float], None] | None = None,
) -> Report:
    """Write the F32 ONNX model `source` as a quantized one, with the same inputs and outputs.

    samples: typical inputs, each what `Model.run` takes. With None, dense layers find their ranges in each run.
    weight_bits: 4 stores dense layers' weights in blocks of 4 bits, and computes in float. Samples then only measure.
    float_share: the most of the model's work that may stay in float, for the layers that suffer most.
    keep_float: the names of layers to leave as they are, besides those.
    progress: is called with the share of the work that is done.
    """
    if weight_bits not in (8, 4):
        raise ArgumentError(f"weight_bits must be 8 or 4, not {weight_bits!r}")
    if not 0 <= float_share <= 1:
        raise ArgumentError(f"float_share must be from 0 to 1, not {float_share}")
    if not isinstance(output, str | os.PathLike):
        raise ArgumentError(f"the output must be a path, not {type(output).__name__}")
    bar, kept = (
        Progress(progress or (lambda done: None)),
        {keep_float} if isinstance(keep_float, str) else set(keep_float),
    )
    with load(source) as model:
        original, external = _onnx_files(model, source, output)
        feeds = [] if samples is None else _feeds(model, samples)
        opset = _FOUR_BIT_OPSET if weight_bits == 4 else _STATIC_OPSET if feeds else _DYNAMIC_OPSET
        network = read_network(original, external, opset, feeds[0] if feeds else None)
        layers = find_layers(network)
        names = _names(network, layers, kept)
        with writing(os.fspath(output)) as file:  # opened now, so that a wrong path does not cost the calibration
            form: WeightsOnly
            rounded = [layer for layer in layers if layer.name not in kept]
            if weight_bits == 4:
                form = FourBit(network, layers, rounded, kept)
            elif feeds and rounded:
                calibration = Calibration(network, layers, feeds, bar.part(0.25))
                noises = measure_noises(calibration, bar.part(0.65))
                choice = spare_layers(calibration, noises, set(layers).difference(rounded), float_share)
                leave_room(calibration, noises, choice)
                form = Static(calibration, choice, kept)
            else:
                form = Dynamic(network, layers, rounded, kept)
            content = form.write().to_bytes()
            with load(content) as quantized:
                outputs = _compare(model, quantized, feeds, bar.part(0.04))
            reports = _layer_reports(form, layers, names, feeds, bar.part(0.06))
            file.write(content)
    bar(1)
    source_bytes = len(original) + sum(map(len, external.values()))
    return Report(layers=reports, outputs=outputs, source_bytes=source_bytes, output_bytes=len(content))


def _onnx_files(
    model: Model, source: str | os.PathLike[str] | bytes, output: str | os.PathLike[str]
) -> tuple[bytes, dict[str, bytes]]:
    """The content of the model's file, and of those that hold its weights. None of them may be the output."""
    assert model._source is not None
    paths = [source, *model._source.paths] if isinstance(source, str | os.PathLike) else []
    if os.path.exists(output) and any(os.path.samefile(output, path) for path in paths):
        raise ArgumentError(f"'{printable(os.fspath(output))}' is a file of the model itself; write to another one")
    if model._source.format() != "ONNX":
        raise UnsupportedError("only an ONNX model can be quantized, and this is none")
    content = model._source.read()[1]
    if content.keys() & {"shapes", "outputs"}:
        raise UnsupportedError("this compiled file changes its model's inputs or outputs; quantize the ONNX file")
    return bytes(content["bytes"]), {name: bytes(data) for name, data in content["external_data"].items()}


def _names(network: Network, layers: Sequence[Layer], kept: set[str]) -> dict[int, str]:
    """Of the nodes with weights, by their identity."""
    tables = [node for node in network.nodes if is_table_lookup(network, node)]
    names = {id(node): node.name or node.output[0] for node in tables} | {id(each.node): each.name for each in layers}
    if not names:
        raise UnsupportedError(
            "the model has nothing to quantize: no convolution, dense layer or embedding table with constant F32 "
            "weights outside of branches and loops"
        )
    if unknown := kept.difference(names.values()):
        raise ArgumentError(f"the model has no layer named {', '.join(repr(printable(n)) for n in sorted(unknown))}")
    weights = [each.filters for each in layers] + [np.asarray(network.constants[node.input[0]]) for node in tables]
    for node, array in zip([*(each.node for each in layers), *tables], weights):
        if names[id(node)] not in kept and not np.isfinite(array).all():
            raise ModelError(f"the weights of '{printable(names[id(node)])}' hold NaN or infinity")
    return names


def _feeds(model: Model, samples: Iterable[Any]) -> list[Feed]:
    if isinstance(samples, Mapping | str | os.PathLike) or not isinstance(samples, Iterable):
        raise ArgumentError(f"the samples must be an iterable of the model's inputs, not {type(samples).__name__}")
    feeds: list[Feed] = []
    for sample in samples:
        try:
            arrays: list[Any] = checked_inputs(sample, model.inputs)
        except AclError as error:
            raise type(error)(f"sample {len(feeds)}: {error}") from None
        # A generator may fill the same array again.
        feeds.append({spec.name: copy.deepcopy(array) for spec, array in zip(model.inputs, arrays)})
    if not feeds:
        raise ArgumentError("there are no samples; to quantize without any, pass None")
    return feeds


def _compare(exact: Model, quantized: Model, feeds: Sequence[Feed], progress: Progress) -> dict[str, float]:
    noises = {spec.name: Noise() for spec in exact.outputs if feeds}
    for feed in progress.over(feeds):
        for spec, *pair in zip(exact.outputs, exact.run(feed), quantized.run(feed)):
            noises[spec.name].add(*pair)
    return {name: noise.decibels for name, noise in noises.items()}


def _layer_reports(
    form: WeightsOnly, layers: Sequence[Layer], names: Mapping[int, str], feeds: Sequence[Feed], progress: Progress
) -> tuple[LayerReport, ...]:
    network, topology = form.source, Topology(form.source)
    nodes = [node for node in network.nodes if id(node) in names]
    results, measured = [topology.results_of(node)[0] for node in nodes], {}
    if feeds:
        with Rewriting(network, layers).write().load(results) as exact, form.target.load(results) as quantized:
            measured = _compare(exact, quantized, feeds, progress)
    reports = []
    for node, result in zip(nodes, results):
        arithmetic, bits, weight_snr = form.forms.get(node.output[0], ("float", 32, math.inf))
        reports.append(
            LayerReport(
                name=names[id(node)],
                op=node.op_type,
                arithmetic=arithmetic,
                weight_bits=bits,
                weight_snr=weight_snr,
                snr=measured.get(result),
            )
        )
    return tuple(reports)
