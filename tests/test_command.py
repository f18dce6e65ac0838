"""The `acl` command on published models and real back ends."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from onnx import TensorProto, helper, numpy_helper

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
