"""ONNX's own node cases, on the reference back end."""

import copy
import itertools
import re

import numpy as np
import onnx
import pytest
from onnx import helper

from acl.core import AclError, DataTypeError, ModelError
from acl.graph import onnx_backend

from .node_cases import RANDOM, all_cases, as_array, check_cases, expected_refusal, run_case

TYPES = [np.dtype(name) for name in ("f2", "f4", "f8", "i1", "u1", "i2", "i4", "i8", "u8", "bool")]
TYPES.append(helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16))


def passing_cases():
    """Those of one node without a body, on tensors."""

    def is_plain(graph):
        has_body = any(attribute.HasField("g") for attribute in graph.node[0].attribute)
        on_tensors = all(entry.type.HasField("tensor_type") for entry in (*graph.input, *graph.output))
        return len(graph.node) == 1 and on_tensors and not has_body

    return [case for case in all_cases() if is_plain(case.model.graph) and not expected_refusal(case)]


def retyped(case, dtype):
    """The model and its inputs, with another type for those that have the first one's."""
    model, arrays = copy.deepcopy(case.model), list(map(as_array, case.data_sets[0][0]))
    for entry in model.graph.output:
        entry.ClearField("type")
    for index in [index for index, array in enumerate(arrays) if array.dtype == arrays[0].dtype]:
        model.graph.input[index].type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(dtype)
        with np.errstate(all="ignore"):
            arrays[index] = arrays[index].astype(dtype)
    return model, arrays


def one_case_for_each_operator():
    return {case.model.graph.node[0].op_type: case for case in reversed(passing_cases())}.values()


@pytest.mark.parametrize("stored", [False, True], ids=["fed operands", "stored operands"])
def test_cases_pass_but_for_the_named_refusals(stored):
    check_cases("reference", stored)


def test_empty_names_change_no_result():
    for case in map(copy.copy, passing_cases()):
        case.model = copy.deepcopy(case.model)
        (node,) = case.model.graph.node
        node.input.insert(1 if node.op_type in ("Concat", "Sum", "Max", "Min", "Mean") else len(node.input), "")
        if node.op_type != "Split":  # the number of its outputs is the number of parts
            node.output.extend(["", ""])
        run_case(case, "reference", stored=False)


def test_a_type_that_an_operator_lacks_is_never_blamed_on_the_caller():
    faults = []
    for case, dtype in itertools.product(one_case_for_each_operator(), TYPES):
        try:
            onnx_backend.run_model(*retyped(case, dtype), target="reference")
        except AclError as error:
            faults += [f"{case.name}: {error}"] * isinstance(error, DataTypeError)
    assert not faults


def test_doubles_run_wherever_onnx_allows_them():
    faults = []
    for case in one_case_for_each_operator():
        inputs, (wanted, *_) = (list(map(as_array, arrays)) for arrays in case.data_sets[0])
        if inputs and inputs[0].dtype == wanted.dtype == np.float32 and not re.search(RANDOM, case.name):
            try:
                result = onnx_backend.run_model(*retyped(case, np.dtype("f8")), target="reference")[0]
            except ModelError:
                continue
            except AclError as error:
                faults.append(f"{case.name}: {error}")
                continue
            np.testing.assert_allclose(result, wanted, rtol=1e-3, atol=1e-4, err_msg=case.name)
    assert not faults
