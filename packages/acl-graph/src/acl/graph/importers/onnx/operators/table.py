"""The table of operators.

A lowering's signature is its operator's schema. After the emitter come the inputs, then the attributes as keyword-only
parameters with ONNX's names and defaults. A node that has anything else is refused. A keyword-only `used_outputs`
is no attribute: it gets the number of outputs up to the last one that the model reads.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from acl.core import ModelError, Value

Lower = Callable[..., Value | Sequence[Value]]
Strings = Sequence[str]
TypeProto = bytes  # serialized
H = TypeVar("H", bound=Callable[..., Any])
L = TypeVar("L", bound=Lower)

_FORMS = {
    "int": "INT",
    "Ints": "INTS",
    "float": "FLOAT",
    "Floats": "FLOATS",
    "str": "STRING",
    "Strings": "STRINGS",
    "Value": "TENSOR",
    "TypeProto": "TYPE_PROTO",
}
_USED_OUTPUTS = "used_outputs"


@dataclass(frozen=True)
class Definition:
    """An operator from opset `since` until its next definition.

    Where the data decides the size of the result, `lower` returns it padded along `padded_axis`, and its true size.
    In general, `lower` may return `handed_on` values from which `then` makes the outputs, perhaps in a later stage.
    """

    since: int
    lower: Lower
    padded_axis: int | None = None
    then: Lower | None = None
    handed_on: int = 0
    takes_containers: bool = False  # whether a sequence or an empty optional value may reach `lower`
    is_on_host: bool = False  # then `lower` takes no emitter: a run calls it with the data, for its one output

    @functools.cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return [each for each in self._signature.parameters.values() if each.name != _USED_OUTPUTS][
            not self.is_on_host :
        ]

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.lower)

    @property
    def counts_outputs(self) -> bool:
        return _USED_OUTPUTS in self._signature.parameters

    @functools.cached_property
    def attribute_forms(self) -> dict[str, str]:
        """The name of each attribute's AttributeType."""
        attributes = (each for each in self._parameters if each.kind is each.KEYWORD_ONLY)
        return {each.name: _FORMS[each.annotation.removesuffix(" | None")] for each in attributes}

    def checked_inputs(self, inputs: Sequence[str], attributes: Collection[str]) -> tuple[str, ...]:
        """`inputs` without the empty ones of a variadic list. Raises if there are too many, or something is missing."""
        remaining = list(inputs)
        for index, parameter in enumerate(self._parameters):
            if parameter.kind is parameter.KEYWORD_ONLY:
                what, present = "attribute", parameter.name in attributes
            elif parameter.kind is parameter.VAR_POSITIONAL:
                inputs, what, present, remaining = (*inputs[:index], *filter(None, remaining)), "input", True, []
            else:
                what, present = "input", bool(remaining and remaining.pop(0))
                present |= bool(remaining) and str(parameter.annotation).endswith(" | None")
            if not present and parameter.default is parameter.empty:
                raise ModelError(f"it lacks the {what} '{parameter.name}'")
        if remaining:
            raise ModelError(f"it takes at most {len(inputs) - len(remaining)} inputs, not {len(inputs)}")
        return tuple(inputs)


DEFINITIONS: dict[str, list[Definition]] = {}


def operator(
    kind: str,
    since: int = 1,
    *,
    padded_axis: int | None = None,
    then: Lower | None = None,
    handed_on: int = 0,
    takes_containers: bool = False,
) -> Callable[[L], L]:
    def enter(lower: L) -> L:
        DEFINITIONS.setdefault(kind, []).append(
            Definition(since, lower, padded_axis, then, handed_on, takes_containers)
        )
        return lower

    return enter


def host_operator(kind: str, since: int) -> Callable[[H], H]:
    def enter(run: H) -> H:
        DEFINITIONS.setdefault(kind, []).append(Definition(since, run, is_on_host=True))
        return run

    return enter


def find_definition(kind: str, opset: int) -> Definition | None:
    candidates = (definition for definition in DEFINITIONS.get(kind, ()) if definition.since <= opset)
    return max(candidates, key=lambda definition: definition.since, default=None)
