"""Choices that hold for a wide range of a free size, so that one plan serves all of it."""

from __future__ import annotations

import math

from ...sizes import estimate, exact_quotient, is_free

# A plan for a tiny size must serve the longer ones that follow, and a GPU is no faster for having less to do.
_LEAST_TYPICAL = 64
_GROWTH = 16
_SHRINKAGE = 32


def typical(size: int) -> int:
    """The number to choose a tiling for. No guard."""
    return max(estimate(size), _LEAST_TYPICAL) if is_free(size) else size


def ceiling(size: int, chosen_for: int | None = None) -> int:
    """A number that `size` is guarded not to exceed, well above the one that was `chosen_for`."""
    if not is_free(size):
        return size
    most = _GROWTH * (chosen_for or typical(size))
    guard(size <= most)
    return most


def keep_near(size: int, chosen_for: int | None = None) -> None:
    """Plan again where `size` is far from what a choice was made for."""
    ceiling(size, chosen_for)
    guard(size >= estimate(size) // _SHRINKAGE)


def power_of_two_from(least: int) -> int:
    return 1 << (least - 1).bit_length()


def guard(comparison: bool) -> None:
    """Marks a comparison that is made for the guard that it records."""


def sure_divisor(power_of_two: int, *sizes: int) -> int:
    """The largest divisor of `power_of_two` that divides `sizes` in every run. No guard."""
    for size in sizes:
        if not is_free(size):
            power_of_two = math.gcd(power_of_two, size)
        while exact_quotient(size, power_of_two) is None:
            power_of_two //= 2
    return power_of_two
