"""Streams, which collect layers and hints with `<<`."""

from __future__ import annotations

import copy
import enum
from collections.abc import Sequence
from typing import Any, Self

from acl.core import ArgumentError, ConvolutionMethod, DataLayout, StateError

from ..model import Model
from ..options import Options
from ..registry import canonical
from .base import Branch, Layer
from .layers import InputLayer, Join, OutputLayer
from .network import Entry, Network, model_of


class Default(enum.Enum):
    """Ends a hint, so that the layers after it follow `finalize`'s target, or the back end's choice of method."""

    TARGET = "target"
    METHOD = "method"


class _Chain(Branch):
    def __init__(self, entries: dict[str, Entry], parent: _Chain | None = None) -> None:
        self._entries = entries  # shared by a stream and all its sub-streams
        self._end: str | None = parent._end if parent else None
        self._target: str | None = parent._target if parent else None
        self._method: ConvolutionMethod | None = parent._method if parent else None

    def __lshift__(self, item: Layer | str | ConvolutionMethod | Default) -> Self:
        if isinstance(item, Layer):
            self._add(copy.copy(item))
        elif isinstance(item, str):
            self._target = canonical(item)
        elif isinstance(item, ConvolutionMethod):
            self._method = item
        elif item is Default.TARGET:
            self._target = None
        elif item is Default.METHOD:
            self._method = None
        else:
            raise ArgumentError(f"a stream takes layers of acl.graph.frontend, targets and methods, not {item!r}")
        return self

    def _add(self, layer: Layer) -> None:
        if layer.name in self._entries:
            raise ArgumentError(f"the stream already has a layer named {layer.name!r}")
        if isinstance(layer, InputLayer):
            inputs, layout = [], DataLayout.of(layer.layout)
        else:
            inputs = self._ends(layer.branches if isinstance(layer, Join) else [self], type(layer).__name__)
            layout = DataLayout(self._entries[inputs[0]]["layout"])
        if isinstance(layer, Join):
            layer.branches = ()
        layer.name = layer.name or self._free_name(type(layer).__name__.removesuffix("Layer").lower())
        self._entries[layer.name] = Entry(
            layer=layer,
            inputs=inputs,
            layout=layout.value,
            target=self._target,
            method=self._method.value if self._method else None,
        )
        if not isinstance(layer, OutputLayer):
            self._end = layer.name

    def _ends(self, branches: Sequence[Branch], kind: str) -> list[str]:
        own = [chain for chain in branches if isinstance(chain, _Chain) and chain._entries is self._entries]
        if not own or len(own) < len(branches):
            raise ArgumentError(f"{kind} joins sub-streams of the stream that it is added to")
        ends = [branch._end for branch in own if branch._end is not None]
        if len(ends) < len(branches):
            raise StateError(f"{kind} has nothing to read: a stream begins with an InputLayer")
        return ends

    def _free_name(self, stem: str) -> str:
        name, number = stem, 0
        while name in self._entries:
            number += 1
            name = f"{stem}_{number}"
        return name


class Stream(_Chain):
    """`Stream("net") << Target.NEON << InputLayer(...) << ... << OutputLayer()`, and then `finalize()`.

    A target (a `Target`, or any back end's name) or a `ConvolutionMethod` holds for the layers after it.
    """

    def __init__(self, name: str = "stream", *, labels: Sequence[str] | None = None) -> None:
        super().__init__({})
        self.name = name
        self.labels = None if labels is None else tuple(labels)

    def finalize(self, target: str | Sequence[str] = "auto", **options: Any) -> Model:
        """Read the weights and make a model. It takes `load`'s options; `target` is for layers without a hint."""
        network = Network(name=self.name, labels=self.labels, entries=list(self._entries.values()))
        return model_of(network, Options(target=target, **options))


class SubStream(_Chain):
    """A branch from the present end of `parent`. It starts with the parent's hints, and keeps its own to itself."""

    def __init__(self, parent: Stream | SubStream) -> None:
        if not isinstance(parent, _Chain):
            raise ArgumentError(f"a sub-stream branches from a stream, not from {type(parent).__name__}")
        super().__init__(parent._entries, parent)
