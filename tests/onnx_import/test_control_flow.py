"""Loops, branches, functions and sequences, against ONNX Runtime."""

import pickle

import numpy as np
import onnxruntime
import pytest

import acl.graph
from acl.core import DataTypeError, LimitError, ModelError, ShapeError, StateError, Tensor, UnsupportedError, limits
from acl.graph import inspection
from acl.graph.importers.onnx.operators import DEFINITIONS
from acl.graph.planning.planner import Planner

from .cases import Chance
from .control_cases import CONTROL, feeds_of, model_of

GPUS = [pytest.param([name, "neon"], marks=[pytest.mark.slow, getattr(pytest.mark, name)]) for name in ("cl", "gles")]
FEEDS = feeds_of(Chance(0), 2, 3)


def load(*arguments, **options):
    return acl.graph.load(model_of(*arguments, **options).SerializeToString(), "neon", threads=1)


@pytest.mark.parametrize("target", ["reference", "neon", *GPUS], ids=str)
@pytest.mark.parametrize("name", CONTROL)
def test_results_agree_as_shapes_and_counts_change(name, target):
    source, chance = model_of(CONTROL[name]).SerializeToString(), Chance(name)
    peer, model = onnxruntime.InferenceSession(source), acl.graph.load(source, target, threads=1)
    for rows, count in [(4, 3), (4, 3), (5, 4), (1, 1), (2, 0), (4, 3)]:
        feeds = feeds_of(chance, rows, count)
        for output, wanted in zip(model.run(feeds), peer.run(None, feeds), strict=True):
            np.testing.assert_allclose(output, wanted, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("name", CONTROL)
def test_new_data_needs_no_new_plan(name, monkeypatch):
    model, chance = load(CONTROL[name]), Chance(name)
    for count in (5, 5, 5, 2):
        model.run(feeds_of(chance, 6, count))
    monkeypatch.delattr(Planner, "_plan")
    for rows, count in [(8, 4), (6, 2), (4, 7)]:
        assert len(model.run(feeds_of(chance, rows, count))) == 2


def test_a_body_packs_outer_weights_as_constants():
    model = load(CONTROL["a recurrence that reads outer tensors"])
    model.run(FEEDS)
    [dense] = (node for program in inspection.programs(model) for node in program.nodes if node.op.kind_name == "Dense")
    assert dense.inputs[1].constant is not None


def test_a_sequence_whose_elements_the_file_shows_costs_no_stage():
    model = load(CONTROL["parts that are picked from a split"])
    model.run(FEEDS)
    assert len(inspection.programs(model)) == 1


def test_sequences_and_optional_values_are_lists_and_none():
    nodes = "has = OptionalHasElement(o) y = SequenceInsert(s, w) z = Identity(o)"
    model = load(nodes, inputs="seq(float[3]) s, optional(float[3]) o", outputs="seq(float) y, optional(float) z, has")
    assert [(spec.is_sequence, spec.is_optional) for spec in model.inputs] == [(True, False), (False, True)]
    row = np.float32([1, 2, 3])
    for copy in (model, pickle.loads(pickle.dumps(model))):
        (first, _), same, has = copy.run([[row], row])
        assert (first.tolist(), same.tolist(), has) == ([1, 2, 3], [1, 2, 3], True)
        assert not np.shares_memory(first, row)
        [_], same, has = copy.run({"s": [], "o": None})
        assert (same, has) == (None, False)
    assert model.run([[Tensor(row)], None])[0][0].tolist() == [1, 2, 3]
    with pytest.raises(DataTypeError, match="'s' takes a list"):
        model.run([row, None])
    with pytest.raises(UnsupportedError, match="all tensors"):
        model.session({})


def test_a_session_of_repeated_runs_follows_its_flag_and_its_resets():
    nodes = """z = Neg(y)
        y = If(k)<then_branch = t() => (a) { a = Add(x, h) }, else_branch = e() => (b) { b = Mul(x, h) }>"""
    model = load(nodes, inputs="float[2] h, float[2] x, bool k", outputs="float[2] y, float[2] z")
    session, x = model.session({"y": "h"}), np.float32([1, 2])
    for _ in range(2):
        totals = [session.run({"x": x, "k": np.array(adds)})[0][1] for adds in [True] * 4 + [False] * 4]
        assert totals == [-2, -4, -6, -8, -16, -32, -64, -128]
        session.reset()
    for _ in range(3):
        session.run([x, np.array(True)])
    model.close()
    with pytest.raises(StateError):
        session.run([x, np.array(True)])


def test_an_operator_without_a_rule_runs_as_onnx_defines_it(monkeypatch):
    for kind in ("HardSwish", "LayerNormalization"):  # the second one's body depends on its node and types
        monkeypatch.delitem(DEFINITIONS, kind)
    source = model_of(
        "y = HardSwish(x) g = ReduceMax<axes=[0], keepdims=0>(w) z = LayerNormalization<epsilon=0.5>(x, g)"
    )
    peer = onnxruntime.InferenceSession(source.SerializeToString())
    model = acl.graph.load(source.SerializeToString(), "neon")
    for feeds in (feeds_of(Chance(rows), rows, 0) for rows in (1, 4, 5)):
        np.testing.assert_allclose(model.run(feeds), peer.run(None, feeds), atol=1e-5, strict=True)


FOREVER = (
    "y, z = Loop(, , x)<body = b(int64 i, bool c, float h) => (bool d, float g, float r) {{ d = Identity(c) {} }}>"
)
SELF_CALL = '<domain: "local", opset_import: ["": 17, "local": 1]> again (a) => (b) { b = local.again(a) }'


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ([FOREVER.format("g = Neg(h) r = Neg(h)")], LimitError, r"\(Loop\).* 40 trips"),
        ([FOREVER.format("g = Concat<axis=0>(h, x) r = Neg(h)")], ShapeError, "changes from shape"),
        ([FOREVER.format("g = Concat<axis=1>(h, x) r = MatMul(h, w)")], ShapeError, "node 'r'"),
        ([FOREVER.format("g = Neg(h) r = Mystery(h)")], UnsupportedError, r"Mystery \(node 'r'\)"),
        ([FOREVER.format("g = Neg(h) r = Neg(nowhere)")], ModelError, "'nowhere', which nothing produces"),
        (["y = local.again(x) z = Neg(x)", SELF_CALL], LimitError, "nest deeper"),
        (["s = SequenceConstruct(x) y = Neg(s) z = Neg(x)"], ModelError, "takes tensors"),
        (["s = SequenceConstruct(x) y = SequenceAt(s, k) z = Neg(x)"], ShapeError, "no position 3"),
        (["s = SequenceConstruct(x, k) y = SequenceLength(s) z = Neg(x)"], DataTypeError, "one type"),
        (["o = Optional<type = float[3]>() y = OptionalGetElement(o) z = Neg(x)"], ModelError, "is empty"),
    ],
)
def test_a_fault_is_named(arguments, error, words, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TRIPS", 40)
    with pytest.raises(error, match=words):
        load(*arguments).run(FEEDS)
