"""What the commands print. Results go to standard output; progress and errors go to standard error.

Names come from files, so all text passes through `printable`, and none is read as markup.
"""

from __future__ import annotations

import contextlib
import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import click

from acl.core.errors import printable

_LONGEST_MESSAGE = 20_000
_LONGEST_NAME = 44
_UNLIMITED_WIDTH = 10_000

json_option = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")


def say(text: str = "") -> None:
    click.echo(printable(text, _LONGEST_MESSAGE))


def report_error(message: str) -> None:
    lines = (printable(line, _LONGEST_MESSAGE) for line in message.split("\n"))  # a driver's log has several
    click.echo("Error: " + "\n".join(lines), err=True)


def print_json(document: Any) -> None:
    click.echo(json.dumps(_finite(document), indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], widest: int = _UNLIMITED_WIDTH) -> None:
    """A heading that starts with ">" aligns its column to the right. The others wrap where they must."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [
        Column(Text(name[1:]), justify="right", no_wrap=True)
        if name[:1] == ">"
        else Column(Text(name), overflow="fold")
        for name in headings
    ]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=min(Console().width, widest) if sys.stdout.isatty() else widest).print(table)


@contextlib.contextmanager
def progress_bar(title: str, *, wanted: bool = True) -> Iterator[Callable[[float, float], None]]:
    """Gives `update(done, total)`. The bar is drawn only within that call, so no thread disturbs a measurement."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as bar:
        task, drawn = bar.add_task(title, total=None), -math.inf

        def update(done: float, total: float) -> None:
            nonlocal drawn
            if time.monotonic() > drawn + 0.2:
                bar.update(task, completed=done, total=total, refresh=True)
                drawn = time.monotonic()

        yield update


def format_shape(shape: Sequence[int | None] | None) -> str:
    if shape is None:
        return "any shape"
    return "x".join("?" if size is None else str(size) for size in shape) or "scalar"


def format_number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def shorten(name: str) -> str:
    """TFLite's converter joins the names of fused layers with ";", and a name's end tells layers apart best."""
    name = name.partition(";")[0] or name
    return name if len(name) <= _LONGEST_NAME else "..." + name[3 - _LONGEST_NAME :]


def _finite(item: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(item, dict):
        return {key: _finite(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [_finite(value) for value in item]
    return None if isinstance(item, float) and not math.isfinite(item) else item
