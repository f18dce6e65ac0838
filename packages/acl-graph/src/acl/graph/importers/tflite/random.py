"""Random numbers. A seed repeats acl's own numbers, which are not LiteRT's."""

from __future__ import annotations

from acl.core import Value

from ..operands import listed_shape
from ..random import multinomial, normal, uniform
from .rules import Call, rule, shape_of


@rule("RANDOM_UNIFORM", 1, "Random")
def draw_uniformly(call: Call) -> Value:
    return uniform(call.emit, listed_shape(call[0]), _seed(call))


@rule("RANDOM_STANDARD_NORMAL", 1, "Random")
def draw_normally(call: Call) -> Value:
    return normal(call.emit, listed_shape(call[0]), _seed(call))


@rule("MULTINOMIAL", 2, "Random")
def draw_classes(call: Call) -> Value:
    shape_of(call[0], 2, "the logits")
    return call.as_output(multinomial(call.emit, call[0], call.sizes(1, 1)[0], _seed(call)))


def _seed(call: Call) -> int | None:
    """Two zeros ask for a new one."""
    first, second = call.options["Seed"], call.options["Seed2"]
    return int(first * (2**32 + 1) + second) if first or second else None
