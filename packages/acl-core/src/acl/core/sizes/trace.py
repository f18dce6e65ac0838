"""What planning has assumed about its free sizes."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any

from . import polynomials
from .opcodes import OPERATIONS, Opcode
from .polynomials import Polynomial, as_constant, constant

Bounds = tuple[int, int]  # both included
Definition = tuple[Opcode, Polynomial, Polynomial]

_INT64: Bounds = (-(2**63), 2**63 - 1)


class Trace:
    """Sizes are polynomials in atoms. The first atoms are a run's `numbers`; the others have `definitions`.

    The guards are `bounds` and `excluded`, both by the core of a polynomial.
    """

    def __init__(self, numbers: Sequence[int]) -> None:
        self.numbers = tuple(numbers)
        self.definitions: dict[int, Definition] = {}
        self.bounds: dict[Polynomial, Bounds] = {}
        self.excluded: dict[Polynomial, set[int]] = {}
        self.replacements: dict[int, Polynomial] = {}  # of the atoms that a guard has made equal to something simpler
        self.memo: dict[Hashable, Any] = {}  # a network repeats a few shapes
        self.is_closed = False
        self._values = list(numbers)
        self._natural_bounds = [_INT64] * len(numbers)
        self._atoms: dict[Definition, int] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "memo": {}}

    def value(self, polynomial: Polynomial) -> int:
        """In the run that is being planned."""
        return sum([factor * math.prod([self._values[each] for each in atoms]) for atoms, factor in polynomial])

    def simplified(self, polynomial: Polynomial) -> Polynomial:
        if all(each not in self.replacements for atoms, _ in polynomial for each in atoms):
            return polynomial
        total: Polynomial = ()
        for atoms, coefficient in polynomial:
            factors = (self.replacements.get(each, polynomials.atom(each)) for each in atoms)
            total = polynomials.add(total, functools.reduce(polynomials.multiply, factors, constant(coefficient)))
        return self.simplified(total)

    def range_of(self, polynomial: Polynomial) -> Bounds:
        """Wherever the guards hold."""
        if (number := as_constant(polynomial)) is not None:
            return number, number
        factor, core, offset = polynomials.factored(polynomial)
        low, high = _product((factor, factor), self._range_of_core(core))
        return low + offset, high + offset

    def range_of_product(self, left: Polynomial, right: Polynomial) -> Bounds:
        return _product(self.range_of(left), self.range_of(right))

    def is_negative(self, polynomial: Polynomial) -> bool:
        low, high = self.range_of(polynomial)
        if low >= 0 or high < 0:
            return high < 0
        is_negative = self.value(polynomial) < 0
        factor, core, offset = polynomials.factored(polynomial)
        if is_negative:  # then its opposite, less one, is not
            factor, offset = -factor, -offset - 1
        low, high = self._range_of_core(core)
        self._guard(core, (-(offset // factor), high) if factor > 0 else (low, offset // -factor))
        return is_negative

    def is_zero(self, polynomial: Polynomial) -> bool:
        low, high = self.range_of(polynomial)
        if low == high or not low <= 0 <= high:
            return low == high == 0
        factor, core, offset = polynomials.factored(polynomial)
        root, (low, high) = -offset // factor, self._range_of_core(core)
        if offset % factor or root in self.excluded.get(core, ()):
            return False
        if self.value(core) == root:
            self._guard(core, (root, root))
            return True
        if root in (low, high):
            self._guard(core, (low + (root == low), high - (root == high)))
        else:
            self._require_open()
            self.excluded.setdefault(core, set()).add(root)
        return False

    def floor_divide(self, dividend: Polynomial, divisor: Polynomial) -> Polynomial:
        if self.is_zero(divisor):
            raise ZeroDivisionError("integer division by zero")
        if self.is_negative(divisor):
            dividend, divisor = polynomials.add((), dividend, -1), polynomials.add((), divisor, -1)
        if (quotient := polynomials.divide_exactly(dividend, divisor)) is not None:
            return quotient
        if (number := as_constant(divisor)) is None:
            low, high = self.range_of(dividend)
            return self.define(Opcode.FLOOR_DIVIDE, dividend, divisor, (min(low, 0), max(high, 0)))
        whole = polynomials.collected((atoms, factor // number) for atoms, factor in dividend)
        return polynomials.add(whole, self._divide_remainder(polynomials.add(dividend, whole, -number), number))

    def extreme(self, opcode: Opcode, left: Polynomial, right: Polynomial) -> Polynomial:
        low, high = self.range_of(polynomials.add(left, right, -1))
        if low >= 0 or high <= 0:
            return left if (low >= 0) == (opcode is Opcode.MAXIMUM) else right
        low, high = map(OPERATIONS[opcode], self.range_of(left), self.range_of(right))
        return self.define(opcode, min(left, right), max(left, right), (low, high))

    def define(self, opcode: Opcode, left: Polynomial, right: Polynomial, bounds: Bounds = _INT64) -> Polynomial:
        left, right = self._within_int64(left), self._within_int64(right)
        definition = opcode, left, right
        if definition not in self._atoms:
            self._values.append(OPERATIONS[opcode](self.value(left), self.value(right)))
            self._natural_bounds.append(bounds)
            self._atoms[definition] = len(self._values) - 1
            self.definitions[len(self._values) - 1] = definition
        return self.simplified(polynomials.atom(self._atoms[definition]))

    def _within_int64(self, polynomial: Polynomial) -> Polynomial:
        """Native code wraps around, which does no harm to sums and products, but does to anything else."""
        low, high = (polynomials.add(polynomial, constant(-bound)) for bound in (_INT64[0], _INT64[1] + 1))
        if self.is_negative(low) or not self.is_negative(high):
            raise OverflowError("a size does not fit 64 bits")
        return polynomial

    def _divide_remainder(self, dividend: Polynomial, divisor: int) -> Polynomial:
        """A chain of strides becomes one division, so that two ways to the same size give the same atom."""
        low, high = (bound // divisor for bound in self.range_of(dividend))
        if low == high:
            return constant(low)
        factor, core, offset = polynomials.factored(dividend)
        common = math.gcd(factor, divisor)
        dividend, divisor = polynomials.add(constant(offset // common), core, factor // common), divisor // common
        inner = self.definitions.get(core[0][0][0])
        is_quotient = factor == common and core == polynomials.atom(core[0][0][0])
        if is_quotient and inner and inner[0] is Opcode.FLOOR_DIVIDE and (first := as_constant(inner[2])):
            dividend, divisor = polynomials.add(inner[1], constant(offset // common * first)), divisor * first
        return self.define(Opcode.FLOOR_DIVIDE, dividend, constant(divisor), (low, high))

    def _range_of_core(self, core: Polynomial) -> Bounds:
        low = high = 0
        for atoms, coefficient in core:
            term = coefficient, coefficient
            for each in atoms:
                term = _product(term, self.bounds.get(polynomials.atom(each)) or self._natural_bounds[each])
            low, high = low + term[0], high + term[1]
        guarded = self.bounds.get(core, (low, high))
        return max(low, guarded[0]), min(high, guarded[1])

    def _guard(self, core: Polynomial, bounds: Bounds) -> None:
        self._require_open()
        self.bounds[core] = bounds
        if bounds[0] != bounds[1]:
            return
        # Solve for the newest atom that stands alone, so that equal sizes are written alike from here on.
        for atoms, coefficient in core:
            if len(atoms) == 1 and abs(coefficient) == 1 and sum(atoms[0] in others for others, _ in core) == 1:
                excess = polynomials.add(core, constant(-bounds[0]))
                self.replacements[atoms[0]] = polynomials.add(polynomials.atom(atoms[0]), excess, -coefficient)
                self.memo.clear()
                return

    def _require_open(self) -> None:
        if self.is_closed:
            raise RuntimeError("a free size was compared after its plan was made")


def _product(left: Bounds, right: Bounds) -> Bounds:
    corners = left[0] * right[0], left[0] * right[1], left[1] * right[0], left[1] * right[1]
    return min(corners), max(corners)
