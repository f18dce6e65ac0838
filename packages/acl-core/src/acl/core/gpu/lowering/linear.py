"""Launches for convolutions, dense layers and matrix products."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

from ... import ops
from ...activation import IDENTITY
from ...geometry import ceil_div, round_up
from ...ir.program import Node, Value
from ...sizes import estimate, is_free, surely_equal
from ...types import Array, DataType
from ..driver.launch import Constants, Element, Numbers, Slot
from . import weights
from .choices import guard, sure_divisor
from .movement import broadcast_to
from .problem import Problem, has_fed_weights
from .recorder import Recorder, Slots, activation_numbers, rounding_numbers, vector_width, zero_point
from .tiling import Tiling

_WINDOW = "KH", "KW", "SH", "SW", "DH", "DW"


@dataclass(frozen=True)
class Operands:
    """The buffers of a product, and the numbers of its epilogue."""

    source: Slot
    params: Slot
    residual: Slot | None
    output: Slot
    constants: Constants
    arguments: Numbers
    source_zero: int = 0
    rows: Slot | None = None  # which of the source's rows each row of the product is
    bytes_type: Element | None = None  # of the source, where a term is a word of four bytes

    @classmethod
    def of(cls, recorder: Recorder, node: Node, params: Slot, channels: int, source: Value | None = None) -> Operands:
        """`channels` counts the biases in `params`. `source` is read in place of the node's own input."""
        source, rule = source or node.source, weights.rule_of(node)
        residual = node.optional("residual") if isinstance(node.op, ops.Weighted) else None
        constants: Constants = {
            "DST_T": Element.of(node.output.info.dtype),
            "PARTIAL": 0,
            "HAS_RESIDUAL": bool(residual),
        }
        arguments: Numbers = {"SCALES_AT": channels, "WEIGHTS_AT": 2 * channels}
        if rule is None:
            formula, parameters = activation_numbers(node.op.epilogue or IDENTITY)
            constants, arguments = {**constants, **formula}, {**arguments, **parameters}
        else:
            arguments = {**arguments, **rounding_numbers(rule), "SCALE": 0.0}
        slots = recorder.slot(source), params, recorder.slot(residual) if residual else None, recorder.slot(node.output)
        return cls(*slots, constants, arguments, zero_point(source.info))

    @property
    def is_packed_once(self) -> bool:
        """Whether `params` is a constant that holds just a layer's bias, scales and weights."""
        return self.params.buffer is not None and "NO_BIAS" not in self.constants

    @property
    def slots(self) -> Slots:
        return {
            "src": self.source,
            "params": self.params,
            "residual": self.residual,
            "rows": self.rows,
            "dst": self.output,
        }

    def for_bare_sums(self, source: Slot, sums: Slot, sum_type: Element) -> Operands:
        """Without the epilogue, which a later launch applies."""
        constants = {"DST_T": sum_type, "PARTIAL": 1, "HAS_RESIDUAL": 0}
        return replace(self, source=source, residual=None, output=sums, constants=constants)


def convolve(recorder: Recorder, node: Node, problem: Problem, tiling: Tiling, rows: Array | None = None) -> None:
    """Conv2D and Dense. The latter may read its input's `rows` in another order."""
    groups, tile, words = problem.batches, tiling.winograd, problem.in_words(recorder.limits)
    if words:
        params = weights.word_params(recorder, node, groups)
    elif has_fed_weights(node):
        params = weights.fed_params(recorder, node, problem, tile)
    elif tile:
        params = weights.params_of(
            recorder, node, ("winograd", tile), lambda ohwi: weights.winograd_filters(ohwi, tile)
        )
    else:
        params = weights.params_of(
            recorder, node, "product", lambda filters: weights.by_groups(filters, groups), groups
        )
    operands = Operands.of(recorder, node, params, groups * round_up(problem.n, 4))
    if rows is not None:
        operands = replace(operands, rows=recorder.table(rows))
    if words:
        padding = operands.source_zero % 256 * 0x01010101
        operands = replace(operands, source_zero=padding, bytes_type=Element.of(problem.data_type.dtype))
    (_winograd if tile else _multiply)(recorder, words or problem, tiling, operands)


def convolve_depthwise(recorder: Recorder, node: Node, problem: Problem, tiling: Tiling) -> None:
    padded = round_up(problem.n, 4)
    if has_fed_weights(node):
        params = weights.fed_params(recorder, node, problem)
    else:
        params = weights.params_of(recorder, node, "depthwise", weights.by_taps)
    operands = Operands.of(recorder, node, params, padded)
    unrolled = tiling.tm * tiling.tn > 1 or (
        recorder.limits.is_gpu and not problem.general and problem.k <= 49 * problem.c
    )
    constants = {**_types(problem), **operands.constants, "TH": tiling.tm, "TW": tiling.tn, "UNROLLED": unrolled}
    constants["MANY_TAPS"] = tiling.tm * tiling.tn > 1 and problem.kernel[0] > 3
    constants["VC"] = vector_width(problem.c) if problem.n == problem.c else 1
    arguments = {**_sizes(problem), **operands.arguments, "SRC_ZERO": operands.source_zero}
    arguments["MULTIPLIER"] = problem.n // problem.c
    tiles = problem.images * ceil_div(problem.output[0], tiling.tm) * ceil_div(problem.output[1], tiling.tn)
    baked = arguments if tiling.baked else _WINDOW if unrolled else ()
    work = 4, tiling.tm, tiling.tn, *problem.kernel
    recorder.add_flat("depthwise", constants, arguments, operands.slots, tiles * padded // 4, baked, work)


def convolve_separable(recorder: Recorder, depthwise: Node[Any], node: Node, problem: Problem, tiling: Tiling) -> None:
    """`node` is the 1x1 convolution. What lies between the two is never stored."""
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


def multiply_matrices(recorder: Recorder, node: Node, problem: Problem, tiling: Tiling) -> None:
    """The right matrices are packed as weights on every run, unless they are floats in rows of whole quads."""
    left, right = node.operands
    batch, padded, rule = node.output.shape[:-2], round_up(problem.n, 4), weights.rule_of(node)
    rows, is_packed = problem.batches * problem.k, rule is None and vector_width(problem.n) == 4
    source, matrices = recorder.slot(left), recorder.slot(right)
    if estimate(problem.batches) > 1:
        source, matrices = (broadcast_to(recorder, each, (*batch, *each.shape[-2:])) for each in (left, right))
    if is_packed:
        operands = replace(Operands.of(recorder, node, matrices, 0), source=source)
        return _multiply(recorder, problem, tiling, replace(operands, constants={**operands.constants, "NO_BIAS": 1}))
    params = recorder.scratch(8 * padded + rows * padded * max(2, right.info.dtype.itemsize))
    operands = replace(Operands.of(recorder, node, params, padded), source=source)
    arguments = {"N": problem.n, "NP": padded, "SCALES_AT": padded, "WEIGHTS_AT": 2 * padded}
    scaling = {"SRC_ZERO": zero_point(right.info), "SCALE": 1.0 if rule is None else rule.scales[0]}
    types = {"SRC_T": Element.of(right.info.dtype), "DST_T": _types(problem)["WEIGHT_T"]}
    recorder.add_flat("pack", types, {**arguments, **scaling}, {"src": matrices, "dst": params}, rows * padded // 4)
    _multiply(recorder, problem, tiling, operands)


def _winograd(recorder: Recorder, problem: Problem, tiling: Tiling, operands: Operands) -> None:
    product, (down, across) = problem.transformed(tiling.winograd), problem.tiles(tiling.winograd)
    patches, products = (recorder.scratch(4 * product.batches * product.m * width) for width in (product.c, product.n))
    sizes = {**_sizes(problem), "DOWN": down, "ACROSS": across}
    constants: Constants = {**_types(problem), "TILE": tiling.winograd}
    slots = {"src": operands.source, "dst": patches}
    recorder.add_flat("winograd_input", constants, sizes, slots, product.m * product.c, sizes if tiling.baked else ())

    _multiply(recorder, product, tiling, operands.for_bare_sums(patches, products, Element.F32))

    constants = {**constants, **operands.constants, "SRC_T": Element.F32}
    arguments, items = {**sizes, **operands.arguments}, product.m * product.n // 4
    last_slots = {**operands.slots, "src": products}
    recorder.add_flat("winograd_output", constants, arguments, last_slots, items, arguments if tiling.baked else ())


def _multiply(recorder: Recorder, problem: Problem, tiling: Tiling, operands: Operands) -> None:
    m, n, k, c, batches = problem.m, problem.n, problem.k, problem.c, problem.batches
    padded, pixels, groups = round_up(n, 4), math.prod(problem.size), 1 if problem.separate else batches
    chunk = tiling.chunk(k)
    splits = ceil_div(k, chunk) if tiling.splits > 1 else 1
    if is_free(k) and recorder.limits.loop_iterations is not None:
        guard(k <= tiling.splits * tiling.most_terms(recorder.limits.loop_iterations))
    constants: dict[str, int | float | str] = {
        **_types(problem),
        **{name.upper(): getattr(tiling, name) for name in ("bm", "bn", "bk", "tm", "tn", "ks")},
        "STAGES": tiling.stages(recorder.limits, problem.data_type.dtype.itemsize),
        "WG": tiling.group_size,
        "VC": 1 if problem.planar else vector_width(c),
        "POINTWISE": problem.pointwise and recorder.limits.is_gpu,
        **({"REORDERS_ROWS": 1} if operands.rows else {}),
        **({"BYTES_T": operands.bytes_type} if operands.bytes_type else {}),
    }
    if tiling.kernel == "direct":
        constants |= _family_constants(recorder, problem, operands, constants)
    if tiling.kernel == "gemm_mma" and problem.data_type is DataType.F16:
        constants |= {"A_PARTS": 8 // sure_divisor(8, c), "B_PARTS": 8 // max(4, sure_divisor(8, padded))}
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
    grid = ceil_div(m, tiling.bm) * ceil_div(n, tiling.bn), splits, batches
    baked = arguments if tiling.baked else _WINDOW if recorder.limits.is_gpu else ()
    work = tiling.bm, tiling.bn, chunk
    if surely_equal(splits, 1):
        recorder.add(tiling.kernel, {**constants, **operands.constants}, arguments, operands.slots, grid, baked, work)
        return
    guard(tiling.splits * m * n * batches <= 2**30)  # as `spaces` asks, for the kernels' indices
    sums = recorder.scratch(4 * splits * m * n * batches)
    sum_type = Element.of(problem.data_type.dtype).summed_as
    bare = operands.for_bare_sums(operands.source, sums, sum_type)
    recorder.add(tiling.kernel, {**constants, **bare.constants}, arguments, bare.slots, grid, baked, work)
    finishing = {"SRC_T": sum_type, "V": vector_width(n), **operands.constants}
    totals = {**results, **operands.arguments, "SPLITS": splits, "BATCHES": batches, "SRC_ZERO": 0}
    items = m * batches * padded // 4
    recorder.add_flat(
        "finish",
        finishing,
        totals,
        {**operands.slots, "src": sums, "rows": None},
        items,
        totals if tiling.baked else (),
    )


def _family_constants(recorder: Recorder, problem: Problem, operands: Operands, constants: Constants) -> Constants:
    """What makes `direct` faster on a board."""
    limits, family, wanted = recorder.limits, recorder.limits.family, {}
    if family is None:
        return {}
    if family.samples_weights and operands.is_packed_once and not is_free((problem.k, problem.n, problem.batches)):
        head = int(operands.arguments["WEIGHTS_AT"]) // Element(int(constants["WEIGHT_T"])).size
        wanted["SAMPLES_WEIGHTS"] = head + problem.batches * problem.k * ceil_div(problem.n, 4) <= limits.image_texels
    if recorder.fast_math and family.has_halves and limits.half_arithmetic and constants["TN"] == 4:  # wider ones spill
        wanted["HALF_PRODUCTS"] = constants["SRC_T"] == Element.F16 and constants["VC"] == 4
    return {name: 1 for name, is_wanted in wanted.items() if is_wanted}


def _types(problem: Problem) -> dict[str, int]:
    source = Element.of(problem.data_type.dtype)
    weight = Element.S16 if problem.data_type.is_quantized else source
    return {"SRC_T": Element.F32 if problem.from_f32 else source, "WEIGHT_T": weight, "V": vector_width(problem.n)}


def _sizes(problem: Problem) -> dict[str, int]:
    names = "H", "W", "OH", "OW", *_WINDOW, "PT", "PL"
    pairs = *problem.size, *problem.output, *problem.kernel, *problem.stride, *problem.dilation, *problem.before
    return {**dict(zip(names, pairs)), "C": problem.c, "N": problem.n, "NP": round_up(problem.n, 4)}
