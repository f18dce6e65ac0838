"""Which function lists the launches of each operator, and which nodes share a step."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ... import ops
from ...backend.protocol import CompileOptions
from ...ir.program import Node, Program
from ...rewrites import forms
from ...rewrites.rewriter import Rewriter, Rules
from ...types import DataType
from ..driver.device import Limits
from . import elementwise, linear, movement, reduction
from .problem import Problem, has_fed_weights, problem_of, separable_of
from .recorder import Recorder
from .tiling import APART, Tiling

_TILED: Mapping[type[ops.Operator], Callable[[Recorder, Node[Any], Problem, Tiling], None]] = {
    ops.Conv2D: linear.convolve,
    ops.Dense: linear.convolve,
    ops.DepthwiseConv2D: linear.convolve_depthwise,
    ops.MatMul: linear.multiply_matrices,
}
_PLAIN: Mapping[type[ops.Operator], Callable[[Recorder, Node[Any]], None]] = {
    ops.Activation: elementwise.unary,
    ops.Convert: elementwise.unary,
    ops.Binary: elementwise.binary,
    ops.Pool2D: reduction.pool,
    ops.Resize: reduction.resize,
    ops.Reduce: reduction.reduce,
    ops.Softmax: reduction.softmax,
    ops.Normalize: reduction.normalize,
    ops.LocalResponseNorm: reduction.normalize_locally,
    ops.ArgMax: reduction.arg_max,
    ops.Reshape: movement.view,
    ops.Reinterpret: movement.view,
    ops.Transpose: movement.rearrange,
    ops.Slice: movement.rearrange,
    ops.Broadcast: movement.rearrange,
    ops.Pad: movement.rearrange,
    ops.Take: movement.rearrange,
    ops.Concat: movement.concatenate,
}
LOWERINGS: Mapping[type[ops.Operator], Callable[..., None]] = {**_TILED, **_PLAIN}
_FORMS: Rules = {
    ops.Pool2D: [forms.pool_as_reduction],
    ops.Reduce: [forms.reduce_adjacent_axes],
    ops.Transpose: [forms.merge_transposes],
    ops.Operator: [forms.decompose_all_but(LOWERINGS)],
}
_TO_NHWC = ops.Transpose((0, 2, 3, 1))


@dataclass(frozen=True)
class Unit:
    """One step: a node, and those before and after it that its kernel does in passing, which saves their launches.

    A network's first convolution reads NCHW and F32 in place, and the last layer of an F16 network writes F32.
    A depthwise layer and the 1x1 convolution after it are one unit too, which can also run as its `halves`.
    """

    node: Node
    problem: Problem | None
    before: tuple[Node, ...] = ()
    after: tuple[Node, ...] = ()
    halves: tuple[Unit, ...] = ()

    @property
    def nodes(self) -> tuple[Node, ...]:
        return *self.before, self.node, *self.after

    def lower(self, recorder: Recorder, tiling: Tiling | None) -> str:
        """Add the launches to `recorder`, and return the name of the kernel."""
        node, first = replace(self.node, outputs=self.nodes[-1].outputs), len(recorder.launches)
        if self.problem:
            self.problem.keep_near_typical()
        if self.halves:
            assert self.problem is not None
            assert tiling is not None
            linear.convolve_separable(recorder, self.halves[0].node, node, self.problem, tiling)
            return str(tiling)
        for skipped in self.before:
            recorder.alias(skipped.output, skipped.operands[0])
        if self.problem and tiling:
            _TILED[type(node.op)](recorder, node, self.problem, tiling)
        elif node.output.info.size:
            _PLAIN[type(node.op)](recorder, node)
        if len(recorder.launches) == first:
            return "view"
        return recorder.launches[-1].kernel if tiling is None else str(tiling)


def legalize(program: Program) -> Program:
    """With only the operators and forms that have kernels."""
    return Rewriter.exhaust(program, _FORMS)


def units_of(program: Program, options: CompileOptions) -> list[Unit]:
    writers, outputs = program.writers(), set(program.outputs)
    sole_readers = {
        value: readers[0]
        for value, readers in program.readers().items()
        if options.fuse and len(readers) == 1 and value in writers and value not in outputs
    }
    absorbed: set[Node] = set()

    def writer_for(node: Node) -> Node | None:
        writer = writers[node.operands[0]] if node.operands[0] in sole_readers else None
        return None if writer in absorbed else writer

    def unit_of(node: Node) -> Unit:
        op = node.op
        problem = problem_of(node, winograd=options.winograd) if node.output.info.size else None
        if problem is None or not isinstance(op, ops.Conv2D | ops.Dense):
            return Unit(node, problem)
        before: tuple[Node, ...] = ()
        methods = tuple(method for method in problem.methods if method is not ops.ConvolutionMethod.WINOGRAD)
        if isinstance(op, ops.Conv2D) and int(node.operands[0].shape[3]) < 4 and methods:
            if (writer := writer_for(node)) and writer.op == _TO_NHWC:
                before, problem = (writer,), replace(problem, planar=True, methods=methods)
            if (writer := writer_for((*before, node)[0])) and _converts(writer, DataType.F32, DataType.F16):
                before, problem = (writer, *before), replace(problem, from_f32=True)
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


def refusal(node: Node, limits: Limits) -> str | None:
    """Why the kernels cannot run a node of an operator in LOWERINGS, if they cannot."""
    op, source, output = node.op, node.operands[0].info, node.output.info
    if op.is_movement or output.size == 0:
        return None
    is_real = source.data_type.is_float or source.data_type.is_quantized
    if isinstance(op, ops.Convert):
        if any(info.quantization is not None and info.quantization.per_channel for info in (source, output)):
            return "no kernel converts tensors that are quantized per channel"
        by_table = source.dtype.itemsize == 1 and output.data_type is not DataType.S64
        if not (by_table or (is_real and (output.data_type.is_float or output.data_type.is_quantized))):
            return f"no kernel converts {source.data_type.name} to {output.data_type.name}"
    elif not is_real and not (isinstance(op, ops.ArgMax) and source.data_type is not DataType.S64):
        return f"no kernel computes {op.kind_name} on {source.data_type.name}"
    if isinstance(op, ops.MatMul) and source.size == 0:
        return "no kernel multiplies empty matrices"
    if limits.loop_iterations is not None and reduction.loop_iterations(node, limits) > limits.loop_iterations:
        return f"its loops over shape {source.shape} exceed the device's limit of {limits.loop_iterations} iterations"
    return None
