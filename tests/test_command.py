"""The `acl` command on published models and real back ends."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from acl.core import ops
from acl.core.numerics.evaluate import KERNELS
from acl.graph import load, registry
from acl.graph.cli import main

GPUS = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("cl", "gles")]


def output_of(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def report(*arguments):
    return json.loads(output_of(*arguments, "--json"))


@pytest.mark.parametrize("name", ["mobilenet_v2_224_u8", "mobilenet_v2_224_int8"])
def test_classify_gives_the_known_answers_with_the_files_own_labels(name, models_dir, photos_dir):
    photos = [photos_dir / photo for photo in ("chelsea.png", "coffee.png", "rocket.jpg")]
    results = report("classify", "--model", models_dir / f"{name}.tflite", *photos)
    best = [photo["classes"][0] for photo in results["photos"]]
    assert [(each["index"], each["label"]) for each in best] == [
        (286, "Egyptian cat"),
        (968, "espresso"),
        (658, "missile"),
    ]
    assert results["backend"].startswith("neon (")


def test_classify_fits_1001_labels_to_1000_classes(classifiers_dir, models_dir, photos_dir):
    labels, photo = models_dir / "imagenet_labels_1001.txt", photos_dir / "coffee.png"
    lines = output_of("classify", photo, "-m", classifiers_dir / "resnet18.onnx", "--labels", labels).splitlines()
    assert lines[1].endswith("espresso (class 967)")


def test_classify_refuses_a_detector(models_dir, photos_dir):
    arguments = ["classify", str(photos_dir / "coffee.png"), "-m", str(models_dir / "blazeface_short_f16.tflite")]
    assert "one row of scores" in CliRunner().invoke(main, arguments).stderr


@pytest.mark.parametrize("target", ["neon", *GPUS])
def test_bench_profile_and_compare(target, models_dir):
    model = models_dir / "micro_speech_int8.tflite"
    assert report("bench", model, "--target", target, "--seconds", 0)["backend"].startswith(target)
    profile = report("profile", model, "--target", target, "--seconds", 0)
    assert sum(step["multiply_adds"] for step in profile["steps"]) == 25 * 20 * 8 * 80 + 4000 * 4
    assert profile["peaks"][target]["gflops"] > 0
    differences = [row["difference"] for row in report("compare", model, "--targets", f"reference,{target}")["tensors"]]
    assert len(differences) > 3
    assert not any(differences)


def test_the_drawing_has_a_connected_box_for_each_fused_step(models_dir):
    model = models_dir / "deeplabv3_dm05_u8.tflite"
    plan, drawing = report("inspect", model, "-t", "neon")["plan"], output_of("inspect", model, "-t", "neon", "--dot")
    steps = set(re.findall(r"^  (step\w+) \[", drawing, re.MULTILINE))
    assert (len(steps), plan["arena_bytes"] > 0) == (plan["steps"], True)
    assert steps == set(re.findall(r"(step\w+) ->", drawing)) == set(re.findall(r"-> (step\w+)", drawing))


@pytest.mark.slow
@pytest.mark.parametrize("target", GPUS)
def test_tune_stores_its_results_and_does_not_repeat_them(target, models_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("ACL_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(registry.backend_class(target), "tuned_candidates", 2)  # a software GPU compiles slowly
    arguments = "tune", models_dir / "micro_speech_int8.tflite", "--target", target
    assert "Best ms" in output_of(*arguments)
    again = report(*arguments)
    assert again["layers"] == []
    assert again["files"][0].startswith(str(tmp_path))


@pytest.mark.slow
@pytest.mark.cl
@pytest.mark.parametrize(("gpu_seconds", "winner"), [(0.5, "cl"), (2.0, "neon")])
def test_auto_takes_a_boards_gpu_only_after_it_has_won_the_race(gpu_seconds, winner, tmp_path, monkeypatch):
    backend, seconds = registry.open_backend("cl"), iter([1.0, gpu_seconds])
    monkeypatch.setenv("ACL_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(backend.device, "limits", replace(backend.device.limits, is_gpu=True, is_discrete=False))
    monkeypatch.setattr(type(backend), "tune", lambda self, program, **options: [])
    monkeypatch.setattr("acl.graph.placement._may_have_gpu", lambda: True)
    monkeypatch.setattr("timeit.repeat", lambda run, **options: run() and [next(seconds)])
    weights = numpy_helper.from_array(np.ones((256, 256, 1, 1), np.float32), "w")
    ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, 256, 32, 32))] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Conv", ["x", "w"], ["y"])], "heavy", *ports, [weights])
    path = tmp_path / "heavy.onnx"
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())

    assert {step.target for step in load(path).steps} == {"neon"}
    assert f"{1 / gpu_seconds:g} times the CPU's speed" in output_of("tune", path)
    assert {step.target for step in load(path).steps} == {winner}


def test_compile_writes_a_file_that_every_command_takes(models_dir, tmp_path):
    source = shutil.copy(models_dir / "vww_96_int8.tflite", tmp_path)
    compiled, photo = tmp_path / "vww_96_int8.acl", tmp_path / "photo.png"
    Image.radial_gradient("L").save(photo)
    assert report("compile", source, "--batch", 2) == {
        "model": "vww_96_int8",
        "file": str(compiled),
        "bytes": compiled.stat().st_size,
        "plans": 2,
    }
    assert report("run", compiled, photo)["outputs"] == report("run", source, photo)["outputs"]
    assert report("inspect", compiled)["stored_plans"] == 2
    assert "no stored plan serves" in output_of("inspect", compiled, "--no-fuse")
    assert report("compare", compiled, photo, "--against", "litert")["first_difference"] is None
    assert max(map(len, output_of("profile", compiled, "--seconds", 0).splitlines())) <= 100
    before = compiled.read_bytes()
    assert "is an input" in CliRunner().invoke(main, ["compile", str(compiled)]).stderr
    assert compiled.read_bytes() == before


@pytest.mark.parametrize(("name", "peer"), [("ultraface_slim320.onnx", "onnxruntime"), ("vww_96_f32.tflite", "litert")])
def test_bench_and_compare_against_a_peer(name, peer, models_dir):
    figures = report("bench", models_dir / name, "--against", peer, "--runs", 2, "--seconds", 0, "--threads", 1)
    theirs = figures["against"]
    assert (theirs["runs"], theirs["threads"]) == (2, 1)
    assert theirs["speedup"] == pytest.approx(theirs["median_ms"] / figures["median_ms"])
    rows = report("compare", models_dir / name, "--against", peer, "--all")["tensors"]
    assert len(rows) > 20
    assert 0 < max(row["relative"] for row in rows) < 1e-4


def test_compare_finds_the_layer_at_which_a_peer_differs(tmp_path, monkeypatch):
    text = "net (float[4] x) => (float[4] y) { a = Mul(x, w) b = Softmax(a) y = Neg(b) }"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
    model.graph.initializer.append(numpy_helper.from_array(np.float32([1, 2, 3, 4]), "w"))
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True, size_threshold=0)
    monkeypatch.setitem(KERNELS, ops.Softmax, lambda op, call, right=KERNELS[ops.Softmax]: right(op, call) * 2)
    line = ["compare", str(tmp_path / "net.onnx"), "--against", "onnxruntime", "--targets", "reference"]
    result = CliRunner().invoke(main, line)
    assert result.exit_code == 1
    assert "first differ at 'b', and on 2 of 3 tensors" in result.stdout, result.output


@pytest.mark.parametrize("command", ["bench", "compare"])
def test_a_peer_is_not_set_against_other_outputs_than_its_own(command, tmp_path):
    text = '<ir_version: 8, opset_import: ["": 17]> net (float[4] x) => (float[4] y) { a = Abs(x) y = Neg(a) }'
    load(onnx.parser.parse_model(text).SerializeToString(), outputs=["a"]).save(tmp_path / "net.acl")
    result = CliRunner().invoke(main, [command, str(tmp_path / "net.acl"), "--against", "onnxruntime"])
    assert "saved with chosen outputs" in result.stderr
