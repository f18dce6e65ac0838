"""The classes of the `tflite` package, loaded one at a time.

Importing the package loads all of its 190 generated modules, which takes longer than reading a model. A model needs
about 15. These copies stay out of `sys.modules`, so an application's own `import tflite` is unaffected.
"""

from __future__ import annotations

import builtins
import functools
import importlib.machinery
import importlib.util
import struct
from types import ModuleType, SimpleNamespace
from typing import Any

import flatbuffers
import numpy as np

from acl.core import NotInstalledError

_SHORT, _OFFSET, _SIGNED_OFFSET = (struct.Struct(form).unpack_from for form in ("<H", "<I", "<i"))


class _QuickTable(flatbuffers.table.Table):  # type: ignore[misc]
    """The library's busiest methods, without their layers of calls. `struct` and NumPy check every offset."""

    def Offset(self, slot: int) -> Any:
        vtable = self.Pos - _SIGNED_OFFSET(self.Bytes, self.Pos)[0]
        if vtable < 0:  # struct would count it from the end
            raise IndexError(vtable)
        return _SHORT(self.Bytes, vtable + slot)[0] if slot < _SHORT(self.Bytes, vtable)[0] else 0

    def Get(self, flags: Any, offset: int) -> Any:
        return flags.packer_type.unpack_from(self.Bytes, offset)[0]

    def GetVectorAsNumpy(self, flags: Any, offset: int) -> Any:
        start = self.Pos + offset + _OFFSET(self.Bytes, self.Pos + offset)[0]
        return np.frombuffer(self.Bytes, flags.packer_type.format, _OFFSET(self.Bytes, start)[0], start + 4)


_QUICK_FLATBUFFERS = SimpleNamespace(**vars(flatbuffers) | {"table": SimpleNamespace(Table=_QuickTable)})


def __getattr__(name: str) -> Any:
    if not name[0].isupper():
        raise AttributeError(name)
    return getattr(_load(f"tflite.{name}"), name)


@functools.cache
def _package_folders() -> list[str]:
    package = importlib.util.find_spec("tflite")
    return list(package.submodule_search_locations or []) if package else []


@functools.cache
def _load(name: str) -> ModuleType:
    spec = importlib.machinery.PathFinder.find_spec(name, _package_folders())
    if spec is None or spec.loader is None:
        raise NotInstalledError("reading TFLite files needs the tflite package: pip install 'tflite>=2.18'")
    module = importlib.util.module_from_spec(spec)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}  # an accessor imports its result's class
    spec.loader.exec_module(module)
    return module


def _import(name: str, *arguments: Any) -> Any:
    if name == "flatbuffers":
        return _QUICK_FLATBUFFERS
    if name == "flatbuffers.compat":  # its `import_numpy` would search the path again for each module
        return SimpleNamespace(import_numpy=lambda: np)
    return _load(name) if name.startswith("tflite.") else builtins.__import__(name, *arguments)
