"""Whole networks: `load` a file, or build one with `acl.graph.frontend`, and `run` the `Model`."""

from .graph import TensorSpec
from .loading import load
from .model import Model
from .registry import Target, find_operation
from .sessions.session import Session

__version__ = "0.1.0"

__all__ = ["Model", "Session", "Target", "TensorSpec", "find_operation", "load"]
