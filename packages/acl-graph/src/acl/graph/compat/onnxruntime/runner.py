"""A `Model` that is loaded, fed and asked by ONNX Runtime's rules."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acl.core import AclError

from ...graph import is_tensor
from ...loading import load
from ...model import Model
from ...planning.inputs import checked_inputs
from .capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidProtobuf
from .descriptions import NodeArg, node_arg, type_name
from .errors import lacking, translated
from .options import FAST_MATH_KEY, RunOptions, SessionOptions
from .providers import Choice
from .values import OrtValue


class Runner:
    def __init__(self, source: str | bytes, options: SessionOptions, choice: Choice) -> None:
        if options.optimized_model_filepath:
            raise lacking("SessionOptions.optimized_model_filepath")
        try:
            self.model = _loaded(source, options, choice)
        except AclError as error:
            raise translated(error, loading=True) from error
        if self.model.metadata.get("format") == "TFLite":
            raise InvalidProtobuf("this is a TFLite model, which acl.graph.compat.litert runs")
        self.choice = choice
        self.inputs = [node_arg(spec, options._sizes) for spec in self.model.inputs]
        self._source, self._sizes = source, options._sizes
        self._dtypes = [(spec.name, spec.dtype) for spec in self.model.inputs]
        self._scalars = [spec.name for spec in self.model.inputs if spec.shape == () and is_tensor(spec)]
        self._places = {spec.name: place for place, spec in enumerate(self.model.outputs)}

    @functools.cached_property
    def outputs(self) -> list[NodeArg]:
        """Where neither the file nor a plan gives a rank, ONNX's inference may, as it does in ONNX Runtime."""
        specs = self.model.outputs
        if any(spec.shape is None and is_tensor(spec) for spec in specs):
            with contextlib.suppress(AclError):
                inferred = {it.name: it for it in load(self._source, "reference", outputs=[*self._places]).outputs}
                specs = tuple(inferred[spec.name] if spec.shape is None else spec for spec in specs)
        return [node_arg(spec, self._sizes) for spec in specs]

    def run(self, names: Sequence[str] | None, feed: Mapping[str, Any], options: RunOptions | None) -> list[Any]:
        places = self._places_of(names) if names else None
        if len(feed) != len(self._dtypes):
            feed = self._checked(feed)
        else:
            for name, dtype in self._dtypes:
                array = feed.get(name)
                if type(array) is not np.ndarray or array.dtype != dtype:
                    feed = self._checked(feed)
                    break
        for name in self._scalars:  # ONNX Runtime checks no scalar's shape, and programs pass one as [x]
            if type(data := feed[name]) is list and len(data) == 1:
                feed = {**feed, name: data[0]}
            elif getattr(data, "ndim", 0) and data.size == 1:
                feed = {**feed, name: data.reshape(())}
        if options is not None and options.terminate:
            raise Fail("the run was stopped, since its RunOptions.terminate is set")
        try:
            results = self.model.run(feed)
        except AclError as error:
            raise (translated(error) if self._fits(feed) else InvalidArgument(str(error))) from error
        return results if places is None else [results[place] for place in places]

    def _places_of(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise TypeError(f"the outputs' names must be a list, such as [{names!r}]")
        try:
            return [self._places[name] for name in names]
        except KeyError as error:
            raise InvalidArgument(f"Invalid output name: {error}; the model has {list(self._places)}") from None

    def _checked(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        """`Model.run` would convert more types than ONNX Runtime does, and hide a fault that the other reports."""
        specs = {spec.name: spec for spec in self.model.inputs}
        if missing := [name for name, spec in specs.items() if name not in feed and not spec.is_optional]:
            raise ValueError(f"Required inputs ({missing}) are missing from input feed ({list(feed)}).")
        if unknown := [name for name in feed if name not in specs]:
            raise InvalidArgument(
                f"Invalid input name: {unknown[0]!r}; the model takes {list(specs)}, and no initializer can be fed"
            )
        checked = {}
        for name, spec in specs.items():
            data = feed.get(name)
            data = checked[name] = data._data if isinstance(data, OrtValue) else data
            if isinstance(data, np.ndarray | np.generic) and data.dtype.name != spec.dtype.name:
                given, wanted = type_name(data.dtype), type_name(spec.dtype)
                raise InvalidArgument(f"Unexpected input data type: {name!r} takes {wanted}, but got {given}")
        return checked

    def _fits(self, feed: Mapping[str, Any]) -> bool:
        try:
            checked_inputs(feed, self.model.inputs)
        except AclError:
            return False
        return True


def _loaded(source: str | bytes, options: SessionOptions, choice: Choice) -> Model:
    settings: dict[str, Any] = {
        "target": choice.targets,
        "device": choice.devices or None,
        "threads": options.intra_op_num_threads if options.intra_op_num_threads > 0 else None,
        "fast_math": options._entries.get(FAST_MATH_KEY) == "1",
    }
    model = load(source, **settings)
    shapes = {
        spec.name: [options._sizes.get(name or "", size) for size, name in zip(spec.shape or (), spec.size_names)]
        for spec in model.inputs
        if is_tensor(spec) and options._sizes.keys() & spec.size_names
    }
    if shapes:
        return load(source, shapes=shapes, **settings)
    model._state_output_shapes()
    return model
