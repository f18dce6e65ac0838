"""Prior boxes, and the transform that moves boxes by a network's deltas."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from ..errors import ArgumentError, ShapeError
from ..geometry import Pair
from ..ops.base import require_real
from ..types import Array, DataLayout, TensorInfo
from .arguments import PairLike, expect, finite, pair, positive, several
from .function import Configure, Function, Validate
from .layer import Layer, Operand, Options
from .terms import Term, require_shape


@dataclass(frozen=True)
class PriorBoxLayerInfo:
    """Sizes and steps are in pixels of the image. `img_size` and `steps` are (height, width); 0 has them derived."""

    min_sizes: Sequence[float]
    variances: Sequence[float]  # one, or one for each coordinate
    offset: float
    flip: bool = True  # whether each aspect ratio is followed by its inverse
    clip: bool = False
    max_sizes: Sequence[float] = ()
    aspect_ratios: Sequence[float] = ()
    img_size: PairLike = 0
    steps: float | Sequence[float] = 0


@dataclass(frozen=True)
class BoundingBoxTransformInfo:
    """Boxes and the image's size are first divided by `scale`; `apply_scale` multiplies the results by it again."""

    img_width: float
    img_height: float
    scale: float
    apply_scale: bool = False
    weights: Sequence[float] = (1, 1, 1, 1)  # the divisors of the deltas
    correct_transform_coords: bool = False  # whether the right and bottom edges are the last pixels inside a box
    bbox_xform_clip: float = math.log(1000 / 16)  # the largest delta of a width or a height


def prior_boxes(
    layer: Layer,
    features: Operand,
    image: Operand,
    dst: Operand | None,
    info: PriorBoxLayerInfo,
    **options: Unpack[Options],
) -> None:
    cells, pixels = _sides(layer, "features", features), _sides(layer, "image", image)
    given = pair(expect(info, PriorBoxLayerInfo, "info").img_size, "img_size", 0)
    pixels, steps = given if all(given) else pixels, several(info.steps, "steps", finite, 2)
    if min(steps) < 0:
        raise ArgumentError(f"steps must not be negative, but are {steps}")
    steps = steps if all(steps) else [pixels[axis] / cells[axis] for axis in range(2)]
    variances = several(info.variances, "a variance", positive)
    if len(variances) not in (1, 4):
        raise ArgumentError(f"there must be 1 or 4 variances, not {len(variances)}")
    sizes, offset, clip = np.array(_prior_sizes(info)), finite(info.offset, "offset"), bool(info.clip)
    result = TensorInfo((2, math.prod(cells) * len(sizes) * 4))

    def compute() -> Array:
        centres = (grid_of(*cells)[:, None] + offset) * steps[::-1]
        corners = (np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=2) / (pixels[::-1] * 2)).ravel()
        return np.stack([corners.clip(0, 1) if clip else corners, np.resize(variances, len(corners))], dtype=np.float32)

    layer.store(layer.derived("priors", result, compute), dst)


class PriorBoxLayer(Function):
    """SSD's boxes around each pixel of `features`, as fractions of the size of `image`. Only the shapes are read.

    The result has two rows: (left, top, right, bottom) of each box, and their variances.
    """

    validate = Validate(prior_boxes)
    configure = Configure(prior_boxes)


def box_transform(
    layer: Layer,
    boxes: Operand,
    pred_boxes: Operand | None,
    deltas: Operand,
    info: BoundingBoxTransformInfo,
    **options: Unpack[Options],
) -> None:
    corners, changes = layer.source("boxes", boxes), layer.source("deltas", deltas)
    require_shape(corners, "(boxes, 4)", None, 4)
    require_shape(changes, "(boxes, 4 * classes)", corners.shape[0], None)
    if changes.shape[1] % 4:
        raise ShapeError(f"deltas must have four numbers for each class, not {changes.shape[1]} in a row")
    require_real(corners.info, "boxes")
    moved = transformed(Term.real(layer, corners), Term.real(layer, changes), info)
    layer.store(layer.like(moved.value, corners, pred_boxes), pred_boxes, "pred_boxes")


class BoundingBoxTransform(Function):
    """Moves each box (left, top, right, bottom) by each class's deltas (x, y, log width, log height), in the image."""

    validate = Validate(box_transform)
    configure = Configure(box_transform)


def transformed(boxes: Term, deltas: Term, info: BoundingBoxTransformInfo) -> Term:
    scale = positive(expect(info, BoundingBoxTransformInfo, "info").scale, "scale")
    sides = np.array([positive(info.img_width, "the image's width"), positive(info.img_height, "the image's height")])
    count, classes = deltas.shape[0], deltas.shape[1] // 4
    corners = boxes.reshaped(count, 1, 4) / scale
    changes = deltas.reshaped(count, classes, 4) / several(info.weights, "weights", positive, 4)
    sizes = corners.columns(2, 4) - corners.columns(0, 2) + 1
    centres = changes.columns(0, 2) * sizes + (corners.columns(0, 2) + sizes * 0.5)
    growth = changes.columns(2, 4).at_most(finite(info.bbox_xform_clip, "bbox_xform_clip")).activated("exp")
    halves = growth * sizes * 0.5
    moved = (centres - halves).beside(centres + halves - bool(info.correct_transform_coords))
    moved = moved.at_most(np.tile(np.floor(sides / scale + 0.5) - 1, 2)).at_least(0)
    return (moved * scale if info.apply_scale else moved).reshaped(*deltas.shape)


def grid_of(height: int, width: int) -> Array:
    """(x, y) of each pixel, row by row."""
    return np.indices((height, width))[::-1].reshape(2, -1).T


def _sides(layer: Layer, name: str, operand: Operand) -> Pair:
    info = layer.described(name, operand)
    sides = info.shape[2:] if info.layout is DataLayout.NCHW else info.shape[1:3]
    if info.rank != 4 or 0 in sides:
        raise ShapeError(f"{name} must have 4 axes and some pixels, not shape {info.shape}")
    return sides[0], sides[1]


def _prior_sizes(info: PriorBoxLayerInfo) -> list[tuple[float, float]]:
    """(width, height) of each box around one pixel."""
    smallest, largest = several(info.min_sizes, "a min size", positive), several(info.max_sizes, "a max size", positive)
    if not smallest or len(largest) not in (0, len(smallest)) or any(a > b for a, b in zip(smallest, largest)):
        raise ArgumentError(f"min_sizes {smallest} need no max_sizes or one as large for each, not {largest}")
    ratios = [1.0]
    for ratio in several(info.aspect_ratios, "an aspect ratio", positive):
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if info.flip else [ratio]
    sizes = []
    for index, side in enumerate(smallest):
        squares = [side, math.sqrt(side * largest[index])] if largest else [side]
        sizes += [(each, each) for each in squares]
        sizes += [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios[1:]]
    return sizes
