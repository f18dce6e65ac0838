"""A model's inputs, outputs and metadata, in ONNX Runtime's terms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...graph import TensorSpec

_NO_VERSION = 2**63 - 1


class NodeArg:
    """A free size is its name, or None. An unknown rank is the shape []."""

    def __init__(self, name: str, type: str, shape: Sequence[int | str | None]) -> None:
        self.name, self.type, self._shape = name, type, tuple(shape)

    @property
    def shape(self) -> list[int | str | None]:
        """A new list, since programs fill in its free sizes."""
        return list(self._shape)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def type_name(dtype: np.dtype[Any]) -> str:
    name = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
    return f"tensor({name})"


def node_arg(spec: TensorSpec, fixed_sizes: Mapping[str, int]) -> NodeArg:
    kind = f"seq({type_name(spec.dtype)})" if spec.is_sequence else type_name(spec.dtype)
    sizes = () if spec.is_sequence else spec.shape or ()
    names = spec.size_names or (None,) * len(sizes)
    shape = [fixed_sizes.get(name, name) if size is None and name else size for size, name in zip(sizes, names)]
    return NodeArg(spec.name, f"optional({kind})" if spec.is_optional else kind, shape)


def model_metadata(metadata: Mapping[str, Any]) -> ModelMetadata:
    return ModelMetadata(
        producer_name=metadata.get("producer", ""),
        graph_name=metadata.get("name", ""),
        domain=metadata.get("domain", ""),
        description=metadata.get("description", ""),
        graph_description=metadata.get("graph_description", ""),
        version=metadata.get("version", _NO_VERSION),
        custom_metadata_map=metadata.get("properties", {}),
    )
