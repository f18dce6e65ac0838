"""Files, bytes and pickles."""

import copyreg
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from acl.core import ArgumentError, FileError, MissingFileError, ModelError, StateError, UnsupportedError
from acl.graph import frontend as nn
from acl.graph import load
from acl.graph.loading import restore

WEIGHTS = np.arange(600, dtype=np.float32).reshape(2, 300)


@pytest.fixture
def source(onnx_model):
    return onnx_model([("MatMul", "x w", "y")], {"x": ["n", 2]}, "y", w=WEIGHTS)


def test_content_tells_the_format_and_not_the_extension(source, tmp_path):
    path = tmp_path / "net.tflite"
    path.write_bytes(source)
    for form in (path, str(path), source, memoryview(source)):
        np.testing.assert_array_equal(load(form, "reference").run([[0, 1]])[0], WEIGHTS[1:])


def test_a_model_does_not_depend_on_the_buffer_that_it_came_from(source):
    buffer = bytearray(source)
    model = load(buffer, "reference")
    buffer[:] = bytes(len(buffer))
    np.testing.assert_array_equal(model.run([[0, 1]])[0], WEIGHTS[1:])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"PK\x03\x04....", "zip archive"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"some text", "ONNX"),
        (b"\x1c\0\0\0TFL3", "TFLite"),
    ],
)
def test_a_foreign_or_cut_file_is_named(content, message, tmp_path):
    (tmp_path / "net").write_bytes(content)
    with pytest.raises(ModelError, match=f"net: .*{message}"):
        load(tmp_path / "net", "reference")


def test_what_is_no_file_is_refused(tmp_path):
    for source, kind in (
        (tmp_path / "a", MissingFileError),
        (tmp_path, FileError),
        ("\0", FileError),
        (3, ArgumentError),
    ):
        with pytest.raises(kind):
            load(source)


def test_importing_loads_no_parser_or_back_end(models_dir):
    script = """if True:
        import sys, acl.graph
        heavy = {"onnx", "flatbuffers", "acl.neon", "acl.cl", "acl.gles", "PIL", "click", "rich"}
        print(sorted(heavy & sys.modules.keys()))
        acl.graph.load(sys.argv[1], "reference")
        print(sorted(heavy - {"flatbuffers"} & sys.modules.keys()))
    """
    command = [sys.executable, "-c", script, models_dir / "micro_speech_int8.tflite"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n[]\n"


def test_a_closed_model_refuses_to_run_or_pickle(source):
    with load(source, "reference") as model:
        model.run(np.ones((1, 2), np.float32))
    model.close()
    for use in (lambda: model.run(np.ones((1, 2), np.float32)), lambda: pickle.dumps(model)):
        with pytest.raises(StateError, match="closed"):
            use()


def test_a_pickle_holds_the_source_and_the_options_but_no_plan(source, install):
    backend = install("cl")
    model = load(source, ["cl"], threads=2, winograd=False, device="mali")
    before = pickle.dumps(model)
    model.run([[1, 0]])
    assert pickle.dumps(model) == before
    assert len(before) < len(source) + 400
    np.testing.assert_array_equal(pickle.loads(before).run([[0, 1]])[0], WEIGHTS[1:])
    options = backend.compiled[-1][1]
    assert (options.threads, options.winograd, backend.devices_asked) == (2, False, ["mali", "mali"])
    with pytest.raises(UnsupportedError, match="own queue"):
        pickle.dumps(load(source, "cl", device=object()))


def test_a_pickle_carries_external_data(source, tmp_path):
    onnx.save(onnx.load_from_string(source), tmp_path / "net.onnx", save_as_external_data=True, location="weights")
    model = load(tmp_path / "net.onnx", "reference")
    (tmp_path / "weights").unlink()
    for _ in range(2):
        model = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(model.run([[0, 1]])[0], WEIGHTS[1:])


def test_a_stream_pickles_with_its_weights_and_without_its_accessors():
    stream = nn.Stream(labels=["a"]) << nn.InputLayer((None, 2)) << nn.FullyConnectedLayer(300, lambda info: WEIGHTS.T)
    model = pickle.loads(pickle.dumps((stream << nn.OutputLayer()).finalize("reference")))
    np.testing.assert_array_equal(model.run(np.eye(2))[0], WEIGHTS)
    assert model.labels == ("a",)


def test_pickles_of_format_1_still_load():
    """Never write the stored file again: a change of format needs a new version, and a new file beside this one."""
    file_model, stream_model = pickle.loads(Path(__file__).with_name("format_1.pickle").read_bytes())
    assert file_model.run([[1, 2]])[0].tolist() == [[7, 10]]
    assert stream_model.run(np.arange(4.0).reshape(1, 1, 2, 2))[0].tolist() == [[2.5, 4, 2.5, 4]]


def test_pickles_of_format_2_keep_the_signature_and_the_variables():
    """The second model adds its input to a variable that started as (10, 20), and has run once, on (1, 2)."""
    stored = pickle.loads(Path(__file__).with_name("format_2.pickle").read_bytes())
    for subtracting, summing in (pickle.loads(pickle.dumps(stored)), stored):
        assert subtracting.run({"a": [5, 7], "t0": [1, 2]})[0].tolist() == [4, 5]
        assert summing.run([1, 2])[0].tolist() == [-12, -24]
        summing.reset()
        assert summing.run([1, 2])[0].tolist() == [-11, -22]


def test_pickles_of_format_2_keep_fast_math():
    model = pickle.loads(Path(__file__).with_name("format_2_fast_math.pickle").read_bytes())
    assert model.run([[1, 2]])[0].tolist() == [[7, 10]]
    version, _, _, options = copyreg.dispatch_table[type(model)](model)[1]
    assert (version, options["fast_math"]) == (2, True)


def test_a_model_without_new_options_is_written_as_the_first_release_reads_it(source):
    model = load(source, "reference")
    version, _, _, options = copyreg.dispatch_table[type(model)](model)[1]
    assert (version, set(options)) == (1, {"target", "threads", "precision", "winograd", "fuse", "device"})


def test_a_later_format_is_refused():
    with pytest.raises(ModelError, match="format 99"):
        restore(99, "file", {}, {})
