"""Which pixels nearest Resize takes, and pools whose window is larger than the map."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from acl.core import ShapeError

from .cases import Chance, Fed, build
from .test_against_onnxruntime import assert_agree, run_acl

HALF = Fraction(1, 2)
ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda position: math.ceil(position - HALF),
    "round_prefer_ceil": lambda position: math.floor(position + HALF),
}
POSITIONS = {
    "asymmetric": lambda i, scale, side, count: i / scale,
    "half_pixel": lambda i, scale, side, count: (i + HALF) / scale - HALF,
    "pytorch_half_pixel": lambda i, scale, side, count: (i + HALF) / scale - HALF if count > 1 else 0,
    "half_pixel_symmetric": lambda i, scale, side, count: (side - count / scale) / 2 + (i + HALF) / scale - HALF,
    "tf_half_pixel_for_nn": lambda i, scale, side, count: (i + HALF) / scale,
    "align_corners": lambda i, scale, side, count: Fraction(i * (side - 1), max(count - 1, 1)),
}
targets = pytest.mark.parametrize("target", ["reference", "neon"])


def picks(side, scale, coordinates="asymmetric", rounding="floor", target="reference"):
    x = Fed(np.arange(side, dtype=np.float32).reshape(1, 1, 1, side))
    attributes = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    model = build("Resize", 19, [x, None, np.float32([1, 1, 1, scale])], **attributes)
    return run_acl(*model, target)[0].ravel().tolist()


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("coordinates", POSITIONS)
def test_a_scale_is_the_fraction_that_it_was_rounded_from(coordinates, rounding):
    for side, scale in itertools.product((7, 30), map(Fraction, ("1/3", "0.3", "0.4", "0.8", "1.2", "1.6", "2.1"))):
        count = math.floor(side * scale)
        positions = (POSITIONS[coordinates](i, scale, side, count) for i in range(count))
        expected = [min(max(ROUNDINGS[rounding](position), 0), side - 1) for position in positions]
        assert picks(side, float(scale), coordinates, rounding) == expected, (side, scale)


@targets
def test_nearest_takes_the_pixels_that_pytorch_does(target):
    """The values are those of `interpolate` in PyTorch 2.13."""
    assert picks(16, 1 / 3, target=target) == [0, 3, 6, 9, 12]
    assert picks(16, 0.6, target=target) == [0, 1, 3, 5, 6, 8, 10, 11, 13]
    assert picks(4, 1.2, target=target) == [0, 1, 2, 3]
    assert picks(32, 2.3, target=target)[68:71] == [29, 29, 30]  # 69 / 2.3 falls short of 30 in F32
    assert picks(16, 2.3, "half_pixel", "round_prefer_ceil", target)[33:36] == [14, 14, 15]


@targets
@pytest.mark.parametrize("opset", [11, 19])
def test_a_window_may_overhang_the_map_by_less_than_a_stride(opset, target):
    windows = [
        {"kernel_shape": [3, 2], "strides": [3, 2]},
        {"kernel_shape": [3, 2], "strides": [3, 2], "ceil_mode": 1},
        {"kernel_shape": [4, 7], "strides": [3, 3], "auto_pad": "VALID"},
        {"kernel_shape": [5, 3], "strides": [2, 1], "pads": [1, 1, 1, 0]},
        {"kernel_shape": [2, 3], "strides": [3, 2], "dilations": [3, 1], "pads": [0, 0, 1, 0]},
        {"kernel_shape": [2, 2], "strides": [1, 2], "dilations": [1, 5]},
    ]
    x = Chance(0).fed(2, 3, 2, 5)
    for window in windows:
        assert_agree(*build("MaxPool", opset, [x], **window), target)
        assert_agree(*build("MaxPool", opset, [x], 2, **window), target)
        for counted in (0, 1) if opset >= 19 or "dilations" not in window else ():
            assert_agree(*build("AveragePool", opset, [x], count_include_pad=counted, **window), target)


def test_a_window_that_gives_no_output_is_refused():
    with pytest.raises(ShapeError, match="does not fit"):
        run_acl(*build("MaxPool", 12, [Chance(0).fed(1, 1, 2, 4)], kernel_shape=[4, 2], strides=[2, 2]), "reference")
