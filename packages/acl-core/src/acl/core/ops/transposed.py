"""The transposed convolution, and its form as plain ones."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from .. import limits
from ..activation import IDENTITY
from ..errors import ShapeError
from ..geometry import span
from ..sizes import index_range, surely_equal
from ..types import DataType, QuantizationInfo, Shape, TensorInfo
from .base import Builder, V
from .declaring import operator_fields
from .elementwise import Binary, BinaryKind
from .linear import Conv2D, Convolving, check_groups
from .movement import Broadcast, Concat, Reinterpret, Reshape, Slice, Take, Transpose

# Along one axis, uncropped output pixel `block * stride + phase` sums input pixels `block - lag` for each of the
# phase's lags. Phases with the same lags share a convolution: {lags: {phase: the tap for each lag}}.
_Phases = dict[int, list[int]]
_Families = dict[tuple[int, ...], _Phases]


@operator_fields(kw_only=True)
class ConvTranspose2D(Convolving):
    """Input pixel `y` and tap `k` add to output pixel `y * stride + k * dilation - padding before`.

    Weights are (O, kh, kw, I / groups). Padding crops the result; where it is negative, it extends it.
    """

    groups: int = 1

    def multiply_adds(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> int:
        return math.prod(inputs[0].shape[:-1]) * inputs[1].size

    def _output_shape(self, source: TensorInfo, weights: TensorInfo) -> Shape:
        check_groups(source, weights, self.groups)
        self._check_geometry(-limits.MAX_WINDOW_EXTENT)
        height, width = (
            (source.shape[1 + axis] - 1) * self.stride[axis]
            + span(weights.shape[1 + axis], self.dilation[axis])
            - sum(self.padding[axis])
            for axis in range(2)
        )
        if any(side < 1 for side in (height, width, *source.shape[1:3])):
            raise ShapeError(f"input {source.shape} (NHWC) with padding {self.padding} leaves no output")
        return source.shape[0], height, width, weights.shape[0]

    def decompose(self, builder: Builder[V], inputs: Sequence[V | None]) -> Sequence[V]:
        """Each phase of the stride is a convolution over its own taps, so a NaN reaches only its own window."""
        source, weights, bias, residual = inputs
        assert source is not None
        assert weights is not None
        if residual is not None:
            sums = builder.add(self.changed(activation=IDENTITY), source, weights, bias)
            return [builder.add(Binary(BinaryKind.ADD, self.activation), sums, residual)]
        batch, *size, filters = self._output_shape(source.info, weights.info)
        families = [self._families(axis, weights.info.shape[1 + axis]) for axis in range(2)]
        spans, cuts = [], []
        for axis, stride in enumerate(self.stride):
            start, lags = self.padding[axis][0], list(filter(None, families[axis]))
            first = min(start // stride, *(each[0] for each in lags))
            beyond = (start + size[axis] - 1) // stride + 1 - source.info.shape[1 + axis]
            spans.append((first, max(beyond, *(each[-1] for each in lags))))
            cuts.append(index_range(start - first * stride, start - first * stride + size[axis]))
        height, width = (source.info.shape[1 + axis] + beyond - first for axis, (first, beyond) in enumerate(spans))
        wanted = np.arange(math.prod(self.stride) * filters).reshape(*self.stride, self.groups, -1)
        pieces, places = [], []
        for (down, rows), (across, columns) in itertools.product(*(each.items() for each in families)):
            place = wanted[list(rows)][:, list(columns)].transpose(2, 0, 1, 3).ravel()
            order = tuple((place % filters).tolist())
            op = Conv2D(groups=self.groups, activation=self.activation, quantization=self.quantization)
            offsets = bias and builder.add(Take(0, order), bias)
            if down and across:
                sides = [(lags[0] - first, beyond - lags[-1]) for lags, (first, beyond) in zip((down, across), spans)]
                steps = [gap // math.gcd(gap, stride) for gap, stride in zip(self.dilation, self.stride)]
                taps = self._gathered(builder, weights, [*rows.values()], [*columns.values()], order)
                pieces.append(builder.add(op.changed(padding=(*sides,), dilation=(*steps,)), source, taps, offsets))
            else:  # no tap reaches these pixels
                scales, pixel = source.info.quantization, (1, 1, 1, source.info.shape[3])
                zero = builder.constant(np.full(pixel, scales.zero_point if scales else 0, source.info.dtype), scales)
                taps = self._gathered(builder, weights, [[0]] * len(rows), [[0]] * len(columns), order)
                spread = Broadcast((batch, height, width, len(order)))
                pieces.append(builder.add(spread, builder.add(op, zero, taps, offsets)))
            places += place.tolist()
        result = builder.add(Concat(3), *pieces) if len(pieces) > 1 else pieces[0]
        if places != sorted(places):
            result = builder.add(Take(3, tuple(np.argsort(places).tolist())), result)
        whole = batch, height * self.stride[0], width * self.stride[1], filters
        result = builder.add(Reshape((batch, height, width, self.stride[0], self.stride[1] * filters)), result)
        result = builder.add(Reshape(whole), builder.add(Transpose((0, 1, 3, 2, 4)), result))
        if not surely_equal(whole[1:3], size):
            result = builder.add(Slice((index_range(0, batch), *cuts, range(filters))), result)
        return [result]

    def _families(self, axis: int, kernel: int) -> _Families:
        stride, dilation = self.stride[axis], self.dilation[axis]
        taps: _Phases = {phase: [] for phase in range(stride)}
        for tap in reversed(range(kernel)):
            taps[tap * dilation % stride].append(tap)
        families: _Families = {}
        for phase, own in taps.items():
            families.setdefault(tuple(tap * dilation // stride for tap in own), {})[phase] = own
        return families

    def _gathered(
        self, builder: Builder[V], weights: V, rows: list[list[int]], columns: list[list[int]], order: Sequence[int]
    ) -> V:
        """Within each group, its filters once for each pair of phases, with those phases' taps."""
        info, height, width = weights.info, len(rows[0]), len(columns[0])
        split = self.groups, info.shape[0] // self.groups, len(rows), height, len(columns), width, info.shape[3]
        scales = info.quantization
        if scales is not None and scales.per_channel:
            scales = QuantizationInfo(np.take(scales.scales, order), np.take(scales.zero_points, order))
        for op in (
            Reinterpret(DataType.of(info.dtype)),
            Take(1, tuple(itertools.chain(*rows))),
            Take(2, tuple(itertools.chain(*columns))),
            Reshape(split),
            Transpose((0, 2, 4, 1, 3, 5, 6)),
            Reshape((len(order), height, width, info.shape[3])),
            Reinterpret(info.data_type, scales),
        ):
            weights = builder.add(op, weights)
        return weights
