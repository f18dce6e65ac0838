"""The Stream front end, against ONNX Runtime and plain NumPy."""

import numpy as np
import onnxruntime
import pytest
from safetensors.numpy import save_file

from acl.core import (
    ArgumentError,
    ConvolutionMethod,
    DataType,
    DataTypeError,
    DimensionRoundingType,
    FileError,
    MissingFileError,
    PadStrideInfo,
    QuantizationInfo,
    ShapeError,
    StateError,
    TensorInfo,
    ops,
)
from acl.graph import frontend as nn
from acl.graph import inspection

RANDOM = np.random.default_rng(0)
X, W, B, DEPTHWISE, C = (
    RANDOM.standard_normal(shape).astype(np.float32) for shape in [(2, 4, 7, 6), (6, 2, 3, 2), (6,), (8, 3, 2), (4, 4)]
)
CONSTANTS = {
    "w": W,
    "b": B,
    "deconv": W.reshape(2, 3, 2, 3, 2).swapaxes(1, 2).reshape(4, 3, 3, 2),
    "depthwise": DEPTHWISE[:, None],
    "mean": C[0],
    "var": C[1] ** 2,
    "gamma": C[2],
    "beta": C[3],
    "alpha": C[0].reshape(4, 1, 1),
    "scales": np.float32([1, 1, 2, 1.5]),
    "roi": np.float32([]),
}
UNEVEN = PadStrideInfo(1, 2, pad_left=1, pad_bottom=2)
UNEVEN_ATTRIBUTES = {"strides": [2, 1], "pads": [0, 1, 2, 0]}
ROUNDED_UP = PadStrideInfo(2, 2, rounding=DimensionRoundingType.CEIL)

# Each makes a layer, given a function that moves the channel axis of NCHW-style weights to the stream's layout.
LAYERS = {
    "convolution": (
        lambda move: nn.ConvolutionLayer((3, 2), 6, move(W, 1), B, UNEVEN, groups=2, dilation=(1, 2)),
        ("Conv", "x w b", "y", {"group": 2, "dilations": [1, 2], **UNEVEN_ATTRIBUTES}),
    ),
    "convolution rounded up": (
        lambda move: nn.ConvolutionLayer((3, 2), 6, move(W, 1), None, ROUNDED_UP, groups=2, dilation=(1, 2)),
        ("Conv", "x w", "y", {"group": 2, "dilations": [1, 2], "strides": [2, 2], "pads": [0, 0, 0, 1]}),
    ),
    "deconvolution": (
        lambda move: nn.DeconvolutionLayer((3, 2), 6, move(W, 1), B, UNEVEN, groups=2),
        ("ConvTranspose", "x deconv b", "y", {"group": 2, **UNEVEN_ATTRIBUTES}),
    ),
    "depthwise": (
        lambda move: nn.DepthwiseConvolutionLayer((3, 2), move(DEPTHWISE, 0), None, UNEVEN, depth_multiplier=2),
        ("Conv", "x depthwise", "y", {"group": 4, **UNEVEN_ATTRIBUTES}),
    ),
    "batch norm": (
        lambda move: nn.BatchNormalizationLayer(C[0], C[1] ** 2, C[2], C[3], 0.01),
        ("BatchNormalization", "x gamma beta mean var", "y", {"epsilon": 0.01}),
    ),
    "prelu": (lambda move: nn.PReluLayer(C[0]), ("PRelu", "x alpha", "y")),
    "activation": (lambda move: nn.ActivationLayer("tanh"), ("Tanh", "x", "y")),
    "max pool": (
        lambda move: nn.PoolingLayer("max", (2, 3), ROUNDED_UP),
        ("MaxPool", "x", "y", {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1}),
    ),
    "average pool": (
        lambda move: nn.PoolingLayer("avg", 3, UNEVEN),
        ("AveragePool", "x", "y", {"kernel_shape": [3, 3], "count_include_pad": 1, **UNEVEN_ATTRIBUTES}),
    ),
    "average pool by info": (
        lambda move: nn.PoolingLayer(nn.PoolingLayerInfo("avg", 3, UNEVEN, exclude_padding=True)),
        ("AveragePool", "x", "y", {"kernel_shape": [3, 3], **UNEVEN_ATTRIBUTES}),
    ),
    "global pool": (lambda move: nn.PoolingLayer("avg"), ("GlobalAveragePool", "x", "y")),
    "normalization": (
        lambda move: nn.NormalizationLayer(nn.NormalizationLayerInfo("cross_map", 3, 0.5, 0.75, 2.0)),
        ("LRN", "x", "y", {"size": 3, "alpha": 0.5, "beta": 0.75, "bias": 2.0}),
    ),
    "softmax": (lambda move: nn.SoftmaxLayer(), ("Softmax", "x", "y", {"axis": 1})),
    "resize": (lambda move: nn.ResizeLayer((2, 1.5)), ("Resize", "x roi scales", "y", {"mode": "linear"})),
}


def finalized(input_layer, *items, **options):
    stream = nn.Stream() << input_layer
    for item in items:
        stream <<= item
    return (stream << nn.OutputLayer()).finalize(**{"target": "reference"} | options)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_agrees_with_onnx_runtime(name, layout, onnx_model):
    def move(array, axis):
        return np.moveaxis(array, axis, -1) if layout == "NHWC" else array

    layer, node = LAYERS[name]
    source = onnx_model([node], {"x": list(X.shape)}, "y", **{key: CONSTANTS[key] for key in node[1].split()[1:]})
    [expected] = onnxruntime.InferenceSession(source).run(None, {"x": X})
    [y] = finalized(nn.InputLayer(TensorInfo(move(X, 1).shape, layout=layout)), layer(move)).run(move(X, 1))
    np.testing.assert_allclose(y, move(expected, 1), atol=2e-5)


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (nn.FlattenLayer(), X.reshape(2, -1)),
        (nn.ReshapeLayer((-1, 8)), X.reshape(-1, 8)),
        (nn.PermuteLayer((3, 0, 1, 2)), X.transpose(3, 0, 1, 2)),
        (nn.PadLayer([0, 0, (1, 2), 1], 3), np.pad(X, [(0, 0), (0, 0), (1, 2), (1, 1)], constant_values=3)),
        (nn.ChannelShuffleLayer(2), X[:, [0, 2, 1, 3]]),
        (nn.ResizeLayer(2, "nearest"), X.repeat(2, 2).repeat(2, 3)),
        (nn.QuantizationLayer(QuantizationInfo(0.25, 100)), np.rint(X * 4) + 100),
        (nn.FullyConnectedLayer(2, X.reshape(2, -1), B[:2]), np.tensordot(X, X, [(1, 2, 3)] * 2) + B[:2]),
    ],
)
def test_a_layer_agrees_with_numpy(layer, expected):
    np.testing.assert_allclose(finalized(nn.InputLayer(X.shape, layout="NCHW"), layer).run(X)[0], expected, atol=1e-4)


def test_branches_join_and_a_stream_has_several_inputs_and_outputs():
    stream = nn.Stream() << nn.InputLayer(X.shape, name="a")
    other = nn.SubStream(stream) << nn.InputLayer(X.shape, name="b")
    magnitude = nn.SubStream(stream) << nn.ActivationLayer("abs")
    stream << nn.EltwiseLayer(magnitude, other, "sub") << nn.OutputLayer(name="difference")
    model = (stream << nn.ConcatLayer(stream, magnitude, other) << nn.OutputLayer()).finalize("reference")
    assert [spec.name for spec in model.outputs] == ["difference", "output"]
    np.testing.assert_equal(model.run({"a": X, "b": -X}), [abs(X) + X, np.concatenate([abs(X) + X, abs(X), -X], 3)])


def test_concatenation_requantizes_its_branches():
    stream = nn.Stream() << nn.InputLayer((1, 2))
    fine, coarse = (nn.SubStream(stream) << nn.QuantizationLayer(QuantizationInfo(scale)) for scale in (0.5, 2))
    model = (stream << nn.ConcatLayer(fine, coarse) << nn.OutputLayer()).finalize("reference")
    assert model.run([[1.5, 4]])[0].tolist() == [[3, 8, 4, 8]]


def test_an_8_bit_layer_works_out_its_weights_and_reads_them_once():
    asked = []

    def accessor(info):
        asked.append(info)
        return np.full(info.shape, 2)

    per_channel = QuantizationInfo([0.5, 1, 2, 4])
    layer = nn.DepthwiseConvolutionLayer(
        (1, 2), accessor, accessor, depth_multiplier=2, weights_quantization=per_channel
    )
    stream = nn.Stream() << nn.InputLayer((None, 1, None, 2), DataType.QASYMM8, quantization=QuantizationInfo(1, 10))
    stream << layer << nn.OutputLayer()
    assert asked == []
    model = stream.finalize("reference")
    for width in (2, 3):
        assert model.run(np.full((1, 1, width, 2), 11, np.uint8))[0][0, 0, -1].tolist() == [13, 16, 22, 34]
    weights = TensorInfo((1, 2, 4), DataType.QASYMM8_SIGNED, quantization=per_channel.on_axis(2))
    assert asked == [weights, TensorInfo((4,), DataType.S32)]
    assert model.outputs[0].shape == (None, 1, None, 4)


def test_files_and_arrays_are_read_at_finalize_and_not_after(tmp_path):
    array = C.copy()
    np.save(tmp_path / "w.npy", array)
    save_file({"w": np.ascontiguousarray(array.T)}, tmp_path / "w.safetensors")
    accessors = [array, tmp_path / "w.npy", nn.SafetensorsAccessor(tmp_path / "w.safetensors", "w", axes=(1, 0))]
    models = [finalized(nn.InputLayer((None, 4)), nn.FullyConnectedLayer(4, accessor)) for accessor in accessors]
    array[:] = 0
    for path in tmp_path.iterdir():
        path.write_bytes(b"")
    for model in models:
        np.testing.assert_array_equal(model.run(np.eye(4))[0], C.T)


def test_random_weights_follow_the_seed_and_the_layer():
    def weights(seed, name):
        layer = nn.FullyConnectedLayer(4, nn.RandomAccessor(seed, bounds=(2, 3))).set_name(name)
        return finalized(nn.InputLayer((4, 4)), layer).run(np.eye(4))[0]

    assert 2 <= weights(1, "a").min() < weights(1, "a").max() <= 3
    assert [np.array_equal(weights(1, "a"), weights(*key)) for key in ((1, "a"), (2, "a"), (1, "b"))] == [1, 0, 0]


def test_weights_that_do_not_fit_name_the_layer(tmp_path):
    save_file({"w": C}, tmp_path / "w.safetensors")
    np.save(tmp_path / "objects.npy", np.array([None]))
    for accessor, kind, message in [
        (W, ShapeError, r"shape \(6, 3, 3, 4\), but got \(6, 2, 3, 2\)"),
        (None, DataTypeError, "as an array of float32"),
        (tmp_path / "absent.npy", MissingFileError, "absent.npy"),
        (tmp_path / "objects.npy", FileError, "objects.npy"),
        (nn.NumPyAccessor(tmp_path / "w.safetensors"), FileError, "w.safetensors"),
        (nn.SafetensorsAccessor(tmp_path / "w.safetensors", "absent"), FileError, "absent"),
    ]:
        with pytest.raises(kind, match=rf"^layer 'stem' \(ConvolutionLayer\): .*{message}"):
            finalized(nn.InputLayer((1, 5, 5, 4)), nn.ConvolutionLayer(3, 6, accessor, name="stem"))


def test_a_layer_that_does_not_fit_its_input_is_named():
    eight_bit = nn.InputLayer((1, 4), DataType.QASYMM8, quantization=QuantizationInfo(1))
    with pytest.raises(DataTypeError, match="needs weights_quantization"):
        finalized(eight_bit, nn.FullyConnectedLayer(4, C))
    with pytest.raises(DataTypeError, match="its weights as uint8, but got float32"):
        finalized(eight_bit, nn.FullyConnectedLayer(4, C, weights_quantization=QuantizationInfo(1)))
    with pytest.raises(ShapeError, match=r"^layer 'pooling' \(PoolingLayer\): a window of 3 pixels does not fit 2"):
        finalized(nn.InputLayer((1, 2, 2, 1)), nn.PoolingLayer("max", 3))
    with pytest.raises(ShapeError, match="layer 'fullyconnected'"):
        finalized(nn.InputLayer((1, None, 2, 1)), nn.FullyConnectedLayer(1, nn.RandomAccessor()))


def test_misuse_of_a_stream_is_refused():
    stream, stranger = (nn.Stream() << nn.InputLayer((1, 2)) for _ in range(2))
    for misuse, kind in [
        (lambda: nn.Stream() << nn.SoftmaxLayer(), StateError),
        (lambda: stream.finalize("reference"), StateError),
        (lambda: stream << nn.SoftmaxLayer, ArgumentError),
        (lambda: stream << nn.SoftmaxLayer(name="input"), ArgumentError),
        (lambda: stream << nn.ConcatLayer(stream, stranger), ArgumentError),
        (lambda: nn.InputLayer((1, 8, 8, None)), ShapeError),
    ]:
        with pytest.raises(kind):
            misuse()


def test_hints_hold_for_the_layers_after_them(install):
    for name in ("neon", "cl", "gles"):
        install(name)
    three, five = (nn.ConvolutionLayer(size, 2, nn.RandomAccessor(), activation="tanh") for size in (3, 5))
    stream = (
        nn.Stream() << nn.InputLayer((1, 20, 20, 2)) << three << nn.Target.CL << ConvolutionMethod.WINOGRAD << three
    )
    branch = nn.SubStream(stream) << "gles" << five
    stream << ConvolutionMethod.GEMM << five << nn.EltwiseLayer(stream, branch, "max")
    model = (stream << nn.Default.TARGET << nn.Default.METHOD << three << nn.OutputLayer()).finalize("neon")
    placed = {
        node.name: (part.backend.name, node.op.method and node.op.method.value)
        for part in inspection.parts(model)
        for node in part.program.nodes
        if isinstance(node.op, ops.Conv2D)
    }
    expected = [("neon", None), ("cl", "winograd"), ("gles", None), ("cl", "gemm"), ("neon", None)]
    assert [placed[name] for name in sorted(placed)] == expected
