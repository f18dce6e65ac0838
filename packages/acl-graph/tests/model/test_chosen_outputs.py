"""`load(outputs=...)` and `Model.metadata`, on ONNX files."""

import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest

from acl.core import ArgumentError, UnsupportedError
from acl.graph import load

X = np.array([[-1, 2], [3, -4]], np.float32)


@pytest.fixture
def source(onnx_model):
    nodes = [
        ("Mul", "x w", "scaled"),
        ("Relu", "scaled", "positive"),
        ("ArgMax", "positive", "best", {"axis": 1, "keepdims": 0}),
        ("NoSuchOperator", "best", "y"),
    ]
    return onnx_model(nodes, {"x": ["n", 2]}, "y", w=np.float32([10, 100]))


def test_inner_tensors_come_in_the_order_asked_and_what_follows_them_is_left_out(source):
    with pytest.raises(UnsupportedError, match="NoSuchOperator"):
        load(source, "reference")
    model = load(source, "reference", outputs=["best", "scaled", "w", "x"])
    assert [(spec.name, spec.shape, spec.dtype) for spec in model.outputs] == [
        ("best", (None,), np.int64),
        ("scaled", (None, 2), np.float32),
        ("w", (2,), np.float32),
        ("x", (None, 2), np.float32),
    ]
    assert [each.tolist() for each in model.run(X)] == [[1, 0], [[-10, 200], [30, -400]], [10, 100], X.tolist()]


def test_a_layer_with_large_weights_is_typed_and_is_not_fused_away(onnx_model):
    weights = np.linspace(-1, 1, 4000, dtype=np.float32).reshape(2, 2000)
    source = onnx_model([("MatMul", "x w", "sums"), ("Relu", "sums", "y")], {"x": ["n", 2]}, "y", w=weights)
    model = load(source, "reference", outputs=["sums", "y"])
    assert (model.outputs[0].shape, model.outputs[0].size_names) == ((None, 2000), ("n", None))
    np.testing.assert_allclose(model.run(X), [X @ weights, np.maximum(X @ weights, 0)], atol=1e-6)


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["scald"], "no tensor 'scald'; the nearest names are 'scaled'"),
        ("scaled", "must be a list"),
        ([], "one or more"),
        ([3], "tensor names"),
        (["x", "x"], "twice"),
    ],
)
def test_wrong_outputs_are_refused(source, outputs, message):
    with pytest.raises(ArgumentError, match=message):
        load(source, "reference", outputs=outputs)


def test_pickles_of_format_3_keep_the_outputs():
    stored = pickle.loads(Path(__file__).with_name("format_3.pickle").read_bytes())
    for model in (stored, pickle.loads(pickle.dumps(stored))):
        assert [each.tolist() for each in model.run([-1, 2])] == [[1, -2]]


def test_metadata_is_the_files_own_and_cannot_be_changed(onnx_model, tmp_path):
    proto = onnx.load_from_string(onnx_model([("Add", "x w", "y")], {"x": [300]}, "y", w=np.ones(300, np.float32)))
    proto.producer_name, proto.doc_string, proto.model_version = "maker", "Adds één.", 7
    onnx.helper.set_model_props(proto, {"names": "cat\ndog"})
    onnx.save(proto, tmp_path / "net.onnx", save_as_external_data=True)
    model = load(tmp_path / "net.onnx", "reference")
    model.metadata["properties"].clear()
    model.close()
    assert model.metadata == {
        "format": "ONNX",
        "opset": 17,
        "name": "test",
        "producer": "maker",
        "description": "Adds één.",
        "version": 7,
        "properties": {"names": "cat\ndog"},
    }
