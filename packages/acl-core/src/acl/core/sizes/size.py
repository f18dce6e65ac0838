"""The stand-in for an integer that is free, and the functions that treat it and a plain one alike."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from .. import limits
from . import polynomials
from .opcodes import OPERATIONS, Opcode
from .polynomials import Polynomial
from .trace import Trace

_Rule = Callable[[Trace, Polynomial, Polynomial], Any]

_MOST_TERMS = 64  # a file could else square a size until memory runs out


def _method(rule: _Rule, on_numbers: Callable[[Any, Any], Any], swapped: bool = False) -> Callable[[Size, Any], Any]:
    """`rule` gives a polynomial or a truth. Beside a float or an array, a size is fixed at its value."""

    def method(self: Size, other: Any) -> Any:
        trace = self.trace
        if type(other) is Size:
            key = method, self.terms, other.terms
        elif isinstance(other, int | np.integer):
            key = method, self.terms, polynomials.constant(int(other))
        elif isinstance(other, float | np.floating | np.ndarray):
            return on_numbers(other, int(self)) if swapped else on_numbers(int(self), other)
        else:
            return NotImplemented
        result = trace.memo.get(key)
        if result is None:
            result = rule(trace, key[2], key[1]) if swapped else rule(trace, key[1], key[2])
            result = trace.memo[key] = result if type(result) is bool else _size(trace, result)
        return result

    return method


def _sum(trace: Trace, left: Polynomial, right: Polynomial) -> Polynomial:
    return polynomials.add(left, right)


def _difference(trace: Trace, left: Polynomial, right: Polynomial) -> Polynomial:
    return polynomials.add(left, right, -1)


def _product(trace: Trace, left: Polynomial, right: Polynomial) -> Polynomial:
    if len(left) * len(right) > _MOST_TERMS:
        return trace.define(Opcode.MULTIPLY, left, right, trace.range_of_product(left, right))
    return polynomials.multiply(left, right)


def _remainder(trace: Trace, left: Polynomial, right: Polynomial) -> Polynomial:
    return polynomials.add(left, _product(trace, trace.floor_divide(left, right), right), -1)


def _is_less(trace: Trace, left: Polynomial, right: Polynomial) -> bool:
    return trace.is_negative(polynomials.add(left, right, -1))


def _is_no_less(trace: Trace, left: Polynomial, right: Polynomial) -> bool:
    return not _is_less(trace, left, right)


def _is_equal(trace: Trace, left: Polynomial, right: Polynomial) -> bool:
    return trace.is_zero(polynomials.add(left, right, -1))


def _fixing(operation: Callable[[Any, Any], Any], swapped: bool = False) -> Callable[[Size, Any], Any]:
    return lambda self, other: operation(other, int(self)) if swapped else operation(int(self), other)


class Size:
    """It is no subclass of int, or `range` and NumPy would read its value and leave no guard. Annotations say int."""

    __slots__ = ("_replacements", "_terms", "estimate", "trace")

    def __init__(self, trace: Trace, terms: Polynomial) -> None:
        self.trace, self.estimate = trace, trace.value(terms)
        self._terms, self._replacements = terms, -1

    @property
    def terms(self) -> Polynomial:
        if self._replacements != len(self.trace.replacements):
            self._terms, self._replacements = self.trace.simplified(self._terms), len(self.trace.replacements)
        return self._terms

    __add__ = __radd__ = _method(_sum, operator.add)
    __sub__, __rsub__ = _method(_difference, operator.sub), _method(_difference, operator.sub, swapped=True)
    __mul__ = __rmul__ = _method(_product, operator.mul)
    __floordiv__ = _method(Trace.floor_divide, operator.floordiv)
    __rfloordiv__ = _method(Trace.floor_divide, operator.floordiv, swapped=True)
    __mod__, __rmod__ = _method(_remainder, operator.mod), _method(_remainder, operator.mod, swapped=True)
    __lt__, __gt__ = _method(_is_less, operator.lt), _method(_is_less, operator.lt, swapped=True)
    __ge__, __le__ = _method(_is_no_less, operator.ge), _method(_is_no_less, operator.ge, swapped=True)
    __eq__ = _method(_is_equal, operator.eq)
    __truediv__, __rtruediv__ = _fixing(operator.truediv), _fixing(operator.truediv, swapped=True)
    __pow__, __rpow__ = _fixing(operator.pow), _fixing(operator.pow, swapped=True)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        self.trace.is_zero(polynomials.add(self.terms, polynomials.constant(-self.estimate)))
        return self.estimate

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(int(self), dtype)

    def __hash__(self) -> int:
        """A look-up that fails leaves no guard, so a set or dict of sizes may only serve to spot equal ones."""
        return hash(self.estimate)

    def __repr__(self) -> str:
        return repr(self.estimate)

    def __format__(self, specification: str) -> str:
        return format(self.estimate, specification)


@dataclass(frozen=True)
class FreeRange:
    """A `range` whose ends may be free."""

    start: int
    stop: int
    step: int

    def __len__(self) -> int:
        return int(length(cast(range, self)))

    def __bool__(self) -> bool:
        return length(cast(range, self)) > 0

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.start, self.stop, self.step))

    def __getitem__(self, index: Any) -> Any:
        return range(self.start, self.stop, self.step)[index]


def _size(trace: Trace, terms: Polynomial) -> int:
    number = polynomials.as_constant(terms)
    return cast(int, Size(trace, terms)) if number is None else number


def _terms(size: int | Size) -> Polynomial:
    return size.terms if isinstance(size, Size) else polynomials.constant(int(size))


def symbols(trace: Trace) -> list[int]:
    """A size for each of the trace's numbers."""
    return [_size(trace, polynomials.atom(index)) for index in range(len(trace.numbers))]


def extent(size: Any) -> int:
    """`size` as a shape holds it. A free extent is at least 2: empty axes and those that broadcast are fixed."""
    if type(size) is not Size or not 2 <= size.estimate <= limits.MAX_TENSOR_ELEMENTS:
        return operator.index(size)
    key = extent, size.terms
    if key not in size.trace.memo:
        is_free = 2 <= size <= limits.MAX_TENSOR_ELEMENTS and polynomials.as_constant(size.terms) is None
        size.trace.memo[key] = size if is_free else size.estimate
    return cast(int, size.trace.memo[key])


def estimate(size: int | Size) -> int:
    """Its value in the run that is being planned, with no guard: for a choice that is right either way."""
    return size.estimate if isinstance(size, Size) else size


def surely_equal(left: Any, right: Any) -> bool:
    """Whether two sizes, or nested tuples or ranges of them, are always equal. No guard: for an optional shortcut."""
    if left is right:
        return True
    if isinstance(left, tuple | list):
        return len(left) == len(right) and all(map(surely_equal, left, right))
    if isinstance(left, FreeRange) or isinstance(right, FreeRange):
        return surely_equal((left.start, length(left), left.step), (right.start, length(right), right.step))
    if isinstance(left, Size) or isinstance(right, Size):
        return _terms(left) == _terms(right)
    return bool(left == right)


def exact_quotient(dividend: int, divisor: int) -> int | None:
    """The quotient, if the division never leaves a remainder. No guard."""
    for size in (dividend, divisor):
        if isinstance(size, Size):
            quotient = polynomials.divide_exactly(_terms(dividend), _terms(divisor))
            return None if quotient is None else _size(size.trace, quotient)
    return None if dividend % divisor else dividend // divisor


def apply(opcode: Opcode, left: int, right: int = 0) -> int:
    size = left if isinstance(left, Size) else right
    if not isinstance(size, Size) or opcode in (Opcode.ADD, Opcode.MULTIPLY, Opcode.FLOOR_DIVIDE):
        return OPERATIONS[opcode](left, right)
    rule = size.trace.extreme if opcode in (Opcode.MINIMUM, Opcode.MAXIMUM) else size.trace.define
    return _size(size.trace, rule(opcode, _terms(left), _terms(right)))


def smaller(left: int, right: int) -> int:
    """`min` with no guard."""
    return apply(Opcode.MINIMUM, left, right)


def larger(left: int, right: int) -> int:
    """`max` with no guard."""
    return apply(Opcode.MAXIMUM, left, right)


def index_range(start: int, stop: int, step: int = 1) -> range:
    """`range`, which leaves its ends free. Use `length` on it, since `len` would fix them."""
    if isinstance(start, Size) or isinstance(stop, Size):
        return cast(range, FreeRange(start, stop, int(step)))
    return range(start, stop, step)


def length(indices: range) -> int:
    if not isinstance(indices, FreeRange):
        return len(indices)
    distance = (indices.stop - indices.start) * (1 if indices.step > 0 else -1)
    return (distance - 1) // abs(indices.step) + 1 if distance >= 0 else 0
