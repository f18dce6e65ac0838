"""Frames and boxes. Where this package is tested alone, they run on NumPy, as they do beside a GPU's back end."""

import pickle

import numpy as np
import pytest
from PIL import Image

from acl.core import AclError, QuantizationInfo
from acl.graph import TensorSpec
from acl.graph.vision import Preprocessing, non_max_suppression

FRAME = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)


def spec(shape, dtype=np.float32, quantization=None):
    return TensorSpec("image", shape, np.dtype(dtype), quantization)


@pytest.mark.parametrize(
    ("settings", "wanted", "tolerance"),
    [
        ({"mean": [0.1, 0.2, 0.3], "std": (0.5,), "bgr": True}, spec((1, 3, 12, 20)), 1e-6),
        ({}, spec((2, 12, 20, 3), np.float16), 1e-3),
        ({}, spec((1, 12, 20, 3), np.int8), 0),
        ({"mean": (0.5,)}, spec((1, 12, 20, 3), np.uint8, QuantizationInfo(0.0031, 120)), 0),
        ({}, spec((1, 12, 20, 3), np.int16, QuantizationInfo(1 / 25500)), 0),
        ({}, spec((1, 1, 12, 20)), 0.51 / 255),
        ({"letterbox": True, "fill": 7}, spec((1, 20, 20, 3), np.uint8), 0),
        ({"crop": 1.0}, spec((1, 12, 12, 3), np.uint8), 0),
        ({"size": (30, 33)}, spec((None, 3, None, None)), 1.01 / 255),  # Pillow rounds after each axis
        ({"crop": 0.7, "bicubic": True}, spec((1, 3, 5, 5)), 0),
    ],
)
def test_a_frame_gives_what_its_photo_gives_unless_it_shrinks(settings, wanted, tolerance):
    expected = Preprocessing(**settings).apply(Image.fromarray(FRAME), wanted)
    for pixel_format, frame in ("rgb", FRAME), ("bgr", FRAME[:, :, ::-1]), ("rgb", np.asfortranarray(FRAME)):
        result = Preprocessing(**settings, pixel_format=pixel_format).apply(frame, wanted)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(result.astype(float), expected, rtol=0, atol=tolerance)


def test_nv12_has_the_colours_of_bt_601():
    bars = {
        (255, 0, 0): (81, 90, 240),
        (0, 255, 0): (145, 54, 34),
        (0, 0, 255): (41, 240, 110),
        (0, 0, 0): (0, 128, 128),
    }
    luma = np.repeat([y for y, _, _ in bars.values()], 2)
    frame = np.uint8([luma, luma, [number for _, *chroma in bars.values() for number in chroma]])
    [pixels] = Preprocessing(pixel_format="nv12").apply(frame, spec((1, 2, 8, 3), np.uint8))
    np.testing.assert_allclose(pixels.astype(int), [np.repeat(list(bars), 2, axis=0)] * 2, atol=1)


@pytest.mark.parametrize("settings", [{}, {"letterbox": True}, {"crop": 0.8}])
@pytest.mark.parametrize("kind", [np.asarray, Image.fromarray])
@pytest.mark.parametrize("size", [(180, 320), (301, 200)])
def test_a_box_in_the_input_goes_back_to_where_it_was_in_the_frame(settings, kind, size):
    frame = np.zeros((*size, 3), np.uint8)
    frame[90:140, 110:160] = 255
    steps, wanted = Preprocessing(**settings), spec((1, 3, 160, 192))
    rows, columns = np.nonzero(steps.apply(kind(frame), wanted)[0, 0] > 0.5)
    boxes = [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], [-999, -999, 999, 999]]
    expected = [[110, 90, 160, 140], [0, 0, *size[::-1]]]
    np.testing.assert_allclose(steps.to_frame(boxes, kind(frame), wanted), expected, atol=1)


def test_settings_pickled_without_the_later_fields_still_work():
    stored = b"\x80\x02cacl.graph.photos\nPreprocessing\n)\x81}X\x03\x00\x00\x00bgr\x88sb."
    result = pickle.loads(stored).apply(FRAME, spec((1, 12, 20, 3), np.uint8))
    np.testing.assert_array_equal(result[0], FRAME[:, :, ::-1])


@pytest.mark.parametrize(
    ("settings", "frame", "cause"),
    [
        ({}, FRAME / 255, "uint8, not of float64"),
        ({}, FRAME[:, :, 0], r"RGB has shape \(height, width, 3\)"),
        ({}, FRAME[:0], r"not \(0, 20, 3\)"),
        ({}, None, "not NoneType"),
        ({"pixel_format": "nv12"}, FRAME, "NV12 frame has shape"),
        ({"pixel_format": "nv12"}, FRAME[:, :5, 0], "even sides"),
        ({"pixel_format": "yuyv"}, FRAME, "one of rgb, bgr, nv12"),
        ({"letterbox": True, "crop": 0.5}, FRAME, "cannot go with a crop"),
        ({"size": 8}, FRAME, "a height and a width"),
        ({"size": (0, 8)}, FRAME, "a height and a width"),
        ({"size": (8.5, 8)}, FRAME, "whole pixels"),
        ({"fill": 0.5}, FRAME, "level from 0 to 255"),
    ],
)
def test_frames_that_cannot_fit_are_refused(settings, frame, cause):
    with pytest.raises(AclError, match=cause):
        Preprocessing(**settings).apply(frame, spec((1, 3, 8, 8)))


def test_suppression_keeps_the_best_of_each_cluster_and_class():
    boxes = [[0, 0, 10, 10], [1, 1, 11, 11], [20, 20, 30, 30], [0, 0, 10, 10], [50, 50, 60, 60]]
    scores = [0.8, 0.9, 0.3, 0.7, np.nan]
    assert non_max_suppression(boxes, scores).tolist() == [1, 2]
    assert non_max_suppression(boxes, scores, ["cat", "cat", "cat", "dog", "cat"]).tolist() == [1, 3, 2]
    assert non_max_suppression(boxes, scores, max_overlap=0.7).tolist() == [1, 0, 2]
    assert non_max_suppression(boxes, scores, min_score=0.5).tolist() == [1]
    assert non_max_suppression(boxes, scores, limit=1).tolist() == [1]
    assert non_max_suppression([], []).tolist() == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"scores": [1, 2]}, r"scores \(2,\)"),
        ({"classes": []}, "classes"),
        ({"max_overlap": 45}, "0 to 1"),
        ({"limit": -1}, "limit"),
    ],
)
def test_suppression_refuses_what_does_not_fit(arguments, cause):
    with pytest.raises(AclError, match=cause):
        non_max_suppression(**{"boxes": [[0, 0, 1, 1]], "scores": [1], **arguments})
