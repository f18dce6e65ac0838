"""Lowers the operators of dynamic quantization."""

from __future__ import annotations

from typing import Any

LOWERINGS: dict[Any, Any] = {}
