"""Trained ResNets from the Hugging Face Hub, or from a folder with the same three files."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from acl.core import AclError, FileError, MissingFileError, ModelError, NotInstalledError, UnsupportedError
from acl.core.errors import printable

from ..frontend import InputLayer, SafetensorsAccessor, Stream
from ..model import Model
from .resnet import ResNetConfig, resnet

if TYPE_CHECKING:
    from ..photos import Preprocessing

DEFAULT_MODEL = "microsoft/resnet-50"

_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
_BICUBIC = 3  # Pillow's number, which the config uses
_SMALLEST_UNCROPPED_SIZE = 384
_MAX_BLOCKS = 1000


class Classifier(NamedTuple):
    """`model.run(preprocessing.apply(photo, model.inputs[0]))` gives a probability for each of `labels`."""

    model: Model
    labels: tuple[str, ...]
    preprocessing: Preprocessing


def pretrained(
    name: str | os.PathLike[str] = DEFAULT_MODEL,
    target: str | Sequence[str] = "auto",
    *,
    batch: int | None = 1,
    **options: Any,
) -> Classifier:
    """A ResNet in the format of Hugging Face's transformers, by its name on the Hub or from a folder.

    The files are downloaded once, into huggingface_hub's cache. The options are those of `load`.
    """
    from ..photos import Preprocessing

    config_path, photo_path, weights_path = (_fetch(name, file) for file in _FILES)
    config, photo = _read_json(config_path), _read_json(photo_path)
    if config.get("model_type") != "resnet":
        raise UnsupportedError(f"{name} is a {config.get('model_type')!r} model, not a ResNet; export it to ONNX")

    def weights(key: str) -> SafetensorsAccessor:
        return SafetensorsAccessor(weights_path, key, axes=(0, 2, 3, 1) if key.endswith("convolution.weight") else None)

    try:
        labels = tuple(str(config["id2label"][str(index)]) for index in range(len(config["id2label"])))
        size = photo["size"]["shortest_edge"] if isinstance(photo["size"], dict) else photo["size"]
        normalizes = photo.get("do_normalize", True)
        preprocessing = Preprocessing(
            mean=tuple(photo["image_mean"]) if normalizes else None,
            std=tuple(photo["image_std"]) if normalizes else None,
            crop=photo.get("crop_pct", 0.875) if size < _SMALLEST_UNCROPPED_SIZE else None,
            bicubic=photo.get("resample") == _BICUBIC,
        )
        shape = ResNetConfig(
            **{field.name: config[field.name] for field in fields(ResNetConfig) if field.name in config}
        )
        if shape.layer_type not in ("basic", "bottleneck") or sum(map(abs, shape.depths)) > _MAX_BLOCKS:
            raise ValueError(f"{shape.depths} blocks of type {shape.layer_type}")
        net = Stream(os.fspath(name), labels=labels) << InputLayer((batch, size, size, config.get("num_channels", 3)))
        resnet(net, weights, shape, len(labels))
    except AclError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise ModelError(f"the configuration of {name} is incomplete or wrong: {printable(repr(error))}") from None
    return Classifier(net.finalize(target, **options), labels, preprocessing)


def _fetch(name: str | os.PathLike[str], file: str) -> Path:
    if not isinstance(name, str) or os.path.isdir(name):
        if not Path(name, file).is_file():
            raise MissingFileError(f"the folder {name} has no {file}; it needs {', '.join(_FILES)}")
        return Path(name, file)
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ImportError:
        raise NotInstalledError(f"downloading {name} needs huggingface_hub: pip install huggingface_hub") from None
    try:
        cached = try_to_load_from_cache(name, file)
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))
    except Exception as error:  # its HTTP client's errors share no base with its own
        reason = printable(str(error).strip().partition("\n")[0] or type(error).__name__)
        raise FileError(
            f"could not get {file} of {name} from the Hugging Face Hub ({reason}). Without a connection, pass a local "
            f"model: 'acl classify --model FILE', or zoo.pretrained(FOLDER) for a folder with {', '.join(_FILES)}"
        ) from None


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, RecursionError, ValueError) as error:
        raise FileError(f"cannot read {path}: {error}") from None
    if not isinstance(content, dict):
        raise FileError(f"{path} holds no JSON object")
    return content
