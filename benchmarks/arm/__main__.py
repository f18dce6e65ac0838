"""Count the instructions of one run under qemu, and estimate their cycles, beside the peers' aarch64 wheels.

`make bench-arm ARGS="--models 'mobilenet_v2*' --cpus cortex-a76"` builds what this needs, and runs it.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..cpu.latency import select_models
from ..cpu.models import Model, difference
from ..cpu.output import markdown_table, new_document, new_parser, save, stderr
from .cycles import MODEL, estimated_cycles, instruction_count, read_counts

# The part number and features in /proc/cpuinfo, by which XNNPACK picks its kernels.
CPUS = {"cortex-a76": ("0xd0b", "fp asimd atomics fphp asimdhp asimdrdm asimddp"), "cortex-a72": ("0xd08", "fp asimd")}
COMPILERS = ("gcc", "clang")
TITLES = {
    "gcc": "acl",
    "clang": "by clang",
    "gcc-f16": "acl, fast math",
    "clang-f16": "by clang",
    "onnxruntime": "ONNX Runtime",
    "ncnn": "ncnn",
    "ncnn-f16": "ncnn in F16",
    "litert": "LiteRT",
}
PEERS = {".onnx": ["onnxruntime", "ncnn"], ".tflite": ["litert"]}
IN_HALVES = ["gcc-f16", "clang-f16", "ncnn-f16"]
HALF_TOLERANCE = 2  # times ncnn's error in F16


def describe_processor(root: Path, cpu: str) -> None:
    part, features = CPUS[cpu]
    fields = {"processor": 0, "Features": features, "CPU implementer": "0x41", "CPU architecture": 8, "CPU part": part}
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc" / "cpuinfo").write_text("".join(f"{name}\t: {value}\n" for name, value in fields.items()) + "\n")


def count(python: Path, work: Path, cpu: str, model: Model, engine: str) -> tuple[dict[str, float], list[np.ndarray]]:
    """`work` holds the plugin, and acl as each compiler built it."""
    with tempfile.TemporaryDirectory() as name:
        source, results, blocks = (Path(name, file) for file in ("input.npy", "outputs.npz", "blocks"))
        np.save(source, model.photo())
        build = engine.removesuffix("-f16")
        settings = {
            "QEMU_CPU": cpu,
            "QEMU_PLUGIN": work / "count_blocks.so",
            "BLOCKS": blocks,
            "PYTHONPATH": work / build,
        }
        arguments = (
            engine.replace(build, "acl") if build in COMPILERS else engine,
            model.file_for(build),
            source,
            results,
        )
        subprocess.run([python, "-m", "benchmarks.arm.guest", *arguments], env=os.environ | settings, check=True)
        counts = read_counts(blocks)
        figures = {"instructions": instruction_count(counts), "cycles": estimated_cycles(counts)}
        return figures, list(np.load(results).values())


def table_line(row: dict[str, Any]) -> list[str]:
    engines = row["engines"]
    cells = {name: f"{each['cycles'] / 1e6:.1f} ({each['instructions'] / 1e6:.0f})" for name, each in engines.items()}
    least = min(each["cycles"] for name, each in engines.items() if name not in (*COMPILERS, *IN_HALVES))
    gains = [least / engines["gcc"]["cycles"]]
    if "gcc-f16" in engines:
        gains.append(engines["ncnn-f16"]["cycles"] / engines["gcc-f16"]["cycles"])
    return [
        f"{row['model']}, {row['cpu']}",
        *(cells.get(name, "") for name in TITLES),
        ", ".join(f"{gain:.2f}x" for gain in gains),
    ]


def main() -> int:
    parser = new_parser(__doc__)
    parser.add_argument("python", type=Path, help="the emulated interpreter")
    parser.add_argument("work", type=Path, help="the folder with the plugin and the builds")
    parser.add_argument("--models", nargs="+", default=["mobilenet_v2*"], metavar="PATTERN")
    parser.add_argument("--cpus", nargs="+", default=list(CPUS), choices=CPUS)
    options = parser.parse_args()
    models, rows, wrong = select_models(options.models, parser), [], []
    for cpu in options.cpus:
        describe_processor(options.python.parent / "root", cpu)
        for model in models:
            has_halves = "ncnn" in PEERS[model.suffix] and "fphp" in CPUS[cpu][1]
            engines = [*COMPILERS, *PEERS[model.suffix], *(IN_HALVES if has_halves else [])]
            with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:  # counts do not depend on the load
                results = dict(
                    zip(engines, pool.map(partial(count, options.python, options.work, cpu, model), engines))
                )
            errors = {name: difference(results[name][1], results[model.oracle][1]) for name in engines}
            limits = dict.fromkeys(COMPILERS, model.tolerance)
            if has_halves:
                limits |= {f"{name}-f16": HALF_TOLERANCE * errors["ncnn-f16"] for name in COMPILERS}
            wrong += [model.name for name, limit in limits.items() if not errors[name] <= limit]
            rows.append(
                {
                    "model": model.name,
                    "cpu": cpu,
                    "engines": {name: results[name][0] | {"error": errors[name]} for name in engines},
                }
            )
            stderr.print(*table_line(rows[-1]), sep="  ")
    save(new_document(rows), options.json)
    print(markdown_table(["M cycles (M instructions)", *TITLES.values(), "Speed-up"], map(table_line, rows)))
    print(f"\nThe counts are exact; the cycles are estimates for a {MODEL}. The speed-up is at the same precision.")
    for name in dict.fromkeys(wrong):
        stderr.print(f"{name}: acl's result is wrong")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
