"""Published packages, unchanged, under `acl exec` and on their own engines. tox's `compat` environment has them."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
# So that two engines which agree on nothing of use do not pass.
IS_SENSIBLE = {
    "rapidocr-onnxruntime": lambda answers: len(answers["texts"]) >= 20 and answers["scores"].mean() > 0.9,
    "magika": lambda answers: {"python", "json", "csv", "html", "elf"} <= set(answers["labels"]),
    "fastembed": lambda answers: np.allclose(np.linalg.norm(answers["documents"], axis=1), [1] * 100),
    "piper-tts": lambda answers: len(answers["lengths"]) == 5 and answers["samples"].std() > 0.05,
    "silero-vad": lambda answers: len(answers["spans"]) == 5,
    "openwakeword": lambda answers: {"alexa", "hey_jarvis", "weather"} <= set(answers["heard"]),
}


@pytest.fixture(scope="module")
def benchmark():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT)
        return importlib.import_module("benchmarks.compat.programs")


@pytest.fixture(scope="module")
def speech(benchmark, tmp_path_factory):
    path = tmp_path_factory.mktemp("speech") / "speech.npy"
    benchmark.material.write_speech(path)
    return path


@pytest.mark.parametrize("package", IS_SENSIBLE)
def test_a_package_gives_the_same_answers(package, benchmark, speech, tmp_path):
    def answers_under(*command):
        path = tmp_path / "answers.npz"
        program = "-m", benchmark.__name__, package, speech, path
        subprocess.run([sys.executable, *command, *program], cwd=ROOT, check=True)
        with np.load(path) as answers:
            return dict(answers)

    own, expected = answers_under("-m", "acl.graph.cli", "exec"), answers_under()
    assert own.pop("engines").tolist() == ["acl"]
    assert benchmark.PROGRAMS[package].engine in expected.pop("engines")
    assert benchmark.difference(own, expected) <= benchmark.TOLERANCE
    assert IS_SENSIBLE[package](own)
