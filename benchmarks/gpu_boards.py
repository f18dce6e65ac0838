"""Compiles models' shaders for boards' GPUs with Mesa's own compilers: python -m benchmarks.gpu_boards --help

Nothing runs on a GPU, so the figures are the compilers' estimates. Needs qemu-user; see scripts/board_python.sh.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from rich.console import Console
from rich.table import Table

import acl.graph
from acl.core.gpu import Device, Launch, Limits
from acl.gles import source
from acl.gles.blocks import to_pack
from acl.gles.context import traits_of

BOARDS = {"g52": ("panfrost", "7212"), "g57": ("panfrost", "9093"), "pi4": ("v3d", "")}  # with Mesa's PAN_GPU_ID
FIGURES = "cycles", "threads", "spills", "fills"
TILE_CONSTANTS = "TM", "TN", "KS", "TH", "TW", "TILE", "SAMPLES_WEIGHTS", "HALF_PRODUCTS"


class Compiler:
    """One board's driver, in an emulated process."""

    def __init__(self, board: str) -> None:
        driver, gpu_id = BOARDS[board]
        here = Path(__file__).resolve()
        command = [here.parents[1] / "scripts" / "board_python.sh", driver, here.with_name("gpu_boards_guest.py")]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | {"PAN_GPU_ID": gpu_id}, text=True
        )
        device = self._answer()
        self.renderer: str = device["renderer"]
        self.limits = Limits(**device["limits"], **traits_of(self.renderer, is_software=False))
        self._known: dict[str, dict[str, float]] = {}

    def figures(self, launch: Launch) -> dict[str, float]:
        """Of one pass over the shader, with each loop's body counted once. A VideoCore's cycle is an instruction."""
        text = source.specialise(launch, to_pack(launch, self.limits.buffers), is_split=launch.is_cut)
        if text not in self._known:
            print(json.dumps(text), file=self._process.stdin, flush=True)
            *_, line = (message for message in self._answer() if "spills:fills" in message)
            [(spills, fills)] = re.findall(r"(\d+):(\d+) spills:fills", line)
            [cycles] = re.findall(r"([\d.]+) (?:cycles|inst-and-stalls)", line)
            [threads] = re.findall(r"(\d+) threads", line)
            self._known[text] = dict(zip(FIGURES, map(float, (cycles, threads, spills, fills))))
        return self._known[text]

    def close(self) -> None:
        self._process.communicate()

    def _answer(self) -> Any:
        assert self._process.stdout is not None
        if not (line := self._process.stdout.readline()):
            raise SystemExit(f"the board's driver ended with status {self._process.wait()}")
        return json.loads(line)


class Listener(Device):
    """A device that only lists what it is asked to prepare."""

    def __init__(self, name: str, limits: Limits) -> None:
        super().__init__(name, f"{name}, never tuned", limits)
        self.launches: list[Launch] = []

    def prepare(self, launches: Sequence[Launch]) -> list[Any]:
        self.launches += launches
        return [mock.Mock() for _ in launches]

    def new_buffer(self, nbytes: int) -> Any:
        return mock.Mock()

    def follow(self, *families_and_sizes: Any) -> Callable[[], None]:
        return lambda: None

    def _ignore(self, *arguments: Any) -> Any: ...

    write = read = submit = finish = time = _ignore


def launches_of(path: Path, compiler: Compiler, **options: Any) -> list[Launch]:
    device = Listener(compiler.renderer, compiler.limits)
    with (
        mock.patch("acl.gles.backend.open_device", return_value=device),
        acl.graph.load(path, "gles", **options) as model,
    ):
        model.run([np.zeros(each.shape, each.dtype) for each in model.inputs])
    return device.launches


def tile_of(launch: Launch) -> str:
    return " ".join(f"{name}={launch.constants[name]}" for name in TILE_CONSTANTS if name in launch.constants)


def table(rows: list[dict[str, Any]]) -> Table:
    groups: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
    for row in rows:
        groups.setdefault((row["board"], row["kernel"], row["tile"]), []).append(row)
    shown = Table("board", "kernel", "tile", "launches", *FIGURES, title="The compilers' estimates; no board was timed")
    for key, group in sorted(groups.items()):
        ends = [sorted({pick(row[name] for row in group) for pick in (min, max)}) for name in FIGURES]
        shown.add_row(*key, str(len(group)), *(" to ".join(f"{end:.0f}" for end in pair) for pair in ends))
    return shown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="files whose inputs have fixed shapes")
    parser.add_argument("--boards", nargs="+", choices=BOARDS, default=list(BOARDS))
    parser.add_argument("--kernels", default="", help="compile only those whose name has this pattern")
    parser.add_argument("--precision", choices=["f32", "f16"], default="f32")
    parser.add_argument("--fast-math", action="store_true")
    parser.add_argument("--json", type=Path, help="where to write each launch's figures")
    options = parser.parse_args()

    rows = []
    for board in options.boards:
        compiler = Compiler(board)
        for path in options.models:
            for launch in launches_of(path, compiler, precision=options.precision, fast_math=options.fast_math):
                if re.search(options.kernels, launch.kernel):
                    row = {"board": compiler.renderer, "model": path.stem, "kernel": launch.kernel}
                    rows.append({**row, "tile": tile_of(launch), **compiler.figures(launch)})
        compiler.close()
    if options.json:
        options.json.write_text(json.dumps(rows))
    Console(width=130).print(table(rows))


if __name__ == "__main__":
    main()
