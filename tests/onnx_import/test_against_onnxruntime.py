"""Old opsets, which real files use and ONNX's node cases hardly cover, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper

import acl.graph

from .cases import FAMILIES, OLD_FORMS, Chance, Fed, build, old_form
from .standard_cases import RARER

pytestmark = pytest.mark.parametrize("target", ["reference", "neon"])


def run_acl(model, feeds, target):
    with acl.graph.load(model.SerializeToString(), target=target, threads=1) as loaded:
        return loaded.run(feeds)


def run_peer(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_agree(model, feeds, target):
    node = model.graph.node[0]
    description = f"opset {model.opset_import[0].version}: {helper.printable_node(node)}"
    for ours, theirs in zip(run_acl(model, feeds, target), run_peer(model, feeds), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), description
        tolerance = (
            1e-5 * np.abs(theirs).max(initial=1)
            if theirs.dtype.kind == "f"
            else int(node.op_type.startswith(("QL", "QG")))
        )
        np.testing.assert_allclose(
            ours.astype(float), theirs.astype(float), rtol=0, atol=tolerance, err_msg=description
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_mixed_attributes(family, target):
    for seed in range(40):
        assert_agree(*FAMILIES[family](Chance(seed)), target)


@pytest.mark.parametrize("family", RARER)
def test_rarer_operators(family, target):
    for seed in range(25):
        assert_agree(*RARER[family](Chance(seed)), target)


@pytest.mark.parametrize("form", OLD_FORMS, ids=lambda form: f"{form[0]}-{form[1]}")
def test_old_form(form, target):
    assert_agree(*old_form(Chance(0), form), target)


def test_a_scale_that_f32_rounds_down_still_gives_the_whole_size(target):
    assert_agree(
        *build("Resize", 13, [Chance(0).fed(1, 1, 10, 10), None, np.float32([1, 1, 0.7, 0.9])], mode="linear"), target
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_stored_8_bit_values_are_resized_on_the_target(mode, dtype, target):
    x, scales, extent = Chance(0).stored(dtype, 1, 3, 5, 6), np.float32([1, 1, 2, 1.5]), np.iinfo(dtype)
    (exact,) = run_peer(*build("Resize", 13, [Fed(x.astype(np.float32)), None, scales], mode=mode))
    model, feeds = build("Resize", 13, [Fed(x), None, scales], mode=mode)
    with acl.graph.load(model.SerializeToString(), target=target) as loaded:
        (y,) = loaded.run(feeds)
        assert {step.target for step in loaded.steps} == {target}
    assert y.dtype == dtype
    np.testing.assert_allclose(y, exact.clip(extent.min, extent.max), rtol=0, atol=0.501)


def test_quantized_convolution_from_unsigned_to_signed(target):
    chance = Chance(0)
    operands = [Fed(chance.stored(np.uint8, 1, 3, 5, 5)), np.float32(0.02), np.uint8(100)]
    operands += [chance.stored(np.uint8, 4, 3, 3, 3), np.float32(0.01), np.uint8(128), np.float32(0.2)]
    (unsigned,) = run_peer(*build("QLinearConv", 10, [*operands, np.uint8(125)]))
    (signed,) = run_acl(*build("QLinearConv", 10, [*operands, np.int8(-3)]), target)
    assert signed.dtype == np.int8
    np.testing.assert_allclose(signed.astype(int) + 128, unsigned, atol=1)
