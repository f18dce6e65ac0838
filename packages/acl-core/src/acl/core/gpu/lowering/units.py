"""Which function lists the launches of each operator, and which nodes share a step."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ... import ops
from ...backend.protocol import CompileOptions
from ...ir.program import Node, Program, Value
from ...ops.regions import PoolRegions
from ...rewrites import forms
from ...rewrites.projections import merge_projections
from ...rewrites.rewriter import Rewriter, Rules
from ...sizes import is_free
from ...types import DataType
from ..driver.device import Limits
from . import attention, columns, elementwise, indexing, linear, movement, reduction, regions, rows, runs
from .fusions import fusions_of
from .patches import TO_NHWC, patches_as_rows
from .problem import Problem, has_fed_weights, problem_of, separable_of
from .recorder import Recorder
from .slices import merge_gates, take_as_slices
from .tiling import APART, Tiling

_TILED: Mapping[type[ops.Operator], Callable[[Recorder, Node[Any], Problem, Tiling], None]] = {
    ops.Conv2D: linear.convolve,
    ops.Dense: columns.multiply,
    ops.DepthwiseConv2D: linear.convolve_depthwise,
    ops.MatMul: linear.multiply_matrices,
}
_PLAIN: Mapping[type[ops.Operator], Callable[[Recorder, Node[Any]], None]] = {
    **dict.fromkeys(runs.OPERATORS, elementwise.compute),
    ops.Attention: attention.attend,
    ops.Pool2D: reduction.pool,
    PoolRegions: regions.pool_regions,
    ops.Resize: reduction.resize,
    ops.Reduce: reduction.reduce,
    ops.CumSum: reduction.running_sum,
    ops.Softmax: reduction.softmax,
    ops.Normalize: reduction.normalize,
    ops.RmsNormalize: reduction.normalize,
    ops.LocalResponseNorm: reduction.normalize_locally,
    ops.ArgMax: reduction.arg_max,
    ops.Reshape: movement.view,
    ops.Reinterpret: movement.view,
    ops.Transpose: movement.rearrange,
    ops.Slice: movement.rearrange,
    ops.Broadcast: movement.rearrange,
    ops.Pad: movement.rearrange,
    ops.Take: movement.rearrange,
    ops.Concat: indexing.concatenate,
    ops.Gather: indexing.look_up,
    ops.GatherND: indexing.look_up,
    ops.GatherElements: indexing.look_up_elements,
}
LOWERINGS: Mapping[type[ops.Operator], Callable[..., None]] = {**_TILED, **_PLAIN}
_FORMS: Rules = {
    ops.Pool2D: [forms.pool_as_reduction],
    ops.Reduce: [forms.reduce_adjacent_axes],
    ops.Transpose: [forms.merge_transposes],
    ops.Operator: [forms.decompose_all_but(LOWERINGS)],
}
_QUICKER_FORMS: Rules = {
    ops.Binary: [rows.reorder_before_dense],
    ops.Conv2D: [patches_as_rows],
    ops.Reshape: [take_as_slices],
}


@dataclass(frozen=True)
class Unit:
    """One step: a node, and those before and after it that its kernel does in passing, which saves their launches.

    A network's first convolution reads NCHW and F32 in place, and the last layer of an F16 network writes F32.
    A dense layer reads rows that were only reordered in place. `fusions` finds the units that have a `lowering`.
    A depthwise layer and the 1x1 convolution after it are one unit too, which can also run as its `halves`.
    """

    node: Node
    problem: Problem | None
    before: tuple[Node, ...] = ()
    after: tuple[Node, ...] = ()
    halves: tuple[Unit, ...] = ()
    lowering: Callable[[Recorder], None] | None = None

    @property
    def reorders_rows(self) -> bool:
        return isinstance(self.node.op, ops.Dense) and bool(self.before) and not self.lowering

    @property
    def nodes(self) -> tuple[Node, ...]:
        return *self.before, self.node, *self.after

    def lower(self, recorder: Recorder, tiling: Tiling | None) -> str:
        """Add the launches to `recorder`, and return the name of the kernel."""
        node, first = replace(self.node, outputs=self.nodes[-1].outputs), len(recorder.launches)
        latest = recorder.launches[-1:]
        if self.problem:
            self.problem.keep_near_typical()
        if self.halves:
            assert self.problem is not None
            assert tiling is not None
            linear.convolve_separable(recorder, self.halves[0].node, node, self.problem, tiling)
            return str(tiling)
        for skipped in () if self.lowering else self.before:
            recorder.alias(skipped.output, skipped.operands[0])
        if self.lowering:
            self.lowering(recorder)
        elif self.problem and tiling and self.reorders_rows:
            columns.multiply(recorder, node, self.problem, tiling, rows.source_rows(self.before))
        elif self.problem and tiling:
            _TILED[type(node.op)](recorder, node, self.problem, tiling)
        elif node.output.info.size:
            _PLAIN[type(node.op)](recorder, node)
        if len(recorder.launches) == first:
            return "view" if recorder.launches[-1:] == latest else "in_last_step"
        return recorder.launches[-1].kernel if tiling is None else str(tiling)


def legalize(program: Program, *, fuse: bool = True) -> Program:
    """With only the operators and forms that have kernels."""
    program = Rewriter.exhaust(program, _FORMS)
    return Rewriter.sweep(merge_gates(merge_projections(program)), _QUICKER_FORMS) if fuse else program


def units_of(program: Program, options: CompileOptions, limits: Limits) -> list[Unit]:
    writers, outputs = program.writers(), set(program.outputs)
    sole_readers = {
        value: readers[0]
        for value, readers in program.readers().items()
        if options.fuse and len(readers) == 1 and value in writers and value not in outputs
    }
    absorbed: set[Node] = set()

    def private(value: Value) -> Node | None:
        writer = writers[value] if value in sole_readers else None
        return None if writer in absorbed else writer

    def writer_for(node: Node) -> Node | None:
        return private(node.source)

    def unit_of(node: Node) -> Unit:
        op = node.op
        problem = problem_of(node, winograd=options.winograd) if node.output.info.size else None
        if problem is None or not isinstance(op, ops.Conv2D | ops.Dense):
            return Unit(node, problem)
        before: tuple[Node, ...] = ()
        methods = tuple(method for method in problem.methods if method is not ops.ConvolutionMethod.WINOGRAD)
        if isinstance(op, ops.Conv2D) and int(node.operands[0].shape[3]) < 4 and methods:
            if (writer := writer_for(node)) and writer.op == TO_NHWC:
                before, problem = (writer,), replace(problem, planar=True, methods=methods)
            if (writer := writer_for((*before, node)[0])) and _converts(writer, DataType.F32, DataType.F16):
                before, problem = (writer, *before), replace(problem, from_f32=True)
        if isinstance(op, ops.Dense) and (moves := rows.moves_before(node.source, private)):
            before = () if is_free([(move.source.shape, move.output.shape) for move in moves]) else tuple(moves)
        reader = sole_readers.get(node.output) if node.inputs[3] is None else None
        after = (reader,) if reader and _converts(reader, DataType.F16, DataType.F32) else ()
        absorbed.update(before, after)
        return Unit(node, problem, before, after)

    found: dict[Node, Unit] = {}
    for unit in [unit for unit in list(map(unit_of, program.nodes)) if unit.node not in absorbed]:
        writer = writer_for(unit.node) if isinstance(unit.node.op, ops.Conv2D) else None
        pair = _separable(found[writer], unit) if writer in found else None
        if pair:
            del found[pair.before[0]]
        found[unit.node] = pair or unit
    taken = absorbed.union(*(unit.nodes for unit in found.values() if len(unit.nodes) > 1))
    for (*before, last), lowering, _ in fusions_of(program, taken, limits) if options.fuse else ():
        for node in before:
            del found[node]
        found[last] = Unit(last, None, tuple(before), lowering=lowering)
    return list(found.values())


def tiled(units: Iterable[Unit], choose: Callable[[Problem], Tiling]) -> Iterator[tuple[Unit, Tiling | None]]:
    """The steps that run, each with its tiling."""
    for unit in units:
        tiling = None if unit.problem is None else choose(unit.problem)
        if tiling == APART:
            yield from tiled(unit.halves, choose)
        else:
            yield unit, tiling


def _separable(first: Unit, second: Unit) -> Unit | None:
    op = first.node.op
    if not isinstance(op, ops.DepthwiseConv2D) or op.activation.bounds is None or first.node.inputs[3] is not None:
        return None
    if has_fed_weights(first.node) or has_fed_weights(second.node):
        return None
    problem = separable_of(first.problem, second.problem) if first.problem and second.problem else None
    return Unit(second.node, problem, (first.node,), second.after, (first, second)) if problem else None


def _converts(node: Node, source: DataType, target: DataType) -> bool:
    return node.op == ops.Convert(target) and node.operands[0].data_type is source
