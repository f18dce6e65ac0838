"""The group of commands, and what turns an error into one message."""

from __future__ import annotations

import io
import sys
from typing import Any

import click

from acl.core import AclError

from .. import __version__
from .bench import bench
from .classify import classify
from .compare import compare
from .compile import compile_model
from .devices import devices, tune
from .execute import execute
from .inspect import inspect
from .profile import profile
from .quantize import quantize
from .run import run
from .terminal import report_error


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a label may not fit the locale
        try:
            return super().invoke(ctx)
        except AclError as error:
            report_error(str(error))
        except MemoryError as error:
            report_error(f"there is not enough memory: {error}")
        ctx.exit(1)


@click.group(
    cls=_Commands,
    commands=[classify, run, execute, compile_model, quantize, bench, profile, inspect, compare, devices, tune],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120, "show_default": True},
)
@click.version_option(__version__, prog_name="acl", message="%(prog)s %(version)s")
def main() -> None:
    """Run ONNX and TFLite models on the CPU, OpenCL or OpenGL ES.

    \b
    Examples:
      acl classify cat.jpg
      acl run model.tflite input.npy -o outputs.npz
      acl bench mobilenet_v1 --threads 2
      acl profile --help
    """
