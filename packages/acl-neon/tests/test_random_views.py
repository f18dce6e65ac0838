"""Seeded graphs of moves around a few layers, against the reference. Most moves become views or shares of a buffer."""

import math
import os

import pytest

from acl.core import CompileOptions, DataType, ops
from acl.core.testing import Case, check
from acl.neon.backend import NeonBackend


def add_node(draft, x, values):
    def pick(*choices):
        return choices[draft.random.randint(len(choices))]

    axis = pick(0, 1, 2, 3, 3)

    def without(shape, *axes):
        return [size for each, size in enumerate(shape) if each not in axes]

    match pick("transpose", "transpose", "slice", "slice", "concat", "concat", "reshape", "spread", "product", "layer"):
        case "transpose":
            return draft.add(ops.Transpose(pick((0, 2, 1, 3), (1, 0, 2, 3), (0, 1, 3, 2), (0, 2, 3, 1))), x)
        case "slice":
            size = x.shape[axis]
            cut = pick(range(size // 2, size), range(0, size, 2), range(size - 1, -1, -1), range(1))
            return draft.add(ops.Slice(tuple(cut if each == axis else range(n) for each, n in enumerate(x.shape))), x)
        case "concat":
            other = pick(*(value for value in values if without(value.shape, axis) == without(x.shape, axis)))
            return draft.add(ops.Concat(axis), x, other)
        case "reshape":
            a, b, c, d = x.shape
            part = math.gcd(d, 2)
            return draft.add(ops.Reshape(pick((1, a * b, c, d), (a, b * c, part, d // part), (a, 1, b, c * d))), x)
        case "spread":
            return draft.add(ops.Broadcast(tuple(pick(1, 3) if size == 1 else size for size in x.shape)), x)
        case "product":
            alike = [value for value in values if value.shape[:2] == x.shape[:2]]
            if rights := [value for value in alike if value.shape[2] == x.shape[3] and pick(True, False)]:
                return draft.activate(draft.add(ops.MatMul(), x, pick(*rights)), "tanh")
            key = pick(*(value for value in alike if value.shape[3] == x.shape[3]))
            return draft.add(ops.Attention(scale=1 / x.shape[3]), x, key, key)
    return pick(
        lambda: draft.conv(x, 4, pick(1, 3)),
        lambda: draft.weighted(ops.Dense, x, (6, x.shape[3])),
        lambda: draft.add(ops.Softmax(axis), x),
        lambda: draft.add(ops.Normalize((3,), 0.1), x),
        lambda: draft.add(ops.Take(axis, (x.shape[axis] - 1, 0)), x),
        lambda: draft.binary("add", x, pick(*(value for value in values if value.shape == x.shape))),
    )()


def graph(draft):
    values = [draft.tensor(2, 4, 6, 4)]
    while len(values) < 12:
        result = add_node(draft, values[-1 - draft.random.randint(min(2, len(values)))], values)
        values += [result] if result.info.size < 4000 else []
    return values[-2:]


@pytest.mark.parametrize("batch", range(int(os.environ.get("ACL_FUZZ_ROUNDS", "4"))))
def test_random_views(batch):
    for seed in range(40 * batch, 40 * batch + 40):
        assert check(NeonBackend(), Case(f"views-{seed}", frozenset(), DataType.F32, graph), CompileOptions(threads=2))
