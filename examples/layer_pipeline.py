"""Configures three layers once, then runs them on frame after frame: `python layer_pipeline.py [neon|cl|gles]`."""

import importlib
import sys

import numpy as np

import acl.core.functions as reference
from acl.core import PadStrideInfo, PoolingType, Tensor, TensorInfo

backend = importlib.import_module(f"acl.{sys.argv[1] if len(sys.argv) > 1 else 'neon'}")
random = np.random.default_rng(0)
filters = random.standard_normal((16, 3, 3, 3), np.float32)
classes = random.standard_normal((10, 16), np.float32)

# The tensors have no data yet, so they will live on the back end's device.
frame, features, pooled, scores = Tensor(TensorInfo((1, 64, 64, 3))), Tensor(), Tensor(), Tensor()
conv_info = PadStrideInfo(stride_x=2, stride_y=2, pad_x=1, pad_y=1)

status = backend.ConvolutionLayer.validate(frame.info, TensorInfo(filters.shape), None, None, conv_info)
if not status:
    sys.exit(status.reason)

conv, pool, classify = backend.ConvolutionLayer(), backend.PoolingLayer(), backend.FullyConnectedLayer()
conv.configure(frame, Tensor(filters), None, features, conv_info, activation="relu")
pool.configure(features, pooled, backend.PoolingLayerInfo(PoolingType.AVG))
classify.configure(pooled, Tensor(classes), None, scores)
print("the convolution gives", features.info, "with", ", ".join(step.kernel for step in conv.steps))

frames = random.random((3, *frame.shape), np.float32)
for pixels in frames:
    frame.write(pixels)
    for layer in (conv, pool, classify):
        layer.run()
    expected = reference.conv2d(pixels, filters, stride=2, padding=1, activation="relu").mean((1, 2)) @ classes.T
    np.testing.assert_allclose(np.asarray(scores), expected, atol=1e-4)
print(len(frames), "frames, each within 1e-4 of the reference")
