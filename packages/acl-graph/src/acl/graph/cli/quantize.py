"""`acl quantize`."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from ..loading import load
from .files import refuse_overwriting
from .preprocessing import PhotoReader, photo_changes, photo_options
from .samples import read_samples, sample_files
from .terminal import format_number, json_option, print_json, print_table, progress_bar, say, shorten

if TYPE_CHECKING:
    from ..quantize import Report


@click.command()
@click.argument("source", metavar="MODEL")
@click.argument("paths", nargs=-1, metavar="[SAMPLES]...")
@click.option("-o", "--output", metavar="FILE", show_default="MODEL's name, with _int8 or _int4", help="The new file.")
@click.option("--weight-bits", type=click.Choice([8, 4]), default=8, help="With 4, the arithmetic stays float.")
@click.option(
    "--float-share",
    type=click.FloatRange(0, 1),
    default=0.25,
    metavar="SHARE",
    help="The most of the work that may stay in float, for the layers that suffer most.",
)
@click.option("--keep-float", multiple=True, metavar="LAYER", help="A layer to leave as it is.")
@click.option("--limit", type=click.IntRange(1), default=100, metavar="N", help="The most samples to use.")
@photo_options()
@json_option
def quantize(source: str, paths: Sequence[str], output: str | None, limit: int, as_json: bool, **options: Any) -> None:
    """Write an 8-bit ONNX model, and report its noise.

    SAMPLES are typical inputs: photos, .npy or .npz files, or folders of them. An array may hold many along its first
    axis. Without any, dense layers find their ranges in each run.

    \b
    Examples:
      acl quantize resnet50.onnx photos/ --normalize imagenet --crop 0.875
      acl quantize encoder.onnx sentences.npz -o encoder_int8.onnx
      acl quantize decoder.onnx --weight-bits 4
    """
    from ..quantize import quantize as quantize_model

    changes = photo_changes(options)
    output = output or f"{os.path.splitext(source)[0]}_int{options['weight_bits']}.onnx"
    with load(source) as model:
        files, reader = sample_files(paths), PhotoReader(model, changes)
        refuse_overwriting(output, model, source, files)
        samples = read_samples(model, files, reader, limit)
        reader.refuse_unused_options()
    with progress_bar("Quantizing") as update:
        report = quantize_model(source, samples or None, output, progress=lambda done: update(done, 1), **options)
    preprocessing = "; ".join(reader.used.values()) or None
    if as_json:
        print_json(
            {"file": output, "samples": len(samples), "preprocessing": preprocessing} | dataclasses.asdict(report)
        )
        return
    _print_report(report)
    basis = f"{len(samples) or 'no'} sample(s)" + (f" ({preprocessing})" if preprocessing else "")
    share = report.output_bytes / report.source_bytes
    say(f"wrote {output}: {report.output_bytes / 1e6:.3g} MB, {share:.0%} of the source, from {basis}")


def _print_report(report: Report) -> None:
    print_table(
        ["Layer", "Operator", "Arithmetic", ">Bits", ">Weights, dB", ">Result, dB"],
        (
            [
                shorten(layer.name),
                layer.op,
                layer.arithmetic,
                str(layer.weight_bits),
                format_number(layer.weight_snr, ".1f"),
                format_number(layer.snr, ".1f"),
            ]
            for layer in report.layers
        ),
    )
    if report.outputs:
        say()
        print_table(["Output", ">Signal to noise, dB"], ([name, f"{snr:.1f}"] for name, snr in report.outputs.items()))
