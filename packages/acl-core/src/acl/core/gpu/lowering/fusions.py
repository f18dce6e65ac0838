"""Finds the nodes that one lowering does together, and those that need no launch since their readers take strides."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

from ... import ops
from ...ir.program import Node, Program, Value
from ...rewrites.rewriter import Rewriter
from ...sizes import estimate, surely_equal
from ..driver.device import Limits
from . import attention, elementwise, excitation, indexing, movement, runs
from .recorder import Recorder
from .strides import VIEWS

_LONGEST_RUN = 16
_MOST_PARTS = 4


class Fusion(NamedTuple):
    """It runs in the place of the last of its nodes."""

    nodes: tuple[Node, ...]
    lower: Callable[[Recorder], None]
    strided: Collection[Node] = ()  # those that read their operands where they lie


def fusions_of(program: Program, taken: Collection[Node], limits: Limits) -> list[Fusion]:
    """Among the nodes that are not `taken`."""
    return _Search(program, taken, limits).fusions()


class _Search:
    def __init__(self, program: Program, taken: Collection[Node], limits: Limits) -> None:
        self._program, self._limits = program, limits
        self._readers, self._writers, self._outputs = program.readers(), program.writers(), set(program.outputs)
        self._places = {node: place for place, node in enumerate(program.nodes)}
        self._exact = Rewriter(program).exact
        self._free = {
            node
            for node in program.nodes
            if node not in taken and all(estimate(value.info.size) for value in (*node.operands, *node.outputs))
        }

    def fusions(self) -> list[Fusion]:
        found: list[Fusion] = []
        for search in (self._attention, self._excitation, self._run):
            for node in reversed(self._program.nodes):
                for fusion in search(node) if node in self._free else ():
                    self._free.difference_update(fusion.nodes)
                    found.append(fusion)
        strided = {node for fusion in found for node in fusion.strided}
        strided |= {node for node in self._free if isinstance(node.op, (*VIEWS, ops.Concat, ops.GatherElements))}
        for node in reversed(self._program.nodes):
            may_stay = node in self._free and isinstance(node.op, VIEWS) and node.output not in self._outputs
            if may_stay and strided.issuperset(self._readers.get(node.output, ())):
                found.append(Fusion((node,), partial(movement.leave_in_place, node=node)))
        return found

    def _private(self, value: Value) -> Node | None:
        is_private = len(self._readers[value]) == 1 and value not in self._outputs
        return self._writers[value] if is_private and self._writers.get(value) in self._free else None

    def _attention(self, node: Node[Any]) -> Iterator[Fusion]:
        if not isinstance(node.op, ops.Attention):
            return
        after: list[Node] = []
        value = node.output
        while value in self._readers and self._private(value):
            [reader] = self._readers[value]
            if reader not in self._free or not isinstance(reader.op, ops.Reshape | ops.Transpose):
                break
            if attention.result_layout(node, [*after, reader]) is None:
                break
            after.append(reader)
            value = reader.output
        yield Fusion((node, *after), partial(attention.attend, node=node, after=after), strided=[node])
        yield from self._caches(*(self._writers.get(value) for value in node.operands[1:3]))

    def _caches(self, keys: Node[Any] | None, values: Node[Any] | None) -> Iterator[Fusion]:
        """A decoder appends to its keys and to its values."""
        pair = [node for node in {keys, values} if node and node in self._free and isinstance(node.op, ops.Concat)]
        if len(pair) < 2 or any(len(node.operands) != 2 for node in pair) or self._limits.buffers < 6:
            return
        first, second = sorted(pair, key=self._places.__getitem__)
        if all(self._places[reader] > self._places[second] for reader in self._readers[first.output]):
            yield Fusion((first, second), partial(indexing.concatenate, node=first, twins=[second]), strided=pair)

    def _excitation(self, node: Node[Any]) -> Iterator[Fusion]:
        if before := excitation.nodes_before(node, self._private, self._limits):
            yield Fusion((*before, node), partial(excitation.squeeze_and_excite, product=node, before=before))

    def _run(self, last: Node) -> Iterator[Fusion]:
        if not (_has_formula(last) or _is_short_concatenation(last)):
            return
        nodes, most = [last], min(runs.MOST_OPERANDS, self._limits.buffers - 1)
        while len(nodes) < _LONGEST_RUN:
            writers = (self._writers.get(value) for value in runs.operands_of(nodes))
            joining = (node for node in writers if node and self._may_join(node, nodes))
            if not (node := next((each for each in joining if len(runs.operands_of([each, *nodes])) <= most), None)):
                break
            nodes = sorted([node, *nodes], key=self._places.__getitem__)
        if any(map(_has_formula, nodes)):
            yield Fusion(tuple(nodes), partial(elementwise.compute, node=last, before=nodes[:-1]), strided=nodes)

    def _may_join(self, node: Node, run: list[Node]) -> bool:
        value = node.output
        if node not in self._free or value in self._outputs:
            return False
        if any(reader not in run for reader in self._readers[value]):
            return False
        if not _has_formula(node):
            is_whole = surely_equal(value.info.size, run[-1].output.info.size)
            return is_whole and (_is_short_concatenation(node) or self._hides_work(node))
        # A compiler may fuse or regroup float arithmetic, and what is broadcast would be computed many times over.
        is_arithmetic = value.data_type.is_float and isinstance(node.op, ops.Activation | ops.Binary | ops.Range)
        return not is_arithmetic or (value not in self._exact and self._is_computed_once(value, run[-1]))

    def _hides_work(self, node: Node) -> bool:
        """Whether it is a reshape beyond which a run may save a launch."""
        writer = self._private(node.source) if isinstance(node.op, ops.Reshape) else None
        return writer is not None and (_has_formula(writer) or isinstance(writer.op, (*VIEWS, ops.Concat)))

    def _is_computed_once(self, value: Value, last: Node) -> bool:
        """Whether no operator broadcasts it on its way to `last`."""
        return value is last.output or all(
            (isinstance(reader.op, ops.Concat) or surely_equal(value.info.size, reader.output.info.size))
            and self._is_computed_once(reader.output, last)
            for reader in set(self._readers[value])
        )


def _has_formula(node: Node) -> bool:
    return isinstance(node.op, runs.OPERATORS) and runs.formula_of(node) is not None


def _is_short_concatenation(node: Node) -> bool:
    is_short = isinstance(node.op, ops.Concat) and 1 < len(node.operands) <= _MOST_PARTS
    return is_short and not node.output.data_type.is_quantized
