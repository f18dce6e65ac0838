"""One plan with free sizes gives what a fresh load with fixed sizes gives, and that is what ONNX Runtime gives."""

import itertools

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import acl.graph
from acl.core import AclError, ShapeError
from acl.graph.planning.planner import Planner

from .cases import FAMILIES, Chance, Fed, build

pytestmark = pytest.mark.parametrize("target", ["reference", "neon"])


@pytest.fixture
def plans(monkeypatch):
    """The planner of each plan that is made."""
    made, plan = [], Planner._plan
    monkeypatch.setattr(Planner, "_plan", lambda planner, *rest: made.append(planner) or plan(planner, *rest))
    return lambda model: made.count(model._planner)


class Writer:
    """Makes a graph node by node. `x` is (a, 4, b, c) and `y` is (a, 4, b, d), where all four letters are free."""

    def __init__(self, seed):
        self.chance, self.nodes, self.stored = Chance(seed), [], []

    def __call__(self, kind, *inputs, outputs=1, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        results = [f"{kind}{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(kind, names, results, results[0], **attributes))
        return results[0] if outputs == 1 else results

    def constant(self, data):
        self.stored.append(numpy_helper.from_array(np.asarray(data), f"stored{len(self.stored)}"))
        return self.stored[-1].name

    def size(self, x, axis):
        return self("Gather", self("Shape", x), [axis])

    def model(self, *outputs, channels=4):
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["a", channels, "b", last])
            for name, last in (("x", "c"), ("y", "d"))
        ]
        results = map(helper.make_empty_tensor_value_info, outputs)
        graph = helper.make_graph(self.nodes, "random", inputs, list(results), self.stored)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9).SerializeToString()


def convolution(w, x):
    groups, kernel = w.chance.choice([1, 4]), w.chance.choice([1, 3])
    padding = w.chance.choice([{"auto_pad": "SAME_UPPER"}, {"pads": [kernel // 2] * 4}])
    weights = w.chance.reals(4, 4 // groups, kernel, kernel) / kernel / 2
    return w("Relu", w("Conv", x, weights, group=groups, strides=[w.chance.randint(1, min(2, kernel))] * 2, **padding))


def attention(w, x):
    scores = w("Softmax", w("MatMul", x, w("Transpose", x, perm=[0, 1, 3, 2])))
    return w("MatMul", w("Trilu", scores, upper=0), x)


def tokens(w, x):
    rows = w("Transpose", w("Reshape", x, w("Concat", w.size(x, 0), [4, -1], axis=0)), perm=[0, 2, 1])
    mixed = w("LayerNormalization", w("MatMul", rows, w.chance.reals(4, 4)), w.chance.reals(4), epsilon=0.1)
    return w("Reshape", w("Transpose", mixed, perm=[0, 2, 1]), w("Shape", x))


def positions(w, x):
    count = w("Squeeze", w.size(x, 3))
    ramp = w("Cast", w("Range", np.int64(0), count, np.int64(1)), to=TensorProto.FLOAT)
    return w("Add", x, w("Div", w("Sin", ramp), w("Cast", w("Add", count, np.int64(1)), to=TensorProto.FLOAT)))


def stored_positions(w, x):
    return w("Add", x, w("Slice", w.chance.reals(256), [0], w.size(x, 3)))


def padded_to_multiple(w, x):
    width = w("Cast", w.size(x, 3), to=TensorProto.FLOAT)
    missing = w("Sub", w("Mul", w("Ceil", w("Div", width, np.float32(3))), np.float32(3)), width)
    pads = w("Concat", [0] * 7, w("Cast", w("Clip", missing, np.float32(0)), to=TensorProto.INT64), axis=0)
    return w("Pad", x, pads)


def positive_columns(w, x):
    kept = w("NonZero", w("Greater", w("Gather", w("Reshape", x, [-1]), columns(w, x)), np.float32(0.01)))
    return w("Gather", x, w("Reshape", kept, [-1]), axis=3)


def columns(w, x):
    return w("Range", np.int64(0), w("Squeeze", w.size(x, 3)), np.int64(1))


STEPS = [
    convolution,
    attention,
    tokens,
    positions,
    stored_positions,
    padded_to_multiple,
    positive_columns,
    lambda w, x: w("Transpose", x, perm=[0, 1, 3, 2]),
    lambda w, x: w("Concat", x, w("Tanh", x), axis=w.chance.choice([0, 2, 3])),
    lambda w, x: w("Mul", x, w("ReduceMax", x, [w.chance.randrange(4)])),
    lambda w, x: w(
        "Slice", x, [w.chance.choice([1, -3])], [w.chance.choice([-1, 4, 2**62])], [3], [w.chance.randint(1, 2)]
    ),
    lambda w, x: w(
        "MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], pads=[1, 0, 0, 1], ceil_mode=w.chance.randint(0, 1)
    ),
    lambda w, x: w("Resize", x, "", np.float32([1, 1, 2, 1.5]), mode=w.chance.choice(["nearest", "linear"])),
    lambda w, x: w("Resize", x, "", "", w("Concat", w.size(x, 0), [4], w.size("y", 3), [3], axis=0), mode="linear"),
    lambda w, x: w("ConvTranspose", x, w.chance.reals(4, 4, 3, 2) / 4, strides=[2, 2], pads=[1, 0, 0, 0]),
    lambda w, x: w("Pad", w("Pad", x, [0, 0, 1, 1, 0, 0, 0, 0], mode="edge"), [0, 0, 1, 0, 0, 0, 0, 1], mode="reflect"),
    lambda w, x: w("TopK", x, w("Div", w("Add", w.size(x, 3), [1]), [2]), outputs=2)[0],
]


def random_model(seed):
    w = Writer(seed)
    x = w("Concat", "x", "y", axis=3) if seed % 2 else w("Add", "x", "y")
    for step in [STEPS[seed % len(STEPS)], *w.chance.sample(STEPS, 2)]:
        x = step(w, x)
    return w.model(x, w("Shape", x))


def outcome(run):
    try:
        return run()
    except AclError:
        return None


def assert_as_if_fixed(model, source, feeds, target, tolerance=0.0):
    """Returns the outputs, or None where both refuse the shapes."""
    shapes = {name: array.shape for name, array in feeds.items()}
    results = outcome(lambda: model.run(feeds))
    expected = outcome(lambda: acl.graph.load(source, target, threads=1, shapes=shapes).run(feeds))
    assert (results is None) == (expected is None), shapes
    for result, wanted in zip(results or (), expected or (), strict=True):
        atol = tolerance * np.nanmax(np.abs(wanted), initial=0) if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(result, wanted, rtol=0, atol=atol, strict=True, err_msg=str(shapes))
    return results


def image_feeds(chance, a, b, c, d, channels=4):
    return {"x": chance.reals(a, channels, b, c), "y": chance.reals(a, channels, b, d)}


@pytest.mark.parametrize("seed", range(2 * len(STEPS)))
def test_random_graphs(seed, target, plans):
    source, chance = random_model(seed), Chance(seed)
    model, peer = acl.graph.load(source, target, threads=1), onnxruntime.InferenceSession(source)
    # Equal sizes come first in some runs, and sizes that differ in others. Then each crosses the guards at 0, 1 and 2.
    opening = [(4, 4, 4, 4), (2, 7, 9, 9), (3, 6, 8, 8)][:: -1 if seed % 3 else 1]
    around = [(a, b, c, c) for a, b, c in itertools.product((0, 1, 2, 3), (0, 1, 2, 5), (0, 1, 2, 3, 4, 6))]
    for sizes in [*opening, (2, 7, 9, 1), (2, 7, 1, 9), (2, 7, 9, 5), *chance.sample(around, 8)]:
        feeds = image_feeds(chance, *sizes)
        # A size that happens to be fixed can change a layout, and so the order of a sum.
        results = assert_as_if_fixed(model, source, feeds, target, 1e-6)
        if sizes in opening and results is not None and results[0].size:
            for result, wanted in zip(results, peer.run(None, feeds)):
                np.testing.assert_allclose(result, wanted, atol=1e-4 * np.abs(wanted).max(), strict=True)
    assert plans(model) > 1


@pytest.mark.parametrize("step", STEPS, ids=range(len(STEPS)))
def test_one_plan_serves_all_plain_sizes(step, target, plans):
    w = Writer(0)
    source = w.model(step(w, w("Concat", "x", "y", axis=3)))
    model, planned = acl.graph.load(source, target, threads=1), 0
    for sizes in [(4, 8, 4, 4), (2, 7, 9, 5), (3, 12, 8, 8), (5, 5, 5, 12), (2, 16, 13, 3)]:
        assert assert_as_if_fixed(model, source, image_feeds(w.chance, *sizes), target, 1e-6) is not None
        planned = planned or plans(model)
        assert plans(model) == planned, sizes


def test_each_side_of_the_choice_of_a_convolution_gives_the_same_bits(target, plans):
    w = Writer(0)
    source = w.model(w("Conv", "x", w.chance.reals(32, 32, 3, 3), pads=[1] * 4), channels=32)
    model, kernels = acl.graph.load(source, target, threads=1), set()
    for side in [*range(2, 16), 2, 7]:
        assert_as_if_fixed(model, source, image_feeds(w.chance, 1, side, side, 1, channels=32), target)
        kernels.update(step.kernel.split("/")[0] for step in model.steps if step.op == "Conv2D")
    assert kernels == ({"indirect_gemm", "winograd_f23", "winograd_f43"} if target == "neon" else {"numpy"})
    assert plans(model) == len(kernels)


@pytest.mark.parametrize("family", FAMILIES)
def test_single_operators(family, target):
    for seed in range(4):
        chance = Chance(seed)
        proto, feeds = FAMILIES[family](chance)
        source = proto.SerializeToString()
        model = acl.graph.load(source, target, threads=1, shapes={name: [None] * x.ndim for name, x in feeds.items()})
        assert model.run(feeds)
        for _ in range(4):
            sizes = {size: size + chance.choice([0, 0, 0, -1, 1, 3]) for x in feeds.values() for size in x.shape}
            resized = {name: np.resize(x, [abs(sizes[size]) for size in x.shape]) for name, x in feeds.items()}
            assert_as_if_fixed(model, source, resized, target)


def test_sizes_that_contradict_each_other_name_the_inputs(target):
    w = Writer(0)
    model = acl.graph.load(w.model(w("Add", "x", "y")), target)
    model.run(image_feeds(w.chance, 2, 3, 5, 5))
    with pytest.raises(ShapeError, match=r"node 'Add0_0'.*'x' has a = 2, b = 3, c = 5; 'y' has a = 2, b = 3, d = 6"):
        model.run(image_feeds(w.chance, 2, 3, 5, 6))


def test_sizes_that_are_fed_need_no_new_plan(target, plans):
    x = Chance(0).reals(3, 20)
    proto, _ = build("TopK", 13, [Chance(0).fed(3, 20), Fed(np.int64([4]))], outputs=2)
    model = acl.graph.load(proto.SerializeToString(), target)
    for count in (4, 9, 3, 20, 2):
        np.testing.assert_array_equal(model.run([x, np.int64([count])])[0], -np.sort(-x)[:, :count])
    assert plans(model) == 2  # the attempt at loading, which lacked the count, and one plan
