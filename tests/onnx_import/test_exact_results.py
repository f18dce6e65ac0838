"""Integer operators against Python's integers, and operators that must not make a plan depend on their data."""

import itertools
import math

import numpy as np
import pytest

import acl.graph
from acl.core import ArgumentError
from acl.graph.planning import staging

from .cases import Chance, Fed, build

pytestmark = pytest.mark.parametrize("target", ["reference", "neon"])

A, B = 2**60 + 3, -(2**55) - 7  # neither F32 nor float64 holds them
PAIR, SWAPPED = np.int64([A, B]), np.int64([B, A])
ODD = np.int32([2**24 + 1, 2**30 + 3])
FLAT = {"keepdims": 0}

EXACT = [
    ("Pow", [np.int64([3, -7]), np.float32([39, 21])], {}, [3**39, -(7**21)]),
    ("Pow", [np.int32([3, 2, -1]), np.float16([19, -1, -3])], {}, [3**19, 0, -1]),
    ("Pow", [np.int64([(2**24 + 1) ** 2, 8]), np.float32(0.5)], {}, [2**24 + 1, 2]),
    ("Pow", [np.int64([3, 2**31 + 1]), np.int32([39, 2])], {}, [3**39, (2**31 + 1) ** 2]),
    ("Pow", [np.int64([2**31 + 1]), np.float32(2)], {}, [(2**31 + 1) ** 2]),
    ("Pow", [PAIR, np.float32(1)], {}, [A, B]),
    ("ReduceL2", [PAIR], FLAT, math.isqrt(A * A + B * B)),
    ("ReduceL2", [ODD.reshape(2, 1), np.int64([1])], FLAT, ODD.tolist()),
    ("ReduceL2", [np.int64(B)], {}, -B),
    ("ReduceMean", [PAIR], FLAT, (A + B) // 2),
    ("ReduceMean", [np.int32([-(2**31), -(2**31) + 3])], FLAT, -(2**31) + 2),
    ("ReduceSum", [PAIR], FLAT, A + B),
    ("ReduceL1", [PAIR], FLAT, A - B),
    ("ReduceMax", [PAIR], FLAT, A),
    ("ReduceProd", [np.int64([2**31 + 1, 3, 2**29 + 1])], FLAT, (2**31 + 1) * 3 * (2**29 + 1)),
    ("ReduceSumSquare", [ODD.astype(np.int64)], FLAT, (2**24 + 1) ** 2 + (2**30 + 3) ** 2),
    ("Add", [PAIR, np.int64(1)], {}, [A + 1, B + 1]),
    ("Sub", [PAIR, SWAPPED], {}, [A - B, B - A]),
    ("Mul", [PAIR, np.int64(3)], {}, [3 * A, 3 * B]),
    ("Div", [PAIR, np.int64(2)], {}, [A // 2, (B + 1) // 2]),
    ("Mod", [PAIR, np.int64(1000)], {}, [A % 1000, B % 1000]),
    ("Neg", [PAIR], {}, [-A, -B]),
    ("Abs", [PAIR], {}, [A, -B]),
    ("Relu", [PAIR], {}, [A, 0]),
    ("PRelu", [PAIR, np.int64([3])], {}, [A, 3 * B]),
    ("Max", [PAIR, np.int64(A - 1)], {}, [A, A - 1]),
    ("Clip", [PAIR, np.int64(B + 1), np.int64(A - 1)], {}, [A - 1, B + 1]),
    ("Greater", [PAIR, np.int64(A - 1)], {}, [True, False]),
    ("ArgMax", [np.int64([A, A + 1])], FLAT, 1),
    ("ArgMin", [np.int64([A, A - 1])], FLAT, 1),
    ("Pad", [PAIR, np.int64([1, 0]), np.int64(A + 1)], {}, [A + 1, A, B]),
    ("CumSum", [PAIR, np.int64(0)], {}, [A, A + B]),
    ("Range", [np.int64(A), np.int64(A + 5), np.int64(2)], {}, [A, A + 2, A + 4]),
    ("MatMul", [PAIR, np.int64([1, 3])], {}, A + 3 * B),
    ("Gemm", [PAIR[None], np.int64([[1], [3]]), np.int64([1])], {"alpha": 2.0}, [[2 * (A + 3 * B) + 1]]),
    ("Einsum", [PAIR, np.int64([1, 3])], {"equation": "i,i"}, A + 3 * B),
    ("ScatterElements", [PAIR, np.int64([0, 0]), SWAPPED], {"reduction": "add"}, [2 * A + B, B]),
    ("Cast", [ODD], {"to": 7}, ODD.tolist()),
]


def load(model, target):
    return acl.graph.load(model.SerializeToString(), target=target, threads=1)


@pytest.mark.parametrize(("kind", "operands", "attributes", "expected"), EXACT, ids=[each[0] for each in EXACT])
def test_integers_are_exact(kind, operands, attributes, expected, target):
    for fed in {0, 1, len(operands)}:
        given = [Fed(np.asarray(each)) if index < fed else each for index, each in enumerate(operands)]
        model, feeds = build(kind, 18, given, **attributes)
        assert load(model, target).run(feeds)[0].tolist() == expected


def data_operands(chance):
    image, places = chance.fed(1, 2, 4, 4), Fed(np.int64([chance.ints(2, -3, 2) for _ in range(3)]))
    yield "CumSum", [image, np.int64(2)]
    yield "Trilu", [image, Fed(np.array(chance.randint(-9, 9)))]
    yield "GridSample", [image, chance.fed(1, 3, 3, 2)]
    yield "RoiAlign", [image, chance.fed(2, 4), Fed(np.int64([0, 0]))]
    yield "GatherElements", [chance.fed(3, 3), places]
    yield "ScatterElements", [chance.fed(3, 3), places, chance.fed(3, 2)]
    yield "ScatterND", [chance.fed(3, 3), places, chance.fed(3)]
    yield "NonZero", [image]
    thresholds = [Fed(chance.reals(1, low=0, high=1)), Fed(chance.reals(1, low=-4, high=-3))]
    yield "NonMaxSuppression", [chance.fed(1, 5, 4), chance.fed(1, 2, 5), np.int64([1]), *thresholds]


def test_new_data_is_not_translated_again(target, monkeypatch):
    for (kind, first), (_, second) in zip(data_operands(Chance(0)), data_operands(Chance(1))):
        model, feeds = build(kind, 18, first)
        loaded, (_, other_feeds) = load(model, target), build(kind, 18, second)
        expected = load(model, target).run(other_feeds)
        loaded.run(feeds)
        with monkeypatch.context() as patch:
            patch.setattr(staging, "_Lowering", None)
            np.testing.assert_array_equal(loaded.run(other_feeds)[0], expected[0], err_msg=kind)


@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 0, 3), (2, 3, 4)], ids=str)
def test_non_zero_from_none_to_all(shape, target):
    model, _ = build("NonZero", 13, [Fed(np.zeros(shape, np.float32))])
    loaded = load(model, target)
    for least in (9, 0, -9):
        x = np.asarray(Chance(0).reals(*shape) > least, np.float32)
        np.testing.assert_array_equal(loaded.run(x)[0], np.argwhere(x).T, strict=True)


def test_slices_follow_onnx_s_clamping(target):
    x, bounds = np.arange(4, dtype=np.float32), (-(2**63), -5, -4, -1, 0, 2, 4, 2**63 - 1)
    model, _ = build("Slice", 13, [Fed(x), *[Fed(np.int64([0]))] * 4])
    loaded = load(model, target)
    for start, end, step in itertools.product(bounds, bounds, (1, 3, -1, -2, -(2**63))):
        (y,) = loaded.run([x, *np.int64([[start], [end], [0], [step]])])
        assert y.tolist() == x.tolist()[max(start, -4) : end : step], (start, end, step)


@pytest.mark.parametrize(
    ("kind", "operands", "words"),
    [
        ("ScatterND", [PAIR, np.int64([[2]]), np.int64([0])], "index 2 lies outside"),
        ("ScatterElements", [PAIR, np.int64([-3]), np.int64([0])], "index -3 lies outside"),
        ("GatherElements", [PAIR, np.int64([2])], "index 2 lies outside"),
        ("RoiAlign", [np.ones((1, 1, 2, 2), "f"), np.ones((1, 4), "f"), np.int64([-1])], "batch index"),
        ("NonMaxSuppression", [np.ones((1, 1, 4), "f"), np.ones((1, 1, 1), "f"), PAIR[:1], np.float32([2])], "IoU"),
    ],
)
def test_bad_data_is_named(kind, operands, words, target):
    model, feeds = build(kind, 18, list(map(Fed, operands)))
    with pytest.raises(ArgumentError, match=words):
        load(model, target).run(feeds)
