"""Declares an operator's fields. `dataclass` compiles methods for each class, and a model uses few of the operators."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")

_GENERATED = ("__init__", "__dataclass_fields__", "__dataclass_params__", "__match_args__")


@dataclass_transform(eq_default=False, frozen_default=True)
def operator_fields(*, kw_only: bool = False) -> Callable[[type[T]], type[T]]:
    """As `dataclass(frozen=True, eq=False, repr=False)` on a `CoreOperator`, applied when the class is first used."""

    def declare(cls: type[T]) -> type[T]:
        for name in _GENERATED:
            setattr(cls, name, _Pending(cls, name, kw_only))
        return cls

    return declare


class _Pending:
    """Stands for an attribute that `dataclass` has yet to generate."""

    def __init__(self, cls: type, name: str, kw_only: bool) -> None:
        self._cls, self._name, self._kw_only = cls, name, kw_only

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        cls = self._cls
        # A twin is processed, so that another thread never finds the class half done.
        own = {name: value for name, value in vars(cls).copy().items() if name not in _GENERATED}
        twin: Any = type(cls.__name__, cls.__bases__, own | {"__doc__": cls.__name__})
        dataclass(frozen=True, eq=False, repr=False, kw_only=self._kw_only)(twin)
        for name in _GENERATED:
            setattr(cls, name, vars(twin)[name])
        found = vars(twin)[self._name]
        return found.__get__(instance, owner) if callable(found) else found
