"""Makes a `Model` of a file, or of a pickle."""

from __future__ import annotations

import copyreg
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from acl.core import ArgumentError, FileError, MissingFileError, ModelError, ShapeError
from acl.core.errors import printable

from .model import Model, Source
from .options import Options
from .outline import Outline
from .resizing import Shapes, with_input_shapes

# Version 2 adds a signature, variables and fast math, and 3 chosen outputs. A model takes the lowest that holds it.
PICKLE_VERSION = 3

_FOREIGN_SIGNATURES = {
    b"PK\x03\x04": "a zip archive, such as a PyTorch, Keras or .npz file",
    b"\x89HDF": "an HDF5 file, such as Keras writes",
    b"\x1f\x8b": "a gzip archive",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"\x93NUMPY": "a NumPy array",
    b"GGUF": "a GGUF file",
    b"version https://git-lfs": "a Git LFS pointer: fetch the real file with 'git lfs pull'",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
}


def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    target: str | Sequence[str] = "auto",
    *,
    threads: int | None = None,
    precision: str = "f32",
    winograd: bool = True,
    fuse: bool = True,
    device: Any = None,
    shapes: Shapes | None = None,
    signature: str | None = None,
    fast_math: bool = False,
    outputs: Sequence[str] | None = None,
) -> Model:
    """Load an ONNX or TFLite model from a path or from bytes. Its content tells which it is.

    target: "auto", "neon" (or "cpu"), "cl", "gles", "reference", or a list in order of preference.
    threads: for the CPU; by default, all the cores that the process may use.
    precision: "f32", or "f16" for half storage with F32 sums.
    winograd, fuse: False turns off Winograd convolution, or the merging of layers.
    device: the first target's device, or a dict of devices by target.
    shapes: by input name, shapes to use in place of the file's. None in one leaves that size free.
    signature: which of a TFLite file's signatures to run, in place of its main graph.
    fast_math: True lets a CPU that has BF16 products use them for convolutions and dense layers.
    outputs: the names of the tensors to give in place of the file's outputs. They may be inner ones.
    """
    options = Options(
        target=target,
        threads=threads,
        precision=precision,
        winograd=winograd,
        fuse=fuse,
        device=device,
        fast_math=fast_math,
    )
    outputs = None if outputs is None else _output_names(outputs)
    if isinstance(source, bytes | bytearray | memoryview):
        return _from_bytes(bytes(source), options, shapes, signature, outputs)
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(f"a model is a path or bytes, not {type(source).__name__}")
    path = os.fsdecode(source)
    content = _read(path)
    folder, file_name = os.path.split(path if os.path.isabs(path) else os.path.join(os.getcwd(), path))
    try:
        name = os.path.splitext(file_name)[0]
        return _from_bytes(content, options, shapes, signature, outputs, name, folder, file_name)
    except ModelError as error:
        raise ModelError(f"{printable(path)}: {error}") from error.__cause__


def outline_of(path: str, signature: str | None) -> Outline:
    """Of a file that has turned out to be ONNX or TFLite."""
    content = _read(path)
    if content[4:8] == b"TFL3":
        from .importers.tflite import outline_tflite

        return outline_tflite(content, signature)
    from .importers.onnx import outline_onnx

    folder, file_name = os.path.split(os.path.abspath(path))
    return outline_onnx(content, folder, file_name=file_name)


def restore(version: int, kind: str, content: Any, options: Mapping[str, Any]) -> Model:
    """Pickles name this function, so it stays here, and goes on reading each version."""
    if version not in (1, 2, PICKLE_VERSION) or kind not in ("file", "resized file", "stream"):
        raise ModelError(f"this pickled model has format {version} ({kind}); this acl reads formats 1 to 3")
    if kind == "stream":
        from .frontend.network import model_of

        return model_of(content, Options(**options))
    shapes = content["shapes"] if kind == "resized file" else None
    model = _from_bytes(
        content["bytes"],
        Options(**options),
        shapes,
        content.get("signature"),
        content.get("outputs"),
        content["name"],
        external=content["external_data"],
    )
    if model._variables and "variables" in content:
        model._variables.reset(
            [np.frombuffer(data, dtype).reshape(shape) for dtype, shape, data in content["variables"]]
        )
    return model


def _reduce(model: Model) -> tuple[Any, ...]:
    kind, content, options = model._stored()
    if variables := model._variables:
        content = {**content, "variables": [(each.dtype.str, each.shape, each.tobytes()) for each in variables.current]}
    if not options["fast_math"]:
        del options["fast_math"]
    held = {*options, *(() if kind == "stream" else content)}
    version = 3 if "outputs" in held else 2 if held & {"fast_math", "signature", "variables"} else 1
    return restore, (version, kind, content, options)


copyreg.pickle(Model, _reduce)


def _output_names(outputs: object) -> tuple[str, ...]:
    if not (isinstance(outputs, list | tuple) and outputs and all(isinstance(name, str) for name in outputs)):
        raise ArgumentError(f"outputs must be a list of one or more tensor names, not {outputs!r}")
    if len(set(outputs)) < len(outputs):
        raise ArgumentError(f"outputs names a tensor twice: {outputs!r}")
    return tuple(outputs)


def _read(path: str) -> bytes:
    shown = printable(path)
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        raise MissingFileError(f"there is no model file {shown}") from None
    except (OSError, ValueError) as error:
        raise FileError(f"cannot read the model {shown}: {getattr(error, 'strerror', None) or error}") from None


def _from_bytes(
    content: bytes,
    options: Options,
    shapes: Shapes | None,
    signature: str | None,
    outputs: Sequence[str] | None,
    name: str = "",
    folder: str | None = None,
    file_name: str = "",
    external: Mapping[str, bytes] | None = None,
) -> Model:
    if not isinstance(signature, str | None):
        raise ArgumentError(f"signature must be a name, not {type(signature).__name__}")
    if content[4:8] == b"TFL3":
        from .importers.tflite import import_tflite

        graph = import_tflite(content, signature, outputs)
    else:
        _refuse_foreign(content)
        if signature is not None:
            raise ArgumentError("only a TFLite model has signatures")
        from .importers.onnx import import_onnx

        graph = import_onnx(content, folder, file_name=file_name, external=external, outputs=outputs)
    graph = replace(graph, name=name or graph.name)
    stored = {"name": graph.name, "bytes": content, "external_data": dict(graph.metadata.get("external_data", {}))}
    if signature is not None:
        stored["signature"] = signature
    if outputs is not None:
        stored["outputs"] = outputs
    if shapes is None:
        return Model(graph, options, Source("file", stored))
    graph = with_input_shapes(graph, shapes)
    given = {spec.name: spec.shape for spec in graph.inputs if spec.name in shapes}
    try:
        model = Model(graph, options, Source("resized file", {**stored, "shapes": given}))
    except ShapeError as error:
        listed = ", ".join(f"'{printable(name)}' of shape {shape}" for name, shape in given.items())
        raise ShapeError(f"the model cannot take input {listed}: {error}") from None
    model._state_output_shapes()
    return model


def _refuse_foreign(content: bytes) -> None:
    if not content:
        raise ModelError("the model is empty")
    for signature, description in _FOREIGN_SIGNATURES.items():
        if content.startswith(signature):
            raise ModelError(f"this is no ONNX or TFLite model, but {description}")
