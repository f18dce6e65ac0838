"""Compare the quantizer's files with those of ONNX Runtime's quantize_static: size, noise on unseen inputs, and speed.

python -m benchmarks.cpu.quantizer --models 'yunet*' minilm
"""

import logging
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization

import acl.graph
from acl.graph.quantize import quantize

from .calibration_sets import SETS
from .engines import Feed, load_acl, load_onnxruntime
from .jobs import prepared_path, require_prepared
from .models import MODELS
from .output import markdown_table, matching, new_document, new_parser, save, stderr
from .workers import interleave

PEERS = {"defaults": {}, "per channel": {"per_channel": True}}
PEERS["per channel, uint8"] = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8}
Outputs = list[list[np.ndarray]]  # for each input


class Reader(quantization.CalibrationDataReader):
    def __init__(self, feeds: list[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def prepare_for_peer(source: Path, target: Path) -> None:
    """As its manual advises."""
    model = onnx.load(source)
    if model.opset_import[0].version < 13:  # which scales by channel need
        model = onnx.version_converter.convert_version(model, 13)
    onnx.save(model, target)
    quantization.quant_pre_process(target, target, skip_symbolic_shape=True)


def decibels(exact: Outputs, results: Outputs) -> list[float]:
    """Each output's signal-to-noise ratio over all inputs."""
    ratios = []
    for wanted, got in zip(zip(*exact), zip(*results)):
        signal, result = (np.concatenate([a.ravel() for a in each], dtype=np.float64) for each in (wanted, got))
        ratios.append(float(20 * np.log10(np.linalg.norm(signal) / np.linalg.norm(result - signal))))
    return ratios


def least_cosine(exact: Outputs, results: Outputs) -> float:
    """Of the sentences' embeddings, which are their tokens' means."""
    a, b = (np.array([tokens[0].mean(axis=0) for [tokens] in each]) for each in (exact, results))
    return float(((a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min())


def seconds(run: Callable[[Feed], object], feed: Feed) -> float:
    start = time.perf_counter()
    run(feed)
    return time.perf_counter() - start


def compare(name: str, source: Path, folder: Path) -> dict[str, Any]:
    with acl.graph.load(source) as model:
        samples, unseen = (SETS[name](model.inputs[0], held_out) for held_out in (False, True))
    exact = list(map(load_onnxruntime(str(source), 1), unseen))
    files, start = {"acl": folder / "acl.onnx"}, time.perf_counter()
    layers = quantize(source, samples, files["acl"]).layers
    row: dict[str, Any] = {"model": name, "seconds": time.perf_counter() - start, "files": {}}
    row["layers_in_float"] = f"{sum(layer.arithmetic == 'float' for layer in layers)} of {len(layers)}"
    if name == "minilm":
        for title, bits in ("acl, dynamic", 8), ("acl, 4 bits", 4):
            files[title] = folder / f"{bits}.onnx"
            quantize(source, None, files[title], weight_bits=bits)
    prepare_for_peer(source, folder / "prepared.onnx")
    for title, options in PEERS.items():
        if title != "defaults" or name == "minilm":
            files[f"ORT, {title}"] = path = folder / f"{title}.onnx"
            quantization.quantize_static(folder / "prepared.onnx", path, Reader(samples), **options)
    runs = {title: load_acl(str(path), 1) for title, path in {"float": source, **files}.items()}
    timings = interleave({title: partial(seconds, run, unseen[0]) for title, run in runs.items()}, 15)
    for title, path in files.items():
        results = {"acl": list(map(runs[title], unseen)), "ORT": list(map(load_onnxruntime(str(path), 1), unseen))}
        row["files"][title] = {
            "size": path.stat().st_size / source.stat().st_size,
            "snr": {engine: decibels(exact, outputs) for engine, outputs in results.items()},
            "cosine": min(least_cosine(exact, each) for each in results.values()) if name == "minilm" else None,
            "speed": timings["float"].median / timings[title].median,
        }
    return row


def margins(row: dict[str, Any]) -> np.ndarray:
    """For each output, our file on the engine that suits it less, over the peer's best file on its best engine."""
    theirs = [snr for title, file in row["files"].items() if "per channel" in title for snr in file["snr"].values()]
    return np.min(list(row["files"]["acl"]["snr"].values()), axis=0) - np.max(theirs, axis=0)


def print_tables(rows: list[dict[str, Any]]) -> None:
    lines = [
        [
            f"{row['model']}: {title}",
            f"{file['size']:.1%}",
            *(f"{statistics.mean(snr):.1f}" for snr in file["snr"].values()),
            "" if file["cosine"] is None else f"{file['cosine']:.4f}",
            f"{file['speed']:.2f}x",
        ]
        for row in rows
        for title, file in row["files"].items()
    ]
    print(
        markdown_table(["File", "Size", "dB on acl", "dB on ORT", "Least cosine", "Over F32 on acl"], lines), end="\n\n"
    )
    lines = [
        [row["model"], f"{gain.mean():+.1f}", f"{gain.min():+.1f}", row["layers_in_float"], f"{row['seconds']:.0f}"]
        for row, gain in zip(rows, map(margins, rows))
    ]
    lines.append(["**Mean**", f"**{statistics.mean(margins(row).mean() for row in rows):+.1f}**", "", "", ""])
    print(markdown_table(["Model", "dB over ORT's best", "On the worst output", "Layers in float", "Seconds"], lines))


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["*"], metavar="PATTERN")
    options, rows = parser.parse_args(), []
    names = matching(options.models, list(SETS), "model", parser)
    require_prepared([name for name in names if name not in MODELS], parser)
    logging.disable(logging.WARNING)
    for name in names:
        if source := MODELS[name].path if name in MODELS else prepared_path(name):
            with tempfile.TemporaryDirectory() as folder:
                rows.append(compare(name, source, Path(folder)))
        else:
            stderr.print(f"{name} is left out, since {MODELS[name].folder_variable} does not hold it.")
    save(new_document(rows), options.json)
    if rows:
        print_tables(rows)


if __name__ == "__main__":
    main()
