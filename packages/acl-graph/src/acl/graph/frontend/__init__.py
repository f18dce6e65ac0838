"""Builds a network layer by layer, in the manner of the Compute Library's graph front end."""

from acl.core import ConvolutionMethod, DataLayout, DataType, PadStrideInfo, PoolingType, QuantizationInfo
from acl.core.functions.infos import NormalizationLayerInfo, PoolingLayerInfo

from ..registry import Target
from .accessors import NumPyAccessor, RandomAccessor, SafetensorsAccessor
from .layers import (
    ActivationLayer,
    ChannelShuffleLayer,
    ConcatLayer,
    DequantizationLayer,
    EltwiseLayer,
    FlattenLayer,
    InputLayer,
    NormalizationLayer,
    OutputLayer,
    PadLayer,
    PermuteLayer,
    PoolingLayer,
    QuantizationLayer,
    ReshapeLayer,
    ResizeLayer,
    SoftmaxLayer,
)
from .stream import Default, Stream, SubStream
from .weighted import (
    BatchNormalizationLayer,
    ConvolutionLayer,
    DeconvolutionLayer,
    DepthwiseConvolutionLayer,
    FullyConnectedLayer,
    PReluLayer,
)

__all__ = [
    "ActivationLayer",
    "BatchNormalizationLayer",
    "ChannelShuffleLayer",
    "ConcatLayer",
    "ConvolutionLayer",
    "ConvolutionMethod",
    "DataLayout",
    "DataType",
    "DeconvolutionLayer",
    "Default",
    "DepthwiseConvolutionLayer",
    "DequantizationLayer",
    "EltwiseLayer",
    "FlattenLayer",
    "FullyConnectedLayer",
    "InputLayer",
    "NormalizationLayer",
    "NormalizationLayerInfo",
    "NumPyAccessor",
    "OutputLayer",
    "PReluLayer",
    "PadLayer",
    "PadStrideInfo",
    "PermuteLayer",
    "PoolingLayer",
    "PoolingLayerInfo",
    "PoolingType",
    "QuantizationInfo",
    "QuantizationLayer",
    "RandomAccessor",
    "ReshapeLayer",
    "ResizeLayer",
    "SafetensorsAccessor",
    "SoftmaxLayer",
    "Stream",
    "SubStream",
    "Target",
]
