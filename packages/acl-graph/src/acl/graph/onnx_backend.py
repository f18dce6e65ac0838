"""ONNX's standard back-end interface, over `acl.graph.load`.

`device` is "CPU". Keyword arguments, such as `target` and `threads`, go to `load`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import BackendRep, namedtupledict

import acl.graph
from acl.core import ArgumentError, UnsupportedError

from .graph import is_tensor
from .importers.onnx import import_onnx

__all__ = ["PreparedModel", "is_compatible", "prepare", "run_model", "supports_device"]

_TEST_RUNNER_OPTIONS = ("atol", "rtol")  # ONNX's runner passes a case's tolerances along with the options


class PreparedModel(BackendRep):
    """What `prepare` returns. `model` is the `acl.graph.Model` behind it."""

    def __init__(self, model: acl.graph.Model) -> None:
        self.model = model
        self._outputs = namedtupledict("Outputs", [spec.name for spec in model.outputs])

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        """The outputs, by position or by name, for one array, a list in the model's order or a mapping by name."""
        if options:
            raise ArgumentError(f"options belong to prepare, not to run: {', '.join(options)}")
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(arrays) != len(self.model.inputs):
                raise ArgumentError(f"the model takes {len(self.model.inputs)} inputs, not {len(arrays)}")
            inputs = {
                spec.name: np.asarray(array) if is_tensor(spec) else array
                for spec, array in zip(self.model.inputs, arrays)
            }
        return self._outputs(*self.model.run(inputs))


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> bool:
    """Whether the model's operators, attributes and stored types are all known."""
    try:
        import_onnx(model.SerializeToString())
    except UnsupportedError:
        return False
    return supports_device(device)


def prepare(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> PreparedModel:
    if not supports_device(device):
        raise UnsupportedError(f"the device must be 'CPU', not {device!r}; target='cl' or 'gles' chooses a GPU")
    options = {name: value for name, value in options.items() if name not in _TEST_RUNNER_OPTIONS}
    return PreparedModel(acl.graph.load(model.SerializeToString(), **options))


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any) -> tuple[Any, ...]:
    prepared = prepare(model, device, **options)
    with prepared.model:
        return prepared.run(inputs)
