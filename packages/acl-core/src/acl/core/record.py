"""Frozen dataclasses that are quick to define.

`dataclass` compiles each class's methods from source, which for all of acl's takes half as long as importing NumPy.
Here they are closures. `dataclasses.replace`, `fields` and `asdict` work as ever.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def record(*, init: bool = True, eq: bool = True, kw_only: bool = False) -> Callable[[type[T]], type[T]]:
    """As `dataclass(frozen=True)`, without the options of single fields, except `default_factory`."""

    def decorate(cls: Any) -> Any:
        cls.__doc__ = cls.__doc__ or cls.__name__  # else dataclass inspects the signature to make one
        fields = dataclasses.fields(dataclasses.dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only))
        names = [field.name for field in fields]

        def values(self: object) -> tuple[object, ...]:
            return tuple(map(vars(self).__getitem__, names))

        def describe(self: object) -> str:
            return f"{cls.__name__}({', '.join(f'{name}={value!r}' for name, value in zip(names, values(self)))})"

        def equals(self: object, other: object) -> bool:
            return values(self) == values(other) if type(other) is type(self) else NotImplemented

        cls.__setattr__ = cls.__delattr__ = _refuse_change
        cls.__repr__ = vars(cls).get("__repr__", describe)
        if init:
            cls.__init__ = _initializer(cls, fields)
        if eq:
            cls.__eq__, cls.__hash__ = equals, vars(cls).get("__hash__", lambda self: hash(values(self)))
        return cls

    return decorate


def _initializer(cls: type, fields: tuple[dataclasses.Field[Any], ...]) -> Callable[..., None]:
    names = {field.name for field in fields}
    positional = [field.name for field in fields if not field.kw_only]
    defaults = {field.name: field.default for field in fields if field.default is not dataclasses.MISSING}
    factories = {field.name: field.default_factory for field in fields if callable(field.default_factory)}
    check = getattr(cls, "__post_init__", None)

    def initialize(self: object, /, *arguments: object, **options: object) -> None:
        given = dict(zip(positional, arguments), **options)
        state = {**defaults, **given}
        for name in factories:
            if name not in given:
                state[name] = factories[name]()
        if state.keys() != names or len(given) != len(arguments) + len(options):
            raise TypeError(f"{cls.__name__} takes each of {[field.name for field in fields]} once")
        object.__setattr__(self, "__dict__", state)
        if check is not None:
            check(self)

    return initialize


def _refuse_change(self: object, name: str, *value: object) -> None:
    raise dataclasses.FrozenInstanceError(f"cannot change field {name!r}")
