"""The table and the chart of a saved `latency`, `transformers` or `streams` run.

python -m benchmarks.cpu.report build/bench/latency.json --chart docs/cpu-speed.svg
"""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

from .engines import ENGINES
from .output import FORMAT_VERSION, markdown_table

Row = dict[str, Any]


def fastest_peer(row: Row) -> str | None:
    """A peer whose outputs are off still counts, so that a tolerance never flatters acl."""
    times = {e: result["median_ms"] for e, result in row["engines"].items() if e != "acl" and "median_ms" in result}
    return min(times, key=times.get, default=None)


def speedup(row: Row) -> float | None:
    peer, ours = fastest_peer(row), row["engines"].get("acl", {})
    return row["engines"][peer]["median_ms"] / ours["median_ms"] if peer and "median_ms" in ours else None


def cell(result: dict[str, Any] | None) -> str:
    if result is None:
        return ""
    if "failure" in result:
        return "failed"
    milliseconds = result["median_ms"]
    digits = 1 if milliseconds >= 10 else 2 if milliseconds >= 1 else 3
    return f"{milliseconds:.{digits}f} ±{result['spread'] * 50:.0f}%" + ("" if result["agrees"] else " †")


def ratio_cell(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def thread_label(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def progress_line(row: Row) -> str:
    parts = [f"{engine} {result.get('failure') or cell(result)}" for engine, result in row["engines"].items()]
    return f"{row['model']}, {thread_label(row['threads'])}: {', '.join(parts)}  {ratio_cell(speedup(row))}"


def by_threads(document: dict[str, Any]) -> dict[int, list[Row]]:
    groups: dict[int, list[Row]] = {}
    for row in document["results"]:
        groups.setdefault(row["threads"], []).append(row)
    return groups


def markdown(document: dict[str, Any]) -> str:
    machine = document["machine"]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    parts = [f"{machine['cpu']} ({machine['architecture']}, {machine['cores']} CPUs); {versions}."]
    for threads, rows in by_threads(document).items():
        engines = [engine for engine in ENGINES if any(engine in row["engines"] for row in rows)]
        lines = [[r["model"], *(cell(r["engines"].get(e)) for e in engines), ratio_cell(speedup(r))] for r in rows]
        if ratios := [ratio for row in rows if (ratio := speedup(row))]:
            mean = ratio_cell(statistics.geometric_mean(ratios))
            lines.append([f"**Geometric mean of {len(ratios)}**", *[""] * len(engines), f"**{mean}**"])
            lines.append(["Lowest", *[""] * len(engines), ratio_cell(min(ratios))])
        header = [f"ms, {thread_label(threads)}", *(ENGINES[engine].title for engine in engines), "Speed-up"]
        parts.append(markdown_table(header, lines))
    if len(by_threads(document)) > 1 and (ratios := [ratio for row in document["results"] if (ratio := speedup(row))]):
        mean, lowest = ratio_cell(statistics.geometric_mean(ratios)), ratio_cell(min(ratios))
        parts.append(f"Over all thread counts the geometric mean is {mean}, and the lowest {lowest}.")
    parts.append(
        "Medians of interleaved rounds, ± half their interquartile range. "
        "The speed-up is the fastest peer's time over acl's."
    )
    off = {
        f"{ENGINES[engine].title} on {row['model']} ({result['difference']:.2g})": None
        for row in document["results"]
        for engine, result in row["engines"].items()
        if result.get("agrees") is False
    }
    if off:
        parts.append(f"† Outputs beyond the tolerance from ONNX Runtime's or LiteRT's: {', '.join(off)}.")
    return "\n\n".join(parts)


def draw_chart(document: dict[str, Any], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    groups = by_threads(document)
    names = list(dict.fromkeys(row["model"] for row in document["results"]))
    figure = Figure(figsize=(8, 1.2 + 0.2 * len(names) * len(groups)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(groups)
    for index, (threads, rows) in enumerate(groups.items()):
        rows = [row for row in rows if speedup(row)]
        positions = [names.index(row["model"]) - 0.4 + (index + 0.5) * height for row in rows]
        bars = axes.barh(positions, [speedup(row) for row in rows], height, label=thread_label(threads))
        labels = [f"{speedup(row):.2f}x {ENGINES[fastest_peer(row)].title}" for row in rows]
        axes.bar_label(bars, labels, padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.margins(x=0.25)
    axes.set_xlabel(f"acl's speed over the fastest peer's ({document['machine']['cpu']})")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=len(groups), frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "acl"}):  # small, and the same each time
        figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    options = parser.parse_args()
    saved = json.loads(options.json.read_text())
    if saved.get("format_version") != FORMAT_VERSION:
        parser.error(f"{options.json} is not a latency run in format {FORMAT_VERSION}")
    print(markdown(saved))
    if options.chart:
        draw_chart(saved, options.chart)
