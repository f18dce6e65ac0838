"""The layer functions and their one-call forms. Imported from here, they run on the NumPy reference back end.

`acl.neon`, `acl.cl` and `acl.gles` offer the same names on their own back ends, through `acl.core.exports`.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .bitwise import BitwiseAnd, BitwiseNot, BitwiseOr, BitwiseXor
    from .boxes import BoundingBoxTransform, BoundingBoxTransformInfo, PriorBoxLayer, PriorBoxLayerInfo
    from .calls import (
        activate,
        add,
        attention,
        avg_pool2d,
        batch_norm,
        concatenate,
        conv2d,
        conv_transpose2d,
        dense,
        depthwise_conv2d,
        dequantize,
        divide,
        gemm,
        layer_norm,
        local_response_norm,
        max_pool2d,
        multiply,
        pad,
        prelu,
        quantize,
        reduce_mean,
        resize,
        rms_norm,
        softmax,
        subtract,
    )
    from .detection import (
        DetectionPostProcessLayer,
        DetectionPostProcessLayerInfo,
        GenerateProposalsInfo,
        GenerateProposalsLayer,
    )
    from .elementwise import (
        ActivationLayer,
        ArithmeticAddition,
        ArithmeticSubtraction,
        Cast,
        DequantizationLayer,
        ElementwiseDivision,
        ElementwiseMax,
        ElementwiseMin,
        ElementwisePower,
        ElementwiseSquaredDiff,
        PixelWiseMultiplication,
        PReluLayer,
        QuantizationLayer,
    )
    from .fourier import FFT1D, FFT2D, FFT1DInfo, FFT2DInfo, FFTDirection
    from .indexing import ArgMinMaxLayer, Gather, Range, Reverse, Scatter, ScatterFunction, ScatterInfo, Select
    from .infos import (
        BorderMode,
        InterpolationPolicy,
        NormalizationLayerInfo,
        NormType,
        PoolingLayerInfo,
        SamplingPolicy,
        ScaleKernelInfo,
    )
    from .linear import (
        GEMM,
        ConvolutionLayer,
        DeconvolutionLayer,
        DepthwiseConvolutionLayer,
        DirectConvolutionLayer,
        FullyConnectedLayer,
        GEMMConvolutionLayer,
        WinogradConvolutionLayer,
    )
    from .normalization import BatchNormalizationLayer, LogSoftmaxLayer, NormalizationLayer, SoftmaxLayer
    from .pooling import MaxUnpoolingLayer, PoolingLayer
    from .quantized_lstm import QLSTMLayer
    from .recurrent import LSTMLayer, LSTMParams, RNNLayer
    from .regions import CropResize, ROIAlignLayer, ROIPoolingLayer, ROIPoolingLayerInfo
    from .shaping import (
        ChannelShuffleLayer,
        DepthToSpaceLayer,
        Permute,
        ReshapeLayer,
        Slice,
        SpaceToDepthLayer,
        Split,
        StackLayer,
        Tile,
        Transpose,
    )
    from .spatial import ConcatenateLayer, FillBorder, PadLayer, ReduceMean, Scale
    from .volumes import Conv3D, Conv3dInfo, Pooling3dLayer, Pooling3dLayerInfo
else:
    # A module is imported when it is first searched, so the usual layers come first.
    _MODULES = (
        "infos",
        "linear",
        "elementwise",
        "normalization",
        "spatial",
        "pooling",
        "calls",
        "indexing",
        "regions",
        "boxes",
        "detection",
        "recurrent",
        "quantized_lstm",
        "volumes",
        "fourier",
        "bitwise",
        "shaping",
    )

    def __getattr__(name: str) -> object:
        for module in _MODULES if name in __all__ else ():
            if (found := getattr(importlib.import_module(f".{module}", __name__), name, None)) is not None:
                return globals().setdefault(name, found)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "FFT1D",
    "FFT2D",
    "GEMM",
    "ActivationLayer",
    "ArgMinMaxLayer",
    "ArithmeticAddition",
    "ArithmeticSubtraction",
    "BatchNormalizationLayer",
    "BitwiseAnd",
    "BitwiseNot",
    "BitwiseOr",
    "BitwiseXor",
    "BorderMode",
    "BoundingBoxTransform",
    "BoundingBoxTransformInfo",
    "Cast",
    "ChannelShuffleLayer",
    "ConcatenateLayer",
    "Conv3D",
    "Conv3dInfo",
    "ConvolutionLayer",
    "CropResize",
    "DeconvolutionLayer",
    "DepthToSpaceLayer",
    "DepthwiseConvolutionLayer",
    "DequantizationLayer",
    "DetectionPostProcessLayer",
    "DetectionPostProcessLayerInfo",
    "DirectConvolutionLayer",
    "ElementwiseDivision",
    "ElementwiseMax",
    "ElementwiseMin",
    "ElementwisePower",
    "ElementwiseSquaredDiff",
    "FFT1DInfo",
    "FFT2DInfo",
    "FFTDirection",
    "FillBorder",
    "FullyConnectedLayer",
    "GEMMConvolutionLayer",
    "Gather",
    "GenerateProposalsInfo",
    "GenerateProposalsLayer",
    "InterpolationPolicy",
    "LSTMLayer",
    "LSTMParams",
    "LogSoftmaxLayer",
    "MaxUnpoolingLayer",
    "NormType",
    "NormalizationLayer",
    "NormalizationLayerInfo",
    "PReluLayer",
    "PadLayer",
    "Permute",
    "PixelWiseMultiplication",
    "Pooling3dLayer",
    "Pooling3dLayerInfo",
    "PoolingLayer",
    "PoolingLayerInfo",
    "PriorBoxLayer",
    "PriorBoxLayerInfo",
    "QLSTMLayer",
    "QuantizationLayer",
    "RNNLayer",
    "ROIAlignLayer",
    "ROIPoolingLayer",
    "ROIPoolingLayerInfo",
    "Range",
    "ReduceMean",
    "ReshapeLayer",
    "Reverse",
    "SamplingPolicy",
    "Scale",
    "ScaleKernelInfo",
    "Scatter",
    "ScatterFunction",
    "ScatterInfo",
    "Select",
    "Slice",
    "SoftmaxLayer",
    "SpaceToDepthLayer",
    "Split",
    "StackLayer",
    "Tile",
    "Transpose",
    "WinogradConvolutionLayer",
    "activate",
    "add",
    "attention",
    "avg_pool2d",
    "batch_norm",
    "concatenate",
    "conv2d",
    "conv_transpose2d",
    "dense",
    "depthwise_conv2d",
    "dequantize",
    "divide",
    "gemm",
    "layer_norm",
    "local_response_norm",
    "max_pool2d",
    "multiply",
    "pad",
    "prelu",
    "quantize",
    "reduce_mean",
    "resize",
    "rms_norm",
    "softmax",
    "subtract",
]
