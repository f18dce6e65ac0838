"""Whole networks: `load` a file, or build one with `acl.graph.frontend`, and `run` the `Model`."""

from typing import TYPE_CHECKING

from acl.core.lazy import export_lazily

from .loading import load  # which also tells pickle how to store a model
from .model import Model

if TYPE_CHECKING:
    from .graph import TensorSpec
    from .registry import Target, find_operation
    from .sessions.session import Session
else:
    __getattr__, __dir__ = export_lazily(__name__, ["registry", "graph", "sessions.session"])

__version__ = "0.1.0"

__all__ = ["Model", "Session", "Target", "TensorSpec", "find_operation", "load"]
