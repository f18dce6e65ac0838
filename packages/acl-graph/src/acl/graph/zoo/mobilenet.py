"""MobileNetV1 (Howard et al., 2017) and V2 (Sandler et al., 2018), with their batch norms folded into the biases."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from acl.core import DataType, PadStrideInfo, QuantizationInfo

from .. import frontend as nn

# (filters, stride)
_V1_BLOCKS = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]
# (expansion, filters, repeats, first stride)
_V2_STAGES = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]


def mobilenet_v1(shape: Sequence[int | None], seed: int, quantized: bool = False) -> nn.Stream:
    weights = nn.RandomAccessor(seed)
    hidden: dict[str, Any] = {"activation": "relu6"}
    last: dict[str, Any] = {}
    if quantized:
        scales = QuantizationInfo(1 / 128, 128)
        hidden |= {"weights_quantization": scales, "output_quantization": QuantizationInfo(6 / 255)}
        last |= {"weights_quantization": scales, "output_quantization": QuantizationInfo(1 / 16, 128)}
        net = nn.Stream("mobilenet_v1_qasymm8") << nn.InputLayer(shape, DataType.QASYMM8, quantization=scales)
    else:
        net = nn.Stream("mobilenet_v1") << nn.InputLayer(shape)
    net <<= nn.ConvolutionLayer(3, 32, weights, weights, _padded(2), **hidden)
    for filters, stride in _V1_BLOCKS:
        net <<= nn.DepthwiseConvolutionLayer(3, weights, weights, _padded(stride), **hidden)
        net <<= nn.ConvolutionLayer(1, filters, weights, weights, **hidden)
    net <<= nn.PoolingLayer("avg")
    decisive = nn.RandomAccessor(seed, bounds=(-0.5, 0.5))  # an even spread over 1000 classes is all zeros in 8 bits
    return net << nn.FullyConnectedLayer(1000, decisive, weights, **last) << nn.SoftmaxLayer() << nn.OutputLayer()


def mobilenet_v2(shape: Sequence[int | None], seed: int) -> nn.Stream:
    weights, channels = nn.RandomAccessor(seed), 32
    net = nn.Stream("mobilenet_v2") << nn.InputLayer(shape)
    net <<= nn.ConvolutionLayer(3, channels, weights, weights, _padded(2), activation="relu6")
    for expansion, filters, repeats, first_stride in _V2_STAGES:
        for repeat in range(repeats):
            shortcut = nn.SubStream(net)
            if expansion > 1:
                net <<= nn.ConvolutionLayer(1, channels * expansion, weights, weights, activation="relu6")
            stride = 1 if repeat else first_stride
            net <<= nn.DepthwiseConvolutionLayer(3, weights, weights, _padded(stride), activation="relu6")
            net <<= nn.ConvolutionLayer(1, filters, weights, weights)
            if repeat:
                net <<= nn.EltwiseLayer(net, shortcut, "add")
            channels = filters
    net <<= nn.ConvolutionLayer(1, 1280, weights, weights, activation="relu6")
    net <<= nn.PoolingLayer("avg")
    return net << nn.FullyConnectedLayer(1000, weights, weights) << nn.SoftmaxLayer() << nn.OutputLayer()


def _padded(stride: int) -> PadStrideInfo:
    return PadStrideInfo(stride, stride, 1, 1)
