"""Reference kernels for regions and their boxes."""

from __future__ import annotations

from typing import Any

KERNELS: dict[Any, Any] = {}
