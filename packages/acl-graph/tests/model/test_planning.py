"""When a model is planned again, and how a run is cut where a computed value decides what follows."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto

from acl.core import ArgumentError, ModelError, ShapeError, ops
from acl.graph import Model, TensorSpec, inspection, load
from acl.graph.graph import Graph, Operation, known
from acl.graph.options import Options
from acl.graph.planning import planner

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def assert_as_peer(model, source, **inputs):
    expected = onnxruntime.InferenceSession(source).run(None, inputs)
    for output, wanted in zip(model.run(inputs), expected, strict=True):
        assert (output.shape, output.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(output, wanted, atol=1e-4)


def compilations(backend, op):
    return sum(any(isinstance(node.op, op) for node in program.nodes) for program, _ in backend.compiled)


@pytest.fixture
def convolution(onnx_model):
    return lambda shape: onnx_model([("Conv", "x w", "y")], {"x": shape}, "y", w=normal(64, 16, 3, 3))


def test_a_static_model_is_compiled_at_load_and_never_again(convolution, install):
    backend = install("neon")
    model = load(convolution([1, 16, 4, 4]), threads=3, winograd=False)
    assert {step.target for step in model.steps} == {"neon"}
    model.run(normal(1, 16, 4, 4))
    model.run({"x": normal(1, 16, 4, 4)})
    [(_, options)] = backend.compiled
    assert (options.threads, options.winograd) == (3, False)


def test_each_shape_is_planned_once_and_the_plans_share_weights(convolution, install):
    backend, source = install("neon"), convolution(["n", 16, "h", 4])
    model = load(source)
    assert (model.steps, model.inputs[0].shape) == ([], (None, 16, None, 4))
    for batch, height in [(1, 4), (2, 5), (1, 4), (2, 5)]:
        assert_as_peer(model, source, x=normal(batch, 16, height, 4))
        assert sum(step.multiply_adds for step in model.steps) == batch * (height - 2) * 2 * 64 * 16 * 9
    assert len(backend.compiled) == 2
    assert len({id(options.weights) for _, options in backend.compiled}) == 1
    nodes = [node for program, _ in backend.compiled for node in program.nodes if isinstance(node.op, ops.Conv2D)]
    assert nodes[0].inputs[1].constant.key == nodes[1].inputs[1].constant.key


def test_the_plans_used_longest_ago_are_closed(onnx_model, install):
    backend = install("neon")
    model = load(onnx_model([("Relu", "x", "y")], {"x": ["n"]}, "y"))
    for size in range(2, 42):
        model.run(normal(1))
        model.run(normal(size))
    assert [program.inputs[0].shape[0] for program in backend.closed] == list(range(2, 43 - planner.MAX_PLANS))
    assert len(backend.compiled) == 41
    model.close()
    assert len(backend.closed) == 41


def test_a_size_that_does_not_fit_names_the_node_and_leaves_the_model_usable(onnx_model):
    model = load(onnx_model([("Add", "x k", "sum")], {"x": ["n"]}, "sum", k=np.float32([1, 2])), "reference")
    with pytest.raises(ShapeError, match=r"input of shape \(3,\): node 'sum'.*\(3,\) and \(2,\)"):
        model.run(normal(3))
    assert model.run([1, 1])[0].tolist() == [2, 3]


def test_an_empty_batch_gives_empty_outputs(convolution, install):
    install("neon")
    assert load(convolution(["n", 16, 4, 4])).run(normal(0, 16, 4, 4))[0].shape == (0, 64, 2, 2)


def test_an_input_that_decides_a_shape_is_part_of_the_key(onnx_model, install):
    backend = install("neon")
    source = onnx_model([("Relu", "x", "r"), ("Reshape", "r s", "y")], {"x": [12], "s": (np.int64, [2])}, "y")
    model = load(source)
    for shape in ([3, 4], [2, -1], [3, 4]):
        assert_as_peer(model, source, x=normal(12), s=np.int64(shape))
    assert len(backend.compiled) == 2


def test_weights_that_are_an_input_may_change_in_place(onnx_model, install):
    backend = install("neon")
    source = onnx_model([("Conv", "x w", "y")], {"x": [1, 2, 4, 4], "w": [3, 2, 3, 3]}, "y")
    model, weights = load(source), normal(3, 2, 3, 3)
    for _ in range(4):
        weights *= -1
        assert_as_peer(model, source, x=normal(1, 2, 4, 4), w=weights)
    assert len(backend.compiled) == 2
    assert {step.target for step in model.steps} == {"neon"}


def test_a_model_whose_only_input_is_its_key_takes_no_shortcut(onnx_model):
    source = onnx_model([("ConstantOfShape", "s", "y")], {"s": (np.int64, [2])}, "y")
    model = load(source, "reference")
    assert [model.run(np.int64(shape))[0].shape for shape in ([1, 2], [3, 4])] == [(1, 2), (3, 4)]


def test_computed_weights_plan_only_what_follows_again(onnx_model, install):
    backend = install("neon")
    nodes = [("Softmax", "t", "w"), ("Conv", "x w", "y")]
    source = onnx_model(nodes, {"x": [1, 2, 4, 4], "t": [3, 2, 3, 3]}, "y")
    model = load(source)
    for _ in range(3):
        assert_as_peer(model, source, x=normal(1, 2, 4, 4), t=normal(3, 2, 3, 3))
    assert (compilations(backend, ops.Softmax), compilations(backend, ops.Conv2D)) == (1, 3)
    assert {step.target for step in model.steps} == {"neon"}


@pytest.fixture
def detector(onnx_model):
    """Scores boxes, sifts them, and runs a layer on those that are left. `side` does not depend on the sifting."""
    nodes = [
        ("Sigmoid", "logits", "scores"),
        ("NonMaxSuppression", "boxes scores most overlap least", "kept"),
        ("Gather", "kept two", "rows", {"axis": 1}),
        ("Gather", "boxes rows", "chosen", {"axis": 1}),
        ("MatMul", "chosen w", "refined"),
        ("Softmax", "logits", "side"),
    ]
    constants = {"most": [9], "overlap": np.float32([0.5]), "least": np.float32([0.5]), "two": 2, "w": normal(4, 3)}
    outputs = {"refined": None, "kept": TensorProto.INT64, "side": None}
    return onnx_model(nodes, {"boxes": [1, 4, 4], "logits": [1, 1, 4]}, outputs, **constants)


BOXES = np.float32([[[0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3], [4, 4, 5, 5]]])


def test_suppression_runs_on_the_host_between_compiled_stages(detector, install):
    backend = install("neon", without=[ops.Gather, ops.NonMaxSuppression])
    model = load(detector)
    for logits in ([1, 2, 3, -1], [4, 2, -3, 1], [-1, -1, -1, -1], [1, 2, 3, 4], [-1, -1, 2, 1]):
        assert_as_peer(model, detector, boxes=BOXES, logits=np.float32([[logits]]))
    targets = {step.name: step.target for step in model.steps}
    assert [targets[name] for name in ("scores", "side", "kept", "refined")] == ["neon", "neon", "host", "neon"]
    assert compilations(backend, ops.Softmax) == 1
    assert compilations(backend, ops.Dense | ops.MatMul) == 2  # for two boxes and for three, whichever they are


def test_profile_and_tensors_cover_all_stages(detector, install):
    install("neon", without=[ops.Gather])
    model, inputs = load(detector), [BOXES, np.float32([[[1, 2, 3, -1]]])]
    profile = inspection.profile(model, inputs)
    assert [step for step, _ in profile] == model.steps
    assert "NonMaxSuppression" in [step.op for step, seconds in profile if seconds > 0]
    tensors = inspection.tensors(model, inputs)
    np.testing.assert_allclose(tensors["scores"][1], 1 / (1 + np.exp(-inputs[1])), atol=1e-6)
    np.testing.assert_array_equal(tensors["chosen"][1], BOXES[:, [2, 1]])
    assert inspection.describe(model) == "neon (neon)"


def graph_of(*operations):
    spec = TensorSpec("x", (3,), np.dtype(np.float32))
    return Graph("test", (spec,), (TensorSpec("y", None, spec.dtype),), {}, operations)


def test_a_lowering_may_need_a_value_that_it_has_just_made():
    def take_largest_first(builder, inputs):
        index = int(known(builder.add(ops.ArgMax(0), inputs[0])))
        return [builder.add(ops.Slice((range(index, 3),)), inputs[0])]

    model = Model(graph_of(Operation("tail", "Tail", ("x",), ("y",), take_largest_first)), Options(target="reference"))
    assert [model.run(x)[0].tolist() for x in ([1, 5, 2], [9, 5, 2])] == [[5, 2], [9, 5, 2]]


def same(builder, inputs):
    return inputs


@pytest.mark.parametrize(
    ("operations", "message"),
    [
        ([("a", "y", same), ("y", "a", same)], "'a' is read before"),
        ([("x", "y", same), ("x", "y", same)], "'y' is written twice"),
        ([("x", "z", same)], "'y' is read before"),
        ([("x", "y", lambda builder, inputs: [])], "0 output"),
        ([("x", "y", lambda builder, inputs: inputs[1])], r"node 'n\\x1b' \(Kind\) is malformed"),
    ],
)
def test_an_inconsistent_graph_is_a_model_error(operations, message):
    graph = graph_of(*(Operation("n\x1b", "Kind", (read,), (written,), lower) for read, written, lower in operations))
    with pytest.raises(ModelError, match=message):
        Model(graph, Options(target="reference"))


def test_the_first_frame_plans_for_any_count_of_objects(detector, monkeypatch):
    model = load(detector, "reference")
    model.run([BOXES, np.float32([[[1, 2, 3, 4]]])])
    monkeypatch.delattr(type(model._planner), "_plan")
    for logits in ([-1, -1, -1, -1], [-1, -1, -1, 1], [-1, -1, 2, 1]):
        assert_as_peer(model, detector, boxes=BOXES, logits=np.float32([[logits]]))


def test_a_repeated_run_still_sees_what_changes(onnx_model):
    source = onnx_model([("Reshape", "x s", "y")], {"x": ["n"], "s": (np.int64, [2])}, "y")
    model, shape = load(source, "reference"), np.int64([0, 0])
    for x, shape[:] in [(normal(6), (2, 3)), (normal(6), (3, 2)), (normal(8), (4, 2)), (normal(16)[::2], (4, 2))]:
        for inputs in [{"s": shape, "x": x}, [x, shape]] * 2:
            np.testing.assert_array_equal(model.run(inputs)[0], x.reshape(shape))
    with pytest.raises(ArgumentError):
        model.run({"x": normal(8), "s": shape, "other": shape})
