"""Lowers a whole program: nodes to stages, stages to chains and tiles, and tensors to addresses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from acl.core import CompileOptions, ConvolutionMethod, LimitError, Node, Program, Step, limits, ops
from acl.core.geometry import round_up

from ..kernels.chain import Chain
from ..runtime.allocation import allocate
from ..runtime.kernel import Kernel
from ..runtime.plan import Plan
from ..ukernels.table import InstructionSet
from . import elementwise, linear, movement, reduction
from .chains import Link, band_count, group_nodes
from .context import Context, Finished, Staged
from .legalize import legalize
from .methods import convolution_method
from .order import arrange
from .storage import Storage

LOWERINGS: dict[type[ops.Operator], Callable[..., Any]] = {
    ops.Conv2D: linear.lower_convolution,
    ops.DepthwiseConv2D: linear.lower_depthwise,
    ops.Dense: linear.lower_pointwise,
    ops.MatMul: linear.lower_matmul,
    ops.Activation: elementwise.lower_activation,
    ops.Binary: elementwise.lower_binary,
    ops.Convert: elementwise.lower_conversion,
    ops.Reinterpret: elementwise.lower_conversion,
    ops.Pool2D: reduction.lower_pool,
    ops.Reduce: reduction.lower_reduce,
    ops.Resize: reduction.lower_resize,
    ops.Softmax: reduction.lower_softmax,
    ops.Normalize: reduction.lower_normalize,
    ops.LocalResponseNorm: reduction.lower_local_norm,
    ops.ArgMax: reduction.lower_arg_max,
    ops.Take: reduction.lower_take,
    ops.Reshape: movement.lower_view,
    ops.Transpose: movement.lower_view,
    ops.Slice: movement.lower_view,
    ops.Broadcast: movement.lower_view,
    ops.Concat: movement.lower_concat,
    ops.Pad: movement.lower_pad,
}


@dataclass(frozen=True)
class Schedule:
    plan: Plan
    steps: list[Step]
    kernel_counts: list[int]  # of each step
    arena_bytes: int
    kept: list[object]


def schedule(program: Program, isa: InstructionSet, threads: int, options: CompileOptions) -> Schedule:
    program = arrange(legalize(program, LOWERINGS), options)

    def reads_planes(node: Node) -> bool:
        return isinstance(node.op, ops.Conv2D) and convolution_method(node, options) is ConvolutionMethod.DIRECT

    context = Context(isa, threads, options, Storage(program, options.weights, reads_planes))
    kernels: list[Kernel] = []
    steps, kernel_counts = [], []
    for nodes in group_nodes(context, program.nodes):
        lowered = _lower(context, nodes)
        if lowered.kernels:
            kernels += lowered.kernels
            steps.append(Step.of(nodes, "neon", f"{lowered.name}/{isa.name}"))
            kernel_counts.append(len(lowered.kernels))
            context.storage.step += 1
    arena_bytes = context.storage.allocate_arena()
    scratch_bytes = round_up(max((kernel.scratch_bytes for kernel in kernels), default=0) + 128, 128)
    if threads * scratch_bytes > limits.MAX_ARENA_BYTES:
        raise LimitError(f"a layer needs more than the limit of {limits.MAX_ARENA_BYTES >> 30} GiB of working memory")
    scratch = allocate(threads * scratch_bytes).reshape(threads, scratch_bytes)
    forms = [(value.shape, value.info.dtype) for value in program.outputs]
    return Schedule(
        Plan(kernels, context.storage.ports, forms, scratch), steps, kernel_counts, arena_bytes, context.kept
    )


def _lower(context: Context, nodes: Sequence[Node]) -> Finished:
    context.rings.clear()
    for node in nodes[:-1]:
        context.add_ring(node.output)
    lowered = [LOWERINGS[type(node.op)](context, node) for node in nodes]
    if isinstance(lowered[0], Finished):
        return lowered[0]
    cycles = sum(staged.cycles for staged in lowered)
    chain = _tile_stage(context, lowered[0]) if len(nodes) == 1 else _tile_chain(context, nodes, lowered)
    return Finished("+".join(staged.name for staged in lowered), [context.sized(chain, cycles)])


def _tile_stage(context: Context, staged: Staged) -> Chain:
    """Threads share out rows, so that each keeps its own from layer to layer, and channels where rows are few."""
    target = staged.stage.target
    tiles = -(-context.tiles_for(staged.cycles) // target.batch)
    bands = min(tiles, max(1, target.height // staged.least_band))
    if bands < tiles:
        bands = bands - bands % context.threads or 1
    if bands < min(tiles, 2 * context.threads):
        staged.stage.split(tiles // bands)
        if staged.stage.parts == 1:
            bands = tiles
    return Chain([staged.stage], bands, staged.granule)


def _tile_chain(context: Context, nodes: Sequence[Node], stages: Sequence[Staged]) -> Chain:
    bands = band_count(list(map(Link.of, nodes)))
    return Chain([staged.stage for staged in stages], round_up(bands, context.threads))
