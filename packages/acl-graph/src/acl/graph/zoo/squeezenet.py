"""SqueezeNet 1.1 (Iandola et al., 2016)."""

from __future__ import annotations

from collections.abc import Sequence

from acl.core import DimensionRoundingType, PadStrideInfo

from .. import frontend as nn


def squeezenet(shape: Sequence[int | None], seed: int) -> nn.Stream:
    weights = nn.RandomAccessor(seed)

    def convolution(kernel: int, filters: int, stride: int = 1, pad: int = 0) -> nn.ConvolutionLayer:
        info = PadStrideInfo(stride, stride, pad, pad)
        return nn.ConvolutionLayer(kernel, filters, weights, weights, info, activation="relu")

    net = nn.Stream("squeezenet") << nn.InputLayer(shape) << convolution(3, 64, stride=2)
    for fire_modules in ((16, 16), (32, 32), (48, 48, 64, 64)):
        net <<= nn.PoolingLayer("max", 3, PadStrideInfo(2, 2, rounding=DimensionRoundingType.CEIL))
        for squeezed in fire_modules:
            net <<= convolution(1, squeezed)
            narrow = nn.SubStream(net) << convolution(1, 4 * squeezed)
            wide = nn.SubStream(net) << convolution(3, 4 * squeezed, pad=1)
            net <<= nn.ConcatLayer(narrow, wide)
    net <<= convolution(1, 1000)
    return net << nn.PoolingLayer("avg") << nn.FlattenLayer() << nn.SoftmaxLayer() << nn.OutputLayer()
