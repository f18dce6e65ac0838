"""The classes of the `tflite` package, loaded one at a time.

Importing the package loads all of its 190 generated modules, which takes longer than reading a model. A model needs
about 15. These copies stay out of `sys.modules`, so an application's own `import tflite` is unaffected.
"""

from __future__ import annotations

import builtins
import functools
import importlib.machinery
import importlib.util
from types import ModuleType
from typing import Any

from acl.core import NotInstalledError


def __getattr__(name: str) -> Any:
    if not name[0].isupper():
        raise AttributeError(name)
    return getattr(_load(f"tflite.{name}"), name)


@functools.cache
def _load(name: str) -> ModuleType:
    package = importlib.util.find_spec("tflite")
    spec = package and importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations or [])
    if spec is None or spec.loader is None:
        raise NotInstalledError("reading TFLite files needs the tflite package: pip install 'tflite>=2.18'")
    module = importlib.util.module_from_spec(spec)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}  # an accessor imports its result's class
    spec.loader.exec_module(module)
    return module


def _import(name: str, *arguments: Any) -> ModuleType:
    return _load(name) if name.startswith("tflite.") else builtins.__import__(name, *arguments)
