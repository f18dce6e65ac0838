"""Gives a back end's package the layer functions, without importing them until one is asked for."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any


def export_functions(
    package: str, backend: str, extras: Mapping[str, Sequence[str]] | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for `package`, offering all of `acl.core.functions` on its back end.

    `backend` is ".module:Class". `extras` maps more of the package's modules to the names to offer from them.
    """
    namespace = vars(sys.modules[package])
    homes = {name: module for module, names in (extras or {}).items() for name in names}

    def offered() -> list[str]:
        from . import functions

        return sorted([*functions.__all__, *homes])

    def load(name: str) -> Any:
        if name in homes:
            return getattr(importlib.import_module(homes[name], package), name)
        from . import functions
        from .functions.binding import bind

        module, _, class_name = backend.partition(":")
        return bind(getattr(functions, name), getattr(importlib.import_module(module, package), class_name), package)

    def get(name: str) -> Any:
        if name == "__all__":
            return offered()
        from importlib.util import find_spec

        # `from package import module` asks here first.
        public = name.isidentifier() and not name.startswith("_")
        if not public or find_spec(f"{package}.{name}") or name not in offered():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return namespace.setdefault(name, load(name))  # of two threads that get here at once, the first wins

    def list_names() -> list[str]:
        return sorted({*namespace, *offered()})

    return get, list_names
