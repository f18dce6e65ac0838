"""ONNX's own node cases, on the reference back end."""

import copy

import numpy as np
import onnx
import pytest
from onnx import helper

from acl.core import AclError, DataTypeError
from acl.graph import onnx_backend

from .node_cases import REFUSED, TYPES, all_cases, as_array, check_cases_in_scope, is_in_scope, run_case


def single_nodes():
    return [case for case in all_cases() if len(case.model.graph.node) == 1]


def passing_cases():
    return [case for case in single_nodes() if is_in_scope(case) and case.name not in REFUSED]


@pytest.mark.parametrize("stored", [False, True], ids=["fed operands", "stored operands"])
def test_cases_in_scope_pass_but_for_the_named_refusals(stored):
    check_cases_in_scope("reference", stored)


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
    for case in {case.model.graph.node[0].op_type: case for case in passing_cases()}.values():
        for code in TYPES:
            model, arrays = onnx.ModelProto(), list(map(as_array, case.data_sets[0][0]))
            model.CopyFrom(case.model)
            model.graph.output[0].ClearField("type")
            for index in [index for index, array in enumerate(arrays) if array.dtype == arrays[0].dtype]:
                model.graph.input[index].type.tensor_type.elem_type = code
                with np.errstate(all="ignore"):
                    arrays[index] = arrays[index].astype(helper.tensor_dtype_to_np_dtype(code))
            try:
                onnx_backend.run_model(model, arrays, target="reference")
            except AclError as error:
                faults += [f"{case.name}: {error}"] * isinstance(error, DataTypeError)
    assert not faults
