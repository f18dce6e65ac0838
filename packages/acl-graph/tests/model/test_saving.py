"""What a compiled file keeps for any back end and any later release."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import acl.graph
from acl.core import ArgumentError, FileError, ModelError, StateError
from acl.graph.compiled import records, saving

HERE = Path(__file__).parent
WEIGHTS = np.float32([[1, 2], [3, 4], [5, 6]])


@pytest.fixture
def source(onnx_model, tmp_path):
    """With its weights in a file of their own."""
    model = onnx.load_from_string(onnx_model([("MatMul", "x w", "y")], {"x": ["n", 3]}, "y", w=WEIGHTS))
    onnx.helper.set_model_props(model, {"author": "=Zoë"})
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
    return tmp_path / "net.onnx"


def test_a_stored_file_of_format_1():
    model = acl.graph.load(HERE / "format_1.acl", "reference")
    assert (model.name, model.inputs[0].size_names) == ("net", ("n", None))
    assert model.metadata["properties"] == {"author": "=Zoë"}
    np.testing.assert_array_equal(model.run(np.float32([[1, 0, 1], [0, 1, 0]]))[0], [[6, 8], [3, 4]])


def test_a_stored_stream_of_format_1():
    model = acl.graph.load(HERE / "format_1_stream.acl", "reference")
    assert model.labels == ("low", "high")
    np.testing.assert_array_equal(model.run(np.float32([[[[1, 0, 1]], [[0, -1, 0]]]]))[0], [[6, 6, 0, 0]])


def test_it_stands_alone_and_keeps_what_was_chosen(source, tmp_path):
    model = acl.graph.load(source, "reference", shapes={"x": (2, 3)})
    model.save(tmp_path / "any name")
    source.unlink()
    source.with_suffix(".data").unlink()
    loaded = acl.graph.load(tmp_path / "any name", "reference")
    assert (loaded.name, loaded.metadata) == ("net", model.metadata)
    assert (loaded.inputs, loaded.outputs) == (model.inputs, model.outputs)
    np.testing.assert_array_equal(loaded.run(np.eye(2, 3, dtype=np.float32))[0], WEIGHTS[:2])


@pytest.mark.parametrize("name", ["net.onnx", "net.data", "link"])
def test_the_files_of_its_source_are_not_replaced(source, tmp_path, name):
    (tmp_path / "link").symlink_to(source)
    before = (tmp_path / name).read_bytes()
    with pytest.raises(ArgumentError, match="was read from"):
        acl.graph.load(source, "reference").save(tmp_path / name)
    assert (tmp_path / name).read_bytes() == before


def test_an_interrupted_save_leaves_the_old_file(source, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    (tmp_path / "net.acl").write_text("old")
    monkeypatch.setattr(saving, "_plans", interrupt)
    with pytest.raises(KeyboardInterrupt):
        acl.graph.load(source, "reference").save(tmp_path / "net.acl")
    assert (tmp_path / "net.acl").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["net.acl", "net.data", "net.onnx"]


def test_errors(source, tmp_path):
    model = acl.graph.load(source, "reference")
    with pytest.raises(FileError, match="cannot write"):
        model.save(tmp_path / "no folder" / "net.acl")
    with pytest.raises(ArgumentError, match="to a path"):
        model.save(3)
    model.save(tmp_path / "net.acl")
    content = (tmp_path / "net.acl").read_bytes()
    with pytest.raises(ModelError, match="checksum of the model's source"):
        acl.graph.load(content.replace(b"MatMul", b"MatMux"), "reference")
    model.close()
    with pytest.raises(StateError, match="closed"):
        model.save(tmp_path / "net.acl")


@pytest.mark.parametrize(
    ("module", "name"),
    [("os", "system"), ("acl.graph.loading", "os"), ("acl.graph.loading", "load"), ("acl.graph.cli.__main__", "main")],
)
def test_a_file_names_only_classes_and_restorers_of_acl(module, name):
    with pytest.raises((ValueError, AttributeError)):
        records.find(module, name)
