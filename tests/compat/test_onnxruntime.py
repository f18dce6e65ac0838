"""acl's onnxruntime module beside the real one. A test that takes `ort` holds for both."""

import queue
import warnings

import numpy as np
import onnx.parser
import onnxruntime as real
import pytest

import acl.graph
from acl.graph.compat import onnxruntime as ours
from acl.graph.compat.onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as Lacking
from acl.graph.inspection import stored_plans

CPU = "CPUExecutionProvider"
X = np.arange(6, dtype=np.float32).reshape(3, 2)
FEED = {"x": X, "shape": np.array([2, 3]), "extra": np.float32([1, 2, 4])}


def compiled(text, header=""):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]{header}> {text}').SerializeToString()


MODEL = compiled(
    """net (float[n, 2] x, int64[2] shape, float[?] extra) => (float[n, 2] scaled, float[a, b] reshaped, float sum)
    <float[2] w = {1, 10}>
    { scaled = Mul(x, w)  reshaped = Reshape(x, shape)  sum = ReduceSum<keepdims = 0>(extra) }""",
    ', producer_name: "maker", domain: "d", model_version: 3, doc_string: "text", metadata_props: ["key": "value"]',
)


@pytest.fixture(params=[real, ours], ids=["real", "acl"])
def ort(request):
    return request.param


@pytest.fixture
def session(ort):
    return ort.InferenceSession(MODEL, providers=[CPU])


def errors_of(ort):
    return ort.capi.onnxruntime_pybind11_state


def described(session):
    meta = session.get_modelmeta()
    ports = [(each.name, each.type, each.shape) for each in session.get_inputs() + session.get_outputs()]
    return ports, {name: getattr(meta, name) for name in dir(real.ModelMetadata) if not name.startswith("_")}


@pytest.mark.parametrize(
    "source",
    [
        MODEL,
        compiled("g (double[2, 3] x, bool[] any) => (double[] y, bool[] z) { y = Transpose(x)  z = Not(any) }"),
        compiled("g (uint8[2, 3] x) => (float16[] y) { y = Cast<to = 10>(x) }"),
        compiled("g (seq(float[2]) s, optional(int32[1]) o) => (int64 n, bool b) { n = SequenceLength(s)  b = OptionalHasElement(o) }"),  # noqa: E501
        "ultraface_slim320.onnx",
        "yunet_n_320.onnx",
        "fastestdet.onnx",
        "ppocr_v4_det.onnx",
    ],
    ids=range(8),
)  # fmt: skip
def test_ports_and_metadata_are_described_alike(source, models_dir):
    source = models_dir / source if isinstance(source, str) else source
    assert described(ours.InferenceSession(source)) == described(real.InferenceSession(source))


def test_outputs_come_by_name(session):
    assert [each.tolist() for each in session.run(["sum", "scaled"], FEED)] == [7, [[0, 10], [2, 30], [4, 50]]]
    for everything in (None, []):
        assert [each.shape for each in session.run(everything, FEED)] == [(3, 2), (2, 3), ()]


def test_lists_strided_arrays_and_values_are_taken(ort, session):
    for x in (X.tolist(), np.asfortranarray(X), ort.OrtValue.ortvalue_from_numpy(X)):
        np.testing.assert_array_equal(session.run(["scaled"], FEED | {"x": x})[0], X * [1, 10])


def test_a_scalar_may_come_as_an_array_of_one(ort):
    session = ort.InferenceSession(compiled("g (float[2] x, float gain) => (float[2] y) { y = Mul(x, gain) }"))
    for gain in (np.array(3, np.float32), np.float32([3]), [3.0]):
        assert session.run(None, {"x": X[1], "gain": gain})[0].tolist() == [6, 9]


def test_a_session_opens_a_compiled_file(tmp_path):
    with acl.graph.load(MODEL, "cpu") as model:
        model.run(FEED)
        model.save(tmp_path / "net.acl")
    session = ours.InferenceSession(tmp_path / "net.acl")
    assert stored_plans(session._sess.model)
    assert described(session) == described(real.InferenceSession(MODEL))
    assert session.run(["sum"], FEED) == [7]


def test_an_optional_input_may_be_left_out(ort):
    session = ort.InferenceSession(compiled("g (optional(int32[1]) o) => (bool b) { b = OptionalHasElement(o) }"))
    assert [bool(session.run(None, feed)[0]) for feed in ({}, {"o": np.int32([1])})] == [False, True]


@pytest.mark.parametrize(
    ("names", "change", "kind"),
    [
        (["nothing"], {}, "InvalidArgument"),
        (None, {"nothing": X}, "InvalidArgument"),
        (None, {"x": X.astype(np.float64)}, "InvalidArgument"),
        (None, {"shape": np.int32([2, 3])}, "InvalidArgument"),
        (None, {"x": X[0]}, "InvalidArgument"),
        (None, {"x": X.T}, "InvalidArgument"),
        (None, {"shape": np.array([2, 4])}, "Fail"),
    ],
)
def test_a_wrong_run_raises_the_same_kind(ort, session, names, change, kind):
    with pytest.raises(getattr(errors_of(ort), kind)):
        session.run(names, FEED | change)
    assert session.run(["sum"], FEED) == [7]


def test_a_missing_input_is_a_value_error(session):
    with pytest.raises(ValueError, match=r"Required inputs \(\['shape', 'extra'\]\) are missing"):
        session.run(None, {"x": X})


def test_a_wrong_model_raises_the_same_kind(ort, models_dir, tmp_path):
    errors = errors_of(ort)
    for source, kind in [
        (tmp_path / "none.onnx", errors.NoSuchFile),
        (b"junk", errors.InvalidProtobuf),
        (MODEL[:60], errors.InvalidProtobuf),
        (models_dir / "micro_speech_int8.tflite", errors.InvalidProtobuf),
        (3, TypeError),
    ]:
        with pytest.raises(kind):
            ort.InferenceSession(source)


def test_a_subclass_adds_to_a_session(ort, tmp_path):
    class Summing(ort.InferenceSession):
        def __init__(self, path):
            super().__init__(path, providers=[CPU])
            self.model = self._model = "its own"

        def run(self, feed):
            return super().run(["sum"], feed)[0]

    (tmp_path / "net.onnx").write_bytes(MODEL)
    assert Summing(tmp_path / "net.onnx").run(FEED) == 7


def test_options_and_enums_have_the_same_defaults_and_values():
    for kind in ("SessionOptions", "RunOptions"):
        own, theirs = getattr(ours, kind)(), getattr(real, kind)()
        for name in (name for name in dir(own) if not name.startswith("_") and not callable(getattr(own, name))):
            assert getattr(own, name) == getattr(getattr(theirs, name), "value", getattr(theirs, name)), name
    for kind in ("GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"):
        assert all(each == getattr(getattr(real, kind), each.name).value for each in getattr(ours, kind))
    assert all(hasattr(real, name) for name in ours.__all__)
    assert all(hasattr(errors_of(real), name) for name in errors_of(ours).__all__)


def test_options_that_change_no_result_are_accepted(ort):
    options, run_options = ort.SessionOptions(), ort.RunOptions()
    options.intra_op_num_threads, options.enable_mem_pattern = 1, False
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    session = ort.InferenceSession(MODEL, options, [(CPU, {"arena_extend_strategy": "kSameAsRequested"})])
    assert session.run(["sum"], FEED, run_options) == [7]
    assert session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning") == "0"
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1
    run_options.terminate = True
    with pytest.raises(errors_of(ort).Fail, match="terminate"):
        session.run(None, FEED, run_options)


def test_threads_and_fast_math_reach_the_model():
    options = ours.SessionOptions()
    options.intra_op_num_threads = 3
    options.add_session_config_entry("mlas.enable_gemm_fastmath_arm64_bfloat16", "1")
    used = ours.InferenceSession(MODEL, options)._sess.model._options
    assert (used.threads, used.fast_math, used.target) == (3, True, ("neon",))


@pytest.mark.parametrize(
    ("attempt", "name"),
    [
        (lambda: ours.SessionOptions().register_custom_ops_library("ops.so"), "register_custom_ops_library"),
        (lambda: ours.SessionOptions().add_initializer("w", None), "add_initializer"),
        (lambda: ours.SessionOptions().add_session_config_entry("session.load_model_format", "ORT"), "model_format"),
        (lambda: ours.RunOptions().add_run_config_entry("some.key", "1"), "some.key"),
        (lambda: ours.InferenceSession(MODEL, ours.SessionOptions(optimized_model_filepath="a")), "model_filepath"),
        (lambda: ours.InferenceSession(MODEL, providers=[(CPU, {"novel": 1})]), "novel"),
        (lambda: ours.InferenceSession(MODEL, read_config_from_model=True), "read_config_from_model"),
        (lambda: ours.InferenceSession(MODEL.replace(b"Mul", b"Mull"[1:])), "ull"),
        (lambda: ours.set_seed(1), "set_seed"),
    ],
)
def test_what_acl_lacks_is_refused_by_name(attempt, name):
    with pytest.raises(Lacking, match=name):
        attempt()


def test_a_free_size_is_fixed_by_name(ort):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("n", 3)
    session = ort.InferenceSession(MODEL, options)
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [3, 2]
    with pytest.raises(errors_of(ort).InvalidArgument):
        session.run(None, FEED | {"x": X[:2]})


def test_a_missing_provider_is_passed_over_with_a_warning(ort):
    with pytest.warns(UserWarning, match="QNNExecutionProvider"):
        session = ort.InferenceSession(MODEL, providers=["QNNExecutionProvider"])
    assert (session.get_providers(), session.get_provider_options()) == ([CPU], {CPU: {}})
    assert CPU in ort.get_available_providers()


@pytest.mark.cl
def test_providers_choose_the_target(monkeypatch):
    def targets():
        assert session.run(["sum"], FEED) == [7]
        return {step.target for step in session._sess.model.steps}

    session = ours.InferenceSession(MODEL, providers=["OpenCLExecutionProvider"], provider_options=[{"device_id": 0}])
    assert session.get_providers() == ["OpenCLExecutionProvider", CPU]
    assert "cl" in targets()
    session.set_providers([CPU])
    assert targets() == {"neon"}
    monkeypatch.setattr(ours.providers, "gpu_targets", lambda: ("cl",))
    with warnings.catch_warnings(action="error"):
        session.set_providers([("CUDAExecutionProvider", {"cudnn_conv_algo_search": "DEFAULT"})])
    assert "cl" in targets()
    assert (ours.get_device(), ours.get_available_providers()) == ("GPU", ["OpenCLExecutionProvider", CPU])


def test_bound_buffers_are_read_and_written_in_each_run(ort, session):
    x, scaled, total = X.copy(), np.zeros_like(X), ort.OrtValue.ortvalue_from_shape_and_type([], np.float32)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_cpu_input("shape", FEED["shape"])
    extra = ort.OrtValue.ortvalue_from_numpy(np.float32([1, 2]))
    binding.bind_ortvalue_input("extra", extra)
    binding.bind_output("reshaped")
    binding.bind_output("scaled", "cpu", 0, onnx.TensorProto.FLOAT, scaled.shape, scaled.ctypes.data)
    binding.bind_ortvalue_output("sum", total)
    for step in range(2):
        x += 1
        extra.update_inplace(np.float32([step, 5]))
        session.run_with_iobinding(binding)
        assert (scaled.tolist(), total.numpy()) == ((x * [1, 10]).tolist(), step + 5)
        np.testing.assert_array_equal(binding.copy_outputs_to_cpu()[0], x.reshape(2, 3))
    assert [each.shape() for each in binding.get_outputs()] == [[2, 3], [3, 2], []]


def test_a_wrong_binding_is_a_runtime_error(ort, session):
    binding = session.io_binding()
    for name, array in FEED.items():
        binding.bind_cpu_input(name, array)
    with pytest.raises(RuntimeError, match="nothing"):
        binding.bind_cpu_input("nothing", X)
    with pytest.raises(RuntimeError, match="output"):
        session.run_with_iobinding(binding)
    binding.bind_ortvalue_output("scaled", ort.OrtValue.ortvalue_from_numpy(X[:1].copy()))
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)
    with pytest.raises(RuntimeError):
        ort.OrtValue.ortvalue_from_numpy(X, "cuda")


def test_values_describe_and_share_their_arrays(ort, session):
    value = ort.OrtValue.ortvalue_from_numpy(X)
    assert (value.shape(), value.data_type(), value.element_type()) == ([3, 2], "tensor(float)", 1)
    assert (value.device_name(), value.data_ptr(), value.is_tensor()) == ("cpu", X.ctypes.data, True)
    feed = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in FEED.items()}
    assert session.run_with_ort_values(["sum"], feed)[0].numpy() == 7


def test_an_asynchronous_run_calls_back():
    session, answers = ours.InferenceSession(MODEL), queue.Queue()
    for names, expected in [(["sum"], ([7], "mine", False)), (["nothing"], ([], "mine", True))]:
        session.run_async(names, FEED, lambda *answer: answers.put(answer), "mine")
        outputs, user_data, error = answers.get(timeout=60)
        assert (outputs, user_data, bool(error)) == expected


def test_a_program_may_fill_in_a_shape_that_it_was_given(session):
    shape = session.get_inputs()[0].shape
    shape[0] = 1
    assert session.get_inputs()[0].shape == ["n", 2]
    assert len({*session.get_inputs(), *session.get_outputs()}) == 6


def test_an_index_beyond_its_table_is_an_invalid_argument(ort):
    session = ort.InferenceSession(compiled("g (float[2] x, int64[1] at) => (float[1] y) { y = Gather(x, at) }"))
    with pytest.raises(errors_of(ort).InvalidArgument):
        session.run(None, {"x": X[0], "at": np.array([2])})


def test_the_outputs_of_a_compiled_file_keep_their_free_sizes(tmp_path):
    source = compiled("g (float[n, 2] x) => (float[n, 2] y) { y = Neg(x) }")
    acl.graph.load(source, "cpu").save(tmp_path / "net.acl")
    assert described(ours.InferenceSession(tmp_path / "net.acl")) == described(real.InferenceSession(source))
