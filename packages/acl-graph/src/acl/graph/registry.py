"""Finds back ends through the `acl.backends` entry point, and imports each only when it is asked for."""

from __future__ import annotations

import enum
import functools
import importlib
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from acl.core import ArgumentError, Backend, Node, NotInstalledError, UnsupportedError, ops
from acl.core.errors import printable
from acl.core.ops import Operator

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_PACKAGES = {"neon": "acl-neon", "cl": "acl-cl", "gles": "acl-gles", "reference": "acl-core"}
_EXTRAS = {"cl": ("pyopencl", "platformdirs"), "gles": ("moderngl", "platformdirs")}


class Target(enum.StrEnum):
    """The built-in targets. Any other back end is named by a plain string."""

    AUTO = "auto"
    NEON = "neon"
    CL = "cl"
    GLES = "gles"
    REFERENCE = "reference"


def canonical(target: object) -> str:
    """The registered name of `target`, or "auto"."""
    if not isinstance(target, str):
        raise ArgumentError(f"a target is a name such as 'neon', or a list of names, not {target!r}")
    name = str(target).lower()
    return "neon" if name == "cpu" else name


def installed() -> list[str]:
    return sorted(_entry_points(tuple(sys.path)))


def is_known(name: str) -> bool:
    return name in _PACKAGES or name in installed()


def names() -> list[str]:
    """The built-in back ends, installed or not, and then all others."""
    return list(dict.fromkeys([*_PACKAGES, *installed()]))


def backend_class(target: str) -> type[Backend]:
    """Raises `NotInstalledError`, with the command that installs a built-in back end."""
    name = canonical(target)
    if name == "neon" and (cpu := _cpu_backend()):
        return cpu
    if name not in installed():
        _entry_points.cache_clear()  # it may have been installed since the last look
    entry_point = _entry_points(tuple(sys.path)).get(name)
    if entry_point is None and name not in _PACKAGES:
        raise NotInstalledError(f"no back end is named '{printable(name)}'; installed: {', '.join(installed())}")
    if entry_point is None:
        raise NotInstalledError(f"the {name} back end is not installed{_install_hint(name)}")
    try:
        found = entry_point.load()
    except (ImportError, AttributeError) as error:
        # acl-compute holds every back end but leaves these to its extras; acl-cl on top of it would share its files.
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        extra = _EXTRAS.get(name, ())
        hint = f"; run: pip install {' '.join(extra)}" if missing in extra else _install_hint(name)
        raise NotInstalledError(f"the {name} back end cannot be imported ({error}){hint}") from error
    if not (isinstance(found, type) and issubclass(found, Backend)):
        raise NotInstalledError(f"the entry point of the {name} back end, {entry_point.value}, is not a Backend class")
    return found


def open_backend(target: str, device: Any = None) -> Backend:
    """Raises `NotInstalledError` or `NoDeviceError`."""
    return backend_class(target)(device)


def find_operation(operation: type[Operator] | Operator | Node | str, target: str) -> Callable[..., Any]:
    """The lowering with which `target` runs an operator (a class, its name or an instance) or one particular node.

    For an operator that the back end takes apart, that is its decomposition.
    Raises `NotInstalledError`, `NoDeviceError` or `UnsupportedError`, whichever stands in the way.
    """
    backend = open_backend(target)
    if isinstance(operation, Node):
        backend.validate(operation).raise_if_error()
        operation = operation.op
    wanted = type(operation) if isinstance(operation, Operator) else operation
    known = [getattr(ops, name) for name in ops.__all__ if backend.decomposes]
    composites: dict[type[Operator], Callable[..., Any]] = {
        kind: kind.decompose for kind in known if "decompose" in vars(kind)
    }
    for operator, lowering in {**composites, **backend.lowerings}.items():
        if wanted in (operator, operator.__name__):
            return lowering
    raise UnsupportedError(f"{backend.name} has no kernel for {printable(str(getattr(wanted, '__name__', wanted)))}")


def _cpu_backend() -> type[Backend] | None:
    """The usual back end, found without the scan for entry points, which takes longer than loading a small model."""
    try:
        found: type[Backend] = importlib.import_module("acl.neon.backend").NeonBackend
    except ImportError:
        return None
    return found


@functools.lru_cache(maxsize=1)
def _entry_points(search_path: tuple[str, ...]) -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points

    return {entry_point.name.lower(): entry_point for entry_point in entry_points(group="acl.backends")}


def _install_hint(name: str) -> str:
    folders = " ".join(f"./packages/{package}" for package in dict.fromkeys(["acl-core", _PACKAGES.get(name)]))
    return f"; in acl's source folder, run: pip install {folders}" if name in _PACKAGES else ""
