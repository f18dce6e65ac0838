"""`acl classify`."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from acl.core import ArgumentError, FileError, ShapeError
from acl.core.errors import printable
from acl.core.types import Array

from .. import inspection
from ..labels import MAX_LABEL_BYTES, fit_labels, parse_labels
from ..loading import load
from ..model import Model
from .files import read_bytes
from .models import load_options
from .preprocessing import describe_preprocessing, photo_changes, photo_options, usual_preprocessing, with_changes
from .terminal import format_shape, json_option, print_json, progress_bar, report_error, say

if TYPE_CHECKING:
    from ..photos import Preprocessing

DEFAULT_MODEL = "microsoft/resnet-50"


@click.command()
@click.argument("photos", nargs=-1, required=True, metavar="PHOTO...")
@click.option(
    "-m",
    "--model",
    "source",
    default=DEFAULT_MODEL,
    metavar="FILE",
    help="An ONNX or TFLite classifier, or a folder with a Hugging Face ResNet.",
)
@click.option("--labels", "label_file", metavar="FILE", help="Class names: lines of text, or a JSON list or map.")
@click.option("--top", type=click.IntRange(1), default=5, metavar="N", help="How many classes to print.")
@photo_options()
@load_options()
@json_option
def classify(
    photos: Sequence[str],
    source: str,
    label_file: str | None,
    top: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Name what photos show.

    The default model is downloaded once, and kept in Hugging Face's cache.

    \b
    Examples:
      acl classify cat.jpg
      acl classify --model mobilenet_v2.tflite photos/*.jpg
      acl classify --model resnet18.onnx --labels classes.txt --normalize imagenet --crop 0.875 cat.jpg
    """
    from ..photos import read_photo

    changes = photo_changes(options)
    labels = None if label_file is None else _read_labels(label_file)
    classifier = None  # opened for the first good photo, so that a mistyped name starts no download
    results: list[dict[str, Any]] = []
    with progress_bar("Classifying", wanted=as_json and len(photos) > 1) as update:
        for path in photos:
            try:
                photo = read_photo(path)
            except FileError as error:
                report_error(str(error))
                results.append({"photo": path, "error": str(error)})
                continue
            classifier = classifier or _Classifier(source, labels, changes, options)
            results.append({"photo": path, **classifier.classify(photo, top)})
            update(len(results), len(photos))
            if not as_json:
                _print_result(results[-1])
    summary = classifier.summary() if classifier else {}
    if as_json:
        print_json({**summary, "photos": results})
    elif classifier:
        say("{model} on {backend}; {preprocessing}".format_map(summary))
    if any("error" in result for result in results):
        raise click.exceptions.Exit(1)


class _Classifier:
    def __init__(
        self, source: str, labels: Sequence[str] | None, changes: dict[str, Any], options: dict[str, Any]
    ) -> None:
        self._model, self._own_labels, usual = _open(source, options)
        click.get_current_context().with_resource(self._model)
        self._preprocessing = with_changes(usual, changes)
        self._labels = labels
        self._is_warm = False

    def summary(self) -> dict[str, str]:
        return {
            "model": self._model.name,
            "backend": inspection.describe(self._model),
            "preprocessing": describe_preprocessing(self._preprocessing),
        }

    def classify(self, photo: Any, top: int) -> dict[str, Any]:
        batch = self._preprocessing.apply(photo, self._model.inputs[0])
        if not self._is_warm:  # the first run may plan, and touches all memory for the first time
            self._model.run(batch)
            self._is_warm = True
        start = time.perf_counter()
        outputs = self._model.run(batch)
        milliseconds = 1e3 * (time.perf_counter() - start)
        scores = _probabilities(_scores(self._model, outputs, len(batch)))
        labels = self._labels_for(scores.size)
        return {
            "milliseconds": milliseconds,
            "classes": [
                {"index": index, "label": labels[index] if labels else "", "probability": float(scores[index])}
                for index in np.argsort(-scores, kind="stable")[:top].tolist()
            ],
        }

    def _labels_for(self, classes: int) -> Sequence[str] | None:
        if self._labels is not None:
            return fit_labels(self._labels, classes)
        try:
            return self._own_labels and fit_labels(self._own_labels, classes)
        except ShapeError:  # the file's labels describe something else
            return None


def _open(source: str, options: dict[str, Any]) -> tuple[Model, Sequence[str] | None, Preprocessing]:
    if os.path.isdir(source) or (re.fullmatch(r"microsoft/resnet-\d+", source) and not os.path.exists(source)):
        from .. import zoo

        trained = zoo.pretrained(source, **options)
        return trained.model, trained.labels, trained.preprocessing
    model = load(source, **options)
    if len(model.inputs) != 1:
        raise ArgumentError(f"a classifier has one input, but this model has {len(model.inputs)}; try 'acl run'")
    return model, model.labels, usual_preprocessing(model, model.inputs[0])


def _read_labels(path: str) -> tuple[str, ...]:
    return parse_labels(read_bytes(path, "the labels", MAX_LABEL_BYTES + 1), f"'{printable(path)}'")


def _scores(model: Model, outputs: Sequence[Array], batch: int) -> Array:
    """The first image's row of the only output that holds real numbers."""
    real = [(spec, array) for spec, array in zip(model.outputs, outputs) if spec.quantization or spec.dtype.kind == "f"]
    if len(real) == 1:
        spec, array = real[0]
        if array.size and array.size % batch == 0 and array.size // batch in (1, *array.shape):
            values = spec.quantization.dequantize(array) if spec.quantization else array
            return np.asarray(values.reshape(batch, -1)[0], np.float64)
    shapes = ", ".join(format_shape(array.shape) for array in outputs)
    raise ShapeError(f"a classifier gives one row of scores, but this model gives {shapes}; try 'acl run'")


def _probabilities(scores: Array) -> Array:
    """Scores that all lie in 0..1 are probabilities already; any others are logits."""
    if not np.isfinite(scores).all():
        raise ArgumentError("the model's scores are not finite; check --normalize and --precision")
    if 0 <= scores.min() <= scores.max() <= 1:
        return scores
    logits = scores if scores.size > 1 else np.append(scores, 0)
    terms = np.exp(logits - logits.max())
    return np.asarray(terms / terms.sum())[: scores.size]


def _print_result(result: dict[str, Any]) -> None:
    say(f"{result['photo']}  ({result['milliseconds']:.1f} ms)")
    for entry in result["classes"]:
        name = f"{printable(entry['label'])} (class {entry['index']})" if entry["label"] else f"class {entry['index']}"
        say(f"  {entry['probability']:6.1%}  {name}")
