"""Reads ONNX files."""

from .importer import import_onnx as import_onnx
from .importer import outline_onnx as outline_onnx
from .importer import supported_operators as supported_operators
