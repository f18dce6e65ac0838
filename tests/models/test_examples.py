"""The examples that run whole models find what is in their photo or text."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
MODELS = {"detect_objects.py": "fastestdet.onnx", "segment_photo.py": "deeplabv3_dm05_u8.tflite"}


@pytest.fixture
def run(models_dir, tmp_path):
    def run(script, photo):
        command = [sys.executable, EXAMPLES / script, models_dir / MODELS[script], photo, tmp_path / "drawn.png"]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"), int)


def test_the_detector_draws_a_box_around_the_cup(run, photos_dir, tmp_path):
    result = run("detect_objects.py", photos_dir / "coffee.png")
    assert result.stdout.startswith("cup 0.81 "), result.stderr
    left, top, right, bottom = box = json.loads(result.stdout.splitlines()[0].removeprefix("cup 0.81 "))
    assert box == pytest.approx([168, 16, 416, 234], abs=3)
    drawn = pixels(tmp_path / "drawn.png")
    assert (drawn[bottom, left:right] == (0, 255, 0)).all()
    inside = slice(top + 40, bottom - 5), slice(left + 5, right - 5)
    assert (drawn[inside] == pixels(photos_dir / "coffee.png")[inside]).all()


def test_the_detector_follows_a_video(models_dir, photos_dir, tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "in.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, (600, 400))
    for name in "coffee.png", "chelsea.png":
        writer.write(cv2.resize(cv2.imread(str(photos_dir / name)), (600, 400)))
    writer.release()
    files = models_dir / "fastestdet.onnx", tmp_path / "in.avi", tmp_path / "out.avi"
    result = subprocess.run([sys.executable, EXAMPLES / "detect_objects.py", *files], capture_output=True, text=True)
    assert result.stdout.startswith("frame 0: cup "), result.stderr
    assert "frame 1: cat " in result.stdout
    left, _, right, bottom = box = json.loads(result.stdout.splitlines()[0].split(" ", 4)[4])
    assert box == pytest.approx([168, 16, 416, 234], abs=10)
    drawn = cv2.VideoCapture(str(files[2])).read()[1]
    assert drawn[bottom - 1, left:right].mean(axis=0) == pytest.approx([0, 255, 0], abs=90)


def test_the_segmenter_tints_the_astronaut(run, photos_dir, tmp_path):
    result = run("segment_photo.py", photos_dir / "astronaut.png")
    shares = dict(line.rstrip("%").rsplit(" ", 1) for line in result.stdout.splitlines())
    assert 35 <= int(shares.get("person", 0)) <= 55, result.stderr
    tint = 2 * pixels(tmp_path / "drawn.png") - pixels(photos_dir / "astronaut.png")
    face, suit, wall = tint[120, 225], tint[350, 180], tint[60, 330]
    assert face == pytest.approx(suit, abs=2)
    assert face.max() > 250
    assert abs(wall).max() <= 2


@pytest.mark.parametrize("script", MODELS)
def test_a_missing_photo_gets_one_line(script, run, tmp_path):
    result = run(script, tmp_path / "absent.jpg")
    assert result.returncode == 1
    assert result.stderr == f"error: the photo '{tmp_path / 'absent.jpg'}' does not exist\n"


@pytest.mark.slow
def test_the_search_finds_a_line_that_shares_no_noun_with_the_query(tmp_path):
    lines = ["I like green apples.", "", "The ferry departs at ten, unless there is fog.", *["Shares fell."] * 20]
    (tmp_path / "lines.txt").write_text("\n".join(lines))
    command = [sys.executable, EXAMPLES / "search_sentences.py", tmp_path / "lines.txt", "when does the boat leave?"]
    result = subprocess.run([*command, "--top=1"], capture_output=True, text=True)
    assert result.stdout.partition(" ")[2] == f"{lines[2]}\n", result.stderr
