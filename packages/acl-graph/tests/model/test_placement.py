"""The registry, and which back end each node goes to."""

from types import SimpleNamespace

import numpy as np
import pytest

from acl.core import ArgumentError, NoDeviceError, NotInstalledError, UnsupportedError, ops
from acl.core.reference import ReferenceBackend
from acl.graph import Target, find_operation, inspection, load, placement
from acl.graph import frontend as nn

X = np.float32([[-1, 0.5, 2]])


@pytest.fixture
def source(onnx_model):
    """Two chains that each alternate between softmax and sigmoid."""
    nodes = [("Softmax", "x", "a"), ("Sigmoid", "a", "b"), ("Softmax", "x", "c", {"axis": 0}), ("Sigmoid", "c", "d")]
    return onnx_model(nodes, {"x": [1, 3]}, "b d a")


def targets(model):
    return {step.name: step.target for step in model.steps}


def test_find_operation_tells_its_three_refusals_apart(install):
    install("gles", has_device=False)
    install("neon", without=[ops.Softmax])
    for form in (ops.Conv2D, ops.Conv2D(), "Conv2D"):
        assert find_operation(form, "cpu") is ReferenceBackend.lowerings[ops.Conv2D]
    with pytest.raises(NotInstalledError, match=r"pip install \./packages/acl-core \./packages/acl-cl$"):
        find_operation(ops.Conv2D, Target.CL)
    with pytest.raises(NoDeviceError):
        find_operation(ops.Conv2D, "gles")
    with pytest.raises(UnsupportedError, match="neon has no kernel for Softmax"):
        find_operation(ops.Softmax, "neon")


def test_a_broken_back_end_is_reported_and_spoils_no_other(source, install):
    install("neon")
    install.entry_points["broken"] = SimpleNamespace(load=lambda: __import__("a_module_that_is_absent"))
    with pytest.raises(NotInstalledError, match=r"broken back end cannot be imported.*a_module_that_is_absent"):
        load(source, "broken")
    assert set(targets(load(source, ["broken", "neon"])).values()) == {"neon"}


def test_a_named_target_lists_every_node_that_it_cannot_run(source, install):
    install("neon", without=[ops.Softmax, ops.Reduce])
    with pytest.raises(UnsupportedError, match=r"(?s)node 'a' \(Softmax\): neon has no kernel.*node 'c'"):
        load(source, "neon")


def test_a_slice_of_a_constant_is_taken_where_it_is_read(onnx_model, install):
    install("cl", without=[ops.Gather]).plans_ahead = True
    nodes = [
        ("Shape", "x", "length"),
        ("Slice", "positions start length", "used"),
        ("Gather", "table used", "rows"),
        ("Add", "x rows", "y"),
    ]
    constants = {"positions": np.int64([3, 1, 2, 0]), "start": np.int64([0]), "table": np.float32([0, 10, 20, 30])}
    model = load(onnx_model(nodes, {"x": ["length"]}, "y", **constants), "cl")
    np.testing.assert_array_equal(model.run(np.ones(3, np.float32))[0], [31, 11, 21])
    assert targets(model) == {"used": "host", "rows": "host", "y": "cl"}


def test_a_list_splits_the_graph_into_as_few_parts_as_it_can(source, install):
    install("cl", without=[ops.Softmax, ops.Reduce])
    install("neon")
    model = load(source, ["cl", "neon"])
    assert targets(model) == {"a": "neon", "c": "neon", "b": "cl", "d": "cl"}
    assert len(inspection.parts(model)) == 2
    np.testing.assert_equal(model.run(X), load(source, "reference").run(X))


def test_a_back_end_that_lacks_an_operator_gets_its_parts(source, install):
    install("cl", without=[ops.Softmax])
    install("neon")
    model = load(source, ["cl", "neon"])
    assert {step.target for step in model.steps} == {"cl"}
    for actual, expected in zip(model.run(X), load(source, "reference").run(X), strict=True):
        np.testing.assert_allclose(actual, expected, 1e-6)


def test_parts_are_shared_out_where_no_back_end_has_them_all(source, install):
    install("cl", only=[ops.Reduce])
    install("neon", without=[ops.Softmax, ops.Reduce])
    steps = load(source, ["cl", "neon"]).steps
    assert {step.op for step in steps if step.target == "cl"} == {"ReduceMax", "ReduceSum"}


def test_index_work_goes_to_the_host_and_shows(onnx_model, install):
    install("neon", without=[ops.Gather])
    nodes = [("Relu", "x", "r"), ("Gather", "r i", "g", {"axis": 1}), ("Abs", "g", "y")]
    model = load(onnx_model(nodes, {"x": [1, 3], "i": (np.int64, [2])}, "y"), "neon")
    assert targets(model) == {"r": "neon", "g": "host", "y": "neon"}
    assert model.run([X, [2, 0]])[0].tolist() == [[2, 0]]


def test_a_list_passes_over_what_is_absent_but_not_a_misspelling(source, install):
    install("gles", has_device=False)
    install("neon")
    assert set(targets(load(source, ["cl", "gles", "cpu"])).values()) == {"neon"}
    with pytest.raises(NoDeviceError, match=r"cl back end is not installed.*gles has no driver"):
        load(source, ["cl", "gles"])
    for options in ({"target": ["noen", "neon"]}, {"device": {"noen": 0}}):
        with pytest.raises(NotInstalledError, match="no back end is named 'noen'; installed: gles, neon, reference"):
            load(source, **options)


def test_the_device_goes_to_the_first_target_or_by_name(source, install):
    cl, gles = install("cl"), install("gles")
    load(source, ["cl", "gles"], device=1)
    load(source, ["cl", "gles"], device={Target.GLES: "mali"})
    assert (cl.devices_asked, gles.devices_asked) == ([1, None], [None, "mali"])


@pytest.mark.parametrize(
    ("side", "has_gpu", "fast", "expected", "is_asked"),
    [
        (4, True, True, "neon", False),
        (64, False, True, "neon", False),
        (64, True, False, "neon", True),
        (64, True, True, "cl", True),
    ],
)
def test_auto_opens_a_gpu_only_where_it_might_win(side, has_gpu, fast, expected, is_asked, install, monkeypatch):
    monkeypatch.setattr(placement, "_may_have_gpu", lambda: has_gpu)
    install("neon")
    gpu = install("cl", fast=fast)
    stream = nn.Stream() << nn.InputLayer((1, side, side, 64)) << nn.ConvolutionLayer(3, 64, nn.RandomAccessor())
    assert [step.target for step in (stream << nn.OutputLayer()).finalize().steps] == [expected]
    assert bool(gpu.devices_asked) == is_asked


def test_auto_without_a_cpu_back_end_takes_any_device_but_never_the_reference(source, install):
    with pytest.raises(NotInstalledError, match="packages/acl-neon"):
        load(source)
    install("gles")
    assert set(targets(load(source)).values()) == {"gles"}


@pytest.mark.parametrize(
    "options",
    [
        {"target": []},
        {"target": None},
        {"target": ["auto", "neon"]},
        {"threads": 0},
        {"threads": 1.5},
        {"precision": "int8"},
        {"fuse": "no"},
        {"device": 0},
        {"target": "reference", "device": 0},
    ],
    ids=str,
)
def test_senseless_options_are_refused(source, options):
    with pytest.raises(ArgumentError):
        load(source, **options)
