"""Names of free sizes, and the shapes that `load` is given."""

import pickle
import threading
from pathlib import Path

import numpy as np
import pytest

from acl.core import ArgumentError, ShapeError
from acl.graph import Model, TensorSpec, load
from acl.graph.graph import Graph, Operation
from acl.graph.options import Options

WEIGHTS = np.float32([[1, 2, 3], [4, 5, 6]])


@pytest.fixture
def product(onnx_model):
    return lambda shape: onnx_model([("MatMul", "x w", "y")], {"x": shape}, "y", w=WEIGHTS)


def test_inputs_give_the_names_of_free_sizes(product):
    [spec] = load(product(["batch", None, 2]), "reference").inputs
    assert (spec.shape, spec.size_names) == ((None, None, 2), ("batch", None, None))
    assert load(product([1, 2]), "reference").inputs[0].size_names == ()


def test_shapes_fixes_free_sizes_and_plans_at_once(product):
    model = load(product(["batch", "length", 2]), "reference", shapes={"x": (3, 5, 2)})
    assert (model.inputs[0].shape, model.inputs[0].size_names, model.outputs[0].shape) == ((3, 5, 2), (), (3, 5, 3))
    assert [step.multiply_adds for step in model.steps] == [90]
    with pytest.raises(ShapeError, match=r"takes shape \(3, 5, 2\)"):
        model.run(np.ones((3, 4, 2)))


@pytest.mark.parametrize("batch", [4, None])
def test_shapes_overrides_a_fixed_batch_and_survives_a_pickle(product, batch):
    model, x = load(product([1, 2]), "reference", shapes={"x": [batch, 2]}), np.arange(8.0).reshape(4, 2)
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each.inputs[0].shape == (batch, 2)
        np.testing.assert_array_equal(each.run(x)[0], x @ WEIGHTS)


def test_a_stored_pickle_with_shapes_still_loads():
    """Never write the stored file again."""
    model = pickle.loads(Path(__file__).with_name("format_1_resized.pickle").read_bytes())
    assert model.run(np.eye(2))[0].tolist() == WEIGHTS.tolist()


@pytest.mark.parametrize(
    ("shapes", "error", "message"),
    [
        ({"z": (1, 2)}, ArgumentError, r"names \['z'\], but the model's inputs are \['x'\]"),
        ([(1, 2)], ArgumentError, "a dict of shapes"),
        ({"x": "1x2"}, ArgumentError, "must list integers"),
        ({"x": 4}, ArgumentError, "must list integers"),
        ({"x": (-1, 2)}, ShapeError, "None leaves one free"),
        ({"x": (2,)}, ShapeError, "must have 2 axes"),
        ({"x": (1, 5)}, ShapeError, r"input 'x' of shape \(1, 5\): node 'y'"),
    ],
)
def test_bad_shapes(product, shapes, error, message):
    with pytest.raises(error, match=message):
        load(product([1, 2]), "reference", shapes=shapes)


def test_planning_one_model_holds_up_no_other(product):
    entered, released = threading.Event(), threading.Event()

    def wait(builder, inputs):
        entered.set()
        assert released.wait(60)
        return inputs

    x, y = (TensorSpec(name, (None,), np.dtype(np.float32)) for name in "xy")
    slow = Model(
        Graph("slow", (x,), (y,), {}, (Operation("wait", "Wait", ("x",), ("y",), wait),)), Options(target="reference")
    )
    thread = threading.Thread(target=slow.run, args=[np.ones(3)])
    thread.start()
    assert entered.wait(60)
    assert load(product(["n", 2]), "reference").run(np.eye(2))[0].tolist() == WEIGHTS.tolist()
    assert thread.is_alive()
    released.set()
    thread.join()
