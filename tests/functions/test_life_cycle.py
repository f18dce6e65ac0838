"""What configure and run promise: when data is read, where it lives, and what a mistake gets."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import acl.core.functions as reference
import acl.neon
from acl.core import (
    ArgumentError,
    ConvolutionMethod,
    DataType,
    PadStrideInfo,
    QuantizationInfo,
    StateError,
    Tensor,
    TensorInfo,
)
from acl.core.testing import assert_matches

PADDED = PadStrideInfo(1, 1, 1, 1)


@pytest.fixture
def x():
    return np.random.default_rng(1).standard_normal((1, 6, 6, 4), np.float32)


@pytest.fixture
def w():
    return np.random.default_rng(2).standard_normal((4, 3, 3, 4), np.float32)


def assert_convolved(result, x, w):
    assert_matches(np.asarray(result, np.float32), reference.conv2d(x, w, padding=1), 5e-5)


def convolution(package, src, weights, dst, **keywords):
    function = package.ConvolutionLayer()
    function.configure(src, weights, None, dst, PADDED, **keywords)
    return function


def test_run_needs_configure(backend, x, w):
    with pytest.raises(StateError, match=r"configure\(\) before run\(\)"):
        backend.ConvolutionLayer().run()
    function = convolution(backend, x, w, Tensor())
    function.close()
    with pytest.raises(StateError, match="not configured"):
        function.run()


@pytest.mark.parametrize("package", [acl.neon, reference])
def test_each_run_reads_the_source_but_not_the_weights(package, x, w):
    out, loaded = np.empty_like(x), w.copy()
    function = convolution(package, Tensor(x), Tensor(w), Tensor(out))
    for _ in range(2):
        x += 1
        w += 1
        function.run()
        assert_convolved(out, x, loaded)


def test_weights_may_be_filled_after_configure(backend, x, w):
    src, weights, dst = Tensor(TensorInfo(x.shape)), Tensor(TensorInfo(w.shape)), Tensor()
    function = convolution(backend, src, weights, dst)
    assert dst.shape == x.shape
    with pytest.raises(StateError, match="weights has no data"):
        function.run()
    weights.write(w)
    src.write(x)
    function.run()
    assert_convolved(dst, x, w)


def test_the_callers_weights_are_not_kept(backend, x, w):
    weights = Tensor(w)
    function, watch = convolution(backend, x, weights, Tensor()), weakref.ref(weights)
    del weights
    gc.collect()
    assert watch() is None
    function.run()


def test_any_array_will_do(backend, x, w):
    doubles, out = np.asfortranarray(x, np.float64), np.zeros((1, 6, 12, 4), ">f4")
    swapped = w.astype(">f4")
    swapped.flags.writeable = False
    function = convolution(backend, Tensor(doubles), Tensor(swapped), Tensor(out[:, :, ::2]))
    doubles *= 2
    function.run()
    assert_convolved(out[:, :, ::2], x * 2, w)
    assert not out[:, :, 1::2].any()


@pytest.mark.parametrize("wrapped", [True, False])
def test_dst_may_be_the_source(backend, x, w, wrapped):
    tensor = Tensor(x.copy() if wrapped else TensorInfo(x.shape))
    function, rectify = convolution(backend, tensor, w, tensor), backend.ActivationLayer()
    rectify.configure(tensor, None, "relu")
    tensor.write(x)
    function.run()
    assert_convolved(tensor, x, w)
    rectify.run()
    assert tensor.numpy().min() == 0


def test_a_tensor_between_functions_stays_on_the_device(backend, x, w, monkeypatch):
    middle, out = Tensor(), np.empty_like(x)
    functions = convolution(backend, x, w, middle), convolution(backend, middle, w, out)
    assert (middle.storage is None) == (backend is acl.neon)
    if middle.storage is not None:
        for transfer in ("read", "write"):
            monkeypatch.setattr(middle.storage, transfer, lambda *_: pytest.fail("the tensor came to the host"))
    for function in functions:
        function.run()
    assert_convolved(out, reference.conv2d(x, w, padding=1), w)


@pytest.mark.cl
@pytest.mark.gles
def test_tensors_pass_between_back_ends(x, w):
    import acl.cl
    import acl.gles

    tensor = Tensor(x)
    for package in (acl.cl, acl.gles, acl.cl, acl.neon):
        convolution(package, source := tensor, w, tensor := Tensor()).run()
        assert_convolved(tensor, source.numpy(), w)


@pytest.mark.cl
def test_work_goes_to_the_callers_queue(x, w):
    import pyopencl
    import pyopencl.array

    import acl.cl

    queue = pyopencl.CommandQueue(pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1]))
    assert acl.cl.ConvolutionLayer.validate(x, w, None, None, PADDED, device=queue)
    named, inherited, dsts = acl.cl.ConvolutionLayer(device=queue), acl.cl.ConvolutionLayer(), (Tensor(), Tensor())
    named.configure(x, w, None, dsts[0], PADDED)
    inherited.configure(acl.cl.wrap(pyopencl.array.to_device(queue, x)), w, None, dsts[1], PADDED)
    for function, dst in zip((named, inherited), dsts):
        function.run()
        assert acl.cl.as_pyopencl(dst).queue == queue
        assert_convolved(dst, x, w)


def test_validate_tells_of_a_missing_device(backend, x, w):
    status = backend.ConvolutionLayer.validate(x, w, None, None, device="no such thing")
    assert "no such thing" in status.reason


def test_validate_allocates_and_changes_nothing():
    src, weights, dst = TensorInfo((8, 512, 256, 256), layout="NCHW"), Tensor(TensorInfo((512, 512, 3, 3))), Tensor()
    acl.neon.ConvolutionLayer.validate(src, weights, None, dst)
    tracemalloc.start()
    status = acl.neon.ConvolutionLayer.validate(src, weights, None, dst)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert status
    assert peak < 100_000
    assert not weights.has_data
    assert not dst.has_info


def test_a_refused_configure_loses_nothing(x, w):
    dst, other = Tensor(), Tensor()
    function = convolution(acl.neon, x, w, dst)
    with pytest.raises(ArgumentError):
        function.configure(x, w[..., :3], None, other)
    function.run()
    assert_convolved(dst, x, w)
    assert not other.has_info


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"src": TensorInfo((6, 6, 4))}, "add a batch axis"),
        ({"src": TensorInfo((1, 5, 6, 6), layout="NCHW")}, "src F32 (1, 5, 6, 6) NCHW"),
        ({"src": Tensor()}, "src is an empty tensor"),
        ({"weights": TensorInfo((4, 3, 3, 4), layout="NCHW")}, "layout of weights is NCHW"),
        ({"dst": TensorInfo((1, 4, 4, 4), layout="NCHW")}, "layout of dst is NCHW"),
        ({"dst": TensorInfo((1, 6, 6, 4))}, "dst has shape (1, 6, 6, 4), but the result has (1, 4, 4, 4)"),
        ({"dst": TensorInfo((1, 4, 4, 4), DataType.F16)}, "dst is F16"),
        ({"dst": np.broadcast_to(np.float32(0), (1, 4, 4, 4))}, "read-only"),
        ({"conv_info": (1, 1)}, "PadStrideInfo"),
        ({"quantization": QuantizationInfo(1)}, "takes no QuantizationInfo"),
        ({"threads": 0}, "threads"),
    ],
)
def test_refusals_give_their_reason(x, w, change, words):
    status = acl.neon.ConvolutionLayer.validate(**{"src": x, "weights": w, "bias": None, "dst": None, **change})
    assert words in status.reason


def test_a_misspelt_keyword_is_not_ignored(x, w):
    with pytest.raises(TypeError, match="activaton"):
        convolution(acl.neon, x, w, Tensor(), activaton="relu")


def test_configure_needs_more_than_infos(x, w):
    with pytest.raises(ArgumentError, match="takes Tensors"):
        convolution(acl.neon, TensorInfo(x.shape), w, Tensor())


def test_a_forced_method_really_runs(backend, x, w):
    kernels = set()
    for name, method in zip(("Direct", "GEMM", "Winograd"), ConvolutionMethod):
        function = getattr(backend, f"{name}ConvolutionLayer")()
        assert function.get_convolution_method(x, w, None, None, PADDED) is method
        function.configure(x, w, None, Tensor(), PADDED)
        kernels.add(names := " ".join(step.kernel for step in function.steps))
        assert method.value in names
    assert len(kernels) == 3


@pytest.mark.parametrize(
    ("src", "weights", "winograd"),
    [
        ((1, 28, 28, 64), (64, 3, 3, 64), True),
        ((1, 28, 28, 64), (64, 3, 3, 64), False),
        ((1, 32, 32, 3), (16, 3, 3, 3), True),
        ((1, 9, 9, 64), (32, 1, 1, 64), True),
    ],
)
def test_the_method_told_is_the_method_used(src, weights, winograd):
    args = np.zeros(src, np.float32), np.zeros(weights, np.float32), None, Tensor(), PADDED
    function = acl.neon.ConvolutionLayer()
    method = function.get_convolution_method(*args, winograd=winograd)
    function.configure(*args, winograd=winograd)
    assert any(method.value in step.kernel for step in function.steps)
    assert winograd or method is not ConvolutionMethod.WINOGRAD


@pytest.mark.parametrize(("kernel", "stride"), [(1, 1), (1, 2), (1, 3), (3, 1), (3, 2), (5, 1), (5, 2), (9, 1), (9, 2)])
def test_direct_convolution_takes_the_originals_sizes(kernel, stride):
    random = np.random.default_rng(kernel)
    x, w = random.standard_normal((3, 5, 13, 12)), random.standard_normal((7, 5, kernel, kernel))
    keywords = {"stride": stride, "padding": kernel // 2, "layout": "NCHW"}
    assert_matches(acl.neon.conv2d(x, w, method="direct", **keywords), reference.conv2d(x, w, **keywords), 1e-5)


def test_the_tuned_depthwise_path_can_be_switched_off(backend):
    x, w = np.zeros((1, 32, 32, 32), np.float32), np.zeros((3, 3, 32), np.float32)

    def kernels(tuned):
        function = backend.DepthwiseConvolutionLayer()
        function.configure(x, w, None, Tensor(), PADDED, tuned=tuned)
        return [step.kernel for step in function.steps]

    assert kernels(True) != kernels(False)


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("SoftmaxLayer", (), (1 / 256, -128)),
        ("LogSoftmaxLayer", (), (1 / 16, 127)),
        ("ActivationLayer", ("tanh",), (1 / 128, 0)),
        ("ActivationLayer", ("relu",), (3, 5)),
    ],
)
def test_an_empty_8_bit_dst_gets_a_fitting_quantization(name, args, expected):
    dst = Tensor()
    getattr(acl.neon, name)().configure(Tensor(np.zeros(4, np.int8), quantization=QuantizationInfo(3, 5)), dst, *args)
    assert dst.info.quantization == QuantizationInfo(*expected)
