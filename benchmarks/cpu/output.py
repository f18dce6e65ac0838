"""What the benchmarks share in printing and saving their figures."""

import argparse
import datetime
import fnmatch
import json
import os
import platform
import subprocess
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from rich.console import Console

from .engines import ENGINES

FORMAT_VERSION = 1
stderr = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def new_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the figures here")
    return parser


def matching(patterns: list[str], names: list[str], kind: str, parser: argparse.ArgumentParser) -> list[str]:
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            parser.error(f"no {kind} matches {pattern!r}; there are {', '.join(names)}")
    return [name for name in names if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)]


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column is aligned left, the figures right."""
    table = [list(header), *map(list, rows)]
    widths = [max(3, *map(len, column)) for column in zip(*table)]
    table.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    padded = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in table)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def describe_machine() -> dict[str, Any]:
    listing = subprocess.run(["lscpu"], capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"}).stdout
    fields = dict(line.strip().split(":", 1) for line in listing.splitlines() if ":" in line)
    installed = {distribution.name.replace("_", "-"): distribution.version for distribution in metadata.distributions()}
    return {
        "cpu": fields.get("Model name", "unknown").strip(),
        "architecture": platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "python": platform.python_version(),
        "date": datetime.date.today().isoformat(),
        "versions": {e.title: installed[e.distribution] for e in ENGINES.values() if e.distribution in installed},
    }


def new_document(results: Any) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "machine": describe_machine(), "results": results}


def save(document: dict[str, Any], path: Path | None) -> None:
    if path is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(document, indent=1) + "\n")
