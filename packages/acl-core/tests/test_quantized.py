"""The 8-bit rules, against worked values and against the same programs on real numbers."""

import dataclasses

import numpy as np
import pytest

from acl.core import ActivationInfo, DataType, QuantizationInfo, TensorInfo, ops
from acl.core.numerics import quantized
from acl.core.numerics.evaluate import evaluate
from acl.core.testing import CASES

ARITHMETIC = {"conv", "depthwise", "deconv", "dense", "matmul", "pool", "reduce", "softmax", "resize", "binary"}


def info(scale, zero_point=0, shape=(1,)):
    return TensorInfo(shape, DataType.QASYMM8, quantization=QuantizationInfo(scale, zero_point))


def test_halves_round_to_even_before_the_zero_point_is_added():
    rule = quantized.Requantization.to(info(4, 101), unit=1)
    assert rule.apply(np.array([2, 5, 6, 10, -2, -6, 9999, -9999]), np.uint8).tolist() == [
        101,
        102,
        103,
        103,
        101,
        99,
        255,
        0,
    ]


def test_an_activation_narrows_the_clamp():
    rule = quantized.Requantization.to(info(0.05, 10), 1, ActivationInfo("relu6"))
    assert (rule.lowest, rule.highest) == (10, 130)


def test_padding_is_the_zero_point():
    infos = [info(1, 100, (1, 1, 1, 1)), info(1, 0, (1, 3, 3, 1))]
    arrays = [np.full(each.shape, stored, np.uint8) for each, stored in zip(infos, (103, 2))]
    op = ops.Conv2D(padding=((1, 1), (1, 1)), quantization=QuantizationInfo(1))
    assert evaluate(op, arrays, infos)[0].item() == 6


def test_resize_weights_add_up_exactly():
    weights = quantized.resize_weights(ops.Resize((1, 23)).taps(1, 7)[1])
    assert set(weights.sum(1).tolist()) == {1 << quantized.RESIZE_WEIGHT_BITS}


def test_softmax_terms_cannot_overflow():
    table, _ = quantized.softmax_rule(info(0.1), info(1 / 256), 1, 1001)
    assert 2**31 - 1002 <= int(table[0]) * 1001 < 2**31


@pytest.mark.parametrize(
    "case",
    [
        case
        for case in CASES
        if case.data_type.is_quantized and "tiny" in case.tags and case.tags & {*ARITHMETIC, "activation"}
    ],
    ids=str,
)
def test_integer_rules_stay_within_one_step_of_real_arithmetic(case):
    program, inputs = case.build()
    (node,) = program.nodes
    arrays = [
        value and (value.read() if value.constant else inputs[program.inputs.index(value)]) for value in node.inputs
    ]
    (actual,) = evaluate(node.op, arrays, node.input_infos)

    def to_real(array, info):
        if info.quantization is not None:
            return info.quantization.dequantize(array)
        source, weights = (each.quantization for each in node.input_infos[:2])
        return np.float32(array * source.scale * np.array(weights.scales))  # a bias

    reals = [info and to_real(array, info) for array, info in zip(arrays, node.input_infos)]
    op = dataclasses.replace(node.op, quantization=None) if hasattr(node.op, "quantization") else node.op
    (real,) = evaluate(op, reals, [info and TensorInfo(info.shape) for info in node.input_infos])
    defined = ~np.isnan(real)
    expected = node.output.info.quantization.quantize(real, actual.dtype)
    assert np.abs(actual.astype(int) - expected)[defined].max() <= 1
