"""Lays weights out in the order in which micro-kernels read them."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from acl.core.geometry import ceil_div, round_up
from acl.core.types import Array, Shape

from ..kernels.repack import interleave, transform_filters
from ..ukernels.table import Element, GemmKernel, InstructionSet, Packer
from .location import NUMPY_TYPES
from .methods import LineForm
from .sharing import share

Allocate = Callable[[int], Array]

_JOB_BYTES = 1 << 18


@dataclass(frozen=True, eq=False)
class Panels:
    weights: Array
    table: Array  # as `Filters` takes it
    kernel: GemmKernel
    sums: Array | None  # of each filter's weights, where the kernel adds an offset to its input
    shift: int = 0  # which was added to each weight, so that it fits the kernel's bytes
    shift_panel: Array | None = None  # as `Filters` takes it


@dataclass(frozen=True, eq=False)
class WindowWeights:
    blocks: Array  # as `CentredWindow` takes them
    sums: Array  # of each channel's weights


def tall_tile_vectors(kernel: GemmKernel) -> int:
    """The width of the taller of the tiles with the most sums. It streams fewer weights and leaves a register free."""
    return max(kernel.tile_rows, key=lambda vectors: (vectors * kernel.tile_rows[vectors], -vectors))


def winograd_panel_width(lanes: int, kernel: GemmKernel, filters: int) -> int:
    """The tall tile's, unless that leaves a narrow panel over."""
    tall = tall_tile_vectors(kernel)
    return lanes * (tall if ceil_div(filters, lanes) % tall == 0 else max(kernel.tile_rows))


def panel_widths(lanes: int, kernel: GemmKernel, filters: int) -> list[int]:
    """Panels of nearly equal width, the wide ones first: a narrow tile wastes loads."""
    vectors = ceil_div(filters, lanes)
    count = ceil_div(vectors, max(kernel.tile_rows))
    if kernel.prefers_tall:
        count = max(count, vectors // tall_tile_vectors(kernel))
    widths = [lanes * (vectors // count + (panel < vectors % count)) for panel in range(count)]
    widths[-1] -= sum(widths) - filters
    return widths


def panel_runs(lanes: int, kernel: GemmKernel, filters: int) -> Iterator[tuple[int, int, int]]:
    """(first filter, count, width) for each run of equal panels."""
    column = 0
    for width, run in itertools.groupby(panel_widths(lanes, kernel, filters)):
        count = len(list(run))
        yield column, count, width
        column += count * width


def panel_table(lanes: int, kernel: GemmKernel, shape: Shape, groups: int, words: int) -> Array:
    """As `Filters` takes it, for weights of `shape` with so many packed words for each filter."""
    filters = shape[0] // groups
    widths = panel_widths(lanes, kernel, filters)
    rows = [(first, width, 0, 4 * first * words) for first, width in zip(itertools.accumulate([0, *widths]), widths)]
    steps = np.arange(groups)[:, None, None] * np.array([filters, 0, shape[-1], 4 * round_up(filters, lanes) * words])
    return np.asarray(np.array(rows, np.int64) + steps).reshape(-1, 4)


def pack_panels(
    isa: InstructionSet,
    kernel: GemmKernel,
    allocate: Allocate,
    weights: Array,
    groups: int,
    segments: int,
    threads: int,
) -> Panels:
    """`weights` are (filters, ...): floats or centred integers, which the kernel's type of weights can hold."""
    if kernel.weights == Element.HALF_PAIR:  # of two filters
        weights = np.stack([weights[::2], weights[1::2]], axis=-1).view(np.int32)[..., 0]
    filters, shape, rounds = len(weights) // groups, weights.shape, kernel.weights == Element.BFLOAT16
    is_offset = kernel.left != kernel.source and not rounds
    sums = weights.reshape(len(weights), -1).sum(axis=1, dtype=np.int64) if is_offset else None
    if kernel.weights not in (Element.FLOAT32, Element.HALF_PAIR):
        narrow = isa.as_bfloat16(weights) if rounds else weights.astype(NUMPY_TYPES[kernel.weights], copy=False)
        weights = _as_words(
            narrow.reshape(len(weights), segments, -1), 8 if kernel.packer == Packer.DOUBLE_WORDS else 4
        )
    words, depth = math.prod(weights.shape[1:]), (math.prod(weights.shape[1:-1]), weights.shape[-1])
    grouped = weights.view(np.int32).reshape(groups, filters, *depth)
    block = allocate(4 * groups * round_up(filters, isa.lanes) * words)
    by_group = block.view(np.int32).reshape(groups, -1)
    jobs, targets = [], []
    for column, count, width in panel_runs(isa.lanes, kernel, filters):
        padded = round_up(width, isa.lanes)
        source = grouped[:, column : column + count * width].reshape(groups, count, width, *depth)
        target = by_group[:, column * words : (column + count * padded) * words]
        target, step = (
            target.reshape(groups, count, *depth, padded),
            ceil_div(_JOB_BYTES, max(1, target.nbytes // count)),
        )
        targets.append(target)
        for at in range(0, count, step):
            jobs.append(functools.partial(interleave, source[:, at : at + step], target[:, at : at + step]))
    share(jobs, block.nbytes, threads)
    _order_words(isa.lanes, kernel.packer, block)
    for target in targets if kernel.packer == Packer.DOUBLE_WORDS else ():
        target[...] = target.reshape(-1, 2, target.shape[-1]).swapaxes(1, 2).reshape(target.shape)
    return Panels(block, panel_table(isa.lanes, kernel, shape, groups, words), kernel, sums)


def pack_winograd(
    isa: InstructionSet,
    kernel: GemmKernel,
    allocate: Allocate,
    weights: Array,
    matrix: Array,
    chunk: int,
    panel: int,
    threads: int,
) -> Array:
    """(O, 3, 3, I) weights, transformed and laid out as `Winograd` takes them."""
    filters, channels = len(weights), weights.shape[3]
    matrix, taps = matrix.astype(np.float32), weights.reshape(filters, 9, channels)
    points, in_pairs = len(matrix) ** 2, kernel.weights != Element.FLOAT32
    words = ceil_div(channels, 2) if in_pairs else channels
    block = allocate(4 * points * words * round_up(filters, isa.lanes))

    def transform_to_pairs(source: Array, matrix: Array, target: Array) -> None:
        floats = np.zeros((points, 2 * words, target.shape[2]), np.float32)
        transform_filters(source, matrix, floats[:, :channels])
        rounds = kernel.weights == Element.BFLOAT16
        halves = isa.as_bfloat16(floats) if rounds else floats.astype(np.int16).view(np.uint16)
        target.view(np.uint32)[...] = halves[:, 1::2].astype(np.uint32) << 16 | halves[:, ::2]

    transform = transform_to_pairs if in_pairs else transform_filters
    jobs = []
    for first in range(0, filters, chunk):
        count = round_up(min(chunk, filters - first), isa.lanes)
        by_point = block.view(np.float32)[first * points * words :][: count * points * words].reshape(points, -1)
        for column in range(0, count, panel):
            target = by_point[:, column * words :][:, : panel * words].reshape(points, words, -1)
            jobs.append(functools.partial(transform, taps[first + column :][:panel], matrix, target))
    share(jobs, block.nbytes, threads)
    _order_words(isa.lanes, kernel.packer, block)
    return block


def pack_line_winograd(
    isa: InstructionSet, kernel: GemmKernel, allocate: Allocate, weights: Array, form: LineForm, threads: int
) -> Array:
    """(O, 1, taps, I) or (O, taps, 1, I) weights, transformed and laid out as `LineWinograd` takes them."""
    (_, stride, points, groups), filters, channels = form, len(weights), weights.shape[3]
    taps = points - 3
    padded = np.zeros((groups * taps, filters, channels), np.float32)
    padded[: weights[0, ..., 0].size] = weights.reshape(filters, -1, channels).swapaxes(0, 1)
    by_phase = padded.reshape(-1, taps, stride, filters, channels)
    by_group = np.einsum("pt,gtsfc->pfgsc", _line_transform(points), by_phase, order="C")
    return pack_panels(
        isa, kernel, allocate, by_group.reshape(points * filters, groups, -1), points, 1, threads
    ).weights


def _line_transform(points: int) -> Array:
    """Evaluates a group of taps at each point, over the factor of Lagrange's interpolation there."""
    roots = np.array([0, 1, -1, 2, -2, 0.5, -0.5])[: (points - 1) | 1]
    factors = (roots[:, None] - roots + np.eye(len(roots))).prod(axis=1, keepdims=True)
    rows = np.vander(roots, points - 3, increasing=True) / factors
    return np.vstack([rows, np.eye(points - 3)[-1]])[:points].astype(np.float32)


def depthwise_row_bytes(channels: int) -> int:
    """Of one tap's floats. An odd number of cache lines keeps the taps in different sets."""
    return 64 * (ceil_div(4 * channels, 64) | 1)


def pack_depthwise(isa: InstructionSet, allocate: Allocate, weights: Array) -> Array:
    """(kh, kw, C) floats or centred int16, as rows of bytes for the depthwise links."""
    taps, channels = weights.shape[0] * weights.shape[1], weights.shape[2]
    if weights.dtype.kind == "f":
        rows = allocate(taps * depthwise_row_bytes(channels * weights.itemsize // 4)).reshape(taps, -1)
        rows.view(weights.dtype)[:, :channels] = weights.reshape(taps, channels)
        return rows
    padded = np.zeros((round_up(taps, 2), round_up(channels, 2 * isa.lanes)), np.int16)
    padded[:taps, :channels] = weights.reshape(taps, channels)
    return _pack_tap_pairs(isa, allocate, in_zip_order(isa, padded))


def pack_centred_window(isa: InstructionSet, allocate: Allocate, weights: Array, as_bytes: bool) -> WindowWeights:
    """Of (3, 3, C) centred int16."""
    channels, sums = weights.shape[2], weights.sum(axis=(0, 1), dtype=np.int64)
    padded = np.zeros((4, 3, round_up(channels, 2 * isa.lanes)), np.int16)
    padded[:3, :, :channels] = weights
    padded = in_window_order(isa, channels, padded)
    if not as_bytes:
        rows, columns = [0, 1, 0, 1, 0, 1, 2, 2, 3, 2], [0, 0, 1, 1, 2, 2, 0, 1, 0, 2]  # row 3 is zeros
        return WindowWeights(_pack_tap_pairs(isa, allocate, padded[rows, columns]), sums)
    words = padded.reshape(4, 3, -1, 2 * isa.lanes).transpose(2, 1, 3, 0)
    block = allocate(words.size)
    block.view(np.int8).reshape(words.shape)[...] = words
    return WindowWeights(block.reshape(len(words), -1), sums)


def in_window_order(isa: InstructionSet, count: int, channels: Array) -> Array:
    """As `in_zip_order`, with the last block of the first `count` channels moved back so that it ends with them."""
    block, places = 2 * isa.lanes, np.arange(channels.shape[-1])
    places[count // block * block :] -= -count % block
    return in_zip_order(isa, channels[..., places])


def _pack_tap_pairs(isa: InstructionSet, allocate: Allocate, taps: Array) -> Array:
    pairs = taps.reshape(len(taps) // 2, 2, -1, 2 * isa.lanes).transpose(2, 0, 3, 1)
    block = allocate(pairs.nbytes)
    block.view(np.int16).reshape(pairs.shape)[...] = pairs
    _order_words(isa.lanes, isa.pair_packer, block)
    return block.reshape(len(pairs), -1)


def in_zip_order(isa: InstructionSet, channels: Array) -> Array:
    """The last axis, a multiple of two vectors long, in the order that `vi_zip_low` and `vi_zip_high` give."""
    return channels.reshape(*channels.shape[:-1], -1, isa.lanes // 4, 2, 4).swapaxes(-3, -2).reshape(channels.shape)


def _as_words(runs: Array, granule: int) -> Array:
    """Each run padded to a multiple of `granule` bytes."""
    if runs.shape[-1] * runs.itemsize % granule == 0:
        return np.ascontiguousarray(runs).view(np.int32)
    padded = np.zeros((*runs.shape[:-1], round_up(runs.shape[-1], granule // runs.itemsize)), runs.dtype)
    padded[..., : runs.shape[-1]] = runs
    return padded.view(np.int32)


def _order_words(lanes: int, packer: Packer, block: Array) -> None:
    if packer == Packer.SPLIT_PAIRS:
        vectors = block.view(np.int16).reshape(-1, 2 * lanes)
        vectors[...] = vectors.reshape(-1, lanes, 2).swapaxes(1, 2).reshape(vectors.shape)
