"""The published models, as their makers left them, against LiteRT and ONNX Runtime on photos."""

import numpy as np
import pytest

import acl.graph

from ..runtime.compiled_files import assert_survives
from .catalogue import PUBLISHED, difference
from .peers import peer_for

BEST_BOXES = {"chelsea.png": (15, 0.84), "astronaut.png": (0, 0.81), "coffee.png": (41, 0.81)}


def best_box(output):
    """The class and the score of FastestDet's best cell."""
    cells = output.reshape(85, -1)
    scores = cells[0] ** 0.6 * cells[5:].max(axis=0) ** 0.4
    return cells[5:, scores.argmax()].argmax(), scores.max()


@pytest.mark.parametrize("name", PUBLISHED)
def test_agrees_with_its_peer(name, target, photos, models_dir, photos_dir):
    case = PUBLISHED[name]
    path = models_dir / case.file
    peer = peer_for(path)
    on_cpu = acl.graph.load(path, "neon") if case.is_8_bit and target != "neon" else None
    with acl.graph.load(path, target) as model:
        for photo in photos:
            x = case.input(photos_dir / photo)
            outputs, expected = model.run(x), peer(x)
            assert difference(outputs, expected) <= case.tolerance, photo
            if on_cpu:
                np.testing.assert_array_equal(outputs, on_cpu.run(x), photo)
            if photo in case.top_classes:
                assert outputs[0].argmax() == case.top_classes[photo]
            if name == "fastestdet" and photo in BEST_BOXES:
                assert best_box(outputs[0]) == pytest.approx(BEST_BOXES[photo], abs=0.005)
            if case.needs_text:
                assert outputs[0][0, 0, 27, 30:150].min() > 0.9  # along the middle of the line
        assert {step.target for step in model.steps} == {target}


@pytest.mark.parametrize("name", PUBLISHED)
def test_its_compiled_file_gives_the_same_bits(name, models_dir, photos_dir, tmp_path):
    case = PUBLISHED[name]
    assert_survives(models_dir / case.file, case.input(photos_dir / "chelsea.png"), tmp_path / "model.acl")
