"""Functions that only move elements. They take any type, and count axes as NumPy does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

from .. import ops
from ..errors import ArgumentError, ShapeError
from ..geometry import checked_extent
from .arguments import PairLike, axis_of, integer, several
from .function import Configure, Function, Validate
from .layer import Layer, Operand, Options, known_info
from .spatial import joined, sources_of
from .terms import Term

Bounds = int | Sequence[int | None] | None


def reshaping(
    layer: Layer, src: Operand, dst: Operand | None, *, shape: PairLike | None = None, **options: Unpack[Options]
) -> None:
    source, wanted = layer.source("src", src), known_info(dst)
    if shape is None:
        if wanted is None:
            raise ArgumentError("the new shape is unknown: give dst an info, or pass shape=")
        shape = wanted.shape
    layer.store(layer.add(ops.Reshape(tuple(several(shape, "an extent", integer))), source), dst)


class ReshapeLayer(Function):
    """The same elements in the shape of `dst`, or in `shape`."""

    validate = Validate(reshaping)
    configure = Configure(reshaping)


def permutation(layer: Layer, src: Operand, dst: Operand | None, perm: PairLike, **options: Unpack[Options]) -> None:
    source = layer.source("src", src)
    order = several(perm, "an axis", lambda axis, name: axis_of(axis, source.info.rank))
    layer.store(layer.add(ops.Transpose(tuple(order)), source), dst)


class Permute(Function):
    """`numpy.transpose(src, perm)`."""

    validate = Validate(permutation)
    configure = Configure(permutation)


def transposition(layer: Layer, src: Operand, dst: Operand | None, **options: Unpack[Options]) -> None:
    source = layer.source("src", src)
    rows = axis_of(-2, source.info.rank)
    layer.store(layer.add(ops.Transpose((*range(rows), rows + 1, rows)), source), dst)


class Transpose(Function):
    """Swaps the last two axes."""

    validate = Validate(transposition)
    configure = Configure(transposition)


def slicing(
    layer: Layer,
    src: Operand,
    dst: Operand | None,
    starts: Bounds,
    ends: Bounds,
    strides: Bounds = None,
    **options: Unpack[Options],
) -> None:
    source = layer.source("src", src)
    starts, ends, strides = (
        several(bounds, name, lambda each, name: None if each is None else integer(each, name), source.info.rank)
        for bounds, name in ((starts, "starts"), (ends, "ends"), (strides, "strides"))
    )
    if 0 in strides:
        raise ArgumentError("a stride must not be zero")
    cuts = (range(size)[start:end:stride] for size, start, end, stride in zip(source.shape, starts, ends, strides))
    layer.store(layer.add(ops.Slice(tuple(cuts)), source), dst)


class Slice(Function):
    """`start:end:stride` along each axis, as in Python."""

    validate = Validate(slicing)
    configure = Configure(slicing)


def splitting(
    layer: Layer, src: Operand, outputs: Sequence[Operand | None], axis: int, **options: Unpack[Options]
) -> None:
    source = layer.source("src", src)
    if not isinstance(outputs, list | tuple) or not outputs:
        raise ArgumentError("the outputs must be a list of one tensor or more")
    axis, start, infos = axis_of(axis, source.info.rank), 0, [known_info(output, "an output") for output in outputs]
    share = source.shape[axis] // len(outputs)
    lengths = [info.shape[axis] if info and info.rank > axis else share for info in infos]
    if sum(lengths) != source.shape[axis]:
        raise ShapeError(f"parts of {lengths} do not make up the {source.shape[axis]} elements of axis {axis}")
    for index, (output, length) in enumerate(zip(outputs, lengths)):
        cuts = (range(start, start + length) if each == axis else range(size) for each, size in enumerate(source.shape))
        layer.store(layer.add(ops.Slice(tuple(cuts)), source), output, f"outputs[{index}]")
        start += length


class Split(Function):
    """Cuts `src` along `axis` into the shapes of `outputs`. Empty ones get equal shares."""

    validate = Validate(splitting)
    configure = Configure(splitting)


def stacking(
    layer: Layer, sources: Sequence[Operand], axis: int, dst: Operand | None, **options: Unpack[Options]
) -> None:
    parts = sources_of(layer, sources)
    axis = axis_of(axis, parts[0].info.rank + 1)
    parts = [layer.add(ops.Reshape((*part.shape[:axis], 1, *part.shape[axis:])), part) for part in parts]
    layer.store(joined(layer, parts, axis, dst), dst)


class StackLayer(Function):
    """`numpy.stack(sources, axis)`."""

    validate = Validate(stacking)
    configure = Configure(stacking)


def tiling(layer: Layer, src: Operand, dst: Operand | None, multiples: PairLike, **options: Unpack[Options]) -> None:
    result = Term(layer, layer.source("src", src))
    for axis, count in enumerate(several(multiples, "multiples", integer, len(result.shape))):
        before, size, after = result.shape[:axis], result.shape[axis], result.shape[axis + 1 :]
        if checked_extent("a multiple", count, 1) > 1:
            repeated = result.reshaped(*before, 1, size, *after).spread(*before, count, size, *after)
            result = repeated.reshaped(*before, count * size, *after)
    layer.store(result.value, dst)


class Tile(Function):
    """`numpy.tile(src, multiples)`, with a multiple for each axis."""

    validate = Validate(tiling)
    configure = Configure(tiling)


def moving_blocks(
    layer: Layer, src: Operand, dst: Operand | None, block_shape: int, **options: Unpack[Options]
) -> None:
    image, block = Term(layer, layer.image("src", src)), checked_extent("block_shape", block_shape, 1)
    (batch, height, width, channels), to_space = image.shape, layer.variant
    if channels % block**2 if to_space else height % block or width % block:
        raise ShapeError(f"the {'channels' if to_space else 'sides'} do not divide into blocks of {block} x {block}")
    if to_space:
        split = batch * height, width, block, channels // block
        shape = batch, height * block, width * block, channels // block**2
    else:
        split = batch * height // block, block, width // block, block * channels
        shape = batch, height // block, width // block, channels * block**2
    layer.store_image(image.reshaped(*split).through(ops.Transpose((0, 2, 1, 3))).reshaped(*shape).value, dst)


class SpaceToDepthLayer(Function):
    """Each square block of pixels becomes one, whose channels are those of the block's pixels, row by row."""

    validate = Validate(moving_blocks)
    configure = Configure(moving_blocks)


class DepthToSpaceLayer(SpaceToDepthLayer):
    """The reverse of `SpaceToDepthLayer`."""

    _variant = "to space"


def shuffling(layer: Layer, src: Operand, dst: Operand | None, num_groups: int, **options: Unpack[Options]) -> None:
    image, groups = layer.image("src", src), checked_extent("num_groups", num_groups, 1)
    size, rest = divmod(image.shape[3], groups)
    if rest:
        raise ShapeError(f"{image.shape[3]} channels do not divide into {groups} groups")
    order = tuple(group * size + index for index in range(size) for group in range(groups))
    layer.store_image(layer.add(ops.Take(3, order), image), dst)


class ChannelShuffleLayer(Function):
    """Interleaves the groups of channels, as ShuffleNet does."""

    validate = Validate(shuffling)
    configure = Configure(shuffling)
