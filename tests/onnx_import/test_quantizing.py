"""The quantizer on small seeded networks. ONNX Runtime runs both the float file and the quantized one."""

import json

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from click.testing import CliRunner
from onnx import numpy_helper
from PIL import Image

import acl.graph
from acl.core import AclError
from acl.graph.cli import main
from acl.graph.quantize import quantize

# Each is a graph, and the shapes of its seeded weights. A name that starts with "v" is positive.
NETWORKS = {
    "residual": (
        """(float[n, 3, 12, 12] x) => (float[n, 10] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, w1)
        b = BatchNormalization(a, v1, b1, b2, v2)
        c = Relu(b)
        d = Conv<pads = [1, 1, 1, 1], group = 16>(c, w2, b1)
        e = Conv(d, w3, b2)
        f = Add(e, c)
        g = Relu(f)
        h = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(g)
        i = GlobalAveragePool(h)
        j = Flatten(i)
        y = Gemm<transB = 1, alpha = 0.5, beta = 2.0>(j, w4, b3) }""",
        {"w1": (16, 3, 3, 3), "w2": (16, 1, 3, 3), "w3": (16, 16, 1, 1), "w4": (10, 16), "b3": (1, 10)}
        | dict.fromkeys(["v1", "v2", "b1", "b2"], (16,)),
    ),
    "gated": (
        """(float[1, 4, 8, 8] x) => (float[1, 6, 16, 16] y, float[1, 8, 8, 8] c) {
        a = Conv(x, w1)
        b = Sigmoid(a)
        c = Mul(a, b)
        d = GlobalAveragePool(c)
        e = Conv(d, w2)
        f = HardSigmoid(e)
        g = Mul(c, f)
        h = Conv<group = 2>(g, w3)
        i = Concat<axis = 1>(h, g)
        j = ConvTranspose<strides = [2, 2]>(i, w4)
        k = Div(j, v1)
        y = Sub(k, b1) }""",
        {"w1": (8, 4, 1, 1), "w2": (8, 8, 1, 1), "w3": (4, 4, 1, 1), "w4": (12, 6, 2, 2), "v1": (6, 1, 1), "b1": (1,)},
    ),
    "tokens": (
        """(int64[1, length] x) => (float[1, length, 37] y) {
        a = Gather(table, x)
        b = MatMul(a, w1)
        c = Add(b1, b)
        d = Tanh(c)
        e = MatMul(d, w2)
        f = Add(e, a)
        t = Transpose(w3)
        g = MatMul(f, t)
        y = Softmax<axis = 2>(g) }""",
        {"table": (80, 32), "w1": (32, 45), "b1": (45,), "w2": (45, 32), "w3": (37, 32)},
    ),
    "sound": (
        """(float[1, 2, 30] x) => (float[1, 5, 9] y) {
        a = Conv<strides = [2]>(x, w1, b1)
        b = LeakyRelu(a)
        c = Conv<dilations = [2]>(b, w1b)
        y = MatMul(c, w2) }""",
        {"w1": (8, 2, 3), "b1": (8,), "w1b": (5, 8, 3), "w2": (10, 9)},
    ),
    "tied": (
        """(float[1, 8, 6, 6] x) => (float[1, 8, 6, 6] y) {
        a = Conv(x, w)
        b = Relu(a)
        y = Conv(b, w) }""",
        {"w": (8, 8, 1, 1)},
    ),
    "branch": (
        """(float[4, 8] x) => (float[4, 8] y) <bool yes = {1}> {
        a = Gemm(x, w1)
        b = Relu(a)
        c = Gemm(b, w2)
        y = If(yes) <then_branch = one () => (float[4, 8] q0) { q0 = Add(b, c) },
                     else_branch = two () => (float[4, 8] q1) { q1 = MatMul(c, w1) }> }""",
        {"w1": (8, 8), "w2": (8, 8)},
    ),
}
PAIR = """(float[1, 16, 6, 6] x) => (float[1, 16, 6, 6] y) {
    a = Conv(x, w1)
    b = %s(a)
    y = Conv(b, w2) }"""


def build(text, weights, opset=13):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> net {text}')
    random = np.random.default_rng(0)
    for name, array in weights.items():
        if isinstance(array, tuple):
            array = random.uniform(0.5, 2, array) if name[0] == "v" else random.normal(0, 0.3, array)
        model.graph.initializer.append(numpy_helper.from_array(np.float32(array), name))
    return model


def inputs(model, seed, count=24):
    random, kind = np.random.default_rng(seed), model.graph.input[0].type.tensor_type
    shapes = [[size.dim_value or random.integers(1, 9) for size in kind.shape.dim] for _ in range(count)]
    if kind.elem_type == onnx.TensorProto.INT64:
        return [random.integers(0, 80, shape) for shape in shapes]
    return [random.uniform(-1, 2, shape).astype(np.float32) for shape in shapes]


def on_onnxruntime(source):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(source, options)
    return lambda x: session.run(None, {"x": x})


def decibels(model, run, arrays):
    """Of the first output."""
    exact, result = (
        np.concatenate([each(x)[0].ravel() for x in arrays])
        for each in (on_onnxruntime(model.SerializeToString()), run)
    )
    return 20 * np.log10(np.linalg.norm(exact) / np.linalg.norm(result - exact))


@pytest.fixture
def output(tmp_path):
    return tmp_path / "quantized.onnx"


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize(("form", "least"), [("static", 27), ("dynamic", 32), ("4 bits", 15)])
@pytest.mark.parametrize("name", NETWORKS)
def test_the_file_is_standard_and_near_the_float_one_on_both_engines(name, form, least, opset, output):
    model = build(*NETWORKS[name], opset)
    onnx.helper.set_model_props(model, {"labels": "a,b"})
    samples = iter(inputs(model, 0)) if form == "static" else None
    report = quantize(
        model.SerializeToString(), samples, output, weight_bits=4 if form == "4 bits" else 8, float_share=0
    )
    written = onnx.load(output)
    onnx.checker.check_model(written, full_check=True)
    assert {node.domain for node in written.graph.node} == {""}
    assert (written.graph.input, written.metadata_props) == (model.graph.input, model.metadata_props)
    assert max(layer.weight_bits for layer in report.layers) <= 8
    assert report.output_bytes == output.stat().st_size
    for run in acl.graph.load(output).run, on_onnxruntime(output):
        assert decibels(model, run, inputs(model, 1)) > least


@pytest.mark.parametrize("name", NETWORKS)
def test_the_report_is_true_and_its_8_bit_layers_run_on_integers(name, output):
    model, progress = build(*NETWORKS[name]), []
    samples = inputs(model, 0)
    report = quantize(model.SerializeToString(), samples, output, float_share=0, progress=progress.append)
    quantized = acl.graph.load(output)
    assert report.outputs["y"] == pytest.approx(decibels(model, quantized.run, samples), abs=0.1)
    assert progress == sorted(progress)
    assert progress[-1] == 1
    layers = [layer for layer in report.layers if layer.op != "Gather"]
    assert all(layer.arithmetic == "int8" and 15 < layer.snr < 60 and 30 < layer.weight_snr < 60 for layer in layers)
    nodes = [node for stage in quantized._stages for node in stage.plan.program.nodes if node.op.sums_products]
    assert len(nodes) >= len(layers)
    assert all(node.source.data_type.is_quantized for node in nodes)


def test_dynamic_layers_are_one_step_each(output):
    model = build(*NETWORKS["tokens"])
    quantize(model.SerializeToString(), None, output)
    quantized = acl.graph.load(output)
    quantized.run(np.array([[1, 2, 3]]))
    assert sum(step.kernel.startswith("integer_dense") for step in quantized.steps) == 3


def uneven_pair(activation, widest):
    """The channels between two layers have ranges from 1 to `widest`, and all count alike."""
    random, spans = np.random.default_rng(0), np.geomspace(1, widest, 16).reshape(16, 1, 1, 1)
    first, second = random.normal(0, 0.3, (2, 16, 16, 1, 1))
    return build(PAIR % activation, {"w1": first * spans, "w2": second / spans.reshape(1, 16, 1, 1)})


def test_equalization_saves_narrow_channels(output):
    model = uneven_pair("Relu", 100)
    quantize(model.SerializeToString(), inputs(model, 0), output, float_share=0)
    assert decibels(model, on_onnxruntime(output), inputs(model, 1)) > 30


def test_layers_that_suffer_stay_in_float_as_far_as_allowed(output):
    model = uneven_pair("Abs", 100)  # which equalization does not look through
    for float_share, arithmetic, low, high in (0, "int8", 0, 20), (1, "float", 25, np.inf):
        report = quantize(model.SerializeToString(), inputs(model, 0), output, float_share=float_share)
        assert [layer.arithmetic for layer in report.layers] == [arithmetic] * 2
        assert low < decibels(model, on_onnxruntime(output), inputs(model, 1)) < high


def test_a_kept_layer_is_not_rounded_by_either_engine(output):
    text = PAIR.replace("b = %s(a)", "b = Conv<group = 16>(a, spans)")
    spans = np.geomspace(1, 1000, 16).reshape(16, 1, 1, 1)
    model = build(text, {"w1": (16, 16, 1, 1), "spans": 1 / spans, "w2": (16, 16, 1, 1)})
    report = quantize(model.SerializeToString(), inputs(model, 0), output, float_share=0, keep_float=["b"])
    assert [layer.weight_bits for layer in report.layers] == [8, 32, 8]
    ours, theirs = (
        decibels(model, run, inputs(model, 1)) for run in (acl.graph.load(output).run, on_onnxruntime(output))
    )
    assert ours == pytest.approx(theirs, abs=0.05)


def test_the_bias_makes_up_for_the_weights_mean_error(output):
    """All weights but one round to zero, and the input is far from zero and has only a few levels."""
    weights = np.full((1, 1, 1, 1), 1.0) * np.array([1, *[0.003] * 15]).reshape(1, 16, 1, 1)
    model = build("(float[1, 16, 6, 6] x) => (float[1, 1, 6, 6] y) { y = Conv(x, w) }", {"w": weights})
    samples = [np.float32(x + 100) for x in inputs(model, 0)]
    quantize(model.SerializeToString(), samples, output, float_share=0)
    error = np.mean([on_onnxruntime(output)(x)[0] - on_onnxruntime(model.SerializeToString())(x)[0] for x in samples])
    assert abs(error) < 0.1  # of the 4.5 that the small weights add


def test_a_rare_far_value_does_not_set_the_range():
    from acl.graph.quantize.rounding import Range, least_error_range

    values, counts = np.array([*np.linspace(0, 1, 100), 4]), np.array([10**6] * 100 + [1])
    assert 1 <= least_error_range(values, counts, Range(0, 4)).high < 1.1


def test_tied_weights_are_stored_once(output):
    text = "(float[4, 64] x) => (float[4, 64] y) { a = MatMul(x, w) b = Tanh(a) y = MatMul(b, w) }"
    model = build(text, {"w": (64, 64)})
    report = quantize(model.SerializeToString(), inputs(model, 0), output, float_share=0)
    assert report.output_bytes < 0.35 * report.source_bytes
    assert decibels(model, acl.graph.load(output).run, inputs(model, 1)) > 25


def test_dead_filters_and_constant_samples(output):
    weights = np.zeros((3, 16, 1, 1))
    weights[1] = 1e-12
    text = "(float[1, 16, 6, 6] x) => (float[1, 3, 6, 6] y) { y = Conv(x, w, b) }"
    model = build(text, {"w": weights, "b": np.array([1.0, -2, 0])})
    for samples in inputs(model, 0), [np.zeros((1, 16, 6, 6), np.float32)]:
        quantize(model.SerializeToString(), samples, output, float_share=0)
        np.testing.assert_allclose(on_onnxruntime(output)(samples[0])[0].mean(axis=(0, 2, 3)), [1, -2, 0], atol=0.02)


def test_outputs_whose_shape_follows_the_data(output):
    text = """(float[1, 16, 6, 6] x) => (int64[4, found] y) <float zero = {0}> {
        a = Conv(x, w)
        b = Greater(a, zero)
        y = NonZero(b) }"""
    model = build(text, {"w": (4, 16, 1, 1)})
    [layer] = quantize(model.SerializeToString(), inputs(model, 0), output).layers
    assert (layer.arithmetic, layer.snr > 30) == ("int8", True)


def test_external_weights_and_a_generator_that_reuses_its_array(tmp_path, output):
    model = build(*NETWORKS["sound"])
    samples = inputs(model, 0)
    quantize(model.SerializeToString(), samples, tmp_path / "plain.onnx")
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)

    def refilled(array):
        for sample in samples:
            array[...] = sample
            yield {"x": array}

    quantize(tmp_path / "net.onnx", refilled(np.empty_like(samples[0])), output)
    assert output.read_bytes() == (tmp_path / "plain.onnx").read_bytes()
    for name in "net.onnx", "net.data":
        with pytest.raises(AclError, match="file of the model itself"):
            quantize(tmp_path / "net.onnx", samples, tmp_path / name)


def test_a_compiled_file_is_a_source_and_is_not_replaced(tmp_path, output):
    model, compiled = build(*NETWORKS["sound"]), tmp_path / "net.acl"
    acl.graph.load(model.SerializeToString()).save(compiled)
    quantize(compiled, None, output)
    assert decibels(model, on_onnxruntime(output), inputs(model, 1)) > 32
    with pytest.raises(AclError, match="file of the model itself"):
        quantize(compiled, None, compiled)


@pytest.mark.parametrize("factor", [0.5, 1.5, 2])
def test_tensorflows_nearest_resize_survives_the_newer_opset(factor, output):
    text = """(float[1, 4, 8, 8] x) => (float[1, 4, h, w] y) {
        a = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "floor">(x, roi, scales)
        y = Conv(a, w) }"""
    model = build(text, {"roi": [], "scales": [1, 1, factor, factor], "w": (4, 4, 1, 1)}, 11)
    quantize(model.SerializeToString(), inputs(model, 0), output)
    for run in acl.graph.load(output).run, on_onnxruntime(output):
        assert decibels(model, run, inputs(model, 1)) > 30


SOUND = build(*NETWORKS["sound"])
X = np.ones((1, 2, 30), np.float32)


@pytest.mark.parametrize(
    ("model", "samples", "options", "cause"),
    [
        (SOUND, [], {}, "no samples"),
        (SOUND, {"x": X}, {}, "iterable of the model's inputs, not dict"),
        (SOUND, [X, X[0]], {}, "sample 1: .*shape"),
        (SOUND, [X, X * np.nan], {}, "sample 1, tensor '.*' holds NaN"),
        (SOUND, None, {"weight_bits": 2}, "8 or 4"),
        (SOUND, [X], {"float_share": 2}, "0 to 1"),
        (SOUND, [X], {"keep_float": ["absent"]}, "no layer named 'absent'"),
        (build("(float[2] x) => (float[2] y) { y = Relu(x) }", {}), None, {}, "nothing to quantize"),
        (
            build(PAIR % "Relu", dict.fromkeys(["w1", "w2"], np.full((16, 16, 1, 1), np.inf))),
            None,
            {},
            "weights of 'a'",
        ),
        (build("(float[2] x) => (uint8[2] y) { y = QuantizeLinear(x, v) }", {"v": ()}), None, {}, "quantized already"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause_and_leaves_the_output_alone(model, samples, options, cause, output):
    output.write_bytes(b"earlier")
    with pytest.raises(AclError, match=cause):
        quantize(model.SerializeToString(), samples, output, **options)
    assert [path.read_bytes() for path in output.parent.iterdir()] == [b"earlier"]


def test_the_command_takes_photos_arrays_or_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(build(*NETWORKS["residual"]), "net.onnx")
    (tmp_path / "photos/cats").mkdir(parents=True)
    (tmp_path / "empty").mkdir()
    for name in "photos/labels.txt", "photos/._a.JPG":
        (tmp_path / name).write_text("no photo")
    random = np.random.default_rng(0)
    for name in "photos/a.JPG", "photos/cats/b.png":
        Image.fromarray(random.integers(0, 256, (20, 30, 3), np.uint8)).save(name)
    np.save("batch.npy", random.random((5, 3, 12, 12)))
    np.savez("stack.npz", x=random.random((3, 2, 3, 12, 12)))
    np.save("wrong.npy", np.zeros(3))

    def command(line, status=0):
        result = CliRunner().invoke(main, f"quantize net.onnx {line}".split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    text = command("photos --normalize unit --letterbox")
    assert "wrote net_int8.onnx" in text
    assert "from 2 sample(s) (letterbox, mean 0, std 1)" in text
    for line, count in ("batch.npy stack.npz", 8), ("batch.npy --limit 2", 2), ("--weight-bits 4", 0):
        report = json.loads(command(f"{line} --json"))
        assert (report["samples"], len(report["layers"]), len(report["outputs"])) == (count, 4, min(count, 1))
    assert report["file"] == "net_int4.onnx"
    assert "are for photos" in command("batch.npy --normalize unit", 1)
    assert "holds no photos" in command("empty", 1)
    assert "'wrong.npy': " in command("wrong.npy", 1)
    assert "is an input" in command("photos -o photos/a.JPG", 1)
