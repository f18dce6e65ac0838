"""Free sizes against Python's own integers."""

import itertools
import math
import operator
import random

import numpy as np
import pytest

from acl.core import TensorInfo
from acl.core.geometry import ceil_div, window_count
from acl.core.sizes import (
    Formulas,
    Guards,
    Template,
    Trace,
    exact_quotient,
    index_range,
    larger,
    length,
    smaller,
    surely_equal,
    symbols,
)

ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, smaller, larger]
CHOICES = [
    min,
    max,
    lambda a, b: a + 1 if a == b else b,
    lambda a, b: a if a >= 2 * b - 3 else -b,
    lambda a, b: abs(a) if b else 7,
    lambda a, b: length(index_range(a, b, -2)),
    lambda a, b: len(range(a)) + b,
    lambda a, b: (a - b, 3).count(3) + a,
]


def computed(seed, sizes):
    chance, values = random.Random(seed), [*sizes, -3, 1, 2, 4]
    for _ in range(10):
        values.append(chance.choice(4 * ARITHMETIC + CHOICES)(chance.choice(values), chance.choice(values)))
    return values


def test_any_code_gives_the_same_wherever_its_guards_hold():
    held = failed = 0
    for seed in range(400):
        chance = random.Random(seed)
        trace = Trace([chance.randint(-2, 9) for _ in range(2)])
        try:
            computed(seed, trace.numbers)
        except (ZeroDivisionError, OverflowError):
            continue
        formulas, guards = Formulas(computed(seed, symbols(trace))), Guards(trace)
        assert guards.hold(trace.numbers)
        for numbers in itertools.product(range(-2, 10), repeat=2):
            if guards.hold(numbers):
                assert formulas.evaluate(numbers) == computed(seed, numbers), (seed, numbers)
                held += 1
            else:
                failed += 1
    assert min(held, failed) > 10_000


def test_two_ways_to_one_size_need_no_guard():
    trace = Trace((64, 48))
    height, width = TensorInfo(symbols(trace)).shape
    halved = window_count(window_count(height, 3, 2, (1, 1), 1), 3, 2, (1, 1), 1)
    assert surely_equal(halved, ceil_div(height, 4))
    assert surely_equal(math.prod((height + 1, 8, width + 1)) // (8 * width + 8), height + 1)
    assert exact_quotient(height, 2) is None
    assert Guards(trace).hold((33, 1001))


def test_sizes_that_happen_to_be_equal_stay_apart_until_they_are_compared():
    trace = Trace((5, 5))
    first, second = symbols(trace)
    assert not surely_equal(first, second)
    assert first == second
    assert surely_equal(first * first, second * first)
    guards = Guards(trace)
    assert [guards.hold(numbers) for numbers in [(7, 7), (7, 5), (7,)]] == [True, False, False]


@pytest.mark.parametrize(
    "use", [range, float, np.zeros, np.asarray, lambda n: n / 2, lambda n: np.ones(2) * n, lambda n: np.array([n, 1])]
)
def test_any_other_use_fixes_a_size(use):
    trace = Trace((5,))
    np.testing.assert_array_equal(use(*symbols(trace)), use(5))
    assert not Guards(trace).hold((6,))


def test_empty_and_single_axes_are_fixed():
    trace = Trace((0, 1, 2))
    TensorInfo(symbols(trace))
    guards = Guards(trace)
    assert [guards.hold(numbers) for numbers in [(0, 1, 9), (1, 1, 9), (0, 2, 9), (0, 1, 1)]] == [True, *[False] * 3]


def test_a_comparison_after_planning_is_an_error():
    trace = Trace((5,))
    [size] = symbols(trace)
    Guards(trace)
    with pytest.raises(RuntimeError, match="after its plan"):
        assert size > 3


def test_a_template_gives_plain_numbers():
    [size] = symbols(Trace((5,)))
    template = Template([TensorInfo((2 * size, 3)), index_range(1, size, 2), "text"])
    assert template.at((8,)) == [TensorInfo((16, 3)), range(1, 8, 2), "text"]
