"""Assembles a convolution from the weights reshape, im2col and GEMM."""

import numpy as np

from acl.neon import conv2d, gemm, im2col, reshape_weights

random = np.random.default_rng(0)
x = random.standard_normal((1, 3, 20, 20), np.float32)  # NCHW
w = random.standard_normal((8, 3, 3, 5), np.float32)  # OIHW
bias = random.standard_normal(8, np.float32)

matrix = reshape_weights(w, bias)  # (3 * 3 * 5 + 1, 8): a column for each filter, the bias last
patches = im2col(x, (3, 5), stride=2, has_bias=True, layout="NCHW")  # (1, 9, 8, 46), each ending in a 1
y = gemm(patches, matrix).transpose(0, 3, 1, 2)

print(y.shape, "equals conv2d:", np.allclose(y, conv2d(x, w, bias, stride=2, layout="NCHW"), atol=1e-4))
