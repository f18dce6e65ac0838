"""`acl exec`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

import click

from ..compat.replacing import SEARCH_FOLDER


@click.command("exec", context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("arguments", nargs=-1, required=True, type=click.UNPROCESSED, metavar="SCRIPT [ARGUMENT]...")
def execute(arguments: Sequence[str]) -> None:
    """Run a Python program with acl in place of ONNX Runtime and LiteRT.

    The arguments are Python's own, and the exit status is the program's. Imports of onnxruntime, ai_edge_litert and
    tflite_runtime give acl's modules, also in the Python processes that the program starts.

    \b
    Examples:
      acl exec script.py photo.jpg
      acl exec -m piper -m voice.onnx -f hello.wav Hello
    """
    search_path = os.pathsep.join(filter(None, [SEARCH_FOLDER, os.environ.get("PYTHONPATH")]))
    os.execve(sys.executable, [sys.executable, *arguments], {**os.environ, "PYTHONPATH": search_path})
