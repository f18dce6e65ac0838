"""Variables, subgraphs and signatures."""

import numpy as np
import pytest

import acl.graph
from acl.core import AclError, ArgumentError, LimitError, ModelError, limits
from acl.graph.importers.tflite import import_tflite, outline_tflite

from .cases import CASES, Maker, control, recurrent
from .flatbuffer import (
    Body,
    Op,
    Tensor,
    add_subgraph,
    assert_agree,
    build,
    constant,
    describe,
    fed,
    interpret,
    invoke,
    run_acl,
    schema,
    serialize,
)

STATEFUL = [name for name in CASES if any(word in name for word in ("lstm", "rnn", "svdf", "sliding", "variable"))]


@pytest.mark.parametrize("name", STATEFUL)
def test_state_is_kept_between_runs_and_cleared_by_reset(name):
    source, feeds = build(*CASES[name]())
    chunks = [[np.roll(feed, shift) for feed in feeds] for shift in range(3)]
    peer = interpret(source, [], runs=0)
    expected = [invoke(peer, chunk) for chunk in chunks]
    with acl.graph.load(source, target="neon", threads=1) as model:
        for _ in range(2):
            for chunk, wanted in zip(chunks, expected):
                assert_agree(model.run(chunk), wanted, steps=3 if "integer_lstm" in name else 1)
            model.reset()


@pytest.mark.parametrize("case", [(recurrent.lstm, "peepholes+projection", False), (recurrent.svdf, 2, 0)])
def test_hybrid_layers_run_as_their_float_values(case):
    hybrid, plain = (case[0](Maker(np.float32, 0), *case[1:]) for _ in range(2))
    for stored, real in zip(hybrid.inputs, plain.inputs):
        if stored and stored.data is not None and stored.data.ndim == 2:
            stored.dtype, stored.scale, stored.data = np.int8, 1 / 16, np.rint(stored.data * 16).astype(np.int8)
            real.data = stored.data / np.float32(16)
    source, feeds = build(plain)
    assert_agree(run_acl(*build(hybrid), "neon"), invoke(interpret(source, [], runs=0), feeds))


def test_a_variable_that_no_run_assigns_is_a_constant():
    source, _ = build(*CASES["settled_variable-float32"]())
    assert import_tflite(source).initial_state is None
    assert [step.op for step in acl.graph.load(source, target="neon").steps] == ["Dense"]


def two_signatures():
    model, _ = describe(Op("NEG", [fed([1, 2])], [Tensor()]))
    left, right = Tensor(shape=(2,)), Tensor(shape=(2,))
    difference = control.binary("SUB", left, right)
    add_subgraph(model, Body([left, right], [difference], difference.outputs))
    port = schema.TensorMapT
    model.signatureDefs = [
        schema.SignatureDefT([port("x", 0)], [port("y", 1)], "negate", 0),
        schema.SignatureDefT([port("t0", 1), port("a", 0)], [port("gap", 2)], "subtract", 1),
    ]
    return serialize(model)


def test_a_signature_picks_a_subgraph_and_names_its_ports():
    source, feeds = two_signatures(), {"a": np.float32([5, 7]), "t0": np.float32([1, 2])}
    expected = interpret(source, [], runs=0).get_signature_runner("subtract")(**feeds)
    with acl.graph.load(source, target="reference", signature="subtract") as model:
        assert [spec.name for spec in model.outputs] == list(expected)
        assert_agree(model.run(feeds), expected.values())
    assert run_acl(source, [np.float32([1, 2])])[0].tolist() == [-1, -2]
    with pytest.raises(ArgumentError, match="no signature 'add'; it has 'negate', 'subtract'"):
        import_tflite(source, "add")


def test_an_outline_lists_what_any_subgraph_lacks():
    def unknown(x):
        op = Op("Mine", [x], [Tensor(fields={"name": "text", "type": schema.TensorType.STRING})])
        return [op, Op("HASHTABLE_SIZE", op.outputs, [Tensor(fields={"name": "size"})])], [x]

    source = fed([[1, 2]])
    source.fields["shapeSignature"] = [-1, 2]
    outline = outline_tflite(build(control.branch(fed(True, bool), [source], unknown, unknown, [Tensor()]))[0])
    assert [(port.shape, port.type_name) for port in outline.inputs] == [((), "bool"), ((None, 2), "float32")]
    assert outline.operators == {"IF": 1, "custom Mine": 2, "HASHTABLE_SIZE": 2}
    lacking = {
        "operator custom Mine": ("text",),
        "operator HASHTABLE_SIZE": ("size",),
        "tensors with type STRING": ("text",),
    }
    assert outline.unsupported == lacking


def test_a_subgraph_that_runs_itself_is_refused():
    model, _ = describe(*CASES["choose-float32-True-fed"]())
    model.subgraphs[0].operators[0].builtinOptions.thenSubgraphIndex = 0
    with pytest.raises(ModelError, match="subgraph 0 runs itself"):
        import_tflite(serialize(model))


def test_branches_that_nest_too_deeply_are_refused():
    def nested(depth):
        def inner(x):
            op = control.branch(constant(True, bool), [x], nested(depth - 1), nested(0), [Tensor()])
            return [op], op.outputs

        return inner if depth else lambda x: ([], [x])

    assert run_acl(*build(*nested(5)(fed([3]))[0]))[0].tolist() == [3]
    with pytest.raises(LimitError, match="nest deeper"):
        import_tflite(build(*nested(limits.MAX_NESTING + 2)(fed([3]))[0])[0])


@pytest.mark.parametrize(
    ("operators", "message"),
    [
        ([Op("READ_VARIABLE", [control.handle()], [Tensor()])], "handle 't0' is read before"),
        ([Op("READ_VARIABLE", [fed([1])], [Tensor()])], "must be a variable's handle"),
        ([(made := control.variable("v")), Op("NEG", made.outputs, [Tensor()])], "cannot take the handle"),
        ([*control.assign("v", fed([1])), *control.read("v", Tensor(np.int32))], "INT32 from F32"),
        ([control.variable("v")], "inputs and outputs of type RESOURCE"),
    ],
)
def test_misused_handles_are_refused(operators, message):
    with pytest.raises(AclError, match=message):
        run_acl(*build(*operators))
