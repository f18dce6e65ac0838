"""Polynomials with integer coefficients, in a form that is the same for equal ones."""

from __future__ import annotations

import math
from collections.abc import Iterable

Monomial = tuple[int, ...]  # the atoms that are multiplied, by their numbers, the highest first
Polynomial = tuple[tuple[Monomial, int], ...]  # with their coefficients, the highest degree first


def collected(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    sums: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums.get(monomial, 0) + coefficient
    return tuple(
        sorted([term for term in sums.items() if term[1]], key=lambda term: (len(term[0]), term), reverse=True)
    )


def constant(number: int) -> Polynomial:
    return (((), number),) if number else ()


def atom(number: int) -> Polynomial:
    return (((number,), 1),)


def as_constant(polynomial: Polynomial) -> int | None:
    if not polynomial:
        return 0
    return None if polynomial[0][0] else polynomial[0][1]


def add(left: Polynomial, right: Polynomial, factor: int = 1) -> Polynomial:
    """left + factor * right."""
    return collected([*left, *[(monomial, factor * coefficient) for monomial, coefficient in right]])


def multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    return collected([(tuple(sorted(a + b, reverse=True)), x * y) for a, x in left for b, y in right])


def divide_exactly(dividend: Polynomial, divisor: Polynomial) -> Polynomial | None:
    """None where a remainder is left."""
    (lead, lead_coefficient), quotient = divisor[0], []
    while dividend:
        rest, coefficient = list(dividend[0][0]), dividend[0][1]
        if coefficient % lead_coefficient or any(lead.count(each) > rest.count(each) for each in lead):
            return None
        for each in lead:
            rest.remove(each)
        quotient.append((tuple(rest), coefficient // lead_coefficient))
        dividend = add(dividend, multiply((quotient[-1],), divisor), -1)
    return collected(quotient)


def factored(polynomial: Polynomial) -> tuple[int, Polynomial, int]:
    """(factor, core, offset) of a polynomial that is no constant. Its multiples and shifts have the same core."""
    offset = 0 if polynomial[-1][0] else polynomial[-1][1]
    terms = polynomial[:-1] if offset else polynomial
    factor = math.gcd(*[coefficient for _, coefficient in terms]) * (1 if terms[0][1] > 0 else -1)
    return factor, tuple([(monomial, coefficient // factor) for monomial, coefficient in terms]), offset
