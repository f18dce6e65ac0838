"""Finds a kernel's text, and the views through which it sees its buffers. A back end spells them in its language."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from importlib import resources
from importlib.resources.abc import Traversable
from typing import NamedTuple

from ..driver.launch import Element, Launch, Reduction

_INCLUDE = re.compile(r'^#include "(\w+)"$', re.MULTILINE)
_VIEW = re.compile(r"^VIEW\((.+)\)$", re.MULTILINE)


class View(NamedTuple):
    """`load_NAME(i)` or `store_NAME(i, lanes)` moves `width` elements of `buffer`. `i` counts from the word `start`."""

    name: str
    element: Element
    width: int
    buffer: str
    start: str


class Sources:
    """The shared kernels, and a back end's own: the files in `folder` that end in `suffix`."""

    def __init__(self, folder: Traversable, suffix: str) -> None:
        self._folder, self._suffix = folder, suffix
        self.read = functools.cache(self._read)

    def text(self, launch: Launch, literal: Callable[[float], str]) -> tuple[str, str, list[View]]:
        """The launch's constants as macros, the kernel, and those of its views for which the launch has a buffer."""
        macros = {code.name: str(code.value) for code in (*Element, *Reduction)}
        macros |= {
            name: f"({each})" if isinstance(each, str) else literal(each) for name, each in launch.constants.items()
        }
        text, views = self.read("common") + self.read(launch.kernel), []
        for declaration in _VIEW.findall(text):
            name, element, width, *place = declaration.split(", ")
            buffer, start = (*place, "0")[:2] if place else (name, "0")
            if buffer in launch.slots:
                code, count = (int(macros.get(word, word)) for word in (element, width))
                views.append(View(name, Element(code), count, buffer, start))
        return "".join(f"#define {name} {value}\n" for name, value in macros.items()), _VIEW.sub("", text), views

    def _read(self, name: str) -> str:
        """With its includes in place: GLSL has none, and OpenCL drivers differ in how they take include paths."""
        own = self._folder / f"{name}{self._suffix}"
        path = own if own.is_file() else resources.files(__package__) / f"{name}.kernel"
        return _INCLUDE.sub(lambda match: self.read(match[1]), path.read_text(encoding="utf-8"))
