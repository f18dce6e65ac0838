"""Finds the edges of a square with one call to a convolution."""

import numpy as np

import acl.neon

image = np.zeros((1, 32, 32, 1), np.float32)  # NHWC
image[0, 8:24, 8:24] = 1

sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], np.float32)
filters = np.stack([sobel, sobel.T])[..., None]  # OHWI

edges = acl.neon.conv2d(image, filters, padding="same", activation="abs")
print("strongest edges in columns", np.flatnonzero(edges[0, 16, :, 0] > 3).tolist())
