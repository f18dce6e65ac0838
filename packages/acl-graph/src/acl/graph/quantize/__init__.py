"""Turns a float ONNX model into a quantized one, which other engines run too."""

from .quantizer import quantize
from .report import LayerReport, Report

__all__ = ["LayerReport", "Report", "quantize"]
