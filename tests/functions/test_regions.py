"""The functions on regions, against ONNX Runtime and against their definitions, pixel by pixel."""

import itertools
import math

import numpy as np
import pytest

from acl import neon
from acl.core import ArgumentError, QuantizationInfo, Tensor
from acl.core.testing import assert_matches

from .running import (
    OUT,
    assert_refuses_cleanly,
    channels_first,
    channels_last,
    everywhere,
    noise,
    on_cpus,
    onnx_runtime,
    run,
)

IMAGES = noise(2, 9, 11, 4)
INSIDE = np.float32([[1, 0, 0, 20, 16], [0, 3.3, 1.1, 15.3, 9.4], [1, 7, 5, 7.5, 5.2], [0, 2, 2, 14, 10]])
ACROSS_EDGES = np.float32([[0, -9, -5, 6, 9], [1, 12, 9, 35, 30], [1, 40, 0, 50, 9]])
# The third is flipped both ways, and the fourth reaches beyond all edges.
BOXES = np.float32([[0, 0, 1, 1], [0.2, 0.3, 0.5, 0.5], [0.9, 0.8, 0.1, 0.3], [-0.3, -0.2, 1.4, 1.1], [0.5] * 4])


def bilinear(pixel, y, x):
    (top, down), (left, across) = divmod(y, 1), divmod(x, 1)
    rows, columns = ((0, 1 - down), (1, down)), ((0, 1 - across), (1, across))
    return sum(a * b * pixel(int(top) + i, int(left) + j) for (i, a), (j, b) in itertools.product(rows, columns))


@everywhere
@pytest.mark.parametrize("samples", [0, 2])
def test_roi_align_agrees_with_onnx_runtime_inside_the_image(package, samples):
    settings = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "sampling_ratio": samples}
    operands = channels_first(IMAGES), INSIDE[:, 1:], np.int64(INSIDE[:, 0])
    expected = onnx_runtime("RoiAlign", *operands, coordinate_transformation_mode="output_half_pixel", **settings)
    result = run(package.ROIAlignLayer, IMAGES, INSIDE, OUT, package.ROIPoolingLayerInfo(3, 2, 0.5, samples))
    assert_matches(result, channels_last(expected), 1e-5)


@on_cpus
def test_roi_align_starts_bins_inside_the_image_and_leaves_those_outside_zero(package):
    expected = np.zeros((3, 2, 3, 4), np.float32)
    for index, (image, left, top, right, bottom) in enumerate(ACROSS_EDGES * [1, 0.5, 0.5, 0.5, 0.5]):
        pixel = lambda y, x, image=image: IMAGES[int(image), min(y, 8), min(x, 10)]  # noqa: E731
        height, width = (bottom - top) / 2, (right - left) / 3
        for row, column in np.ndindex(2, 3):
            y0, y1 = np.clip(top + height * np.array([row, row + 1]), 0, 9)
            x0, x1 = np.clip(left + width * np.array([column, column + 1]), 0, 11)
            places = itertools.product(y0 + height * np.array([0.25, 0.75]), x0 + width * np.array([0.25, 0.75]))
            if y1 > y0 and x1 > x0:
                expected[index, row, column] = np.mean([bilinear(pixel, y, x) for y, x in places], axis=0)
    source = Tensor(channels_first(IMAGES), "NCHW")
    result = run(package.ROIAlignLayer, source, ACROSS_EDGES, OUT, package.ROIPoolingLayerInfo(3, 2, 0.5, 2))
    assert_matches(result, channels_first(expected), 1e-5)


def roi_pooled(images, rois):
    def edges(start, end, bins, size):
        length = max(math.floor((end - start) / 2 + 0.5), 1)
        return itertools.pairwise(np.clip(math.floor(start / 2 + 0.5) + np.arange(bins + 1) * length // bins, 0, size))

    expected = np.zeros((len(rois), 2, 4, 4), images.dtype)
    for index, (image, left, top, right, bottom) in enumerate(rois.astype(float)):
        bins = itertools.product(enumerate(edges(top, bottom, 2, 9)), enumerate(edges(left, right, 4, 11)))
        for (row, (y0, y1)), (column, (x0, x1)) in bins:
            if y1 > y0 and x1 > x0:
                expected[index, row, column] = images[int(image), y0:y1, x0:x1].max(axis=(0, 1))
    return expected


@everywhere
def test_roi_pooling(package):
    images, rois = IMAGES.astype(np.float16) - 1, np.concatenate([INSIDE, ACROSS_EDGES])
    result = run(package.ROIPoolingLayer, images, rois, OUT, package.ROIPoolingLayerInfo(4, 2, 0.5))
    assert_matches(result, roi_pooled(images, rois), 0)


@on_cpus
def test_roi_pooling_of_8_bits_with_16_bit_regions(package):
    levels, rois = QuantizationInfo(0.01, 120), INSIDE.astype(np.int16)
    source = Tensor(levels.quantize(IMAGES), quantization=levels)
    result = run(package.ROIPoolingLayer, source, rois, OUT, package.ROIPoolingLayerInfo(4, 2, 0.5))
    assert_matches(result, levels.quantize(roi_pooled(levels.dequantize(source.numpy()), rois)), 0)


@everywhere
@pytest.mark.parametrize("method", ["linear", "nearest"])
def test_crop_resize_cuts_and_then_scales(package, method):
    images, owners = np.uint8(IMAGES * 100 + 100), np.float32([1, 0, 0, 1, 1])
    canvas = np.pad(images.astype(float), ((0, 0), (9, 9), (9, 9), (0, 0)), constant_values=-7)
    expected = np.zeros((5, 6, 4, 4), np.float32)
    for index, (top, left, bottom, right) in enumerate(np.floor(BOXES * np.float32([8, 10, 8, 10]) + 0.5).astype(int)):
        rows, columns = (np.linspace(a, b, abs(b - a) + 1).astype(int) + 9 for a, b in ((top, bottom), (left, right)))
        crop = np.pad(canvas[int(owners[index])][rows][:, columns], ((0, 1), (0, 1), (0, 0)), constant_values=-7)
        for row, column in np.ndindex(6, 4):
            place = np.array([row * len(rows) / 6, column * len(columns) / 4])
            place = place if method == "linear" else np.floor(place)
            expected[index, row, column] = bilinear(lambda y, x, crop=crop: crop[y, x], *place)
    assert_matches(run(package.CropResize, images, BOXES, owners, OUT, (6, 4), method, -7), expected, 1e-5)


@everywhere
def test_a_region_of_no_image_is_an_error(package):
    for shift in (1, -1, np.nan):
        rois = INSIDE + np.float32([shift, 0, 0, 0, 0])
        with pytest.raises(ArgumentError, match=r"lies outside .* of 2"):
            run(package.ROIAlignLayer, IMAGES, rois, OUT, package.ROIPoolingLayerInfo(3, 2, 0.5))


@on_cpus
@pytest.mark.parametrize("corner", [np.nan, np.inf, -np.inf, 1e30])
def test_wild_corners_read_nothing_outside(package, corner):
    rois = np.float32([[0, corner, 0, 4, 4], [1, 0, 0, 4, corner], [0, corner, corner, corner, corner]])
    for layer in (package.ROIAlignLayer, package.ROIPoolingLayer):
        assert np.abs(run(layer, IMAGES, rois, OUT, package.ROIPoolingLayerInfo(2, 2, 1))).max() <= 1


USES = {
    "ROIAlignLayer": (IMAGES, INSIDE, OUT, neon.ROIPoolingLayerInfo(2, 2, 0.5)),
    "ROIPoolingLayer": (IMAGES, INSIDE, OUT, neon.ROIPoolingLayerInfo(2, 2, 0.5)),
    "CropResize": (IMAGES, BOXES, np.zeros(5, np.int32), OUT, 3, "nearest", 1),
}


@pytest.mark.parametrize("name", USES)
def test_bad_arguments(name):
    assert_refuses_cleanly(name, *USES[name])
