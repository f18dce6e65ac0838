"""Models quantized by ONNX Runtime's tool run on the integer kernels, and acl's own quantizer does better."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

import acl.graph
from acl.graph import inspection
from acl.graph.quantize import quantize

from .catalogue import CLASSIFIERS, PHOTOS, PUBLISHED
from .peers import peer_for

CASE = CLASSIFIERS["resnet18"]
RECIPES = {
    "signed_per_channel": {"per_channel": True},
    "unsigned_per_tensor": {"activation_type": quantization.QuantType.QUInt8},
}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, inputs, name="x"):
        self.feeds = ({name: x} for x in inputs)

    def get_next(self):
        return next(self.feeds, None)


@pytest.fixture(scope="module", params=RECIPES)
def quantized(request, classifiers_dir, photos_dir, tmp_path_factory):
    inputs = [CASE.input(photos_dir / photo) for photo in PHOTOS]
    path = tmp_path_factory.mktemp("qdq") / CASE.file
    path.write_bytes((classifiers_dir / CASE.file).read_bytes())  # the tool writes beside its source
    quantization.quantize_static(
        path, path, Calibration(inputs), quantization.QuantFormat.QDQ, **RECIPES[request.param]
    )
    return path


def test_resnet18_keeps_its_answers(quantized, target, photos, classifiers_dir, photos_dir):
    in_float, peer = peer_for(classifiers_dir / CASE.file), peer_for(quantized)
    with acl.graph.load(quantized, target) as model:
        (program,) = inspection.programs(model)
        assert all(node.output.data_type.is_quantized for node in program.nodes[:-1])
        assert sum(node.multiply_adds > 0 for node in program.nodes) == 21
        assert {step.target for step in model.steps} == {target}
        step = program.nodes[-2].output.info.quantization.scale
        for photo in photos:
            x = CASE.input(photos_dir / photo)
            (logits,) = model.run(x)
            assert logits.argmax() == in_float(x)[0].argmax()
            assert abs(logits - peer(x)[0]).max() <= 4.01 * step
        np.testing.assert_array_equal(logits, acl.graph.load(quantized, "reference").run(x)[0])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yunet_n_320", "fastestdet"])
def test_our_file_is_small_and_has_less_noise_on_an_unseen_photo(name, models_dir, photos_dir, tmp_path):
    case = PUBLISHED[name]
    source, ours, theirs = models_dir / case.file, tmp_path / "ours.onnx", tmp_path / "theirs.onnx"
    unseen, *samples = (case.input(photos_dir / photo) for photo in PHOTOS)
    quantize(source, samples, ours)
    model = onnx.version_converter.convert_version(onnx.load(source), 13)
    quantization.quantize_static(model, theirs, Calibration(samples, model.graph.input[0].name), per_channel=True)
    exact = peer_for(source)(unseen)

    def noise(run):
        return np.mean([20 * np.log10(np.linalg.norm(a - b) / np.linalg.norm(a)) for a, b in zip(exact, run(unseen))])

    assert ours.stat().st_size < 0.45 * source.stat().st_size
    assert max(noise(peer_for(ours)), noise(acl.graph.load(ours).run)) < noise(peer_for(theirs))
