"""8-bit sums that could leave int32 are warned of, and only those."""

import warnings

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import acl.graph
import acl.neon
from acl.core import QuantizationInfo, Tensor

UNIT, COARSE = QuantizationInfo(1), QuantizationInfo(2**24, 128)


def warned(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    return any("overflow 32 bits" in str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("terms", "pattern", "zero_point", "bias"),
    [
        (33_025, [255], 0, 0),
        (33_026, [255], 0, 0),
        (33_026, [255], 0, -100_000),
        (33_026, [0], 255, 0),
        (66_000, [255], 128, 0),
        (66_000, [255], 128, 2**24),
        (100_000, [0, 255], 128, 0),
        (200_000, [0, 255], 128, 0),
        (200_000, [130], 128, 0),
    ],
)
@pytest.mark.parametrize("layer", ["dense", "conv2d"])
def test_a_layer_warns_if_its_worst_input_wraps(layer, terms, pattern, zero_point, bias):
    shape = (1, terms) if layer == "dense" else (1, 1, 1, terms)
    stored = np.resize(np.uint8(pattern), shape)
    weights = stored.astype(np.int64) - zero_point
    wraps = []
    for x in (weights > 0) * 255, (weights < 0) * 255:
        total = int((x * weights).sum()) + bias
        wraps.append(not -(2**31) <= total < 2**31)
    operands = Tensor(stored, quantization=UNIT), Tensor(stored, quantization=QuantizationInfo(1, zero_point))
    assert warned(lambda: getattr(acl.neon, layer)(*operands, np.int32([bias]), quantization=COARSE)) == any(wraps)


@pytest.mark.parametrize("stored", [False, True], ids=["fed matrix", "stored matrix"])
@pytest.mark.parametrize(("terms", "expected"), [(25_088, False), (40_000, True)])
def test_a_model_warns_when_it_is_loaded(terms, expected, stored):
    constants, inputs = {"one": np.float32(1), "zero": np.uint8(0)}, {"x": (1, terms)}
    if stored:
        constants["w"] = np.full((terms, 2), 255, np.uint8)
    else:
        inputs["w"] = terms, 2
    graph = helper.make_graph(
        [helper.make_node("QLinearMatMul", ["x", "one", "zero", "w", "one", "zero", "one", "zero"], ["y"])],
        "product",
        [helper.make_tensor_value_info(name, TensorProto.UINT8, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info("y", TensorProto.UINT8, (1, 2))],
        [numpy_helper.from_array(np.asarray(data), name) for name, data in constants.items()],
    )
    assert warned(lambda: acl.graph.load(helper.make_model(graph).SerializeToString(), "neon")) == expected
