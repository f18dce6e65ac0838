"""What starts a model with few modules: packages and tables that import on demand, and the mark of a restorer."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def restorer(function: F) -> F:
    """Marks a function that a compiled file may call, to make again what it cannot hold as data."""
    vars(function)["is_restorer"] = True
    return function


class Deferred:
    """Stands for a module in a table of its functions. It is imported when one of them is first called."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)

        def call(*arguments: Any) -> Any:
            return getattr(importlib.import_module(self._module), name)(*arguments)

        call.__module__, call.__name__, call.__qualname__ = self._module, name, name
        return call


def export_lazily(package: str, modules: Sequence[str] = ()) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for `package`, offering its submodules and the names in its `__all__`.

    `modules` are searched in turn for such a name, so the cheap and the common ones come first.
    """
    namespace = vars(sys.modules[package])

    def get(name: str) -> Any:
        if name in namespace.get("__all__", ()) and name not in modules:
            for module in modules:
                if name in (found := vars(importlib.import_module(f"{package}.{module}"))):
                    return namespace.setdefault(name, found[name])
        if name.isidentifier() and not name.startswith("_"):
            try:
                return importlib.import_module(f"{package}.{name}")
            except ModuleNotFoundError as error:
                if error.name != f"{package}.{name}":
                    raise
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get, lambda: sorted({*namespace, *namespace.get("__all__", ())})
