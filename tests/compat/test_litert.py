"""acl's litert module beside the real one. A test that takes `open_` holds for both."""

import functools

import numpy as np
import pytest
from ai_edge_litert import interpreter as real

import acl.graph
from acl.graph.compat import litert as ours
from acl.graph.inspection import stored_plans

from ..models.catalogue import PUBLISHED
from ..tflite_import.cases import CASES
from ..tflite_import.flatbuffer import (
    Op,
    Tensor,
    assert_agree,
    build,
    constant,
    describe,
    fed,
    invoke,
    options,
    parse,
    schema,
    serialize,
)
from ..tflite_import.test_state import STATEFUL, two_signatures

# Without its delegate LiteRT keeps every tensor, and gives each its shape.
PLAIN = functools.partial(
    real.Interpreter,
    experimental_op_resolver_type=real.OpResolverType.BUILTIN_REF,
    experimental_preserve_all_tensors=True,
)


@pytest.fixture(params=[PLAIN, ours.Interpreter], ids=["real", "acl"])
def open_(request):
    return request.param


@pytest.fixture
def chain(open_):
    """Tensor 0 is the input, 1 a constant, 2 their sum, and 3 its negation, the output."""
    x, total = fed([[1, 2]]), Tensor(shape=(1, 2))
    x.fields["shapeSignature"] = [-1, 2]
    adding = Op("ADD", [x, constant([10], np.float32)], [total], options("Add"))
    return open_(model_content=build(adding, Op("NEG", [total], [Tensor(shape=(1, 2))]))[0])


def both(source):
    interpreters = ours.Interpreter(model_content=source), PLAIN(model_content=source)
    for each in interpreters:
        each.allocate_tensors()
    return interpreters


def assert_same_details(own, theirs):
    np.testing.assert_equal(own, theirs[: len(own)])
    for entry, other in zip(own, theirs):
        assert [getattr(each, "dtype", type(each)) for each in entry.values() if not isinstance(each, type)] == [
            getattr(each, "dtype", type(each)) for each in other.values() if not isinstance(each, type)
        ]


@pytest.mark.parametrize("name", [case.file for case in PUBLISHED.values() if case.file.endswith(".tflite")])
def test_a_published_model_has_the_same_details(name, models_dir):
    source = (models_dir / name).read_bytes()
    if name.startswith("person_detect"):  # LiteRT refuses the axis that its biases name
        tree = parse(source)
        for tensor in (each for each in tree.subgraphs[0].tensors if len(each.shape) == 1 and each.quantization):
            tensor.quantization.quantizedDimension = 0
        source = serialize(tree)
    own, theirs = ours.Interpreter(model_content=source), real.Interpreter(model_content=source)
    for method in ("get_input_details", "get_output_details", "get_tensor_details"):
        assert_same_details(getattr(own, method)(), getattr(theirs, method)())
    assert (own.get_signature_list(), own.num_subgraphs()) == (theirs.get_signature_list(), theirs.num_subgraphs())


def test_sparse_weights_have_the_same_details():
    source, _ = build(*CASES["densify-float32-(8,12)-(2,4)"]())
    own, theirs = (each(model_content=source).get_tensor_details() for each in (ours.Interpreter, PLAIN))
    assert any(each["sparsity_parameters"] for each in own)
    assert_same_details(own, theirs)


@pytest.mark.parametrize("name", ["vww_96_f32", "blazeface_short_f16", "micro_speech_int8"])
def test_every_tensor_of_a_published_model_can_be_read(name, models_dir, photos_dir):
    own, theirs = both((models_dir / PUBLISHED[name].file).read_bytes())
    x = PUBLISHED[name].input(photos_dir / "astronaut.png")
    assert_agree(invoke(own, [x]), invoke(theirs, [x]), steps=2)
    for index in range(len(own.get_tensor_details())):
        assert_agree([own.get_tensor(index)], [theirs.get_tensor(index)], steps=2)


def test_a_published_model_takes_another_batch_and_size(models_dir):
    own, theirs = both((models_dir / "vww_96_f32.tflite").read_bytes())
    for shape in [(3, 96, 96, 3), (1, 80, 90, 3), (1, 96, 96, 3)]:
        for each in (own, theirs):
            each.resize_tensor_input(0, shape)
            each.allocate_tensors()
        assert_same_details(own.get_tensor_details(), theirs.get_tensor_details())
        x = np.random.default_rng(0).random(shape, np.float32)
        assert_agree(invoke(own, [x]), invoke(theirs, [x]))


@pytest.mark.parametrize("name", STATEFUL[::3])
def test_state_lasts_and_is_reset_alike(name):
    source, feeds = build(*CASES[name]())
    own, theirs = both(source)
    for shift in range(5):
        chunk = [np.roll(feed, shift) for feed in feeds]
        assert_agree(invoke(own, chunk), invoke(theirs, chunk), steps=3 if "integer_lstm" in name else 1)
        if shift == 2:
            own.reset_all_variables()
            theirs.reset_all_variables()


@pytest.mark.parametrize("name", ["lstm-float32-plain-False", "integer_lstm-int8-plain"])
def test_a_recurrent_layers_state_can_be_saved_and_restored(open_, name):
    source, feeds = build(*CASES[name]())
    states = [index for index, each in enumerate(parse(source).subgraphs[0].tensors) if each.isVariable]
    interpreter = open_(model_content=source)
    interpreter.allocate_tensors()
    [first] = invoke(interpreter, feeds)
    saved = {index: interpreter.get_tensor(index) for index in states}
    [second] = invoke(interpreter, feeds)
    for index, state in saved.items():
        assert state.dtype == interpreter.get_tensor_details()[index]["dtype"]
        interpreter.set_tensor(index, state)
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(invoke(interpreter, feeds)[0], second)


def test_values_are_copied_in_and_out(chain):
    chain.allocate_tensors()
    x = np.float32([[1, 2]])
    chain.set_tensor(0, x)
    x += 100
    chain.invoke()
    chain.get_tensor(3)[:] = 0
    chain.set_tensor(0, x)
    assert [chain.get_tensor(index).tolist() for index in range(4)] == [[[101, 102]], [10], [[11, 12]], [[-11, -12]]]


def test_views_follow_runs_and_sizes(chain):
    source, inner, result = map(chain.tensor, (0, 2, 3))
    for rows in (1, 3, 3):
        chain.resize_tensor_input(0, [rows, 2], strict=True)
        chain.allocate_tensors()
        assert result().shape == tuple(chain.get_output_details()[0]["shape"]) == (rows, 2)
        for value in (rows, 7):
            source()[:] = value
            chain.invoke()
            source()[:] = 0
            assert (inner().tolist(), result().tolist()) == ([[value + 10] * 2] * rows, [[-value - 10] * 2] * rows)


def test_nothing_runs_before_it_is_allocated(chain):
    for rows in (1, 2):
        with pytest.raises(RuntimeError, match="not ready"):
            chain.invoke()
        with pytest.raises(ValueError, match="allocate_tensors"):
            chain.set_tensor(0, np.ones((rows, 2), np.float32))
        chain.allocate_tensors()
        chain.resize_tensor_input(0, [rows + 1, 2])


@pytest.mark.parametrize(
    ("misuse", "kind"),
    [
        (lambda it: it.set_tensor(0, np.ones((1, 2))), ValueError),
        (lambda it: it.set_tensor(0, np.ones(2, np.float32)), ValueError),
        (lambda it: it.set_tensor(0, np.ones((2, 2), np.float32)), ValueError),
        (lambda it: it.set_tensor(99, np.ones((1, 2), np.float32)), ValueError),
        (lambda it: it.get_tensor(-1), ValueError),
        (lambda it: it.get_tensor_details(1), ValueError),
        (lambda it: it.get_signature_runner(), ValueError),
        (lambda it: it.get_signature_runner("none"), ValueError),
        (lambda it: it.resize_tensor_input(0, [1, 3], strict=True), RuntimeError),
    ],
)
def test_misuse_raises_the_same_kind(chain, misuse, kind):
    chain.allocate_tensors()
    with pytest.raises(kind):
        misuse(chain)


def test_a_wrong_model_raises_the_same_kind(open_, tmp_path):
    source, _ = build(Op("ADD", [fed([1, 2]), constant([1, 2], np.float32)], [Tensor()], options("Add")))
    for arguments in [
        {},
        {"model_path": str(tmp_path / "none")},
        {"model_content": b"junk" * 9},
        {"model_content": source[:40]},
        {"model_content": source, "num_threads": 0},
    ]:
        with pytest.raises(ValueError):  # noqa: PT011
            open_(**arguments)
    with pytest.raises(RuntimeError, match="Mine"):
        open_(model_content=build(Op("Mine", [fed([1])], [Tensor()]))[0]).allocate_tensors()
    interpreter = open_(model_content=source)
    interpreter.resize_tensor_input(0, [3])
    with pytest.raises(RuntimeError):
        interpreter.allocate_tensors()


def test_signatures_are_listed_described_and_run_alike():
    own, theirs = both(two_signatures())
    assert repr(own.get_signature_list()) == repr(theirs.get_signature_list())
    for size in (2, 5):
        x = np.arange(size, dtype=np.float32)
        for key, feed in [("negate", {"x": x}), ("subtract", {"a": x, "t0": 3 * x})]:
            runner, peer = own.get_signature_runner(key), theirs.get_signature_runner(key)
            np.testing.assert_equal(runner(**feed), peer(**feed))
            np.testing.assert_equal(runner.get_input_details(), peer.get_input_details())
            np.testing.assert_equal(runner.get_output_details(), peer.get_output_details())
    assert own.get_tensor(1).tolist() == theirs.get_tensor(1).tolist() == [0, -1, -2, -3, -4]
    with pytest.raises(ValueError, match=r"takes the inputs \['a', 't0'\]"):
        own.get_signature_runner("subtract")(a=x)


def test_signatures_that_share_a_variable_are_refused():
    tree, feeds = describe(*CASES[next(name for name in STATEFUL if name.startswith("sliding"))]())
    tree.subgraphs.append(tree.subgraphs[0])
    inputs = [schema.TensorMapT("x", tree.subgraphs[0].inputs[0])]
    tree.signatureDefs = [schema.SignatureDefT(inputs, [], "twin", len(tree.subgraphs) - 1)]
    with pytest.raises(RuntimeError, match="signatures that share variables"):
        ours.Interpreter(model_content=serialize(tree)).get_signature_runner()(x=feeds[0])


def test_a_delegate_that_acl_lacks_fails_to_load():
    with pytest.raises(ValueError, match=r"libedgetpu\.so\.1"):
        ours.load_delegate("libedgetpu.so.1")


def test_an_interpreter_opens_a_compiled_file(models_dir, tmp_path):
    source, compiled = models_dir / "vww_96_f32.tflite", tmp_path / "net.acl"
    acl.graph.load(source, "cpu").save(compiled)
    theirs, own = PLAIN(str(source)), ours.Interpreter(compiled)
    assert stored_plans(own._interpreter._networks[0].model)
    for batch in 1, 2:
        image = np.random.default_rng(0).random((batch, 96, 96, 3), np.float32)
        for each in own, theirs:
            each.resize_tensor_input(0, image.shape)
            each.allocate_tensors()
            each.set_tensor(0, image)
            each.invoke()
        assert_same_details(own.get_output_details(), theirs.get_output_details())
        for index in (last := theirs.get_output_details()[0]["index"]), last - 1:
            np.testing.assert_allclose(own.get_tensor(index), theirs.get_tensor(index), atol=1e-4)
    acl.graph.load(source, shapes={own.get_input_details()[0]["name"]: (3, 96, 96, 3)}).save(compiled)
    with pytest.raises(ValueError, match="saved with shapes"):
        ours.Interpreter(model_content=compiled.read_bytes())
