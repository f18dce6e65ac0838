"""What the importer makes of a file as a whole: names, metadata, refusals and limits."""

import io
import itertools
import struct
import zipfile

import flatbuffers
import numpy as np
import pytest

import acl.graph
from acl.core import AclError, LimitError, ModelError, UnsupportedError, limits
from acl.graph.importers.tflite import import_tflite

from .cases import CASES, Maker, sparse
from .flatbuffer import (
    Op,
    Tensor,
    assert_agree,
    build,
    constant,
    describe,
    fed,
    options,
    run_acl,
    run_litert,
    schema,
    serialize,
)


def addition():
    return describe(Op("ADD", [fed([1, 2]), constant([10, 20], np.float32)], [Tensor()], options("Add")))


def test_weights_are_views_of_the_source(models_dir):
    source = (models_dir / "mobilenet_v2_224_int8.tflite").read_bytes()
    constants = import_tflite(source).constants.values()
    assert len(constants) > 100
    assert all(np.shares_memory(value.read(), np.frombuffer(source, np.uint8)) for value in constants)


def test_metadata_and_labels(models_dir):
    graph = import_tflite((models_dir / "mobilenet_v2_224_u8.tflite").read_bytes())
    assert (len(graph.read_labels()), graph.read_labels()[286]) == (1001, "Egyptian cat")
    assert (graph.metadata["input_mean"], graph.metadata["input_std"]) == ((127.5,), (127.5,))


def test_a_model_gives_the_metadata(models_dir):
    metadata = acl.graph.load(models_dir / "mobilenet_v2_224_u8.tflite", "reference").metadata
    assert (metadata["format"], metadata["input_mean"]) == ("TFLite", (127.5,))


def test_chosen_outputs_may_be_inner_tensors_before_an_unsupported_operator():
    total = Tensor()
    source, feeds = build(
        Op("ADD", [fed([1, 2]), constant([10, 20], np.float32)], [total], options("Add")),
        Op("Mine", [total], [Tensor()]),
    )
    results = acl.graph.load(source, "reference", outputs=["t2", "t1", "t0"]).run(feeds)
    assert [each.tolist() for each in results] == [[11, 22], [10, 20], [1, 2]]
    with pytest.raises(AclError, match="no tensor 't9'"):
        acl.graph.load(source, "reference", outputs=["t9"])


def test_labels_come_from_an_appended_zip_and_a_damaged_one_is_left_out():
    file = io.BytesIO(serialize(addition()[0]))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("labels.txt", "cat\r\ndog\r\n")
    assert import_tflite(file.getvalue()).read_labels() == ("cat", "dog")
    assert import_tflite(file.getvalue().replace(b"PK\x03\x04", b"????")).read_labels() is None


def test_a_free_batch_takes_any_size():
    source, _ = build(*CASES["shape_arithmetic-float32"]())
    with acl.graph.load(source, target="reference") as model:
        assert model.inputs[0].shape == (None, 4, 5)
        for batch in (1, 7):
            feed = np.random.default_rng(batch).random((batch, 4, 5), np.float32)
            assert_agree(model.run(feed), run_litert(source, [feed]))


@pytest.mark.parametrize(
    ("name", "axis"),
    [
        ("lstm-float32-plain-False", 1),
        ("fourier-float32-COMPLEX_ABS-((3,1,400),(1,512))", 0),
        ("cumulative_sum-float32-0-False-True", 0),
        ("reverse-float32-[0,1]", 0),
        ("update_slice-float32-(1,2,3)-[9,-1,1]", 1),
        ("conv-int16-(3,3)-0-(2,2)-(1,1)-3", 0),
    ],
)
def test_one_plan_serves_a_free_axis(name, axis):
    tree, (first, *others) = describe(*CASES[name]())
    main = tree.subgraphs[0]
    main.tensors[main.inputs[0]].shapeSignature = [-1 if at == axis else size for at, size in enumerate(first.shape)]
    source, plans = serialize(tree), set()
    with acl.graph.load(source, target="neon", threads=1) as model:
        for size in (7, 9, 11):
            feeds = [first.take(range(size), axis, mode="wrap"), *others]
            model.reset()
            assert_agree(model.run(feeds), run_litert(source, feeds))
            plans.add(model._stages[0].plan)
    assert len(plans) == 1


@pytest.mark.parametrize("name", ["same", None])
def test_tensors_may_share_a_name_or_have_none(name):
    model, feeds = addition()
    for tensor in model.subgraphs[0].tensors:
        tensor.name = name
    assert run_acl(serialize(model), feeds)[0].tolist() == [11, 22]


def test_weights_may_follow_the_flatbuffer():
    model, feeds = addition()
    model.buffers[1].data, model.buffers[1].offset, model.buffers[1].size = None, 1024, 8
    source = serialize(model).ljust(1024, b"\0") + struct.pack("<2f", 30, 40)
    assert run_acl(source, feeds)[0].tolist() == [31, 42]
    with pytest.raises(ModelError, match="cut short"):
        import_tflite(source[:-1])


def test_everything_unsupported_is_listed_at_once():
    first, second = Tensor(fields={"name": "wave\x1b[2J"}), Tensor(fields={"name": "text", "type": 5})
    source, _ = build(Op("SKIP_GRAM", [fed([1])], [first]), Op("Mine", [first], [second]))
    with pytest.raises(UnsupportedError) as caught:
        import_tflite(source)
    for part in (r"operator SKIP_GRAM ('wave\x1b[2J')", "operator custom Mine ('text')", "type STRING ('text')"):
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (Op("ADD", [fed([1]), fed([1])], [Tensor()], options("Add", fusedActivationFunction=5)), "ADD.*SIGN_BIT"),
        (Op("FULLY_CONNECTED", [fed([[1]])] * 2, [Tensor()], options("FullyConnected", weightsFormat=1)), "SHUFFLED"),
        (Op("RELU", [fed([1])], [Tensor(np.int32)]), "RELU.*INT32"),
        (Op("ADD", [fed([1, 2]), fed([1, 2, 3])], [Tensor()]), r"'t2'.*\(2,\) and \(3,\)"),
        (Op("ADD", [fed([1]), None], [Tensor()]), "input 1 is missing"),
        (Op("RELU", [fed([1]), fed([1])], [Tensor()]), "cannot have 2 inputs"),
        (Op("RELU", [Tensor(np.int8, -1.0, feed=np.int8([1]))], [Tensor()]), "'t0'.*positive"),
        (Op("RELU", [Tensor(np.int16, 1.0, 2**40, data=np.int16([1]))], [Tensor()]), "'t0'.*zero point"),
        (Op("RELU", [fed([1], np.complex64)], [Tensor()]), "inputs of type COMPLEX64.*RELU on complex"),
        (Op("RELU", [Tensor(data=np.float32([1]), shape=(9,))], [Tensor()]), "needs 36 bytes"),
        (Op("RELU", [Tensor(feed=np.float32([1]), shape=(-5,))], [Tensor()]), "negative"),
        (Op("RELU", [Tensor(feed=np.float32([1]), shape=(2**31 - 1,) * 3)], [Tensor()]), "limit"),
        (Op("PAD", [fed([1]), constant([[2**31 - 1] * 2])], [Tensor()]), "limit"),
        (Op("GATHER", [fed([1]), constant([2**31 - 1])], [Tensor()]), "outside"),
        (Op("GATHER", [fed([1]), fed([2**31 - 1], np.int32)], [Tensor()]), "outside"),
        (Op("SLICE", [fed([1]), constant([2**31 - 1]), constant([2**31 - 1])], [Tensor()]), "does not fit"),
    ],
)
def test_refusals_name_their_cause(op, message):
    with pytest.raises(AclError, match=message):
        run_acl(*build(op))


def test_a_cycle_is_refused():
    first, second = Tensor(shape=(1,)), Tensor(shape=(1,))
    with pytest.raises(ModelError, match="cycle"):
        import_tflite(build(Op("ADD", [fed([1]), second], [first]), Op("RELU", [first], [second]))[0])


@pytest.mark.parametrize("start", [fed([0]), constant([0], np.float32)], ids=["computed", "folded"])
def test_a_deep_chain_runs(start):
    tensors, one = [start, *(Tensor() for _ in range(1500))], constant([1], np.float32)
    chain = [Op("ADD", [before, one], [after]) for before, after in itertools.pairwise(tensors)]
    chain.append(Op("ADD", [tensors[-1], fed([0.5])], [Tensor()]))
    assert run_acl(*build(*chain))[0].tolist() == [1500.5]


def test_too_many_operators_are_refused_before_they_are_read(monkeypatch):
    monkeypatch.setattr(limits, "MAX_NODES", 5)
    with pytest.raises(LimitError, match=r"6 operator.*limit is 5"):
        import_tflite(build(*CASES["shape_arithmetic-float32"]())[0])


def test_tables_that_share_one_vast_vector_are_refused():
    builder = flatbuffers.Builder()

    def vector(entries):
        builder.StartVector(4, len(entries), 4)
        for entry in entries:
            builder.PrependUOffsetTRelative(entry)
        return builder.EndVector()

    shape = builder.CreateNumpyVector(np.ones(50_000, np.int32))
    schema.TensorStart(builder)
    schema.TensorAddShape(builder, shape)
    tensors = vector([schema.TensorEnd(builder)] * 20_000)
    schema.SubGraphStart(builder)
    schema.SubGraphAddTensors(builder, tensors)
    subgraphs = vector([schema.SubGraphEnd(builder)])
    schema.ModelStart(builder)
    schema.ModelAddVersion(builder, 3)
    schema.ModelAddSubgraphs(builder, subgraphs)
    builder.Finish(schema.ModelEnd(builder), b"TFL3")
    with pytest.raises(LimitError, match="far more than the file's own size"):
        import_tflite(bytes(builder.Output()))


def test_sparse_weights_that_unpack_to_gigabytes_are_refused():
    weights = sparse(np.eye(2, dtype=np.float32), ())
    weights.shape = (2, 2**30 - 1)
    with pytest.raises(LimitError, match="sparse weights"):
        import_tflite(build(Op("DENSIFY", [weights], [Tensor()]))[0])


def test_a_filter_with_the_scale_zero_gives_zero():
    make = Maker(np.int8, 0)
    source, weights, output = make.input((1, 4)), make.weights((3, 4), 0), make.output()
    weights.scale[1] = 0
    result = run_acl(*build(Op("FULLY_CONNECTED", [source, weights], [output])))[0]
    assert result[0, 1] == output.zero_point
