"""The errors that acl raises, and `Status`, which holds one without raising it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self


class AclError(Exception):
    """Base of every error that acl raises for bad input or a missing resource."""

    node: str | None = None  # the name of the node that the message blames, if it does
    _reason = ""

    def in_node(self, name: str, kind: str, noun: str = "node") -> Self:
        """The same error, blamed on this node and on no other."""
        reason = self._reason or str(self)
        error = type(self)(f"{noun} '{printable(name)}' ({printable(kind)}): {reason}")
        error.node, error._reason = name, reason
        return error


class ArgumentError(AclError, ValueError):
    """An argument has a value that makes no sense."""


class ShapeError(ArgumentError):
    """Shapes disagree."""


class DataTypeError(ArgumentError, TypeError):
    """A tensor has the wrong element type."""


class ModelError(AclError, ValueError):
    """A model is damaged, foreign or inconsistent."""


class UnsupportedError(AclError, NotImplementedError):
    """The request is valid, but acl or the chosen back end cannot run it."""


class LimitError(AclError, MemoryError):
    """A size exceeds one of acl's limits or the memory at hand."""


class FileError(AclError, OSError):
    """A file could not be read, written or downloaded."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""


class NotInstalledError(AclError, ImportError):
    """A back end or an optional dependency is not installed."""


class DeviceError(AclError, RuntimeError):
    """A device or its driver failed."""


class NoDeviceError(DeviceError):
    """A back end is installed, but finds no device."""


class StateError(AclError, RuntimeError):
    """An object was used before it was configured, or after it was closed."""


class Status:
    """The answer of a `validate` call: true when all is well, and otherwise the reason for the refusal."""

    # No dataclass, since every program imports this module, and some need no other.
    error: AclError | None
    __match_args__ = ("error",)

    def __init__(self, error: AclError | None = None) -> None:
        vars(self)["error"] = error

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot assign to {name!r} of a Status")

    def __eq__(self, other: object) -> bool:
        return self.error == other.error if isinstance(other, Status) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.error)

    def __repr__(self) -> str:
        return f"Status(error={self.error!r})"

    @classmethod
    def of(cls, check: Callable[[], object]) -> Status:
        """Call `check`, and hold the `AclError` that it raises, if any."""
        try:
            check()
        except AclError as error:
            return cls(error)
        return cls()

    @classmethod
    def unsupported(cls, reason: str) -> Status:
        return cls(UnsupportedError(reason))

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def reason(self) -> str:
        return "" if self.error is None else str(self.error)

    def raise_if_error(self) -> None:
        if self.error is not None:
            raise self.error

    def __bool__(self) -> bool:
        return self.ok


def printable(text: str, limit: int = 200) -> str:
    """`text` with control characters escaped and its length bounded, for names that come from a file."""
    shown = text if len(text) <= limit else text[:limit] + "..."
    if shown.isprintable():
        return shown
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in shown)
