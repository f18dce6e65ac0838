"""Reads ONNX files."""

from .importer import import_onnx

__all__ = ["import_onnx"]
