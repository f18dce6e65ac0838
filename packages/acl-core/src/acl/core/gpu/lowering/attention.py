"""The launch for attention, which reads heads where they lie and stores no scores."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ... import ops
from ...geometry import ceil_div, round_up
from ...ir.program import Node
from ...sizes import estimate
from ...types import DataType
from ..driver.device import Limits
from ..driver.launch import Element
from .choices import keep_near, power_of_two_from, typical
from .recorder import Recorder
from .strides import Layout, offset_formulas, viewed

_NAMES = "QUERY", "KEY", "VALUE", "BIAS", "MASK", "LATE_BIAS"
_MOST_QUADS = 4  # of an item's result for each query, beyond which registers run out
_MOST_FETCHES = 16  # quads of keys or values that wait in an item's registers
_MOST_ROW_BYTES = 256  # of a key or a value on matrix units, for their local memory


@dataclass(frozen=True)
class Block:
    """A group is `query_lanes` x `key_lanes` items, and each has the scores of four queries and four keys at a time."""

    query_lanes: int
    key_lanes: int
    staged: bool  # whether keys and values pass through local memory
    depth_quads: int
    width_quads: int

    @property
    def width_lanes(self) -> int:
        return min(self.key_lanes, power_of_two_from(self.width_quads))

    def fits(self, limits: Limits) -> bool:
        items = self.query_lanes * self.key_lanes
        pitch = self.depth_quads | 1
        held = self.key_lanes * max(pitch, self.width_quads) if self.staged else self.query_lanes * pitch
        quads = 4 * held + 5 * items + 2 * self.query_lanes + 1
        fetches = self.staged * 4 * max(self.depth_quads, self.width_quads) / self.query_lanes
        few = self.width_quads <= _MOST_QUADS * self.key_lanes and fetches <= _MOST_FETCHES
        return few and items <= limits.group_size and 16 * quads <= limits.local_bytes

    def loop_iterations(self, keys: int) -> int:
        staging = ceil_div(4 * (self.depth_quads + self.width_quads), self.query_lanes)
        each = self.depth_quads + 4 * self.width_lanes + self.key_lanes + staging + 8
        return (ceil_div(keys, 4 * self.key_lanes) + 2) * each


def refusal(node: Node[ops.Attention], limits: Limits) -> str | None:
    """Placement then takes the node apart."""
    key, value = node.operand("key"), node.operand("value")
    if key.info.size == 0 or _block(node, limits) is None:
        return f"no kernel attends to keys {key.shape} and values {value.shape} within the device's limits"
    return None


def result_layout(node: Node, after: Sequence[Node]) -> Layout | None:
    """Where `node` must write, so that the reshapes and transposes `after` it have nothing left to do."""
    layout: Layout | None = Layout.dense((node, *after)[-1].output.shape)
    for later in reversed(after):
        op = later.op
        if isinstance(op, ops.Transpose):
            op = ops.Transpose(tuple(map(op.permutation.index, range(len(op.permutation)))))
        layout = layout and viewed(op, layout, later.output.shape, later.source.shape)
    return layout


def attend(recorder: Recorder, node: Node[ops.Attention], after: Sequence[Node] = ()) -> None:
    op, (query, key, value), shape = node.op, node.operands[:3], node.output.shape
    queries, keys, depth, width = shape[-2], key.shape[-2], int(query.shape[-1]), int(shape[-1])
    operands = {name: each for name, each in zip(_NAMES, node.inputs) if each is not None}
    layouts = {name: recorder.layout(each).in_rank(len(shape)) for name, each in operands.items()}
    result = result_layout(node, after)
    assert result is not None
    layouts["DST"] = result
    shapes = {"QUERY": query.shape, "KEY": key.shape, "VALUE": value.shape, "DST": shape}

    formulas, arguments = _head_offsets(layouts, shape[:-2], key.shape[-3])
    for name, layout in layouts.items():
        arguments |= {f"{name}_ROW": layout.strides[-2], f"{name}_COLUMN": layout.strides[-1]}
    arguments |= {"QUERIES": queries, "KEYS": keys}
    if op.causal_offset is not None:
        arguments["CAUSAL_OFFSET"] = op.causal_offset
    constants: dict[str, int | str] = {
        **formulas,
        **{f"{name}_T": Element.of(each.info.dtype) for name, each in operands.items()},
        "DST_T": Element.of(query.info.dtype),
        "DEPTH": depth,
        "WIDTH": width,
        "ZEROES_UNDEFINED": op.zeroes_undefined,
    }
    keep_near(queries)
    heads, limits = math.prod(shape[:-2]), recorder.limits
    itemsize = query.info.dtype.itemsize
    if _suits_matrix_units(node, limits) and all(
        layouts[name].runs_of(16 // itemsize, shapes[name]) for name in shapes
    ):
        rows = 64 if typical(queries) > 32 else 32
        kernel, block_keys = "attention_mma", 64 if itemsize * max(depth, width) <= 128 else 32
        constants |= {"WG": 2 * rows, "BLOCK_KEYS": block_keys}
    else:
        block = _block(node, limits)
        assert block is not None
        kernel, rows = "attention", 4 * block.query_lanes
        constants |= {f"{name}_V": 4 if layouts[name].runs_of(4, each) else 1 for name, each in shapes.items()}
        constants |= {"WG": block.query_lanes * block.key_lanes, "KEY_LANES": block.key_lanes}
        constants |= {"WIDTH_LANES": block.width_lanes, "STAGED": block.staged}
        constants["RUN"] = math.gcd(4, block.depth_quads) if block.staged else 1
    slots = {name.lower(): recorder.beneath(each) for name, each in operands.items()}
    slots["dst"] = recorder.slot((node, *after)[-1].output)
    numbers = {**arguments, "SCALE": float(op.scale), "FILL": float(op.fill)}
    grid = ceil_div(queries, rows) * heads, 1, 1
    recorder.add(kernel, constants, numbers, slots, grid, group_work=(rows, keys, depth + width))


def _suits_matrix_units(node: Node[ops.Attention], limits: Limits) -> bool:
    *_, queries, width = node.output.shape
    fits = node.source.info.dtype.itemsize * max(node.source.shape[-1], width) <= _MOST_ROW_BYTES
    return limits.matrix_units and fits and (node.source.data_type is DataType.F16 or typical(queries) > 4)


def _head_offsets(
    layouts: dict[str, Layout], leading: Sequence[int], key_heads: int
) -> tuple[dict[str, str], dict[str, int]]:
    """Where each operand's matrix for the kernel's `head` starts."""
    sharing = int(leading[-1]) // int(key_heads) if estimate(leading[-1]) != estimate(key_heads) else 1
    split = {}
    for name, (start, (*outer, step, _, _)) in layouts.items():
        split[name] = Layout(start, [*outer, *((step, 0) if name in ("KEY", "VALUE") else (step * sharing, step))])
    return offset_formulas("head", (*leading[:-1], key_heads, sharing), split)


def _block(node: Node[ops.Attention], limits: Limits) -> Block | None:
    keys, most = node.operand("key").shape[-2], limits.loop_iterations
    fitting = (block for block in _blocks(node, limits) if block.fits(limits))
    return next((block for block in fitting if most is None or block.loop_iterations(keys) <= most), None)


def _blocks(node: Node[ops.Attention], limits: Limits) -> Iterator[Block]:
    """The best first: many queries share the keys that a group reads, while there are groups for all units."""
    *leading, queries, width = node.output.shape
    quads = ceil_div(int(node.source.shape[-1]), 4), ceil_div(int(width), 4)
    if not limits.is_gpu:
        for key_lanes in (4, 16, 64):
            yield Block(16 // key_lanes or 1, key_lanes, False, *quads)
        return
    count, heads = typical(queries), estimate(math.prod(leading))
    if limits.fast_local_memory and count > 4:
        units = limits.compute_units
        if heads * count >= 256 * units:
            yield Block(min(32, round_up(ceil_div(count, 4), 2)), 4, True, *quads)
        if heads * ceil_div(count, 32) >= 2 * units:
            yield Block(8, 8, True, *quads)
        if typical(node.operand("key").shape[-2]) > 64:
            yield Block(4, 32, True, *quads)
        yield from (Block(8, key_lanes, True, *quads) for key_lanes in (16, 8))
    if count > 4:
        yield Block(2, 32, False, *quads)
    for key_lanes in (128, 64, 32, 16, 4):
        yield Block(1, key_lanes, False, *quads)
