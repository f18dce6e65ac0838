"""An 8-bit convolution with a scale for each filter and an S32 bias, beside the same in floats."""

import numpy as np

import acl.neon
from acl.core import QuantizationInfo, Tensor

random = np.random.default_rng(0)
x, w, bias = random.random((1, 16, 16, 8)), random.normal(0, 0.2, (4, 3, 3, 8)), random.normal(0, 0.5, 4)

x_quantization, y_quantization = QuantizationInfo(1 / 255, 0), QuantizationInfo(6 / 255, 0)
w_quantization = QuantizationInfo(np.abs(w).max((1, 2, 3)) / 127, axis=0)
x8 = Tensor(x_quantization.quantize(x, np.uint8), quantization=x_quantization)
w8 = Tensor(w_quantization.quantize(w, np.int8), quantization=w_quantization)
bias32 = np.rint(bias / (x_quantization.scale * np.array(w_quantization.scales))).astype(np.int32)

y8 = acl.neon.conv2d(x8, w8, bias32, padding=1, activation="relu6", quantization=y_quantization)

y = acl.neon.conv2d(acl.neon.dequantize(x8), acl.neon.dequantize(w8), bias, padding=1, activation="relu6")
error = np.abs(y_quantization.dequantize(y8) - y).max()
print(y8.dtype, y8.shape, "within one step of the float result:", error <= y_quantization.scale)
