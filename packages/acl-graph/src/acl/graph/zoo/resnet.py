"""ResNet v1.5 (He et al., 2015), with its weights named as in Hugging Face's checkpoints."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from acl.core import PadStrideInfo

from .. import frontend as nn
from ..frontend.accessors import Accessor

_Chain = TypeVar("_Chain", nn.Stream, nn.SubStream)


@dataclass(frozen=True)
class ResNetConfig:
    """The fields of a checkpoint's config.json. The defaults are ResNet-50's."""

    embedding_size: int = 64
    hidden_sizes: Sequence[int] = (256, 512, 1024, 2048)
    depths: Sequence[int] = (3, 4, 6, 3)
    layer_type: str = "bottleneck"
    hidden_act: str = "relu"
    downsample_in_first_stage: bool = False
    downsample_in_bottleneck: bool = False


def resnet(net: nn.Stream, weights: Callable[[str], Accessor], config: ResNetConfig, classes: int) -> nn.Stream:
    """Add the layers to `net`, which has its input."""
    activation = nn.ActivationLayer(config.hidden_act)

    def convolve(chain: _Chain, name: str, kernel: int, filters: int, stride: int) -> _Chain:
        info = PadStrideInfo(stride, stride, kernel // 2, kernel // 2)
        norm = (weights(f"{name}.normalization.{part}") for part in ("running_mean", "running_var", "weight", "bias"))
        mean, variance, gamma, beta = norm
        chain <<= nn.ConvolutionLayer(kernel, filters, weights(f"{name}.convolution.weight"), None, info, name=name)
        return chain << nn.BatchNormalizationLayer(mean, variance, gamma, beta, 1e-5, name=f"{name}.normalization")

    channels = config.embedding_size
    convolve(net, "resnet.embedder.embedder", 7, channels, 2)
    net = net << activation << nn.PoolingLayer("max", 3, PadStrideInfo(2, 2, 1, 1))
    for stage, (filters, depth) in enumerate(zip(config.hidden_sizes, config.depths)):
        for block in range(depth):
            name = f"resnet.encoder.stages.{stage}.layers.{block}"
            stride = 2 if block == 0 and (stage > 0 or config.downsample_in_first_stage) else 1
            shortcut = nn.SubStream(net)
            if (channels, stride) != (filters, 1):
                convolve(shortcut, f"{name}.shortcut", 1, filters, stride)
            for index, convolution in enumerate(_block(config, filters, stride)):
                convolve(net << activation if index else net, f"{name}.layer.{index}", *convolution)
            net = net << nn.EltwiseLayer(net, shortcut, "add", name=name) << activation
            channels = filters
    classifier = nn.FullyConnectedLayer(classes, weights("classifier.1.weight"), weights("classifier.1.bias"))
    return net << nn.PoolingLayer("avg") << classifier << nn.SoftmaxLayer() << nn.OutputLayer()


def resnet50(shape: Sequence[int | None], seed: int) -> nn.Stream:
    def weights(key: str) -> Accessor:
        # Small scales at the end of each block keep the sum of sixteen blocks from growing.
        ends_block = key.endswith("layer.2.normalization.weight")
        return nn.RandomAccessor(seed, bounds=(0.05, 0.15) if ends_block else None)

    return resnet(nn.Stream("resnet50") << nn.InputLayer(shape), weights, ResNetConfig(), 1000)


def _block(config: ResNetConfig, filters: int, stride: int) -> list[tuple[int, int, int]]:
    """The kernel, filters and stride of each convolution."""
    if config.layer_type == "basic":
        return [(3, filters, stride), (3, filters, 1)]
    first, second = (stride, 1) if config.downsample_in_bottleneck else (1, stride)
    return [(1, filters // 4, first), (3, filters // 4, second), (1, filters, 1)]
