"""Boxes and detections, against their definitions box by box, and against LiteRT."""

import math

import numpy as np
import pytest
from flatbuffers import flexbuffers

from acl import neon
from acl.core import QuantizationInfo, Tensor, TensorInfo
from acl.core.testing import assert_matches

from ..tflite_import import flatbuffer as tflite
from .running import OUT, assert_refuses_cleanly, channels_first, everywhere, noise, on_cpus, run

ANCHORS = np.float32([[-7, -7, 8, 8], [-11, -5, 12, 6], [-2, -2, 3, 3]])
SCORES, DELTAS = noise(1, 4, 5, 3, low=-0.2), noise(1, 4, 5, 12) / 2
SSD = noise(1, 40, 4), np.round(noise(1, 40, 4, low=0, seed=1), 3), noise(40, 4, low=0.2)


@everywhere
def test_prior_boxes(package):
    info = package.PriorBoxLayerInfo([4, 6], [0.1, 0.1, 0.2, 0.2], 0.5, max_sizes=[9, 24], aspect_ratios=[4, 1, 0.25])
    sizes = [(4, 4), (6, 6), (8, 2), (2, 8), (6, 6), (12, 12), (12, 3), (3, 12)]
    boxes = [
        [(x - width / 2) / 30, (y - height / 2) / 16, (x + width / 2) / 30, (y + height / 2) / 16]
        for y in (4, 12)
        for x in (5, 15, 25)
        for width, height in sizes
    ]
    result = run(package.PriorBoxLayer, noise(1, 2, 3, 7), Tensor(noise(1, 3, 16, 30), "NCHW"), OUT, info)
    assert_matches(result, np.float32([np.ravel(boxes), [0.1, 0.1, 0.2, 0.2] * 48]), 1e-6)


def test_prior_boxes_with_given_steps_are_clipped():
    info = neon.PriorBoxLayerInfo([8], [0.3], 0, False, True, aspect_ratios=[4], img_size=(10, 20), steps=(3, 10))
    boxes = [0, 0, 0.2, 0.4, 0, 0, 0.4, 0.2, 0.3, 0, 0.7, 0.4, 0.1, 0, 0.9, 0.2]
    result = run(neon.PriorBoxLayer, noise(1, 1, 2, 1), noise(1, 5, 5, 3), OUT, info)
    assert_matches(result, np.float32([boxes, [0.3] * 16]), 1e-6)


def moved(box, delta, sides, inclusive=False):
    corners = [0.0] * 4
    for axis in range(2):
        size = box[axis + 2] - box[axis] + 1
        centre, half = box[axis] + size * (0.5 + delta[axis]), size * math.exp(min(delta[axis + 2], math.log(62.5))) / 2
        corners[axis::2] = np.clip([centre - half, centre + half - inclusive], 0, sides[axis] - 1)
    return corners


@everywhere
@pytest.mark.parametrize("corrected", [False, True])
def test_bounding_box_transform(package, corrected):
    boxes, deltas = np.float32([[10, 20, 60, 50], [0, 0, 1, 1], [300, 100, 390, 199]]), noise(3, 8) * 2
    deltas[1, 2] = 30
    info = package.BoundingBoxTransformInfo(401, 200, 2, corrected, (4, 4, 2, 3), corrected)
    expected = [
        [moved(box / 2, delta / (4, 4, 2, 3), (201, 100), corrected) for delta in row.reshape(2, 4)]
        for box, row in zip(boxes.astype(float), deltas)
    ]
    result = run(package.BoundingBoxTransform, boxes, OUT, deltas, info)
    assert_matches(result, np.float32(expected).reshape(3, 8) * (2 if corrected else 1), 1e-5)


def overlap(a, b):
    shared = math.prod(max(0, min(a[i + 2], b[i + 2]) - max(a[i], b[i]) + 1) for i in range(2))
    return shared / (sum(math.prod(box[i + 2] - box[i] + 1 for i in range(2)) for box in (a, b)) - shared)


@on_cpus
@pytest.mark.parametrize(("before", "after", "layout"), [(6000, 300, "NHWC"), (20, 16, "NCHW"), (40, 5, "NHWC")])
def test_generate_proposals(package, before, after, layout):
    kept, rows = [], np.zeros((min(before, after, 60), 6), np.float32)
    for y, x, kind in sorted(np.ndindex(4, 5, 3), key=lambda place: -SCORES[0][place])[:before]:
        box = moved(ANCHORS[kind] + np.array([x, y, x, y]) * 8, DELTAS[0, y, x].reshape(3, 4)[kind], (40, 30))
        is_large = min(box[2] - box[0], box[3] - box[1]) + 1 >= 6
        if SCORES[0, y, x, kind] > 0 and is_large and all(overlap(box, other[1:5]) <= 0.3 for other in kept):
            kept.append([0, *box, SCORES[0, y, x, kind]])
    rows[: len(kept)] = kept[:after]
    maps = (Tensor(channels_first(each) if layout == "NCHW" else each, layout) for each in (SCORES, DELTAS))
    info = package.GenerateProposalsInfo(40, 30, 2, 1 / 8, before, after, 0.3, 3)
    proposals, scores, count = run(package.GenerateProposalsLayer, *maps, ANCHORS, OUT, OUT, OUT, info)
    assert count.tolist() == [min(len(kept), after)]
    assert_matches(proposals, rows[:, :5], 1e-5)
    assert_matches(scores, rows[:, 5], 0)


@on_cpus
@pytest.mark.parametrize(
    ("regular", "labels", "classes", "least", "dtype"),
    [
        (False, 1, 3, 0.5, np.float32),
        (False, 2, 4, 0, np.float32),
        (False, 1, 3, float(np.sort(SSD[1][0, :, 1:].max(axis=1))[-3]), np.float32),
        (True, 1, 3, 0.3, np.float32),
        (True, 1, 4, 0.97, np.float32),
        (True, 1, 3, 2, np.float32),
        (False, 1, 3, 0.5, np.uint8),
    ],
)
def test_detection_post_process_agrees_with_litert(package, regular, labels, classes, least, dtype):
    levels = QuantizationInfo(1 / 128, 128) if dtype == np.uint8 else None
    arrays = [levels.quantize(array) if levels else array for array in SSD]
    options = {"max_detections": 9, "max_classes_per_detection": labels, "detections_per_class": 4}
    options |= {"nms_score_threshold": float(least), "nms_iou_threshold": 0.4, "use_regular_nms": regular}
    options |= {"num_classes": classes, "y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    sources = [tflite.Tensor(dtype, *((1 / 128, 128) if levels else ()), feed=array) for array in arrays]
    results = [tflite.Tensor(np.float32) for _ in range(4)]
    op = tflite.Op("TFLite_Detection_PostProcess", sources, results, bytes(flexbuffers.Dumps(options)))
    *slots, count = expected = tflite.run_litert(*tflite.build(op))
    for array in slots:  # LiteRT does not write the slots after the last detection
        array[:, int(count[0]) * labels :] = 0
    info = package.DetectionPostProcessLayerInfo(9, labels, least, 0.4, classes, (10, 8, 5, 4), regular, 4)
    tensors = (Tensor(array, quantization=levels) for array in arrays)
    for result, wanted in zip(run(package.DetectionPostProcessLayer, *tensors, *[OUT] * 4, info), expected):
        assert_matches(result, wanted, 1e-5)


def test_a_score_of_zero_meets_a_threshold_of_zero():
    info = neon.DetectionPostProcessLayerInfo(50, 5, 0, 1, 4, (10, 10, 5, 5))
    *_, count = run(neon.DetectionPostProcessLayer, SSD[0], SSD[1] * 0, SSD[2], *[OUT] * 4, info)
    assert count.tolist() == [40]


def test_two_results_cannot_share_a_tensor():
    shared, info = Tensor(TensorInfo((1, 5))), neon.DetectionPostProcessLayerInfo(5, 1, 0, 1, 4, (10, 10, 5, 5))
    status = neon.DetectionPostProcessLayer.validate(*SSD, None, shared, shared, None, info)
    assert "output_scores already takes another result" in status.reason


USES = {
    "PriorBoxLayer": (SCORES, DELTAS, OUT, neon.PriorBoxLayerInfo([4], [0.1], 0.5)),
    "BoundingBoxTransform": (ANCHORS, OUT, noise(3, 8), neon.BoundingBoxTransformInfo(40, 30, 1)),
    "GenerateProposalsLayer": (SCORES, DELTAS, ANCHORS, OUT, OUT, OUT, neon.GenerateProposalsInfo(40, 30, 1)),
    "DetectionPostProcessLayer": (*SSD, *[OUT] * 4, neon.DetectionPostProcessLayerInfo(5, 1, 0, 1, 4, (1, 1, 1, 1))),
}


@pytest.mark.parametrize("name", USES)
def test_bad_arguments(name):
    assert_refuses_cleanly(name, *USES[name])
