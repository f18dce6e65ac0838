import json
import os
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from acl.core import ArgumentError, FileError, MissingFileError, ModelError, UnsupportedError
from acl.graph import zoo

# Millions of multiply-adds at 224 x 224, as published for each architecture.
WORK = {"resnet50": 4089, "mobilenet_v1": 569, "mobilenet_v1_qasymm8": 569, "mobilenet_v2": 301, "squeezenet": 349}


@pytest.mark.parametrize("name", zoo.names())
def test_a_network_has_its_published_size_and_a_live_signal(name):
    model = zoo.untrained(name).finalize("reference")
    assert round(sum(step.multiply_adds for step in model.steps) / 1e6) == WORK[name]
    model = zoo.untrained(name, batch=None, size=48).finalize("reference")
    x = np.random.default_rng(0).uniform(-1, 1, (2, 48, 48, 3)) * np.reshape([1, 0.1], (2, 1, 1, 1))
    source, result = model.inputs[0].quantization, model.outputs[0].quantization
    [y] = model.run(source.quantize(x) if source else x)
    y = result.dequantize(y) if result else y
    assert 0.002 < y.max() < 0.999
    assert np.abs(y[0] - y[1]).max() > 1e-6


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ArgumentError, match="mobilenet_v2"):
        zoo.untrained("mobilenet")


@pytest.fixture
def checkpoint(tmp_path):
    """A ResNet of one basic block, whose filters only pass on their centre pixel."""

    def write(**changes):
        config = {
            "model_type": "resnet",
            "layer_type": "basic",
            "embedding_size": 3,
            "hidden_sizes": [3],
            "depths": [1],
        }
        config |= {"id2label": {"1": "green", "0": "red", "2": "blue"}} | changes
        (tmp_path / "config.json").write_text(json.dumps(config))
        return tmp_path

    tensors = {"classifier.1.weight": np.eye(3), "classifier.1.bias": np.zeros(3)}
    block = "encoder.stages.0.layers.0.layer"
    for name, size in (("embedder.embedder", 7), (f"{block}.0", 3), (f"{block}.1", 3)):
        padding = [(0, 0)] * 2 + [(size // 2, size // 2)] * 2
        tensors[f"resnet.{name}.convolution.weight"] = np.pad(np.eye(3).reshape(3, 3, 1, 1), padding)
        for part, value in {"running_mean": 0, "running_var": 1, "weight": 1, "bias": 0}.items():
            tensors[f"resnet.{name}.normalization.{part}"] = np.full(3, value)
    save_file({key: array.astype(np.float32) for key, array in tensors.items()}, tmp_path / "model.safetensors")
    photo = {"size": {"shortest_edge": 16}, "image_mean": [0.5] * 3, "image_std": [0.25] * 3, "resample": 3}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(photo))
    return write


def test_a_checkpoint_in_a_folder_follows_its_config(checkpoint):
    from PIL import Image

    model, labels, preprocessing = zoo.pretrained(checkpoint(), "reference")
    [y] = model.run(preprocessing.apply(Image.new("RGB", (40, 30), (0, 255, 0)), model.inputs[0]))
    assert labels == model.labels == ("red", "green", "blue")
    np.testing.assert_allclose(y[0], np.exp([0, 4, 0]) / (2 + np.exp(4)), atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        ({"model_type": "vit"}, UnsupportedError, "'vit' model"),
        ({"id2label": None}, ModelError, "configuration"),
        ({"depths": [10**9]}, ModelError, "blocks"),
        ({"depths": [2]}, FileError, r"layers\.1\.layer\.0"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(checkpoint, changes, kind, message):
    with pytest.raises(kind, match=message):
        zoo.pretrained(checkpoint(**changes), "reference")


def test_a_folder_without_the_files_is_refused(tmp_path):
    with pytest.raises(MissingFileError, match=r"has no config\.json"):
        zoo.pretrained(tmp_path)


def test_offline_it_says_what_it_lacks_and_what_to_do(tmp_path):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    command = [sys.executable, "-c", "from acl.graph import zoo; zoo.pretrained()"]
    last_line = subprocess.run(command, env=environment, capture_output=True, text=True).stderr.splitlines()[-1]
    assert "FileError: could not get config.json of microsoft/resnet-50" in last_line
    assert "--model FILE" in last_line
