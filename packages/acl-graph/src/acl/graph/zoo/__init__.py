"""Well-known classifiers as Stream programs: on seeded weights, or trained from the Hugging Face Hub."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from acl.core import ArgumentError

from ..frontend import Stream
from .hub import DEFAULT_MODEL, Classifier, pretrained
from .mobilenet import mobilenet_v1, mobilenet_v2
from .resnet import resnet50
from .squeezenet import squeezenet

__all__ = ["DEFAULT_MODEL", "Classifier", "names", "pretrained", "untrained"]

_NETWORKS: dict[str, Callable[..., Stream]] = {
    "resnet50": resnet50,
    "mobilenet_v1": mobilenet_v1,
    "mobilenet_v1_qasymm8": partial(mobilenet_v1, quantized=True),
    "mobilenet_v2": mobilenet_v2,
    "squeezenet": squeezenet,
}


def names() -> list[str]:
    return list(_NETWORKS)


def untrained(name: str, *, batch: int | None = 1, size: int | None = 224, seed: int = 0) -> Stream:
    """A network on seeded random weights, for timing. It takes NHWC images; None leaves the batch or the size free."""
    if name not in _NETWORKS:
        raise ArgumentError(f"the zoo has no {name!r}; it has {', '.join(_NETWORKS)}")
    return _NETWORKS[name]((batch, size, size, 3), seed)
