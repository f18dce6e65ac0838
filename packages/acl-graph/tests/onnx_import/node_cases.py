"""Runs the node cases that the onnx package generates through `acl.graph.onnx_backend`."""

import functools
import warnings

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests

from acl.core import UnsupportedError
from acl.graph import onnx_backend
from acl.graph.importers.onnx import supported_operators

# Every case in scope that is refused, under words of its reason.
REFUSALS = {
    "the last window overhangs": ["averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"],
    "its output number 3": ["batchnorm_example_training_mode", "batchnorm_epsilon_training_mode"],
    "convolutions are 1-D or 2-D": ["convtranspose_3d"],
    "training_mode=True": [f"training_dropout{form}" for form in ("", "_mask", "_default", "_default_mask")],
    "mode=max": ["roialign_mode_max"],
    "reduction=mean": [f"{kind}_mean{form}" for kind in ("scatter_elements", "scatternd") for form in ("", "_integer")],
}
REFUSED = {f"test_{name}": words for words, names in REFUSALS.items() for name in names}
TYPES = {getattr(TensorProto, name) for name in ("FLOAT", "FLOAT16", "INT8", "UINT8", "INT32", "INT64", "BOOL")}


@functools.cache
def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some generators overflow on purpose
        return load_model_tests(kind="node")


def is_in_scope(case):
    graph, operators = case.model.graph, set(supported_operators())
    return (
        all(node.op_type in operators for node in graph.node)
        and all(entry.type.tensor_type.elem_type in TYPES for entry in (*graph.input, *graph.output))
        and "expanded" not in case.name
    )


def as_array(data):
    return numpy_helper.to_array(data) if isinstance(data, TensorProto) else np.asarray(data)


def run_case(case, target, stored):
    """With `stored`, all inputs but the first become initializers, as in real models; they are lowered differently."""
    prepared = onnx_backend.prepare(case.model, target=target)
    for inputs, expected in case.data_sets:
        if stored:
            model = onnx.ModelProto()
            model.CopyFrom(case.model)
            for entry, data in zip(model.graph.input[1:], inputs[1:]):
                model.graph.initializer.append(numpy_helper.from_array(as_array(data), entry.name))
            prepared, inputs = onnx_backend.prepare(model, target=target), inputs[:1]
        outputs = prepared.run([as_array(data) for data in inputs])
        assert len(outputs) == len(expected)
        for output, wanted in zip(outputs, map(as_array, expected)):
            np.testing.assert_allclose(output, wanted, rtol=case.rtol, atol=case.atol, strict=True)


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


def check_cases_in_scope(target, stored):
    cases = list(filter(is_in_scope, all_cases()))
    refused = refusals(cases, target, stored)
    print(f"{len(cases) - len(refused)} of {len(cases)} cases pass on {target}; refused: {refused}")
    assert len(cases) >= 841
    assert refused.keys() <= REFUSED.keys()
    for name in refused:
        assert refused[name].startswith("node '")
        assert REFUSED[name] in refused[name]
