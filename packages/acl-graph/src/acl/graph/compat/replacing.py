"""Makes imports of other engines give acl's modules.

A folder of three small modules goes first on the search path. Unlike an import hook, that reaches the workers that
`multiprocessing` spawns, and through PYTHONPATH any other Python.
"""

from __future__ import annotations

import importlib
import os
import sys

from acl.core import StateError

SEARCH_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_path")

_LITERT = "litert", ("interpreter",)
# For each package that is replaced, the one of ours that stands in, and the modules that can be imported from it.
_REPLACEMENTS = {
    "onnxruntime": ("onnxruntime", ("capi", "capi.onnxruntime_pybind11_state")),
    "ai_edge_litert": _LITERT,
    "tflite_runtime": _LITERT,
}


def install() -> None:
    """From now on, importing onnxruntime, ai_edge_litert or tflite_runtime gives acl's module of that kind.

    Raises `StateError` if the real one has been imported, since whatever holds it would go on using it.
    """
    for name in _REPLACEMENTS:
        if (module := sys.modules.get(name)) and not module.__name__.startswith(f"{__package__}."):
            raise StateError(f"{name} is already imported; call acl.graph.compat.install() before whatever imports it")
    sys.path[:] = [SEARCH_FOLDER, *(folder for folder in sys.path if folder != SEARCH_FOLDER)]


def stand_in_for(name: str) -> None:
    """The import that is under way returns whatever `sys.modules` holds when it ends."""
    package, modules = _REPLACEMENTS[name]
    for suffix in ("", *(f".{module}" for module in modules)):
        sys.modules[name + suffix] = importlib.import_module(f"{__package__}.{package}{suffix}")
