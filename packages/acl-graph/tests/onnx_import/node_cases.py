"""Runs the node cases that the onnx package generates through `acl.graph.onnx_backend`."""

import functools
import re
import warnings

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests

from acl.core import UnsupportedError
from acl.graph import onnx_backend

# The cases that are refused, under words of the reason.
REFUSALS = {
    "NegativeLogLikelihoodLoss": "nllloss_(?!.*expanded).*|sce_.*_expanded",
    "SoftmaxCrossEntropyLoss": "sce_(?!.*expanded).*",
    "ai.onnx.preview.training": "(adagrad|adam|(nesterov_)?momentum)(_multiple)?",
    "training_mode=True": "training_dropout(_default)?(_mask)?",
    "ai.onnx.ml": "ai_onnx_ml_.*",
    "the type FLOAT8": "cast.*FLOAT8.*|(de)?quantizelinear_e(4m3|5m2).*",
    "the type FLOAT4": "cast.*FLOAT4.*|(de)?quantizelinear_float4.*",
    "the type STRING": "equal_string.*",
    "String": "string_(concat|split).*|strnormalizer_.*",
    "RegexFullMatch": "regex_full_match_.*",
    "TfIdfVectorizer": "tfidfvectorizer_.*",
    "ImageDecoder": "image_decoder_.*",
    "format=gguf:q2_k": "dequantizepacked_empty",
    "the last window overhangs": "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
}
# These expect NumPy's own stream of random numbers, so only their shapes and types are compared.
RANDOM = "bernoulli"
# These ask for more digits than their own nodes keep, or expect the rounding of NumPy's F32. Each may be off by this
# share of its largest result, which is about one last place.
ROUNDED = {
    "logsoftmax_small_log_probability_float16.*expanded": 1e-5,
    "logsoftmax_small_log_probability_float32.*expanded": 1e-8,
    "logsoftmax_small_log_probability_float64.*expanded": 1e-17,
    "attention_4d_causal_fp16_expanded": 1e-3,
    "test_(dft|stft)": 1e-6,
}


@functools.cache
def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some generators overflow on purpose
        return load_model_tests(kind="node")


def expected_refusal(case):
    return next((words for words, names in REFUSALS.items() if re.fullmatch(f"test_({names})", case.name)), None)


def as_array(data):
    """A sequence stays a list, and an empty optional None."""
    if data is None or isinstance(data, list):
        return data and list(map(as_array, data))
    return numpy_helper.to_array(data) if isinstance(data, TensorProto) else np.asarray(data)


def compare(output, wanted, case):
    if wanted is None or isinstance(wanted, list):
        assert type(output) is type(wanted)
        for element, expected in zip(output or (), wanted or (), strict=True):
            compare(element, expected, case)
        return
    assert (output.shape, output.dtype) == (wanted.shape, wanted.dtype)
    if re.search(RANDOM, case.name):
        return
    is_bfloat = wanted.dtype.name == "bfloat16"
    if wanted.dtype.kind != "f" and not is_bfloat:
        assert output.tolist() == wanted.tolist()
        return
    rtol, atol = max(case.rtol, 2**-6 * is_bfloat), case.atol  # as ONNX's own runner allows
    output, wanted = output.astype(np.float64), wanted.astype(np.float64)
    for pattern, share in ROUNDED.items():
        if re.search(pattern, case.name):
            atol = share * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    np.testing.assert_allclose(output, wanted, rtol=rtol, atol=atol)


def run_case(case, target, stored):
    """With `stored`, all tensors but the first become initializers, as in real models; they are lowered differently."""
    for inputs, expected in case.data_sets:
        model, feeds = onnx.ModelProto(), {}
        model.CopyFrom(case.model)
        for entry, data in zip(model.graph.input, map(as_array, inputs)):
            if stored and feeds and entry.type.HasField("tensor_type"):
                model.graph.initializer.append(numpy_helper.from_array(data, entry.name))
            else:
                feeds[entry.name] = data
        for output, wanted in zip(onnx_backend.run_model(model, feeds, target=target), expected, strict=True):
            compare(output, as_array(wanted), case)


def refusals(cases, target, stored):
    """The reason for each case that is refused. Any other error, or a wrong answer, fails the test."""
    refused, faults = {}, []
    for case in cases:
        try:
            run_case(case, target, stored)
        except UnsupportedError as error:
            refused[case.name] = str(error)
        except Exception as error:
            faults.append(f"{case.name}: {type(error).__name__}: {error}")
    assert not faults, "\n".join(faults)
    return refused


def check_cases(target, stored, expanded=False):
    """The `expanded` cases spell an operator out as its function's body."""
    cases = [case for case in all_cases() if ("expanded" in case.name) == expanded]
    refused = refusals(cases, target, stored)
    print(f"{len(cases) - len(refused)} of {len(cases)} cases pass on {target}")
    named = {case.name: words for case in cases if (words := expected_refusal(case))}
    assert len(cases) > 500
    assert refused.keys() == named.keys()
    assert not {name: reason for name, reason in refused.items() if named[name] not in reason}
