"""Makes a `Model` of a file, or of a pickle."""

from __future__ import annotations

import contextlib
import copyreg
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from acl.core import ArgumentError, FileError, MissingFileError, ModelError
from acl.core.errors import printable

from .model import Model

if TYPE_CHECKING:  # a compiled file needs none of these
    from .compiled.container import Container
    from .outline import Outline
    from .resizing import Shapes

# Version 2 adds a signature, variables and fast math, and 3 chosen outputs. A model takes the lowest that holds it.
PICKLE_VERSION = 3

COMPILED_SIGNATURE = b"\x89ACL"
_DEFAULTS = {
    "target": "auto",
    "threads": None,
    "precision": "f32",
    "winograd": True,
    "fuse": True,
    "device": None,
    "fast_math": False,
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
    """Load an ONNX, TFLite or compiled model from a path or from bytes. Its content tells which it is.

    target: "auto", "neon" (or "cpu"), "cl", "gles", "reference", or a list in order of preference.
    threads: for the CPU; by default, all the cores that the process may use.
    precision: "f32", or "f16" for half storage with F32 sums.
    winograd, fuse: False turns off Winograd convolution, or the merging of layers.
    device: the first target's device, or a dict of devices by target.
    shapes: by input name, shapes to use in place of the file's. None in one leaves that size free.
    signature: which of a TFLite file's signatures to run, in place of its main graph.
    fast_math: True lets convolutions and dense layers multiply in F16 or BF16, where that is faster.
    outputs: the names of the tensors to give in place of the file's outputs. They may be inner ones.

    For a compiled file, an option that is left at its default is as it was saved, but for `target` and `device`.
    """
    options: dict[str, Any] = {
        "target": target,
        "threads": threads,
        "precision": precision,
        "winograd": winograd,
        "fuse": fuse,
        "device": device,
        "fast_math": fast_math,
    }
    if not isinstance(signature, str | None):
        raise ArgumentError(f"signature must be a name, not {type(signature).__name__}")
    choices = {"shapes": shapes, "signature": signature, "outputs": None if outputs is None else _output_names(outputs)}
    choices = {name: value for name, value in choices.items() if value is not None}
    if isinstance(source, bytes | bytearray | memoryview):
        return _from_bytes(bytes(source), None, options, choices)
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(f"a model is a path or bytes, not {type(source).__name__}")
    path = os.fsdecode(source)
    try:
        if is_compiled(path):
            return _from_compiled(_mapped(path), options, choices)
        return _from_bytes(_read(path), path, options, choices)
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
    from .options import Options
    from .sources import model_of

    model = model_of(kind, content, Options(**options))
    if model._variables and "variables" in content:
        model._variables.reset(
            [np.frombuffer(data, dtype).reshape(shape) for dtype, shape, data in content["variables"]]
        )
    return model


def _reduce(model: Model) -> tuple[Any, ...]:
    kind, content, options = model._stored()
    if kind != "stream":  # a compiled file has views
        external = {name: bytes(data) for name, data in content["external_data"].items()}
        content = {**content, "bytes": bytes(content["bytes"]), "external_data": external}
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


@contextlib.contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    try:
        with open(path, "rb") as file:
            yield file
    except ModelError:
        raise
    except FileNotFoundError:
        raise MissingFileError(f"there is no model file {printable(path)}") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise FileError(f"cannot read the model {printable(path)}: {reason}") from None


def _read(path: str) -> bytes:
    with _opened(path) as file:
        return file.read()


def is_compiled(path: str) -> bool:
    """A pipe can be read only once, so it is not looked at."""
    if not os.path.isfile(path):
        return False
    with _opened(path) as file:
        return file.read(len(COMPILED_SIGNATURE)) == COMPILED_SIGNATURE


def _mapped(path: str) -> Container:
    from .compiled.container import Container

    with _opened(path) as file:
        return Container.of_file(file)


def _from_bytes(content: bytes, path: str | None, options: dict[str, Any], choices: dict[str, Any]) -> Model:
    if content.startswith(COMPILED_SIGNATURE):
        from .compiled.container import Container

        return _from_compiled(Container.of_bytes(content), options, choices)
    from .options import Options
    from .sources import model_of_file

    return model_of_file({"name": "", "bytes": content, "external_data": {}, **choices}, Options(**options), path)


def _from_compiled(container: Container, options: dict[str, Any], choices: dict[str, Any]) -> Model:
    from .compiled_model import CompiledModel, open_compiled

    copyreg.pickle(CompiledModel, _reduce)
    changes = {
        name: value
        for name, value in options.items()
        if type(value) is not type(_DEFAULTS[name]) or value != _DEFAULTS[name]
    }
    return open_compiled(container, changes, choices)
