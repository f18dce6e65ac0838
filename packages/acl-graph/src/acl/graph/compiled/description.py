"""What a compiled file holds for every later release: the model's source and its options, as JSON and blocks."""

from __future__ import annotations

import dataclasses
import enum
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from acl.core import ModelError, UnsupportedError
from acl.core.errors import printable

from .container import Container, Extent, damaged
from .records import MALFORMED, find

# Those that do not name hardware, so that the file runs anywhere.
SAVED_OPTIONS = ("threads", "precision", "winograd", "fuse", "fast_math")


def describe(kind: str, content: Any, options: dict[str, Any], add: Callable[[Any], Extent]) -> bytes:
    """`kind` and `content` are a `Source`'s, and `add` writes a block."""

    def plain(thing: Any) -> Any:
        """What JSON lacks, and a dict too, becomes an object whose only key tells its kind."""
        match thing:
            case enum.Enum():
                return {"member": [type(thing).__module__, type(thing).__name__, thing.name]}
            case np.generic():
                return thing.item()
            case None | int() | float() | str():
                return thing
            case bytes() | memoryview():
                return {"bytes": add(thing)}
            case np.ndarray():
                little = np.ascontiguousarray(thing, thing.dtype.newbyteorder("<"))
                return {"array": [little.dtype.str, thing.shape, add(little.reshape(-1).view(np.uint8))]}
            case list():
                return list(map(plain, thing))
            case tuple() | range():
                return {"tuple": list(map(plain, thing))}
            case dict():
                return {"dict": [[key, plain(value)] for key, value in thing.items()]}
            case _ if dataclasses.is_dataclass(thing) and type(thing).__module__.startswith("acl."):
                return {"object": [type(thing).__module__, type(thing).__name__, plain(vars(thing))]}
        raise UnsupportedError(f"a compiled file cannot hold a {type(thing).__name__}")

    saved = {name: options[name] for name in SAVED_OPTIONS}
    return json.dumps([kind, plain(content), plain(saved)], separators=(",", ":")).encode()


def read_description(container: Container) -> tuple[str, Any, dict[str, Any]]:
    """The reverse of `describe`. Bytes and arrays are views of the file."""

    def revived(tagged: dict[str, Any]) -> Any:
        [(kind, parts)] = tagged.items()
        match kind:
            case "member":
                return find(parts[0], parts[1], enum.Enum)[parts[2]]
            case "bytes":
                return container.block(parts, "the model's source")
            case "array":
                return np.frombuffer(container.block(parts[2], "a layer's weights"), parts[0]).reshape(parts[1])
            case "tuple":
                return tuple(parts)
            case "dict":
                return dict(parts)
            case "object":
                thing = object.__new__(find(*parts[:2]))
                vars(thing).update(parts[2])
                return thing
        raise KeyError(kind)

    try:
        kind, content, options = json.loads(bytes(container.description), object_hook=revived)
        return kind, content, {name: options[name] for name in SAVED_OPTIONS}
    except ModelError:
        raise
    except MALFORMED as error:
        raise damaged(f"its description makes no sense ({printable(repr(error))})") from None
