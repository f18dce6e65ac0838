"""Graphs that span back ends, and tensors that stay on a device."""

import importlib
import tomllib
from pathlib import Path

import numpy as np
import pytest

from acl.core import NotInstalledError, Tensor, UnsupportedError, ops
from acl.core.gpu.driver.storage import GpuStorage
from acl.graph import find_operation, inspection, placement, registry, zoo
from acl.graph import frontend as nn

PLUGIN = Path(__file__).resolve().parents[2] / "examples" / "softmax_backend"
X = np.random.default_rng(0).standard_normal((2, 9, 9, 8), np.float32)


def blocks(*hints):
    """A residual block and a softmax after each hint."""
    weights, padded = nn.RandomAccessor(), nn.PadStrideInfo(1, 1, 1, 1)
    stream = nn.Stream() << nn.InputLayer(X.shape)
    for hint in hints:
        shortcut = nn.SubStream(stream << hint)
        stream << nn.DepthwiseConvolutionLayer(3, weights, weights, padded, activation="relu")
        stream << nn.ConvolutionLayer(1, 8, weights, weights) << nn.EltwiseLayer(stream, shortcut) << nn.SoftmaxLayer(4)
    return stream << nn.OutputLayer()


def assert_right(y, block_count):
    [expected] = blocks(*["reference"] * block_count).finalize("reference").run(X)
    np.testing.assert_allclose(y, expected, atol=1e-4)


def route(model):
    return [part.executable.steps[0].target for part in inspection.parts(model)]


@pytest.mark.cl
@pytest.mark.gles
def test_layers_hinted_to_neon_cl_and_gles_in_turn():
    model = blocks(*[nn.Target.NEON, nn.Target.CL, nn.Target.GLES] * 2).finalize()
    assert route(model) == ["neon", "cl", "gles"] * 2
    assert_right(model.run(X)[0], 6)


def test_a_third_party_back_end_shares_a_graph_with_neon(tmp_path, monkeypatch):
    stream = blocks(nn.Default.TARGET, nn.Default.TARGET)
    with pytest.raises(NotInstalledError):
        stream.finalize(["softmax", "neon"])
    # What an installer writes for the example's pyproject.toml.
    project = tomllib.loads((PLUGIN / "pyproject.toml").read_text())["project"]
    [(name, value)] = project["entry-points"]["acl.backends"].items()
    record = tmp_path / "softmax_backend-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(f"[acl.backends]\n{name} = {value}\n")
    (tmp_path / "softmax_backend.py").write_text((PLUGIN / "softmax_backend.py").read_text())
    monkeypatch.syspath_prepend(tmp_path)

    model = stream.finalize(["softmax", "neon"])
    assert route(model) == ["neon", "softmax"] * 2
    assert_right(model.run(X)[0], 2)
    assert [step for step, _ in inspection.profile(model, X)] == model.steps
    assert find_operation(ops.Softmax, "softmax").__name__ == "lower_softmax"
    with pytest.raises(UnsupportedError, match="softmax has no kernel for Conv2D"):
        stream.finalize("softmax")


def on_device(target, array):
    """The output of a layer function stays on its device."""
    layer, tensor = importlib.import_module(f"acl.{target}").ActivationLayer(), Tensor()
    layer.configure(Tensor(array), tensor, "identity")
    layer.run()
    return tensor


def test_device_tensors_in_give_device_tensors_out_without_a_copy(gpu, monkeypatch):
    model, x, other = blocks(gpu).finalize(), on_device(gpu, X), on_device(gpu, -X)
    with monkeypatch.context() as patch:
        patch.delattr(GpuStorage, "read")
        patch.setattr(x.storage.device, "read", None)
        [y], _ = model.run(x), model.run(other)
    assert y.storage.device is x.storage.device
    assert_right(y.numpy(), 1)
    assert_right(model.run(X)[0], 1)


def test_device_tensors_pass_through_a_graph_that_is_split(gpu):
    for hints, ends_on_device in (((gpu, "neon", gpu), True), ((gpu, "neon"), False), (("neon",), False)):
        [y] = blocks(*hints).finalize().run(on_device(gpu, X))
        assert (y.storage is not None) == ends_on_device
        assert_right(y.numpy(), len(hints))


@pytest.mark.cl
@pytest.mark.gles
def test_auto_prefers_the_cpu_to_a_software_device(monkeypatch):
    if any(registry.open_backend(name).device.limits.is_gpu for name in ("cl", "gles")):
        pytest.skip("this machine has a real GPU")
    monkeypatch.setattr(placement, "_may_have_gpu", lambda: True)
    assert route(zoo.untrained("squeezenet", batch=8).finalize()) == ["neon"]


@pytest.mark.parametrize("name", zoo.names())
def test_the_zoo_runs_on_neon_as_on_the_reference(name):
    stream = zoo.untrained(name, size=64)
    model = stream.finalize("neon")
    x = np.random.default_rng(0).uniform(0, 1 if model.inputs[0].quantization is None else 255, (1, 64, 64, 3))
    [y], [expected] = (each.run(x.astype(model.inputs[0].dtype)) for each in (model, stream.finalize("reference")))
    np.testing.assert_allclose(y, expected, atol=1e-4 * expected.max())
    assert route(model) == ["neon"]


@pytest.mark.slow
def test_the_trained_resnet_names_what_is_in_the_photos(photos_dir):
    from acl.graph.photos import read_photo

    model, labels, preprocessing = zoo.pretrained(target="neon")
    for photo, word in (("chelsea.png", "cat"), ("coffee.png", "espresso")):
        [y] = model.run(preprocessing.apply(read_photo(photos_dir / photo), model.inputs[0]))
        assert word in labels[y.argmax()]
