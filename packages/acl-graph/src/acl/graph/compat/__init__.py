"""Modules that stand in for other engines: `from acl.graph.compat import onnxruntime`, or `litert`."""

from .replacing import install

__all__ = ["install"]
