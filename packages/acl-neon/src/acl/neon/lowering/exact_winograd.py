"""Winograd's F(4, 3) for 8-bit layers, in integers, so that no bit of the result changes.

A transformed input is at most 100 * 255, and fits int16. The filters' matrix is scaled by 24 to integers, but its last
row only by 6, which the output's transform makes up for. The int32 sums wrap around, and 26 bits of the result survive.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from acl.core import CompileOptions, ConvolutionMethod, Node, Program, TensorInfo, Value, ops
from acl.core.numerics.quantized import centred, centred_range
from acl.core.numerics.winograd import FILTER_TRANSFORMS
from acl.core.rewrites.rewriter import Rewriter
from acl.core.sizes import estimate

from ..ukernels.table import Element, InstructionSet
from .methods import winograd_cost

FILTER_TRANSFORM = np.rint(FILTER_TRANSFORMS[4] * [[24], [24], [24], [24], [24], [6]])

_LARGEST_WEIGHT = np.iinfo(np.int16).max // abs(FILTER_TRANSFORM).sum(axis=1).max() ** 2
_LARGEST_SUM = 2**25 - 1
_LEAST_CHANNELS = 32


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExactWinograd(ops.Conv2D):
    @property
    def kind_name(self) -> str:
        return "Conv2D"

    def suits_winograd(self, source: TensorInfo, weights: TensorInfo) -> bool:
        return True


def choose_exact_winograd(program: Program, isa: InstructionSet, options: CompileOptions) -> Program:
    chosen = {node.output for node in program.nodes if takes_exact_winograd(node, isa, options)}

    def rule(rw: Rewriter, node: Node[ops.Conv2D]) -> Value | None:
        if node.output not in chosen:
            return None
        return rw.add(ExactWinograd(**vars(node.op)).changed(method=ConvolutionMethod.WINOGRAD), *node.inputs)

    return Rewriter.sweep(program, {ops.Conv2D: [rule]}) if chosen else program


def takes_exact_winograd(node: Node, isa: InstructionSet, options: CompileOptions) -> bool:
    op = node.op
    if not (
        options.winograd and isinstance(op, ops.Conv2D) and op.method is None and node.output.data_type.is_quantized
    ):
        return False
    is_plain = op.stride == op.dilation == (1, 1) and op.groups == 1 and node.operand("weights").shape[1:3] == (3, 3)
    return is_plain and node.operand("weights").constant is not None and _pays(node, isa) and _stays_exact(node)


def _pays(node: Node, isa: InstructionSet) -> bool:
    cycles = {kernel.left: kernel.cycles for kernel in isa.gemm_kernels if kernel.source == Element.CENTRED}
    plain = estimate(node.multiply_adds) * min(cycles.values()) / cycles[Element.CENTRED]
    return node.operand("weights").shape[3] >= _LEAST_CHANNELS and estimate(winograd_cost(node, 4, 1)) < plain


def _stays_exact(node: Node) -> bool:
    """For every input."""
    weights, (lowest, highest) = node.operand("weights"), centred_range(node.source.info)
    values = centred(weights.read(), weights.info, np.int16).reshape(weights.shape[0], -1)
    sizes, totals = abs(values).sum(axis=1), values.sum(axis=1)
    doubled_reach = sizes * (highest - lowest) + abs(totals * (highest + lowest))
    return bool(abs(values).max() <= _LARGEST_WEIGHT and doubled_reach.max() <= 2 * _LARGEST_SUM)
