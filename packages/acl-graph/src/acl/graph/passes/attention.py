"""Recognises attention: a product of a softmax of a product, with any scales, biases and masks between them."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from typing import cast

from acl.core import DataType, Node, Program, Value, ops
from acl.core.ir.builder import unfold
from acl.core.rewrites.rewriter import Rewriter, either_way
from acl.core.sizes import exact_quotient, surely_equal
from acl.core.types import Shape

from .affine import Affine, scalar
from .simplify import reshape

_DEEPEST = 1024  # beyond it, a block of queries no longer stays in cache
_MOST_STEPS = 12  # between the first product and the softmax


@dataclass(frozen=True)
class _Term:
    """What is added to the scores or, with a `fill`, chooses between them and that."""

    value: Value
    scores: Shape  # as they are shaped there
    fill: float | None = None
    hides: bool = False  # whether true chooses the fill


@dataclass(frozen=True)
class _Scores:
    product: Node[ops.MatMul]
    scale: float = 1.0
    terms: tuple[_Term, ...] = ()


def recognise_attention(program: Program) -> Program:
    if not any(isinstance(node.op, ops.Softmax) for node in program.nodes):
        return program
    return Rewriter.sweep(program, {ops.MatMul: [_attention]})


def _attention(rw: Rewriter, node: Node[ops.MatMul]) -> Value | None:
    if node.output.data_type is not DataType.F32 or 0 in node.output.shape:
        return None
    weights, value = node.operands
    guarded = _without_guard(rw, _same_matrices(rw, weights))
    softmax = rw.writer(guarded, ops.Softmax) if guarded else rw.private(_same_matrices(rw, weights), ops.Softmax)
    if not softmax or softmax.op.log or softmax.op.axis != softmax.output.info.rank - 1:
        return None
    scores = _scores(rw, softmax.source, _MOST_STEPS)
    if not scores or (scores.terms and softmax.op.beta != 1):
        return None
    (query, query_scale), (turned, key_scale) = (_unscaled(rw, each) for each in scores.product.operands)
    scale = scores.scale * query_scale * key_scale * softmax.op.beta
    if not (0 < query.shape[-1] <= _DEEPEST and value.shape[-1] <= _DEEPEST and 1e-30 < abs(scale) < 1e30):
        return None
    # Windows and heads may be apart at a mask, and one axis at the products. The finest division serves all.
    leading = max([(1,), query.shape[:-2], *(term.scores[:-2] for term in scores.terms)], key=len)
    slots = _slots(scores.terms)
    if slots is None or not all(_suits(term, leading) for term in scores.terms):
        return None
    pairs = (query, scores.product.output), (weights, node.output)
    if not all(surely_equal(left.shape[:-2], product.shape[:-2]) for left, product in pairs):
        return None
    key = _turned_back(rw, turned)
    shared = _with_heads(rw, key, query.shape[:-2], leading), _with_heads(rw, value, weights.shape[:-2], leading)
    choices = (
        (key, value) for key in shared[0] for value in shared[1] if surely_equal(key.shape[:-1], value.shape[:-1])
    )
    if (chosen := next(choices, None)) is None:
        return None
    fill = slots[1].fill if slots[1] and slots[1].fill is not None else -math.inf
    op = ops.Attention(scale=scale, fill=fill, zeroes_undefined=guarded is not None)
    terms = (_operand(rw, term) if term else None for term in slots)
    result = rw.add(op, reshape(rw, query, (*leading, *query.shape[-2:])), *chosen, *terms)
    return reshape(rw, result, node.output.shape)


def _same_matrices(rw: Rewriter, value: Value) -> Value:
    """`value` before a reshape of its leading axes."""
    earlier = rw.private(value, ops.Reshape)
    return earlier.source if earlier and surely_equal(earlier.source.shape[-2:], value.shape[-2:]) else value


def _without_guard(rw: Rewriter, weights: Value) -> Value | None:
    """x, where `weights` are x with zeros in place of NaN and nothing else reads x."""
    if not (where := rw.private(weights, ops.Where)):
        return None
    condition, kept, zero = where.operands
    if (inverse := _inverted(rw, condition)) is not None:
        condition, kept, zero = inverse, zero, kept
    test = rw.writer(condition, ops.Compare)
    is_defined = test and test.op.kind is ops.CompareKind.EQUAL and test.inputs == (kept, kept)
    fits = surely_equal(kept.shape, weights.shape) and rw.read_count(kept) <= 3
    return kept if is_defined and fits and scalar(_narrowed(rw, zero)) == 0 else None


def _inverted(rw: Rewriter, condition: Value) -> Value | None:
    test = rw.writer(condition, ops.Compare)
    is_not = test and test.op.kind is ops.CompareKind.EQUAL and test.source.data_type is DataType.BOOL
    return test.source if test and is_not and scalar(test.operand(1)) == 0 else None


def _scores(rw: Rewriter, value: Value, steps: int) -> _Scores | None:
    value = _same_matrices(rw, value)
    node = rw.private(value, ops.Operator)
    if node is None or not steps:
        return None
    if isinstance(node.op, ops.MatMul):
        return _Scores(cast("Node[ops.MatMul]", node))
    source, factor = _factor(node)
    if source is not value and (found := _scores(rw, source, steps - 1)):
        return None if found.terms else replace(found, scale=found.scale * factor)
    ways: list[tuple[Value, _Term]] = []
    if node.op == ops.Binary(ops.BinaryKind.ADD):
        ways = [(earlier, _Term(other, value.shape)) for earlier, other in either_way(node)]
    elif isinstance(node.op, ops.Where):
        condition, *branches = node.operands
        for hides, (earlier, other) in enumerate((branches, branches[::-1])):
            if (fill := scalar(_narrowed(rw, other))) is not None and not math.isnan(fill):
                ways.append((earlier, _Term(condition, value.shape, fill, bool(hides))))
    for earlier, term in ways:
        if surely_equal(earlier.shape, value.shape) and (found := _scores(rw, earlier, steps - 1)):
            return replace(found, terms=(*found.terms, term))
    return None


def _factor(node: Node) -> tuple[Value, float]:
    """(x, a) such that the node's result is a * x."""
    affine = Affine.of_whole(node)
    return (
        (affine.source, float(affine.scale)) if affine and affine.is_scalar and not affine.shifts else (node.output, 1)
    )


def _unscaled(rw: Rewriter, value: Value) -> tuple[Value, float]:
    node = rw.writer(value, (ops.Binary, ops.Activation))
    return _factor(node) if node else (value, 1)


def _slots(terms: tuple[_Term, ...]) -> tuple[_Term | None, ...] | None:
    """The bias, the mask and the late bias."""
    remaining = list(terms)
    slots = tuple(
        remaining.pop(0) if remaining and (remaining[0].fill is not None) == is_mask else None
        for is_mask in (False, True, False)
    )
    return None if remaining else slots


def _suits(term: _Term, leading: Shape) -> bool:
    """Whether it means the same over scores with these leading axes."""
    varying = len(list(itertools.dropwhile(lambda size: size == 1, term.value.shape)))
    return varying <= 2 or surely_equal(term.scores[-varying:-2], leading[2 - varying :])


def _narrowed(rw: Rewriter, value: Value) -> Value:
    """What was broadcast to `value`."""
    spread = rw.writer(value, ops.Broadcast)
    origin = unfold(value)
    return spread.source if spread else origin[1] if origin and isinstance(origin[0], ops.Broadcast) else value


def _operand(rw: Rewriter, term: _Term) -> Value:
    value = _narrowed(rw, term.value)
    if term.hides:
        false = rw.constant(False)
        value = _inverted(rw, value) or rw.add(ops.Compare(ops.CompareKind.EQUAL), value, false)
    return value


def _turned_back(rw: Rewriter, turned: Value) -> Value:
    *leading, rows, columns = range(turned.info.rank)
    earlier = rw.writer(_same_matrices(rw, turned), ops.Transpose)
    rank = earlier.output.info.rank if earlier else 0
    if earlier and earlier.op.permutation == (*range(rank - 2), rank - 1, rank - 2):
        return reshape(rw, earlier.source, (*turned.shape[:-2], *earlier.source.shape[-2:]))
    return rw.add(ops.Transpose((*leading, columns, rows)), turned)


def _with_heads(rw: Rewriter, value: Value, heads: Shape, leading: Shape) -> list[Value]:
    """Ways to give keys or values `leading` axes, those with the fewest heads first. The product had `heads`."""
    matrix = value.shape[-2:]
    if not surely_equal(value.shape[:-2], heads):
        return [value] if surely_equal((value.shape[:-2], heads), ((*leading[:-1], 1), leading)) else []
    ways = [reshape(rw, value, (*leading, *matrix))]
    merged = rw.writer(value, ops.Reshape)
    if (spread := rw.writer(merged.source if merged else value, ops.Broadcast)) is None:
        return ways
    source, shape = spread.source, spread.op.shape
    sizes = zip(reversed(range(len(shape))), reversed(source.shape))
    axis = next((axis for axis, size in sizes if not surely_equal(size, shape[axis])), None)
    if axis is not None and surely_equal(math.prod(shape[axis + 1 :]), math.prod(matrix)):
        count = exact_quotient(leading[-1], shape[axis])
        if count is not None and surely_equal(source.info.size * shape[axis], value.info.size):
            ways.insert(0, reshape(rw, source, (*leading[:-1], count, *matrix)))
    return ways
