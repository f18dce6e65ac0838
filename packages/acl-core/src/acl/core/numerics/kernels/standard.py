"""Reference kernels for the rarer operators of ONNX."""

from __future__ import annotations

from typing import Any

KERNELS: dict[Any, Any] = {}
