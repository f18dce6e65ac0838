"""Lowers a whole program: nodes to links, links to chains, and tensors to buffers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from acl.core import CompileOptions, ConvolutionMethod, Node, Program, Step, ops
from acl.core.lazy import Deferred
from acl.core.ops.frames import PrepareFrame
from acl.core.ops.regions import PoolRegions
from acl.core.rewrites.projections import merge_projections

from ..kernels.chain import Chain
from ..machine import budget_for
from ..runtime.image import RING
from ..runtime.kernel import Kernel
from ..runtime.routine import Routine
from ..ukernels.table import Element, InstructionSet
from . import elementwise, integers, linear, movement, reduction
from .chains import group_nodes
from .context import Context, Finished, Linked
from .dynamic_fusion import DynamicDense, fuse_dynamic_layers
from .exact_winograd import ExactWinograd, choose_exact_winograd
from .halves import compute_in_f16
from .heads import merge_heads
from .holding import hold_as_bytes
from .kinds import is_empty, is_exact
from .legalize import legalize, with_plain_ends
from .location import Location
from .memory_map import MemoryMap
from .methods import convolution_method, feasible, has_product
from .nibbles import PackedDense, keep_nibbles, lower_packed_dense
from .order import arrange
from .tables import Tabulated, tabulate

if TYPE_CHECKING:
    from . import (
        attention,
        dynamic_dense,
        exact,
        frames,
        indexing,
        maxima,
        recurrent,
        regions,
        selection,
        sequences,
        signals,
    )
else:  # a model needs few of them
    attention = Deferred(f"{__package__}.attention")
    dynamic_dense = Deferred(f"{__package__}.dynamic_dense")
    exact = Deferred(f"{__package__}.exact")
    frames = Deferred(f"{__package__}.frames")
    indexing = Deferred(f"{__package__}.indexing")
    maxima = Deferred(f"{__package__}.maxima")
    recurrent = Deferred(f"{__package__}.recurrent")
    regions = Deferred(f"{__package__}.regions")
    selection = Deferred(f"{__package__}.selection")
    sequences = Deferred(f"{__package__}.sequences")
    signals = Deferred(f"{__package__}.signals")

Lowerings = dict[type[ops.Operator], Callable[[Context, Node[Any]], Linked | Finished]]

LOWERINGS: Lowerings = {
    ops.Conv2D: linear.lower_convolution,
    ops.DepthwiseConv2D: linear.lower_depthwise,
    ops.Dense: linear.lower_pointwise,
    ops.MatMul: linear.lower_matmul,
    ops.Attention: attention.lower_attention,
    ops.Recurrent: recurrent.lower_recurrent,
    ops.Fourier: signals.lower_fourier,
    ops.Random: signals.lower_random,
    ops.Activation: elementwise.lower_activation,
    ops.Binary: elementwise.lower_binary,
    ops.Convert: elementwise.lower_conversion,
    ops.Reinterpret: elementwise.lower_conversion,
    ops.Pool2D: reduction.lower_pool,
    ops.LocateMaxima: maxima.lower_maxima,
    ops.Reduce: reduction.lower_reduce,
    ops.Resize: reduction.lower_resize,
    ops.Softmax: reduction.lower_softmax,
    ops.Normalize: reduction.lower_normalize,
    ops.RmsNormalize: reduction.lower_normalize,
    ops.LocalResponseNorm: reduction.lower_local_norm,
    ops.ArgMax: reduction.lower_arg_max,
    ops.Take: reduction.lower_take,
    ops.Reshape: movement.lower_view,
    ops.Transpose: movement.lower_view,
    ops.Slice: movement.lower_view,
    ops.Broadcast: movement.lower_view,
    ops.Concat: movement.lower_concat,
    ops.Pad: movement.lower_pad,
    ops.Compare: exact.lower_compare,
    ops.Where: exact.lower_where,
    ops.Gather: indexing.lower_gather,
    ops.GatherND: indexing.lower_gather_nd,
    ops.GatherElements: indexing.lower_gather_elements,
    ops.ScatterND: indexing.lower_scatter,
    ops.ScatterElements: indexing.lower_scatter,
    ops.Range: sequences.lower_range,
    ops.CumSum: sequences.lower_cumulative_sum,
    ops.Trilu: sequences.lower_triangle,
    PoolRegions: regions.lower_regions,
    PrepareFrame: frames.lower_frame,
    ops.TopK: selection.lower_top_k,
    ops.NonZero: selection.lower_non_zero,
    ops.NonMaxSuppression: selection.lower_suppression,
    **integers.LOWERINGS,
}
_REAL_LOWERINGS: Lowerings = {
    **LOWERINGS,
    DynamicDense: dynamic_dense.lower_dynamic_dense,
    ExactWinograd: linear.lower_convolution,
    PackedDense: lower_packed_dense,
    Tabulated: elementwise.lower_table,
}
_EXACT_LOWERINGS: Lowerings = {
    **LOWERINGS,
    ops.Activation: exact.lower_activation,
    ops.Binary: exact.lower_binary,
    ops.Convert: exact.lower_cast,
    ops.Reduce: sequences.lower_reduce,
    ops.ArgMax: sequences.lower_arg_max,
}


@dataclass(frozen=True)
class Schedule:
    routine: Routine
    steps: list[Step]
    kernel_counts: list[int]  # of each step
    kept: list[object]


def schedule(program: Program, isa: InstructionSet, options: CompileOptions) -> Schedule:
    may_halve, options = options.fast_math and has_product(isa, Element.HALF_PAIR), feasible(options, isa)
    program = legalize(program, LOWERINGS, options.keep_wide)
    if options.fuse:
        program = merge_heads(merge_projections(fuse_dynamic_layers(tabulate(program))), isa.lanes)
    program = keep_nibbles(program, options.keep_wide)
    if may_halve:
        program = compute_in_f16(program, isa, options)
    program, held = hold_as_bytes(with_plain_ends(choose_exact_winograd(program, isa, options)), isa)
    program = arrange(program, options)

    def reads_planes(node: Node[Any]) -> bool:
        return isinstance(node.op, ops.Conv2D) and convolution_method(node, options) is ConvolutionMethod.DIRECT

    memory = MemoryMap(program, options.weights, reads_planes, held)
    context = Context(isa, budget_for(options.threads), options, memory)
    kernels: list[Kernel] = []
    steps, kernel_counts = [], []
    for nodes in group_nodes(context, [node for node in program.nodes if not is_empty(node)]):
        lowered = _lower(context, nodes)
        if lowered.kernels:
            kernels += lowered.kernels
            steps.append(Step.of(nodes, "neon", f"{lowered.name}/{isa.name}"))
            kernel_counts.append(len(lowered.kernels))
            memory.step += 1
    buffers = memory.finish()
    return Schedule(Routine(kernels, memory.sizes, buffers, context.budget), steps, kernel_counts, memory.kept)


def _lower(context: Context, nodes: Sequence[Node]) -> Finished:
    context.rings.clear()
    context.preparations.clear()
    for node in nodes[:-1]:
        context.rings[node.output] = Location.spread(RING, node.output.info, context.memory.element(node.output))
    tables = (_EXACT_LOWERINGS if is_exact(node) else _REAL_LOWERINGS for node in nodes)
    lowered = [table[type(node.op)](context, node) for table, node in zip(tables, nodes)]
    if isinstance(lowered[0], Finished):
        return Finished(lowered[0].name, [*context.preparations, *lowered[0].kernels])
    links = [each.link for each in lowered if isinstance(each, Linked)]
    return Finished("+".join(each.name for each in lowered), [*context.preparations, Chain(links)])
