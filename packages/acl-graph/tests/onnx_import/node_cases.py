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

# Operators beyond those that vision models need. They must be right too, but do not count towards the pass rate.
EXTRA_OPERATORS = {
    *("And", "ArgMin", "CastLike", "Celu", "GatherElements", "GreaterOrEqual", "GroupNormalization", "IsNaN"),
    *("LessOrEqual", "Mean", "Mish", "Mod", "NonZero", "Not", "Or", "RMSNormalization", "Reciprocal", "ReduceL1"),
    *("ReduceL2", "ReduceProd", "ReduceSumSquare", "Round", "Selu", "Sign", "Size", "Softsign", "Swish", "Xor"),
    *("Cos", "CumSum", "ScatterND", "Sin", "GridSample", "If", "Atan", "OneHot", "ReduceLogSumExp", "RoiAlign"),
    *("Scatter", "ScatterElements"),
}
TYPES = {getattr(TensorProto, name) for name in ("FLOAT", "FLOAT16", "INT8", "UINT8", "INT32", "INT64", "BOOL")}


@functools.cache
def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some generators overflow on purpose
        return load_model_tests(kind="node")


def is_in_scope(case):
    graph, operators = case.model.graph, set(supported_operators()) - EXTRA_OPERATORS
    return (
        all(node.op_type in operators for node in graph.node)
        and all(entry.type.tensor_type.elem_type in TYPES for entry in (*graph.input, *graph.output))
        and not any(word in case.name for word in ("expanded", "training"))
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
    assert len(cases) >= 513
    assert len(refused) <= 0.05 * len(cases), refused
    assert all(reason.startswith("node '") for reason in refused.values()), refused


def check_other_cases(target):
    """Those of one node: other operators, other types, and training."""
    cases = [case for case in all_cases() if len(case.model.graph.node) == 1 and not is_in_scope(case)]
    refused = refusals(cases, target, stored=False)
    assert {case.model.graph.node[0].op_type for case in cases if case.name not in refused} >= EXTRA_OPERATORS
