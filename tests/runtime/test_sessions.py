"""A session gives what feeding outputs back by hand gives, and what ONNX Runtime gives."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper

import acl.graph
from acl.core import ArgumentError, DataType, DataTypeError, QuantizationInfo, ShapeError, StateError
from acl.core.gpu.driver.storage import GpuStorage
from acl.graph import frontend as nn
from acl.graph.planning.planner import Planner
from acl.graph.sessions.growth import Growth


def parsed(text, **shapes):
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 18]>' + text)
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        model.graph.initializer.append(numpy_helper.from_array(random.standard_normal(shape, np.float32) / 3, name))
    return model.SerializeToString()


DECODER = parsed(
    """
    decoder (float[batch, 2, past, 4] past_key, int64[batch, new] tokens, float[batch, 2, past, 4] past_value)
        => (float[batch, 2, total, 4] key, float[batch, 2, new, 4] y, float[batch, 2, total, 4] value)
    <int64[4] heads = {0, 0, 6, 4}>
    {
        x = Gather(table, tokens)
        projected = MatMul(x, weights)
        split = Reshape(projected, heads)
        by_head = Transpose<perm = [0, 2, 1, 3]>(split)
        query, new_key, new_value = Split<axis = 1, num_outputs = 3>(by_head)
        key = Concat<axis = 2>(past_key, new_key)
        value = Concat<axis = 2>(past_value, new_value)
        turned = Transpose<perm = [0, 1, 3, 2]>(key)
        scores = MatMul(query, turned)
        shares = Softmax(scores)
        y = MatMul(shares, value)
    }
    """,
    table=(20, 8),
    weights=(8, 24),
)
CACHE = {"key": "past_key", "value": "past_value"}
RECURRENT = """
    recurrent (float[batch, 3] x, float[%s, 3] state) => (float[batch, 3] y, float[%s, 3] next)
    {
        mixed = MatMul(state, weights)
        y = Add(mixed, x)
        next = Tanh(y)
    }
"""


def recurrent(batch="batch"):
    return parsed(RECURRENT % (batch, batch), weights=(3, 3))


def appending(body, outputs="float[2, total] next, float[2, other] y"):
    return parsed(f"appending (float[2, 1] x, float[2, past] state) => ({outputs}) {{ {body} }}")


def tokens(counts, batch=1):
    random = np.random.default_rng(1)
    return [{"tokens": random.integers(0, 20, (batch, count))} for count in counts]


def empty_cache(batch=1):
    return dict.fromkeys(CACHE.values(), np.zeros((batch, 2, 0, 4), np.float32))


def columns(count, shape=(2, 1)):
    return [{"x": x} for x in np.random.default_rng(2).standard_normal((count, *shape), np.float32)]


def assert_as_by_hand(content, target, carry, feeds, start, initial=None, tolerance=1e-5, **options):
    """All results are compared at the end, so that none may change once it was returned."""
    model, peer = acl.graph.load(content, target, **options), onnxruntime.InferenceSession(content)
    session, names = model.session(carry, initial), [spec.name for spec in model.outputs]
    results = [(session.run(feed), session.state) for feed in feeds]
    for run in model.run, lambda feed: peer.run(None, feed):
        state = start
        for feed, (outputs, kept) in zip(feeds, results):
            expected = dict(zip(names, run(feed | state)))
            state = {name: expected.pop(output) for output, name in carry.items()}
            pairs = [*zip(outputs, expected.values(), strict=True), *((kept[name], state[name]) for name in state)]
            for got, wanted in pairs:
                assert type(got) is np.ndarray
                np.testing.assert_allclose(got, wanted, atol=tolerance, strict=True)
    return session


@pytest.mark.parametrize("target", ["reference", "neon"])
@pytest.mark.parametrize("batch", [1, 3])
def test_a_cache_grows_from_nothing(target, batch):
    assert_as_by_hand(DECODER, target, CACHE, tokens([1, 1, 1, 1, 4, 1, 9], batch), empty_cache(batch))


def test_a_cache_in_half_precision():
    assert_as_by_hand(DECODER, "neon", CACHE, tokens([3, 1, 1]), empty_cache(), tolerance=5e-3, precision="f16")


@pytest.mark.parametrize(("target", "batch"), [("reference", 2), ("neon", 2), ("neon", "batch")])
def test_recurrent_state_starts_as_zeros(target, batch):
    start = {"state": np.zeros((2, 3), np.float32)}
    assert_as_by_hand(recurrent(batch), target, {"next": "state"}, columns(3, (2, 3)), start)


@pytest.mark.parametrize(
    "body",
    [
        "next = Concat<axis = 1>(x, state) y = Neg(next)",
        "next = Concat<axis = 1>(state, x) y = Identity(next)",
        "other = Neg(x) y = Concat<axis = 1>(state, other) next = Concat<axis = 1>(state, x)",
        "next = Concat<axis = 1>(state, x) y = Concat<axis = 1>(next, state)",
        "y = Concat<axis = 1>(state, x) next = Neg(y)",
        "joined = Concat<axis = 1>(state, x) next = Tanh(joined) y = Neg(state)",
        "next = Identity(state) y = Concat<axis = 1>(state, x)",
    ],
)
def test_only_what_is_appended_to_shares_memory(body):
    start = {"state": np.float32([[1, 2], [3, 4]])}
    assert_as_by_hand(appending(body), "neon", {"next": "state"}, columns(6), start, start)


def test_a_result_never_shares_the_room_of_a_cache():
    content = parsed(
        """
        both (float[2] x, float[past] state) => (float[a] y, float[b] next)
        { other = Neg(x) y = Concat<axis = 0>(state, other) next = Concat<axis = 0>(state, x) }
        """
    )
    assert_as_by_hand(content, "neon", {"next": "state"}, columns(6, (2,)), {"state": np.float32([])})


@pytest.mark.parametrize("batch", [1, 3])
def test_a_cache_grows_in_place_with_one_plan(batch, monkeypatch):
    plans, plan = [], Planner._plan
    monkeypatch.setattr(Planner, "_plan", lambda *arguments: plans.append(1) or plan(*arguments))
    model = acl.graph.load(DECODER, "neon")
    for session in model.session(CACHE), model.session(CACHE):
        addresses = []
        for feed in tokens([1] * 64, batch):
            session.run(feed)
            addresses.append([state.data.ctypes.data for state in session._states])
        assert len(list(itertools.groupby(addresses))) <= 7
    assert len(plans) == 3


def test_8_bit_state_starts_at_its_zero_point():
    form = {"data_type": DataType.QASYMM8, "quantization": QuantizationInfo(0.5, 10)}
    stream = nn.Stream() << nn.InputLayer((1, 1, 1, 2), name="total", **form)
    step = nn.SubStream(stream) << nn.InputLayer((1, 1, 1, 2), name="step", **form)
    model = (stream << nn.EltwiseLayer(stream, step) << nn.OutputLayer()).finalize("neon")
    session = model.session({model.outputs[0].name: "total"})
    for _ in range(3):
        assert session.run(np.uint8([[[[11, 9]]]])) == []
    assert session.state["total"].ravel().tolist() == [13, 7]


def test_state_stays_on_a_gpu(gpu):
    content = appending("next = Concat<axis = 1>(state, x) y = Neg(next)")
    session = assert_as_by_hand(content, gpu, {"next": "state"}, columns(4), {"state": np.zeros((2, 0), np.float32)})
    assert type(session._states[0].data.storage) is GpuStorage


@pytest.mark.slow
def test_a_decoder_on_a_gpu(gpu):
    assert_as_by_hand(DECODER, gpu, CACHE, tokens([2, 2, 3]), empty_cache())


def test_sessions_are_independent_and_can_branch():
    model, feeds = acl.graph.load(DECODER, "neon"), tokens([2, *[1] * 20])
    trunk = model.session(CACHE)
    trunk.run(feeds[0])
    state = trunk.state
    branches = [model.session(CACHE, state) for _ in range(3)]
    state["past_key"][...] = 9

    def finish(session):
        return [session.run(feed)[0] for feed in feeds[1:]]

    expected = finish(trunk)
    with ThreadPoolExecutor(3) as pool:
        for results in pool.map(finish, branches):
            np.testing.assert_array_equal(results, expected)
    branches[0].reset()
    np.testing.assert_array_equal(finish(branches[0]), expected)


def test_reset_forgets_the_batch():
    session = acl.graph.load(DECODER, "neon").session(CACHE)
    assert ([s.name for s in session.inputs], [s.name for s in session.outputs]) == (["tokens"], ["y"])
    for batch in 2, 3:
        assert session.state == {}
        session.run(np.ones((batch, 5), np.int64))
        assert session.state["past_key"].shape == (batch, 2, 5, 4)
        session.reset()


def test_a_failed_or_interrupted_run_leaves_the_state(monkeypatch):
    model, feeds = acl.graph.load(DECODER, "neon"), tokens([3, 1, 1])
    session, undisturbed = model.session(CACHE), model.session(CACHE)
    execute = Growth.execute

    def interrupted(*arguments):
        execute(*arguments)
        raise KeyboardInterrupt

    for feed in feeds:
        with pytest.raises(ArgumentError):
            session.run([[99]])
        with monkeypatch.context() as patch:
            patch.setattr(Growth, "execute", interrupted)
            with pytest.raises(KeyboardInterrupt):
                session.run([[7, 8]])
        np.testing.assert_array_equal(session.run(feed), undisturbed.run(feed))
    with pytest.raises(ShapeError, match=r"\(1, 2, 5, 4\)"):
        session.run([[1], [2]])
    np.testing.assert_equal(session.state, undisturbed.state)


@pytest.mark.parametrize(
    ("carry", "initial", "error", "message"),
    [
        (["key"], None, ArgumentError, "carry must be a dict"),
        ({"past_key": "key"}, None, ArgumentError, "there is no output 'past_key'"),
        ({"key": "past"}, None, ArgumentError, "there is no input 'past'"),
        ({"key": "past_key", "value": "past_key"}, None, ArgumentError, "another output"),
        ({"key": "tokens"}, None, DataTypeError, "float32 and int64"),
        (CACHE, [], ArgumentError, "initial must be a dict"),
        (CACHE, {"tokens": [[1]]}, ArgumentError, "there is no carried input 'tokens'"),
        (CACHE, {"past_key": np.zeros((1, 3, 0, 4))}, ShapeError, "'past_key' takes shape"),
        (CACHE, {"past_key": np.zeros((1, 2, 0, 4), int)}, DataTypeError, "'past_key' takes float32"),
    ],
)
def test_bad_arguments(carry, initial, error, message):
    with pytest.raises(error, match=message):
        acl.graph.load(DECODER, "neon").session(carry, initial)


def test_bad_runs():
    model = acl.graph.load(DECODER, "neon")
    session = model.session(CACHE)
    with pytest.raises(ArgumentError, match="carries state 'past_key'"):
        session.run({"tokens": [[1]], **empty_cache()})
    session.run([[1]])
    model.close()
    for call in lambda: session.run([[1]]), lambda: model.session(CACHE):
        with pytest.raises(StateError):
            call()


@pytest.mark.parametrize("batch", ["?", "another"])
def test_a_batch_that_cannot_be_told_needs_an_initial_value(batch):
    model = acl.graph.load(recurrent(batch), "neon")
    for rows in 1, 2:
        with pytest.raises(ShapeError, match="`initial`"):
            model.session({"next": "state"}).run(np.ones((rows, 3)))
    assert model.session({"next": "state"}, {"state": np.ones((2, 3))}).run(np.ones((2, 3)))[0].shape == (2, 3)


def test_an_output_that_does_not_fit_its_input():
    content = appending("next = Concat<axis = 0>(state, state) y = Neg(x)", "float[?, ?] next, float[2, 1] y")
    session = acl.graph.load(content, "neon").session({"next": "state"}, {"state": np.ones((2, 3))})
    with pytest.raises(ShapeError, match=r"takes shape \(2, any\), but its output has \(4, 3\)"):
        session.run(np.ones((2, 1)))
    with pytest.raises(ShapeError, match="cannot be carried"):
        acl.graph.load(parsed("g (float[2] x) => (float[4] y) { y = Concat<axis = 0>(x, x) }")).session({"y": "x"})
