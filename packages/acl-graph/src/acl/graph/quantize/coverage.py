"""Which nodes compute on 8 bits once some layers do, and which tensors that rounds."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from onnx import NodeProto

from .layers import Layer
from .network import Network, attribute, kind_of, sole_reader

# These keep the range of their first operand.
_MOVES = {
    *("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Gather"),
    *("MaxPool", "GlobalMaxPool", "Resize", "Pad", "DepthToSpace", "SpaceToDepth"),
}
_AVERAGES = {"AveragePool", "GlobalAveragePool", "ReduceMean"}
_JOINS = {"Add", "Mul", "Concat"}
# Any run of these from one 8-bit tensor to another is a table, so nothing within it needs rounding.
_FUNCTIONS = {
    *("Relu", "Clip", "LeakyRelu", "Elu", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Softplus", "Erf", "Gelu"),
    *("Mish", "Add", "Sub", "Mul", "Div"),
}


@dataclass
class Coverage:
    operands: dict[str, list[str]] = field(default_factory=dict)  # each 8-bit node's, by the name of its first output
    results: dict[str, NodeProto] = field(default_factory=dict)  # what they write, after any clamp that they take in

    @property
    def tensors(self) -> list[str]:
        """All that are held in 8 bits."""
        return list(dict.fromkeys([*self.results, *(name for names in self.operands.values() for name in names)]))

    def copies(self) -> Iterator[tuple[str, list[str]]]:
        """The results that hold only elements of other tensors, with those."""
        for name, node in self.results.items():
            if is_move(node) or node.op_type == "Concat":
                yield name, self.operands[node.output[0]]


def is_move(node: NodeProto) -> bool:
    return kind_of(node) in _MOVES


class Topology:
    """What `cover` needs of a network, which must not change afterwards."""

    def __init__(self, network: Network) -> None:
        self._nodes, self._readers = network.nodes, network.readers()
        self._function_of: dict[str, str] = {}  # the one tensor that each result of `_FUNCTIONS` depends on
        self._operands: dict[str, list[str]] = {}
        for node in network.nodes:
            result, variables = node.output[0], [name for name in node.input if name and not _is_number(network, name)]
            roots = {self._function_of.get(name, name) for name in variables}
            if kind_of(node) in _FUNCTIONS and len(roots) == 1:
                self._function_of[result], self._operands[result] = roots.pop(), variables
            elif kind_of(node) in _JOINS:
                self._operands[result] = list(node.input)
            elif kind_of(node) in _AVERAGES or (is_move(node) and _moves_plainly(network, node)):
                self._operands[result] = [node.input[0]]

    def cover(self, layers: Collection[Layer]) -> Coverage:
        """Other nodes join `layers` where their operands are at hand in 8 bits, and their results lead to a layer."""
        heads = {layer.result: [layer.source] for layer in layers}
        at_hand, able = {layer.source for layer in layers}, []
        for node in self._nodes:
            operands = heads.get(node.output[0]) or self._operands.get(node.output[0])
            if operands and at_hand.issuperset(operands):
                at_hand.update(node.output)
                able.append((node, operands))
        coverage, wanted = Coverage(), set[str]()
        for node, operands in reversed(able):
            if node.output[0] in heads or wanted.intersection(node.output):
                wanted.update(operands)
                if node.output[0] not in self._function_of:
                    coverage.operands[node.output[0]] = operands
                    coverage.results.update(dict.fromkeys(self.results_of(node), node))
        return coverage

    def results_of(self, node: NodeProto) -> list[str]:
        reader = sole_reader(self._readers, node.output[0])
        if reader and kind_of(reader) in ("Relu", "Clip") and reader.output[0] in self._function_of:
            return list(node.output if is_move(node) or node.op_type == "Concat" else reader.output)
        return list(node.output)


def _is_number(network: Network, name: str) -> bool:
    array = network.floats(name)
    return array is not None and array.size == 1


def _moves_plainly(network: Network, node: NodeProto) -> bool:
    if node.op_type == "Pad" and len(node.input) > 2 and node.input[2]:
        fill = network.floats(node.input[2])
        return fill is not None and not fill.any()
    if node.op_type == "Resize":
        return attribute(node, "mode") != b"cubic" and not attribute(node, "extrapolation_value")
    return node.op_type != "MaxPool" or len(node.output) == 1


def range_groups(coverage: Coverage, spans: Mapping[str, float]) -> dict[str, str]:
    """For each tensor, the one that stands for all that share its range, so that moving data changes no number."""
    leaders = {name: name for name in coverage.tensors}
    widths = {name: spans[name] for name in leaders}
    for result, operands in reversed(list(coverage.copies())):
        for operand in operands:
            first, second = leaders[operand], leaders[result]
            # A much narrower part of a concatenation loses less by being rounded twice.
            if is_move(coverage.results[result]) or widths[second] <= 2 * widths[first] <= 4 * widths[second]:
                widths[first] = max(widths[first], widths[second])
                leaders = {name: first if leader == second else leader for name, leader in leaders.items()}
    return leaders
