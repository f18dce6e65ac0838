"""Launches for convolutions, dense layers and matrix products."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ... import ops
from ...activation import IDENTITY
from ...geometry import round_up
from ...ir.program import Node, Value
from ...types import DataType
from ..driver.launch import Element, Numbers, Slot
from . import elementwise, weights
from .movement import Axis, broadcast_to, move
from .problem import Problem
from .recorder import Recorder, activation_numbers, rounding_numbers, vector_width, zero_point
from .tiling import Tiling

_WINDOW = "KH", "KW", "SH", "SW", "DH", "DW"
_BARE_SUMS = {"PARTIAL": 1}


@dataclass(frozen=True)
class Operands:
    """The buffers of a product, and the numbers of its epilogue."""

    source: Slot
    params: Slot
    residual: Slot
    output: Slot
    constants: Numbers
    arguments: Numbers
    source_zero: int = 0

    @classmethod
    def of(cls, recorder: Recorder, node: Node, params: Slot, channels: int, source: Value | None = None) -> Operands:
        """`channels` counts the biases in `params`. `source` is read in place of the node's own input."""
        source, rule = source or node.operands[0], weights.rule_of(node)
        residual = node.inputs[3] if isinstance(node.op, ops.Weighted) else None
        constants: Numbers = {"DST_T": Element.of(node.output.info.dtype), "PARTIAL": 0}
        arguments: Numbers = {"SCALES_AT": channels, "WEIGHTS_AT": 2 * channels}
        if rule is None:
            code, parameters = activation_numbers(getattr(node.op, "activation", IDENTITY))
            constants, arguments = {**constants, **code}, {**arguments, **parameters, "HAS_RESIDUAL": bool(residual)}
        else:
            arguments = {**arguments, **rounding_numbers(rule), "SCALE": 0.0}
        slots = recorder.slot(source), params, recorder.slot(residual), recorder.slot(node.output)
        return cls(*slots, constants, arguments, zero_point(source.info))

    @property
    def slots(self) -> tuple[Slot, Slot, Slot, Slot]:
        return self.source, self.params, self.residual, self.output


def convolve(recorder: Recorder, node: Node, problem: Problem, tiling: Tiling) -> None:
    """Conv2D and Dense."""
    groups, tile = problem.batches, tiling.winograd
    if tile:
        params = weights.params_of(
            recorder, node, ("winograd", tile), lambda ohwi: weights.winograd_filters(ohwi, tile)
        )
    else:
        params = weights.params_of(
            recorder, node, "product", lambda filters: weights.by_groups(filters, groups), groups
        )
    operands = Operands.of(recorder, node, params, groups * round_up(problem.n, 4))
    (_winograd if tile else _multiply)(recorder, problem, tiling, operands)


def convolve_depthwise(recorder: Recorder, node: Node, problem: Problem, tiling: Tiling) -> None:
    padded = round_up(problem.n, 4)
    operands = Operands.of(recorder, node, weights.params_of(recorder, node, "depthwise", weights.by_taps), padded)
    unrolled = tiling.tm * tiling.tn > 1 or (
        recorder.limits.is_gpu and not problem.general and problem.k <= 49 * problem.c
    )
    constants = {**_types(problem), **operands.constants, "TH": tiling.tm, "TW": tiling.tn, "UNROLLED": unrolled}
    constants["VC"] = vector_width(problem.c) if problem.n == problem.c else 1
    arguments = {**_sizes(problem), **operands.arguments, "SRC_ZERO": operands.source_zero}
    arguments["MULTIPLIER"] = problem.n // problem.c
    tiles = problem.images * -(-problem.output[0] // tiling.tm) * -(-problem.output[1] // tiling.tn)
    baked = arguments if tiling.baked else _WINDOW if unrolled else ()
    recorder.add_flat("depthwise", constants, arguments, operands.slots, tiles * padded // 4, baked)


def convolve_separable(recorder: Recorder, depthwise: Node, node: Node, problem: Problem, tiling: Tiling) -> None:
    """`node` is the 1x1 convolution. What lies between the two is never stored."""
    assert isinstance(depthwise.op, ops.DepthwiseConv2D)
    params, start = weights.separable_params(recorder, depthwise, node)
    operands = Operands.of(recorder, node, params, round_up(problem.n, 4), depthwise.operands[0])
    rule = weights.rule_of(depthwise)
    bounds = depthwise.op.activation.bounds if rule is None else rule.centred_bounds
    assert bounds is not None
    first = {"FIRST_AT": start, "FIRST_LOWEST": float(bounds[0]), "FIRST_HIGHEST": float(bounds[1])}
    constants = {**operands.constants, "C": problem.c, "BK": tiling.channels_at_a_time(problem.c)}
    _multiply(
        recorder, problem, tiling, replace(operands, constants=constants, arguments={**operands.arguments, **first})
    )


def convolve_transposed(recorder: Recorder, node: Node, problem: Problem, tiling: Tiling) -> None:
    """A plain convolution gives each phase of the stride as channels, and a gather interleaves and crops them."""
    op, residual, info = node.op, node.inputs[3], node.output.info
    assert isinstance(op, ops.ConvTranspose2D)
    phases, filters, pixel = math.prod(op.stride), info.shape[3] // op.groups, problem.n * op.groups
    recorder.device.require_fit(op.groups * problem.k * problem.n * max(2, info.dtype.itemsize))
    output = node.output
    if residual is not None:
        output = Value(output.name, info)
        node, summed = replace(node, op=replace(op, activation=IDENTITY), inputs=(*node.inputs[:3], None)), node.output
    form = "transposed", op.stride, op.dilation
    params = weights.params_of(
        recorder, node, form, lambda ohwi: weights.by_phases(ohwi, op, problem.kernel), op.groups, phases
    )
    blocks = recorder.scratch(problem.m * pixel * info.dtype.itemsize)
    operands = Operands.of(recorder, node, params, op.groups * round_up(problem.n, 4))
    _multiply(recorder, problem, tiling, replace(operands, output=blocks))

    def along(axis: int, block_step: int, phase_step: int) -> Axis:
        block, phase = np.divmod(
            np.arange(info.shape[1 + axis]) + op.padding[axis][0] % op.stride[axis], op.stride[axis]
        )
        return Axis.listed(block * block_step + phase * phase_step)

    axes = (
        Axis(info.shape[0], math.prod(problem.output) * pixel),
        along(0, problem.output[1] * pixel, op.stride[1] * filters),
        along(1, pixel, filters),
        Axis(op.groups, problem.n),
        Axis(filters, 1),
    )
    move(recorder, blocks, recorder.slot(output), axes, info.dtype.itemsize)
    if residual is not None:
        elementwise.binary(
            recorder, Node(node.name, ops.Binary(ops.BinaryKind.ADD, op.activation), (output, residual), (summed,))
        )


def multiply_matrices(recorder: Recorder, node: Node, problem: Problem, tiling: Tiling) -> None:
    """The right matrices are packed as weights on every run."""
    left, right = node.operands
    batch, padded, rule = node.output.shape[:-2], round_up(problem.n, 4), weights.rule_of(node)
    rows = problem.batches * problem.k
    params = recorder.scratch(8 * padded + rows * padded * max(2, right.info.dtype.itemsize))
    operands = Operands.of(recorder, node, params, padded)
    matrices = recorder.slot(right)
    if problem.batches > 1:
        operands = replace(operands, source=broadcast_to(recorder, left, (*batch, *left.shape[-2:])))
        matrices = broadcast_to(recorder, right, (*batch, *right.shape[-2:]))
    arguments = {"N": problem.n, "NP": padded, "SCALES_AT": padded, "WEIGHTS_AT": 2 * padded}
    scaling = {"SRC_ZERO": zero_point(right.info), "SCALE": 1.0 if rule is None else rule.scales[0]}
    source_type = {"SRC_T": Element.of(right.info.dtype)}
    recorder.add_flat("pack", source_type, {**arguments, **scaling}, (matrices, params), rows * padded // 4)
    _multiply(recorder, problem, tiling, operands)


def _winograd(recorder: Recorder, problem: Problem, tiling: Tiling, operands: Operands) -> None:
    product, (down, across) = problem.transformed(tiling.winograd), problem.tiles(tiling.winograd)
    patches, products = (recorder.scratch(4 * product.batches * product.m * width) for width in (product.c, product.n))
    sizes = {**_sizes(problem), "DOWN": down, "ACROSS": across}
    constants: Numbers = {**_types(problem), "TILE": tiling.winograd}
    slots = operands.source, patches
    recorder.add_flat("winograd_input", constants, sizes, slots, product.m * product.c, sizes if tiling.baked else ())

    bare = {"WEIGHTS_AT": operands.arguments["WEIGHTS_AT"]}
    _multiply(
        recorder, product, tiling, Operands(patches, operands.params, recorder.unused, products, _BARE_SUMS, bare)
    )

    constants = {**constants, **operands.constants, "SRC_T": Element.F32}
    arguments, items = {**sizes, **operands.arguments}, product.m * product.n // 4
    last_slots = products, *operands.slots[1:]
    recorder.add_flat("winograd_output", constants, arguments, last_slots, items, arguments if tiling.baked else ())


def _multiply(recorder: Recorder, problem: Problem, tiling: Tiling, operands: Operands) -> None:
    m, n, k, c, batches = problem.m, problem.n, problem.k, problem.c, problem.batches
    padded, pixels, groups = round_up(n, 4), math.prod(problem.size), 1 if problem.separate else batches
    chunk = tiling.chunk(k)
    splits = -(-k // chunk)
    stages = 2 if tiling.local_bytes(2) <= recorder.limits.local_bytes else 1
    constants = {
        **_types(problem),
        **dict(
            zip(
                ("BM", "BN", "BK", "TM", "TN", "KS"), (tiling.bm, tiling.bn, tiling.bk, tiling.tm, tiling.tn, tiling.ks)
            )
        ),
        "STAGES": stages,
        "WG": tiling.group_size,
        "VC": 1 if problem.planar else vector_width(c),
        "POINTWISE": problem.pointwise and recorder.limits.is_gpu,
    }
    results = {"N": n, "NP": padded, "DST_SIZE": m * n * batches, "BIAS_BATCH": 0 if problem.separate else padded}
    arguments = {
        **_sizes(problem),
        **results,
        "M": m,
        "K": k,
        "K_CHUNK": chunk,
        "SRC_ZERO": operands.source_zero,
        "SRC_IMAGE": pixels * c * groups,
        "SRC_PIXEL": 1 if problem.planar else c * groups,
        "SRC_CHANNEL": pixels if problem.planar else 1,
        "SRC_BATCH": m * c if problem.separate else c * pixels if problem.planar else c,
        "WEIGHT_BATCH": k * padded,
        "DST_PIXEL": n * groups,
        "DST_BATCH": m * n if problem.separate else n,
        **operands.arguments,
    }
    grid = -(-m // tiling.bm) * -(-n // tiling.bn), splits, batches
    structural = [name for name in (*_WINDOW, "HAS_RESIDUAL") if name in arguments and recorder.limits.is_gpu]
    baked = list(arguments) if tiling.baked else structural
    if splits == 1:
        recorder.add(tiling.kernel, {**constants, **operands.constants}, arguments, operands.slots, grid, baked)
        return
    sums = recorder.scratch(4 * splits * m * n * batches)
    slots = operands.source, operands.params, recorder.unused, sums
    recorder.add(tiling.kernel, {**constants, **_BARE_SUMS}, arguments, slots, grid, baked)
    sum_type = Element.F32 if problem.data_type.is_float else Element.S32
    finishing = {"SRC_T": sum_type, "V": vector_width(n), **operands.constants}
    totals = {**results, **operands.arguments, "SPLITS": splits, "BATCHES": batches, "SRC_ZERO": 0}
    items = m * batches * padded // 4
    recorder.add_flat("finish", finishing, totals, (sums, *operands.slots[1:]), items, totals if tiling.baked else ())


def _types(problem: Problem) -> dict[str, int]:
    source = Element.of(problem.data_type.dtype)
    weight = source if problem.data_type in (DataType.F32, DataType.F16) else Element.S16
    return {"SRC_T": Element.F32 if problem.from_f32 else source, "WEIGHT_T": weight, "V": vector_width(problem.n)}


def _sizes(problem: Problem) -> dict[str, int]:
    names = "H", "W", "OH", "OW", *_WINDOW, "PT", "PL"
    pairs = *problem.size, *problem.output, *problem.kernel, *problem.stride, *problem.dilation, *problem.before
    return {**dict(zip(names, pairs)), "C": problem.c, "N": problem.n, "NP": round_up(problem.n, 4)}
