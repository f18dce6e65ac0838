"""Gives a back end's package the layer functions, without importing them until one is asked for."""

from __future__ import annotations

import importlib
import importlib.util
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

    def load() -> None:
        if "__all__" in namespace:
            return
        from . import functions
        from .functions.binding import bind

        module, _, class_name = backend.partition(":")
        backend_class = getattr(importlib.import_module(module, package), class_name)
        offered = {name: bind(getattr(functions, name), backend_class, package) for name in functions.__all__}
        for module, names in (extras or {}).items():
            offered.update({name: getattr(importlib.import_module(module, package), name) for name in names})
        for name, value in offered.items():
            namespace.setdefault(name, value)  # of two threads that get here at once, the first wins
        namespace["__all__"] = sorted(offered)

    def get(name: str) -> Any:
        # `from package import module` asks here first.
        public = name.isidentifier() and not name.startswith("_")
        if name == "__all__" or (public and importlib.util.find_spec(f"{package}.{name}") is None):
            load()
        if name not in namespace:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return namespace[name]

    def list_names() -> list[str]:
        load()
        return sorted(namespace)

    return get, list_names
