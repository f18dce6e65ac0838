"""Files that Google's ai-edge-quantizer writes, against LiteRT. It pins its own LiteRT, so tox runs this apart."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

from acl.graph.importers.tflite import import_tflite

from .cases import RELU6, SAME, Maker
from .flatbuffer import Op, Tensor, constant, describe, options, run_acl, run_litert, schema, serialize

pytestmark = pytest.mark.slow


def gated_network():
    make = Maker(np.float32, 0)
    image = make.input((1, 8, 8, 32))
    shapes = [(1, 8, 8, 32)] * 5 + [(1, 32), (1, 64)]
    mixed, filtered, gate, gated, total, pooled, scores = (Tensor(shape=shape) for shape in shapes)
    window = {"padding": SAME, "strideH": 1, "strideW": 1}
    convolution = options("Conv2D", fusedActivationFunction=RELU6, **window)
    depthwise = options("DepthwiseConv2D", depthMultiplier=1, **window)
    dense = [pooled, make.weights((64, 32)), make.constant((64,))]
    model, feeds = describe(
        Op("CONV_2D", [image, make.weights((32, 1, 1, 32)), make.constant((32,))], [mixed], convolution),
        Op("DEPTHWISE_CONV_2D", [mixed, make.weights((1, 3, 3, 32)), make.constant((32,))], [filtered], depthwise),
        Op("LOGISTIC", [filtered], [gate]),
        Op("MUL", [filtered, gate], [gated], options("Mul")),
        Op("SUB", [gated, image], [total], options("Sub")),
        Op("MEAN", [total, constant([1, 2])], [pooled], options("Reducer")),
        Op("FULLY_CONNECTED", dense, [scores], options("FullyConnected")),
    )
    graph = model.subgraphs[0]
    inputs, outputs = [schema.TensorMapT("x", graph.inputs[0])], [schema.TensorMapT("y", graph.outputs[0])]
    model.signatureDefs = [schema.SignatureDefT(inputs, outputs, "main")]
    return serialize(model), feeds[0]


def quantized(recipe_name):
    from ai_edge_quantizer import quantizer, recipe

    source, image = gated_network()
    tool = quantizer.Quantizer(bytearray(source), getattr(recipe, recipe_name)())
    ranges = tool.calibrate({"main": [{"x": image}]}) if tool.need_calibration else None
    return bytes(tool.quantize(ranges).quantized_model), image


@pytest.mark.parametrize("target", ["reference", "neon"])
@pytest.mark.parametrize(
    ("recipe", "tolerance"),  # of the largest output. In a dynamic file, LiteRT also rounds the activations to 8 bits
    [
        ("weight_only_wi8_afp32", 1e-5),
        ("weight_only_wi4_afp32", 1e-5),
        ("dynamic_wi8_afp32", 1 / 127),
        ("dynamic_wi4_afp32", 1 / 127),
        ("dynamic_wi8c_hr_afp32", 1 / 127),
        ("dynamic_wi4b32_afp32", 1 / 127),
        ("static_wi8_ai16", 1e-4),
        ("static_wi8_ai8", 1 / 127),
    ],
)
def test_recipe_agrees_with_litert(recipe, tolerance, target):
    source, image = quantized(recipe)
    if (spec := import_tflite(source).inputs[0]).quantization:
        image = spec.quantization.quantize(image, spec.dtype)
    [expected] = run_litert(source, [image], experimental_op_resolver_type=OpResolverType.AUTO)
    [result] = run_acl(source, [image], target)
    assert result.dtype == expected.dtype
    np.testing.assert_allclose(
        result.astype(float), expected, rtol=0, atol=tolerance * abs(expected.astype(float)).max()
    )
