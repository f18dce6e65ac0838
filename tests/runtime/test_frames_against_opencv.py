import cv2
import numpy as np
import pytest

from acl.graph import TensorSpec
from acl.graph.vision import Preprocessing, non_max_suppression


@pytest.mark.parametrize("size", [(32, 48), (131, 77), (200, 300)])
@pytest.mark.parametrize("pixel_format", ["bgr", "nv12"])
def test_a_frame_is_prepared_as_opencv_does_it(pixel_format, size):
    random = np.random.default_rng(0)
    if pixel_format == "bgr":
        frame = bgr = random.integers(0, 256, (90, 160, 3), np.uint8)
    else:  # no colour needs clamping, which OpenCV does before it resizes
        frame = np.vstack([random.integers(70, 180, (90, 160)), random.integers(100, 156, (45, 160))]).astype(np.uint8)
        bgr = cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_NV12)
    expected = cv2.dnn.blobFromImage(cv2.resize(bgr, size[::-1]), 1 / 255, swapRB=True)
    result = Preprocessing(pixel_format=pixel_format).apply(frame, TensorSpec("x", expected.shape, expected.dtype))
    np.testing.assert_allclose(result, expected, rtol=0, atol=1.5 / 255)


@pytest.mark.parametrize("count", [3, 64, 700])
def test_suppression_keeps_what_opencv_keeps(count):
    random = np.random.default_rng(count)
    corners, sides = random.uniform(0, 100, (count, 2)), random.uniform(20, 60, (count, 2))
    scores, classes = random.random(count, np.float32), random.integers(0, 3, count)
    kept = non_max_suppression(np.hstack([corners, corners + sides]), scores, classes, min_score=0.2)
    assert list(kept) == list(cv2.dnn.NMSBoxesBatched(np.hstack([corners, sides]), scores, classes, 0.2, 0.45))
