"""Cancels the transposes that importers put around NHWC operators.

Reshapes and transposes only update a `View`. An operator that works in any axis order runs in the order in which its
operands are stored, and its result is a view again. Nodes are added only for what is left when another operator or
an output needs the real thing.
"""

from __future__ import annotations

from acl.core import Node, Program, Value, ops
from acl.core.ops.base import Order
from acl.core.rewrites.rewriter import Rewriter
from acl.core.sizes import estimate, surely_equal

from .views import View, outermost_first, ranks, runs_by_axis

_MAX_REORDERED_WEIGHTS = 1 << 24  # beyond it, copying the weights costs more than a model's runs will save


def cancel_transposes(program: Program) -> Program:
    return _Layout(program).run()


class _Layout:
    def __init__(self, program: Program) -> None:
        self.rw = Rewriter(program)
        self.views: dict[Value, View] = {}
        self.wanted = _wanted_orders(program)

    def run(self) -> Program:
        rw = self.rw
        outputs = dict.fromkeys(rw.program.outputs)
        for node in rw.program.nodes:
            rw.enter(node)
            if (view := self.defer(node)) is not None:
                self.views[node.output] = view
            else:
                results = rw.copy(node, tuple([None if value is None else self.fetch(value) for value in node.inputs]))
                self.views.update((old, View.of(new)) for old, new in zip(node.outputs, results) if new is not old)
            if node.output in outputs:  # now, so that the nodes have this one's name and target
                self.fetch(node.output)
        return rw.finish([self.fetch(value) for value in rw.program.outputs])

    def view(self, value: Value) -> View:
        return self.views.get(value) or View.of(value)

    def fetch(self, value: Value) -> Value:
        view = self.views.get(value)
        return value if view is None else view.materialise(self.rw, value.name)

    def defer(self, node: Node) -> View | None:
        """The node's result as a view, or None if it must be copied as it is."""
        op = node.op
        if isinstance(op, ops.Dense):
            return self.reorder_columns(node)
        if not (isinstance(op, ops.Reshape | ops.Transpose) or _takes_any_order(node)):
            return None
        if not all(map(_can_be_viewed, (*node.operands, node.output))):
            return None
        source = node.operands[0]
        if isinstance(op, ops.Reshape):
            return self.view(source).reshaped(op.shape)
        if isinstance(op, ops.Transpose):
            return self.transposed(source, op.permutation)
        if self.views.keys().isdisjoint(node.operands):
            return None
        return (self.apply_to_bases(node) if op.is_elementwise else None) or self.apply_reordered(node)

    def transposed(self, value: Value, order: Order) -> View:
        """`value`, given leading axes of extent 1 where `order` is longer than its shape, with its axes in `order`."""
        shape = _extended(value, len(order))
        view = self.view(value).reshaped(shape).transposed(order)
        view = view or View.of(self.fetch(value)).reshaped(shape).transposed(order)
        assert view is not None
        return view

    def apply_to_bases(self, node: Node) -> View | None:
        """Where all operands but scalars are viewed alike, the view makes no difference to an element-wise node."""
        views = [self.view(value) for value in node.operands]
        large = list(filter(_is_large, views))
        first = large[0]
        alike = node.output.shape, first.runs, first.base.shape
        if not all(surely_equal((view.shape, view.runs, view.base.shape), alike) for view in large):
            return None
        bases = [
            view.base if _is_large(view) else view.reshaped(()).materialise(self.rw, view.base.name) for view in views
        ]
        return View(self.rw.add(node.op, *bases), first.shape, first.runs)

    def apply_reordered(self, node: Node) -> View | None:
        data = [value for index, value in enumerate(node.inputs) if value and index not in node.op.weight_operands]
        rank = max(value.info.rank for value in (*data, node.output))
        plain = tuple(range(rank))
        views = [self.view(value).reshaped(_extended(value, rank)) for value in data if value.constant is None]
        by_size = sorted(views, key=lambda view: estimate(view.size), reverse=True)
        order = next((order for view in by_size if (order := view.stored_order()) != plain), None)
        if order is None or (op := node.op.in_order(order)) is None:
            return None
        if len(data) < len(node.operands) and order[-1] != rank - 1:  # weights run along the last axis
            return None
        kept = [axis for axis in order if axis not in node.op.dropped_axes]
        result_order = ranks(ranks(kept))
        restoring = _moved([View.of(node.output)], result_order)
        if result_order in self.wanted.get(node.output, ()):
            restoring = -restoring
        elif isinstance(node.op, (ops.Softmax, ops.ArgMax)) and node.op.axis == rank - 1 != order[-1]:
            return None  # kernels are quickest along the last axis
        if _moved(views, order) + restoring > _moved(views, plain):
            return None
        operands = [self.transposed(value, order).materialise(self.rw, value.name) for value in data]
        others = [None if value is None else self.fetch(value) for value in node.inputs[len(data) :]]
        return View.of(self.rw.add(op, *operands, *others)).transposed(ranks(kept))

    def reorder_columns(self, node: Node) -> View | None:
        """A Dense after Flatten reads the features as they are stored, and its weights' columns follow them."""
        source, weights = node.operands[:2]
        view = self.view(source)
        axes = None if view.is_free else runs_by_axis(view.shape, view.runs)
        if axes is None or weights.constant is None or weights.info.size > _MAX_REORDERED_WEIGHTS:
            return None
        counts = [count for count, _ in axes[-1]]
        order = outermost_first(axes[-1])
        outer = len(axes) - 1
        stored = view.reshaped((*view.shape[:-1], *counts)).transposed((*range(outer), *(outer + i for i in order)))
        if stored is None or not stored.is_free or len(counts) > 4:
            return None
        rw = self.rw
        columns = rw.add(ops.Reshape((weights.shape[0], *counts)), weights)
        columns = rw.add(ops.Transpose((0, *(1 + axis for axis in order))), columns)
        others = [None if value is None else self.fetch(value) for value in node.inputs[2:]]
        features = stored.reshaped(view.shape).materialise(rw, source.name)
        return View.of(rw.add(node.op, features, rw.add(ops.Reshape(weights.shape), columns), *others))


def _is_large(view: View) -> bool:
    return view.size > 1 or view.base.constant is None


def _can_be_viewed(value: Value) -> bool:
    quantization = value.info.quantization
    return 0 not in value.shape and not (quantization is not None and quantization.per_channel)


def _extended(value: Value, rank: int) -> tuple[int, ...]:
    return (1,) * (rank - value.info.rank) + value.shape


def _moved(views: list[View], order: Order) -> int:
    """How many elements must be transposed to have `views` in `order`."""
    results = ((estimate(view.size), view.transposed(order)) for view in views)
    return sum(size for size, result in results if not (result and (result.is_free or result.only_shuffles_channels)))


def _wanted_orders(program: Program) -> dict[Value, set[Order]]:
    """For each value, the permutations that it meets further on, past operators that work in any order."""
    wanted: dict[Value, set[Order]] = {}
    for node in reversed(program.nodes):
        if isinstance(node.op, ops.Transpose):
            wanted.setdefault(node.operands[0], set()).add(node.op.permutation)
        elif node.output in wanted and _takes_any_order(node):
            for value in node.operands:
                if value.constant is None and len(wanted.setdefault(value, set())) < 4:
                    wanted[value] |= wanted[node.output]
    return wanted


def _takes_any_order(node: Node) -> bool:
    rank = max(value.info.rank for value in (*node.operands, node.output))
    return len(node.outputs) == 1 and node.op.in_order(tuple(range(rank))) is not None
