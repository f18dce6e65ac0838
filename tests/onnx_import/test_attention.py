"""Attention as files spell it out, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import acl.graph
from acl.graph import inspection

from .test_free_sizes import Writer

LOWEST = np.finfo(np.float32).min
HEADS, DEPTH = 4, 8
WIDTH = HEADS * DEPTH


def model_of(w, *outputs):
    inputs = [
        helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", "length", WIDTH]),
        helper.make_tensor_value_info("keep", TensorProto.BOOL, ["batch", 1, "length", "length"]),
    ]
    graph = helper.make_graph(
        w.nodes, "block", inputs, list(map(helper.make_empty_tensor_value_info, outputs)), w.stored
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9).SerializeToString()


def dense(w, x, inputs=WIDTH, outputs=WIDTH):
    return w("Add", w("MatMul", x, w.chance.reals(inputs, outputs) / inputs**0.5), w.chance.reals(outputs))


def heads(w, x, count, order):
    return w("Transpose", w("Reshape", dense(w, x, outputs=count * DEPTH), [0, 0, count, DEPTH]), perm=order)


def repeated(w, x, times):
    spread = w("Expand", w("Unsqueeze", x, [2]), [1, 1, times, 1, 1])
    return w("Reshape", spread, [0, HEADS, -1, DEPTH])


def attention(w, x, scale, masking, key_heads, guard, flat):
    """Returns the result and the softmax."""
    root = np.float32(DEPTH**-0.25)
    query, key, value = (heads(w, x, count, [0, 2, 1, 3]) for count in (HEADS, key_heads, key_heads))
    if 1 < key_heads < HEADS:
        key, value = (repeated(w, each, HEADS // key_heads) for each in (key, value))
    key = w("Transpose", key, perm=[0, 1, 3, 2])
    query = w("Mul", root if scale == "both" else root * root, query) if scale in ("query", "both") else query
    key = w("Mul", key, root) if scale == "both" else key
    scores = w("MatMul", query, key)
    scores = w("Div", scores, 1 / (root * root)) if scale == "scores" else scores
    for form, number in masking:
        number = np.float32(number)
        if form == "add":
            scores = w("Add", w("Where", "keep", np.float32(0), number), scores)
        elif form == "keep":
            scores = w("Where", "keep", scores, number)
        elif form == "fill":
            scores = w("Where", w("Expand", w("Not", "keep"), [1, HEADS, 1, 1]), number, scores)
        else:
            scores = w("Add", scores, w.chance.reals(HEADS, 1, 1))
    if flat:
        length = w.size("x", 1)
        scores = w("Reshape", scores, w("Concat", [-1], length, length, axis=0))
        value = w("Reshape", value, w("Concat", [-1], length, [DEPTH], axis=0))
    weights = softmax = w("Softmax", scores, axis=-1)
    weights = w("Where", w("IsNaN", weights), np.float32(0), weights) if guard else weights
    result = w("MatMul", weights, value)
    result = w("Reshape", result, w("Concat", [-1, HEADS], w.size("x", 1), [DEPTH], axis=0)) if flat else result
    return w("Reshape", w("Transpose", result, perm=[0, 2, 1, 3]), [0, 0, WIDTH]), softmax


def feeds_of(chance, batch, length):
    keep = chance.reals(batch, 1, length, length) > -1
    keep[0, 0, -1] = False
    return {"x": chance.reals(batch, length, WIDTH), "keep": keep}


def assert_as_peer(model, source, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    for result, wanted in zip(model.run(feeds), onnxruntime.InferenceSession(source, options).run(None, feeds)):
        np.testing.assert_allclose(result, wanted, rtol=0, atol=1e-5 * np.nanmax(abs(wanted), initial=1), strict=True)


MASKINGS = [
    [],
    [("add", LOWEST)],
    [("add", -np.inf)],
    [("keep", LOWEST), ("bias", 0)],
    [("bias", 0), ("fill", -np.inf)],
    [("bias", 0), ("add", LOWEST)],
]


@pytest.mark.parametrize("target", ["reference", "neon"])
@pytest.mark.parametrize("seed", range(24))
def test_each_spelling_is_one_step(seed, target):
    w = Writer(seed)
    key_heads, flat = w.chance.choice([(4, False), (4, True), (2, False), (2, True), (1, False)])
    scale = w.chance.choice(["query", "both", "scores", None])
    source = model_of(w, attention(w, "x", scale, MASKINGS[seed % 6], key_heads, seed % 12 >= 6, flat)[0])
    model = acl.graph.load(source, target)
    for batch, length in [(2, 21), (3, 4), (1, 1)]:
        assert_as_peer(model, source, feeds_of(w.chance, batch, length))
        kinds = [step.op for step in model.steps]
        if length > 1:
            assert (kinds.count("Attention"), "Softmax" in kinds) == (1, False)
            assert target != "neon" or not {"Transpose", "Broadcast", "Slice"} & {*kinds}


@pytest.mark.parametrize("target", ["cl", "gles"])
def test_a_gpu_runs_it_whole(target):
    w = Writer(0)
    source = model_of(w, attention(w, "x", "scores", MASKINGS[1], 2, False, False)[0])
    model = acl.graph.load(source, target)
    assert_as_peer(model, source, feeds_of(w.chance, 2, 9))
    assert {step.target for step in model.steps} == {target}
    assert sum(step.kernel.startswith("attention") for step in model.steps) == 1


def test_weights_that_are_an_output_are_not_computed_twice():
    w = Writer(0)
    source = model_of(w, *attention(w, "x", "scores", MASKINGS[1], 4, False, False))
    model = acl.graph.load(source, "neon")
    assert_as_peer(model, source, feeds_of(w.chance, 2, 9))
    assert "Attention" not in [step.op for step in model.steps]


def encoder_block(w, x):
    def norm(x):
        return w("LayerNormalization", x, w.chance.reals(WIDTH), w.chance.reals(WIDTH))

    x = w("Add", x, dense(w, attention(w, norm(x), "scores", [], 4, False, False)[0]))
    hidden = dense(w, norm(x), outputs=64)
    gate = w("Add", w("Erf", w("Div", hidden, np.float32(2**0.5))), np.float32(1))
    return w("Add", x, dense(w, w("Mul", w("Mul", hidden, gate), np.float32(0.5)), inputs=64))


def test_an_encoder_block_takes_few_steps_and_memory_linear_in_the_length():
    w = Writer(0)
    source = model_of(w, encoder_block(w, "x"))
    model, arenas = acl.graph.load(source, "neon"), []
    for length in (64, 512):
        assert_as_peer(model, source, feeds_of(w.chance, 1, length))
        arenas.append(inspection.arena_bytes(model))
    assert len(model.steps) <= 8
    assert arenas[1] <= 8 * arenas[0]
