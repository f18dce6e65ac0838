"""Reads ONNX files."""

from .importer import import_onnx as import_onnx
from .importer import supported_operators as supported_operators
