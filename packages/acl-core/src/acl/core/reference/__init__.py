"""Every operator in plain NumPy: the oracle, and the host's stand-in for index work."""

from .backend import ReferenceBackend

__all__ = ["ReferenceBackend"]
