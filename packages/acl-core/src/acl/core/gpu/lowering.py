"""Which function lists the launches of each operator, and which nodes share a step."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from .. import ops
from ..backend import CompileOptions
from ..program import Node, Program
from ..types import DataType
from . import elementwise, linear, movement, reduction
from .device import Limits
from .plan import Plan
from .problem import Problem, problem_of
from .spaces import Tiling

LOWERINGS: Mapping[type[ops.Operator], Callable[..., None]] = {
    ops.Conv2D: linear.convolve,
    ops.Dense: linear.convolve,
    ops.DepthwiseConv2D: linear.convolve_depthwise,
    ops.ConvTranspose2D: linear.convolve_transposed,
    ops.MatMul: linear.multiply_matrices,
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
_TO_NHWC = ops.Transpose((0, 2, 3, 1))


@dataclass(frozen=True)
class Unit:
    """The nodes of one step: a node, or a convolution that reads its few channels from NCHW in place."""

    nodes: tuple[Node, ...]
    problem: Problem | None

    def lower(self, plan: Plan, tiling: Tiling | None) -> str:
        """Add the launches to `plan`, and return the name of the kernel."""
        node, first = self.nodes[-1], len(plan.launches)
        if len(self.nodes) > 1:
            plan.alias(self.nodes[0].output, self.nodes[0].operands[0])
        if node.output.info.size:
            LOWERINGS[type(node.op)](plan, node, *(() if tiling is None else (self.problem, tiling)))
        if len(plan.launches) == first:
            return "view"
        return plan.launches[-1].kernel if tiling is None else str(tiling)


def units(program: Program, options: CompileOptions) -> list[Unit]:
    readers, layout_changes = program.readers(), {}
    for node in program.nodes if options.fuse else ():
        if node.op == _TO_NHWC and node.output.shape[3] < 4 and node.output not in program.outputs:
            reader, *others = readers.get(node.output, [node])
            reads_it = isinstance(reader.op, ops.Conv2D) and reader.inputs[0] is node.output and not others
            if reads_it and getattr(reader.op, "method", None) is not ops.ConvolutionMethod.WINOGRAD:
                layout_changes[reader] = node
    absorbed = set(layout_changes.values())
    return [
        Unit(
            (layout_changes[node], node) if node in layout_changes else (node,),
            problem_of(node, winograd=options.winograd, planar=node in layout_changes)
            if node.output.info.size
            else None,
        )
        for node in program.nodes
        if node not in absorbed
    ]


def refusal(node: Node, limits: Limits) -> str | None:
    """Why the kernels cannot run a node of an operator in LOWERINGS, if they cannot."""
    op, source, output = node.op, node.operands[0].info, node.output.info
    if LOWERINGS[type(op)].__module__ == movement.__name__ or output.size == 0:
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
