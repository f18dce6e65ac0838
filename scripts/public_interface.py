"""Rewrites tests/public_interface.txt: each public name with its arguments, and each command with its flags."""

from __future__ import annotations

import enum
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import click

from acl.graph.cli import main

LISTING = Path(__file__).parents[1] / "tests" / "public_interface.txt"
_PACKAGES = "acl.core", "acl.graph", "acl.neon", "acl.cl", "acl.gles"
_BACK_ENDS = _PACKAGES[2:]


def listing() -> str:
    shared = set(importlib.import_module("acl.core.functions").__all__)  # each back end offers these too
    lines = [
        line
        for module in _public_modules()
        for name in sorted(module.__all__)
        if not (module.__name__ in _BACK_ENDS and name in shared)
        for line in _describe(f"{module.__name__}.{name}", getattr(module, name))
    ]
    return "".join(f"{line}\n" for line in (*lines, *_commands("acl", main)))


def _public_modules() -> Iterator[ModuleType]:
    for name in _PACKAGES:
        package = importlib.import_module(name)
        inner = [] if name in _BACK_ENDS else pkgutil.walk_packages(package.__path__, f"{name}.")
        modules = [package, *(importlib.import_module(each.name) for each in inner if "__main__" not in each.name)]
        yield from (module for module in modules if hasattr(module, "__all__"))


def _describe(name: str, thing: Any) -> Iterator[str]:
    if not inspect.isclass(thing):
        yield name + (_arguments(thing) if inspect.isfunction(thing) else "")
    elif issubclass(thing, enum.Enum):
        yield f"{name}: {' '.join(thing.__members__)}"
    elif issubclass(thing, Exception):
        yield f"{name}: {' '.join(base.__name__ for base in thing.__mro__[1:-2])}"
    else:
        yield name + _constructor(thing)
        for member in dir(thing):
            value = getattr(thing, member)
            owner = next(base for base in thing.__mro__ if member in vars(base))
            if not member.startswith("_") and owner.__module__.startswith("acl."):
                if inspect.isfunction(value) or inspect.ismethod(value):
                    yield f"{name}.{member}{_arguments(value)}"
                elif isinstance(value, property):
                    yield f"{name}.{member}"


def _constructor(cls: Any) -> str:
    if cls.__init__ is object.__init__:
        return f"({', '.join(getattr(cls, '_fields', ()))})"
    return _arguments(cls.__init__)


def _arguments(function: Callable[..., object]) -> str:
    return _shown([each for each in inspect.signature(function).parameters.values() if each.name != "self"])


def _shown(parameters: list[inspect.Parameter]) -> str:
    """Without annotations, and with only the defaults that print alike everywhere."""

    def plain(default: object) -> object:
        if isinstance(default, enum.Enum):
            return default.name
        is_plain = default is inspect.Parameter.empty or isinstance(default, int | float | str | tuple | None)
        return default if is_plain else ...

    bare = [each.replace(annotation=each.empty, default=plain(each.default)) for each in parameters]
    return str(inspect.Signature(bare)).replace("Ellipsis", "...")


def _commands(name: str, command: click.Command) -> Iterator[str]:
    flags = ("/".join((*each.opts, *each.secondary_opts)) for each in command.params)
    yield f"{name}: {' '.join(flags)}"
    if isinstance(command, click.Group):
        for inner, subcommand in sorted(command.commands.items()):
            yield from _commands(f"{name} {inner}", subcommand)


if __name__ == "__main__":
    LISTING.write_text(listing())
