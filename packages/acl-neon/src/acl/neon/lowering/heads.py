"""Merges a detector's heads: layers of a few filters on one input, which would each leave most lanes idle."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from acl.core import Node, Program, Value, ops
from acl.core.activation import IDENTITY
from acl.core.geometry import ceil_div
from acl.core.rewrites.projections import has_plain_weights, merge_families
from acl.core.rewrites.rewriter import Rewriter

from .methods import is_pointwise

_MOST_VECTORS = 2  # of a head's filters


def merge_heads(program: Program, lanes: int) -> Program:
    """1x1 layers, and the depthwise layers after them if those are all alike."""
    heads: dict[Hashable, list[Node]] = {}
    nodes: Sequence[Node[Any]] = program.nodes
    for node in nodes:
        is_plain = isinstance(node.op, ops.Conv2D) and node.op.groups == 1 and has_plain_weights(node)
        if is_plain and is_pointwise(node) and node.output.shape[3] <= _MOST_VECTORS * lanes:
            heads.setdefault((node.source, _form(node)), []).append(node)
    families = [family for family in heads.values() if _saves_vectors(family, lanes)]
    if not families:
        return program
    readers = program.readers()
    followers = ([reader for node in family for reader in readers.get(node.output, [])] for family in families)
    alike = [layers for family, layers in zip(families, followers) if _filter_alike(family, layers)]
    return merge_families(program, [*families, *alike], _whole_source)


def _form(layer: Node) -> Hashable:
    return layer.op.changed(activation=IDENTITY), layer.target


def _saves_vectors(family: list[Node], lanes: int) -> bool:
    filters = [node.output.shape[3] for node in family]
    return ceil_div(sum(filters), lanes) < sum(ceil_div(count, lanes) for count in filters)


def _filter_alike(heads: list[Node], readers: list[Node]) -> bool:
    return (
        [reader.source for reader in readers] == [head.output for head in heads]
        and len({head.op for head in heads}) == 1
        and all(isinstance(reader.op, ops.DepthwiseConv2D) and has_plain_weights(reader) for reader in readers)
        and len({(_form(reader), reader.operand("weights").shape[:2]) for reader in readers}) == 1
    )


def _whole_source(rw: Rewriter, node: Node) -> Value:
    """A depthwise layer's source is by now a slice of the merged heads."""
    return rw.nodes[rw.place(node.source)].source if isinstance(node.op, ops.DepthwiseConv2D) else node.source
