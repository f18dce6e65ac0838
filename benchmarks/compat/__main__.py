"""Time published packages, unchanged and with their own settings, on acl and on the engine that they were written for.

python -m benchmarks.compat --quick --packages magika 'piper*'
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..cpu import report
from ..cpu.comparison import timed_result
from ..cpu.engines import ENGINES
from ..cpu.output import markdown_table, matching, new_document, new_parser, save, stderr
from ..cpu.workers import Worker, interleave
from .programs import PROGRAMS, TOLERANCE, difference
from .session import PackageSession


def compare(package: str, speech: np.ndarray, rounds: int) -> dict[str, Any]:
    peer = PROGRAMS[package].engine
    with Worker(peer, 0, PackageSession) as warming:  # downloads, and fills the file cache for both
        warming.call("start", package, speech)
    with Worker("acl", 0, PackageSession) as own, Worker(peer, 0, PackageSession) as theirs:
        workers = {"acl": own, peer: theirs}
        starts = {engine: worker.call("start", package, speech) for engine, worker in workers.items()}
        timings = interleave({engine: partial(worker.call, "time") for engine, worker in workers.items()}, rounds)
    return {
        engine: timed_result(timings[engine], difference(answers, starts[peer][1]), TOLERANCE) | {"start_s": seconds}
        for engine, (seconds, answers) in starts.items()
    }


def table(rows: list[dict[str, Any]]) -> str:
    lines = []
    for row in rows:
        peer = PROGRAMS[row["model"]].engine
        own, theirs = row["engines"]["acl"], row["engines"][peer]
        times = [report.cell(own), report.cell(theirs), report.ratio_cell(report.speedup(row))]
        starts = [f"{each['start_s']:.2f}" for each in (own, theirs)]
        lines.append([row["model"], ENGINES[peer].title, *times, *starts, f"{own['difference']:.1e}"])
    header = "Package", "Its engine", "acl, ms", "Own, ms", "Speed-up", "acl's start, s", "Own start, s", "Difference"
    return markdown_table(header, lines)


def main(arguments: list[str] | None = None) -> int:
    parser = new_parser(__doc__)
    parser.add_argument("--packages", nargs="+", default=["*"], metavar="PATTERN")
    parser.add_argument("--quick", action="store_true", help="3 rounds, not 11")
    options = parser.parse_args(arguments)
    packages = matching(options.packages, list(PROGRAMS), "package", parser)
    with tempfile.TemporaryDirectory() as folder, Worker("onnxruntime", 0, PackageSession) as speaker:
        speaker.call("write_speech", path := Path(folder, "speech.npy"))
        speech = np.load(path)

    rows = []
    for package in packages:
        rows.append({"model": package, "engines": compare(package, speech, 3 if options.quick else 11)})
        stderr.print(f"{package}: {report.ratio_cell(report.speedup(rows[-1]))}")
    save(new_document(rows), options.json)
    print(table(rows))
    print("\nA start is the import, the loading and the first job, once. † marks other answers than the engine's own.")
    return int(not all(row["engines"]["acl"]["agrees"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
