"""Each back end's package offers the same names, lazily and with types, and the examples run."""

import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import acl.core.functions as reference

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def python(*arguments):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_same_names_everywhere(backend):
    assert set(reference.__all__) <= set(backend.__all__) <= set(dir(backend))
    assert backend.PoolingLayerInfo is reference.PoolingLayerInfo
    assert not hasattr(backend, "NoSuchLayer")


def test_functions_can_be_looked_into_and_pickled(backend):
    assert list(inspect.signature(backend.conv2d).parameters)[:3] == ["x", "w", "bias"]
    assert list(inspect.signature(backend.PoolingLayer.validate).parameters)[:3] == ["src", "dst", "pool_info"]
    for item in (backend.conv2d, backend.ConvolutionLayer, reference.conv2d):
        assert item.__doc__
        assert pickle.loads(pickle.dumps(item)) is item


def test_a_back_end_alone_does_not_load_the_functions(backend):
    code = f"import sys; from {backend.__name__} import backend; print('acl.core.functions' in sys.modules)"
    assert python("-c", code).strip() == "False"


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("edge_filter", "strongest edges in columns [7, 8, 23, 24]"),
        ("layer_pipeline", "3 frames, each within 1e-4 of the reference"),
        ("quantized_convolution", "within one step of the float result: True"),
        ("convolution_by_hand", "equals conv2d: True"),
    ],
)
def test_example(name, line):
    assert line in python(EXAMPLES / f"{name}.py")


def test_the_pipeline_example_runs_on_any_back_end(backend):
    assert "3 frames" in python(EXAMPLES / "layer_pipeline.py", backend.__name__.removeprefix("acl."))
