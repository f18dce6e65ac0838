"""Lowers a dense layer that quantizes its own input."""

from __future__ import annotations

import numpy as np

from acl.core import DataType, Node, TensorInfo
from acl.core.geometry import round_up
from acl.core.types import Array

from ..kernels.chain import Chain
from ..kernels.dynamic import FINDINGS_BYTES, FindRanges, RescaledProduct, RoundToSteps
from ..kernels.epilogue import SLACK, Epilogue
from ..ukernels.table import Element, GemmKernel
from .context import Context, Finished
from .dynamic_fusion import DynamicDense
from .epilogue import UNBOUNDED, kernel_activation
from .integers import exact_gemm
from .packing import Panels, pack_panels

_STEP_TYPES = {Element.CENTRED: DataType.S16, Element.UINT8: DataType.U8, Element.INT8: DataType.S8}


def lower_dynamic_dense(context: Context, node: Node[DynamicDense]) -> Finished:
    isa, memory, weights = context.isa, context.memory, node.operand("weights")

    def pack(data: Array) -> Panels:
        rows, threads = np.ascontiguousarray(data), context.budget.threads
        return pack_panels(isa, _kernel_for(context, rows), context.slabs.allocate, rows, 1, 1, threads)

    panels, (filters, depth) = context.packed(weights, "dynamic panels", pack), weights.shape
    steps = memory.add_temporary(node.source.info.with_type(_STEP_TYPES[panels.kernel.left]))
    findings = memory.add_temporary(TensorInfo((FINDINGS_BYTES,), DataType.U8)).buffer
    source, target = (
        memory.view(place.reshaped((node.source.info.size,))) for place in (context.place(node.source), steps)
    )
    places = steps, *map(context.place, filter(None, (node.output, node.optional("residual"))))
    product = RescaledProduct(
        context.operands([place.as_rows() for place in places]),
        panels.kernel,
        memory.add_constant(panels.weights),
        panels.table,
        np.zeros(filters, np.uint32) if panels.sums is None else panels.sums.astype(np.uint32),
        depth,
        findings,
        _epilogue(context, node),
    )
    passes = (kind(isa, source, target, findings) for kind in (FindRanges, RoundToSteps))
    return Finished("integer_dense", [*passes, Chain([product])])


def _kernel_for(context: Context, weights: Array) -> GemmKernel:
    """A product of bytes, where the processor has one and the centred weights lie within 127 of zero."""
    usable = [exact_gemm(context)]
    for kernel in context.isa.gemm_kernels:
        takes_bytes = kernel.left in (Element.UINT8, Element.INT8) and kernel.weights == Element.INT8
        if takes_bytes and weights.shape[1] >= kernel.least_depth and -127 <= weights.min() <= weights.max() <= 127:
            usable.append(kernel)
    return min(usable, key=lambda kernel: kernel.cycles)


def _epilogue(context: Context, node: Node[DynamicDense]) -> Epilogue:
    filters, activation = node.output.shape[-1], node.op.activation
    bias, scales = np.full((2, round_up(filters, SLACK) + SLACK), -0.0, np.float32)  # adding that changes no float
    scales[:filters] = node.operand("scales").read()
    if given := node.optional("bias"):
        bias[:filters] = given.read()
    function = None if activation.is_identity else kernel_activation(activation)
    return Epilogue(context.memory.add_constant(bias), scales, UNBOUNDED, function)
