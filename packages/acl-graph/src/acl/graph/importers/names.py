"""Checks the names of tensors that a caller asks for."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from acl.core import ArgumentError
from acl.core.errors import printable


def require_tensors(names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            import difflib  # only an error needs it

            similar = ", ".join(f"'{printable(each)}'" for each in difflib.get_close_matches(name, known))
            hint = f"; the nearest names are {similar}" if similar else ""
            raise ArgumentError(f"the model has no tensor '{printable(name)}'{hint}")
