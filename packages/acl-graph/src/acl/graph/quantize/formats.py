"""The forms in which quantized weights and tensors are written. All use only standard operators."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
from onnx import NodeProto, TensorProto, helper

from acl.core.geometry import ceil_div
from acl.core.types import Array

from .calibration import Calibration
from .coverage import is_move
from .layers import Layer
from .network import Network, attribute, kind_of
from .noise import Noise
from .rewriting import Rewriting
from .rounding import BLOCK, Rounded, round_blocks, round_filters
from .sparing import Choice

_LEAST_TABLE = 64, 32  # rows and columns. Smaller tables hold such things as anchors, and save little


def is_table_lookup(network: Network, node: NodeProto) -> bool:
    table = network.floats(node.input[0]) if kind_of(node) == "Gather" and not attribute(node, "axis") else None
    return table is not None and table.ndim == 2 and all(np.greater_equal(table.shape, _LEAST_TABLE))


class WeightsOnly(Rewriting):
    """Stores the weights of `rounded`, and the rows of embedding tables, in 8 bits. The arithmetic stays float."""

    def __init__(
        self, network: Network, layers: Sequence[Layer], rounded: Collection[Layer], kept: Collection[str]
    ) -> None:
        super().__init__(network, layers)
        self.rounded, self._kept = rounded, kept
        self.forms: dict[str, tuple[str, int, float]] = {}  # by result: the arithmetic, and the weights' bits and SNR

    def operands(self, layer: Layer) -> tuple[str, str | None]:
        if layer not in self.rounded:
            return super().operands(layer)
        rounded, bias = self.weights_of(layer)
        self.note(layer, "float", 8, rounded.real)
        # Unlike DequantizeLinear, engines compute these once, when they load the model.
        steps = self.target.add_node("Cast", layer.as_stored(rounded.steps), to=TensorProto.FLOAT)
        scales = rounded.scales.reshape(-1, *[1] * (len(layer.shape) - 1 - layer.filter_axis))
        return self.target.add_node("Mul", steps, scales), self.float_bias(bias)

    def weights_of(self, layer: Layer) -> tuple[Rounded, Array | None]:
        return round_filters(layer.filters), layer.bias

    def float_bias(self, bias: Array | None) -> str | None:
        return None if bias is None else self.target.add_constant(bias.astype(np.float32))

    def note(self, layer: Layer, arithmetic: str, bits: int, filters: Array) -> None:
        self.forms[layer.result] = arithmetic, bits, Noise().add(layer.filters, filters).decibels

    def add_node(self, node: NodeProto, inputs: Sequence[str]) -> None:
        if not is_table_lookup(self.source, node) or (node.name or node.output[0]) in self._kept:
            return super().add_node(node, inputs)
        table, add = np.asarray(self.source.constants[inputs[0]]), self.target.add_node
        rounded = round_filters(table[None, :, :, None])
        self.forms[node.output[0]] = "float", 8, Noise().add(table, rounded.real[0, :, :, 0]).decibels
        self.target.add_copy(node, [self.target.add_constant(rounded.steps[0, :, :, 0]), inputs[1]])
        self.target.nodes[-1].output[0] = steps = self.target.new_name()
        scales = add("Gather", rounded.scales.reshape(-1, 1), inputs[1])
        add("Mul", add("Cast", steps, to=TensorProto.FLOAT), scales, output=node.output[0])


class Static(WeightsOnly):
    """QDQ: uint8 tensors, int8 weights with a scale for each filter, and int32 biases."""

    def __init__(self, calibration: Calibration, choice: Choice, kept: Collection[str]) -> None:
        super().__init__(calibration.network, calibration.layers, choice.rounded, kept)
        self._calibration, self._integer = calibration, choice.integer
        self._coverage = calibration.topology.cover(choice.integer)
        self._dequantized = set(self._coverage.results)
        self._in_float = {layer.result for layer in calibration.layers if layer not in choice.integer}

    def weights_of(self, layer: Layer) -> tuple[Rounded, Array | None]:
        return self._calibration.weights[layer]

    def operands(self, layer: Layer) -> tuple[str, str | None]:
        if layer not in self._integer:
            return super().operands(layer)
        (rounded, bias), add = self.weights_of(layer), self.target.add_node
        self.note(layer, "int8", 8, rounded.real)
        # ONNX Runtime, where it is asked for exact sums without VNNI, fails on zero points that layers share.
        # It fails on shared int8 weights too, but needs no such help with uint8 ones.
        dtype, zero = (np.uint8, 128) if layer.is_tied else (np.int8, 0)
        scales, zeros = rounded.scales.ravel(), self.target.new_name()
        self.target.constants[zeros] = np.full(layer.count, zero, dtype)
        steps = (layer.as_stored(rounded.steps).astype(np.int16) + zero).astype(dtype)
        weights = add("DequantizeLinear", steps, scales, zeros, axis=layer.filter_axis)
        if bias is None or layer.adder:
            return weights, self.float_bias(bias)
        units = scales * np.float32(self._calibration.range_of(layer.source).scale)
        return weights, add("DequantizeLinear", np.rint(bias / units).astype(np.int32), units, axis=0)

    def add_node(self, node: NodeProto, inputs: Sequence[str]) -> None:
        if is_move(node) and node.input[0] in self._dequantized:
            self._dequantized.update(node.output)
        elif node.output[0] in self._in_float and node.input[0] in self._dequantized:
            # ONNX Runtime takes a layer that reads a DequantizeLinear as meant for 8 bits, and rounds its weights.
            inputs = [self.target.add_node("Sum", inputs[0]), *inputs[1:]]
        super().add_node(node, inputs)

    def round(self, tensor: str, source: str, result: str) -> None:
        chosen, add = self._calibration.range_of(tensor), self.target.add_node
        numbers = np.array(chosen.scale, np.float32), np.array(chosen.zero_point, np.uint8)
        add("DequantizeLinear", add("QuantizeLinear", source, *numbers), *numbers, output=result)


class Dynamic(WeightsOnly):
    """Dense layers multiply int8 weights by an input whose range is found in each run."""

    def __init__(
        self, network: Network, layers: Sequence[Layer], rounded: Collection[Layer], kept: Collection[str]
    ) -> None:
        self._dense = {layer.result: layer for layer in rounded if layer.is_dense}
        super().__init__(network, [layer for layer in layers if layer.result not in self._dense], rounded, kept)
        self._inputs: dict[str, list[str]] = {}

    def add_node(self, node: NodeProto, inputs: Sequence[str]) -> None:
        if not (layer := self._dense.get(node.output[0])):
            return super().add_node(node, inputs)
        target, rounded = self.target, round_filters(layer.filters)
        self.note(layer, "dynamic", 8, rounded.real)
        if layer.source not in self._inputs:
            self._inputs[layer.source] = [target.new_name() for _ in range(3)]
            target.nodes.append(helper.make_node("DynamicQuantizeLinear", [layer.source], self._inputs[layer.source]))
        steps, scale, zero_point = self._inputs[layer.source]
        sums = target.add_node("MatMulInteger", steps, rounded.steps[0, :, :, 0].T, zero_point, name=node.name)
        reals = target.add_node("Cast", sums, to=TensorProto.FLOAT)
        result = target.add_node("Mul", reals, target.add_node("Mul", scale, rounded.scales.ravel()))
        if layer.bias is not None and not layer.adder:
            target.add_node("Add", result, layer.bias.astype(np.float32))
        target.nodes[-1].output[0] = layer.result


class FourBit(WeightsOnly):
    """Dense layers' weights have 4 bits, with a scale and a zero point for each block of a filter."""

    def operands(self, layer: Layer) -> tuple[str, str | None]:
        if layer not in self.rounded or not layer.is_dense:
            return super().operands(layer)
        rows = layer.filters[0, :, :, 0]
        blocks = np.pad(rows, [(0, 0), (0, -rows.shape[1] % BLOCK)]).reshape(len(rows), -1, BLOCK)
        rounded = round_blocks(blocks)
        assert rounded.zero_points is not None
        steps, real = (each.reshape(len(rows), -1)[:, : rows.shape[1]] for each in (rounded.steps, rounded.real))
        self.note(layer, "float", 4, real.reshape(layer.filters.shape))
        parts = steps, rounded.scales[..., 0], rounded.zero_points[..., 0]
        steps, scales, zeros = (each.swapaxes(0, layer.filter_axis) for each in parts)
        operands = self._add_nibbles(steps), scales, self._add_nibbles(zeros)
        weights = self.target.add_node("DequantizeLinear", *operands, axis=1 - layer.filter_axis, block_size=BLOCK)
        return weights, self.float_bias(layer.bias)

    def _add_nibbles(self, numbers: Array) -> str:
        pairs = np.resize(numbers.astype(np.uint8), (ceil_div(numbers.size, 2), 2))
        name, packed = self.target.new_name(), pairs[:, 0] | pairs[:, 1] << 4
        self.target.constants[name] = TensorProto(
            data_type=TensorProto.UINT4, dims=numbers.shape, raw_data=packed.tobytes()
        )
        return name
