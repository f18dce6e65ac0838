"""Einsum, as transposes, sums and matrix products from left to right."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from acl.core import ModelError, ShapeError, Value, ops
from acl.core.errors import printable
from acl.core.ops.base import broadcast

from ...compositions import positions
from ...emitter import Emitter
from .linear import multiply_matrices
from .table import operator

_SUBSCRIPTS = r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?"


class _Term(NamedTuple):
    """A tensor with a label for each axis. The axes of an ellipsis are digits that count from its end."""

    value: Value
    labels: str

    def sizes(self, labels: str) -> tuple[int, ...]:
        return tuple(self.value.shape[self.labels.index(label)] for label in labels)


@operator("Einsum")
def einsum(emit: Emitter, first: Value, *rest: Value, equation: str) -> Value:
    terms, output = _parse(equation.replace(" ", ""), (first, *rest))
    result, *others = (_diagonal(emit, term) for term in terms)
    while others:
        other = others.pop(0)
        result = _contract(emit, result, other, set(output).union(*(term.labels for term in others)))
    return _arranged(emit, _summed(emit, result, output), output)


def _parse(equation: str, operands: Sequence[Value]) -> tuple[list[_Term], str]:
    inputs, arrow, output = equation.partition("->")
    subscripts = inputs.split(",")
    if len(subscripts) != len(operands) or not all(re.fullmatch(_SUBSCRIPTS, each) for each in (*subscripts, output)):
        raise ModelError(f"'{printable(equation)}' is not an equation for {len(operands)} operand(s)")
    terms, widest = [], ""
    for value, written in zip(operands, subscripts):
        ellipsis = "".join(map(str, reversed(range(value.info.rank - len(written) + 3)))) if "." in written else ""
        labels = written.replace("...", ellipsis)
        if len(labels) != value.info.rank:
            raise ShapeError(f"the subscripts '{printable(written)}' do not fit shape {value.shape}")
        terms.append(_Term(value, labels))
        widest = max(widest, ellipsis, key=len)
    if not arrow:
        output = "..." + "".join(sorted(label for label in set(inputs) if label.isalpha() and inputs.count(label) == 1))
    output = output.replace("...", widest)
    if len(set(output)) < len(output) or not set(output) <= set(inputs + widest):
        raise ModelError(f"the result of '{printable(equation)}' repeats a label or has one of its own")
    return terms, output


def _diagonal(emit: Emitter, term: _Term) -> _Term:
    """With one axis for each label."""
    for last, label in reversed(list(enumerate(term.labels))):
        if (first := term.labels.index(label)) != last:
            value, size = term.value, term.value.shape[first]
            if value.shape[last] != size:
                raise ShapeError(f"the axes '{label}' of shape {value.shape} differ in size")
            shape = *value.shape[:last], 1, *value.shape[last + 1 :]
            picked = emit(ops.GatherElements(last), value, emit.broadcast(positions(emit, value, first), shape))
            term = _Term(emit.squeeze(picked, [last]), term.labels[:last] + term.labels[last + 1 :])
    return term


def _summed(emit: Emitter, term: _Term, kept: Collection[str]) -> _Term:
    axes = tuple(axis for axis, label in enumerate(term.labels) if label not in kept)
    value = emit(ops.Reduce(ops.ReduceKind.SUM, axes, keep_axes=False), term.value) if axes else term.value
    return _Term(value, "".join(label for label in term.labels if label in kept))


def _arranged(emit: Emitter, term: _Term, labels: str) -> Value:
    return emit.transpose(term.value, map(term.labels.index, labels))


def _contract(emit: Emitter, left: _Term, right: _Term, kept: set[str]) -> _Term:
    """The product of two terms, summed over the labels that are not `kept`."""
    left, right = _summed(emit, left, kept.union(right.labels)), _summed(emit, right, kept.union(left.labels))
    batch = "".join(label for label in left.labels if label in right.labels and label in kept)
    inner = "".join(label for label in left.labels if label not in kept)
    rows = "".join(label for label in left.labels if label not in right.labels)
    columns = "".join(label for label in right.labels if label not in left.labels)
    inner_shape = broadcast(left.sizes(inner), right.sizes(inner))
    depth, row_shape, column_shape = math.prod(inner_shape), left.sizes(rows), right.sizes(columns)

    a = emit.broadcast(_arranged(emit, left, batch + rows + inner), left.sizes(batch) + row_shape + inner_shape)
    b = emit.broadcast(_arranged(emit, right, batch + inner + columns), right.sizes(batch) + inner_shape + column_shape)
    a = emit.reshape(a, (*left.sizes(batch), math.prod(row_shape), depth))
    b = emit.reshape(b, (*right.sizes(batch), depth, math.prod(column_shape)))
    product = multiply_matrices(emit, a, b) if inner else emit.multiply(a, b)
    return _Term(emit.reshape(product, product.shape[:-2] + row_shape + column_shape), batch + rows + columns)
