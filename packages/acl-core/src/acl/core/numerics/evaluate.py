"""Computes one operator in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ops
from ..errors import LimitError
from ..lazy import Deferred
from ..ops.distinct import Unique
from ..ops.dynamic import DequantizeBlocks, IntegerConv2D, IntegerMatMul, QuantizeDynamically
from ..ops.elementwise import BitCast
from ..ops.frames import PrepareFrame
from ..ops.matrices import Determinant
from ..ops.regions import PoolRegions
from ..types import Array, TensorInfo
from .kernels.call import Call

if TYPE_CHECKING:
    from .kernels import (
        attention,
        detection,
        dynamic,
        elementwise,
        fourier,
        frames,
        integers,
        linear,
        maxima,
        movement,
        random,
        rare,
        recurrent,
        reduction,
        regions,
        sampling,
        scatter,
        sequences,
        volumes,
    )
else:  # a model needs few of them
    attention = Deferred(f"{__package__}.kernels.attention")
    detection = Deferred(f"{__package__}.kernels.detection")
    dynamic = Deferred(f"{__package__}.kernels.dynamic")
    elementwise = Deferred(f"{__package__}.kernels.elementwise")
    fourier = Deferred(f"{__package__}.kernels.fourier")
    frames = Deferred(f"{__package__}.kernels.frames")
    integers = Deferred(f"{__package__}.kernels.integers")
    linear = Deferred(f"{__package__}.kernels.linear")
    maxima = Deferred(f"{__package__}.kernels.maxima")
    movement = Deferred(f"{__package__}.kernels.movement")
    random = Deferred(f"{__package__}.kernels.random")
    rare = Deferred(f"{__package__}.kernels.rare")
    recurrent = Deferred(f"{__package__}.kernels.recurrent")
    reduction = Deferred(f"{__package__}.kernels.reduction")
    regions = Deferred(f"{__package__}.kernels.regions")
    sampling = Deferred(f"{__package__}.kernels.sampling")
    scatter = Deferred(f"{__package__}.kernels.scatter")
    sequences = Deferred(f"{__package__}.kernels.sequences")
    volumes = Deferred(f"{__package__}.kernels.volumes")

KERNELS: dict[type[ops.Operator], Callable[[Any, Call], Array | tuple[Array, ...]]] = {
    ops.Conv2D: linear.convolve,
    ops.ConvTranspose2D: linear.convolve,
    ops.DepthwiseConv2D: linear.convolve_depthwise,
    ops.Conv3D: volumes.convolve,
    ops.ConvTranspose3D: volumes.convolve,
    ops.Dense: linear.dense,
    ops.MatMul: linear.multiply_matrices,
    ops.Attention: attention.attend,
    ops.Recurrent: recurrent.recur,
    ops.Fourier: fourier.transform,
    ops.Random: random.draw,
    ops.Activation: elementwise.activation,
    ops.Binary: elementwise.binary,
    ops.Compare: elementwise.compare,
    ops.Where: elementwise.where,
    ops.Convert: elementwise.convert,
    ops.Pool2D: reduction.pool,
    ops.LocateMaxima: maxima.locate,
    ops.Reduce: reduction.reduce,
    ops.Softmax: reduction.softmax,
    ops.Normalize: reduction.normalize,
    ops.RmsNormalize: reduction.normalize,
    ops.LocalResponseNorm: reduction.normalize_locally,
    ops.Resize: reduction.resize,
    ops.Reshape: movement.view,
    ops.Reinterpret: movement.view,
    ops.Transpose: movement.transpose,
    ops.Slice: movement.take_slice,
    ops.Broadcast: movement.broadcast,
    ops.Concat: movement.concatenate,
    ops.Pad: movement.pad,
    ops.Take: movement.take,
    ops.Gather: movement.gather,
    ops.GatherND: movement.gather_nd,
    ops.ArgMax: movement.arg_max,
    ops.TopK: movement.top_k,
    ops.GatherElements: scatter.gather_elements,
    ops.ScatterElements: scatter.scatter_elements,
    ops.ScatterND: scatter.scatter_nd,
    ops.NonZero: scatter.non_zero,
    ops.Range: sequences.arange,
    ops.CumSum: sequences.cumulative_sum,
    ops.Trilu: sequences.triangle,
    ops.GridSample: sampling.grid_sample,
    ops.RoiAlign: sampling.roi_align,
    ops.IntegerPower: integers.power,
    ops.IntegerNorm: integers.norm,
    ops.NonMaxSuppression: detection.non_max_suppression,
    ops.DetectionPostProcess: detection.post_process,
    PoolRegions: regions.pool_regions,
    PrepareFrame: frames.prepare_frame,
    BitCast: rare.bit_cast,
    Unique: rare.unique,
    Determinant: rare.determinant,
    QuantizeDynamically: dynamic.quantize,
    IntegerMatMul: dynamic.multiply_matrices,
    IntegerConv2D: dynamic.convolve_integers,
    DequantizeBlocks: dynamic.dequantize_blocks,
}


def evaluate(op: ops.Operator, arrays: Sequence[Array | None], infos: Sequence[TensorInfo | None]) -> list[Array]:
    """The outputs of `op`, computed in float64 or exactly and rounded once. They may be views of the inputs."""
    outputs = op.infer(infos)
    if all(info.size == 0 for info in outputs):
        return [np.empty(info.shape, info.dtype) for info in outputs]
    try:
        with np.errstate(all="ignore"):
            results = KERNELS[type(op)](op, Call(arrays, infos, outputs[0]))
            return [
                np.asarray(result).astype(info.dtype, copy=False).reshape(info.shape)
                for result, info in zip(results if isinstance(results, tuple) else (results,), outputs)
            ]
    except MemoryError as error:
        raise LimitError(f"{op.kind_name} ran out of memory: {error}") from None
