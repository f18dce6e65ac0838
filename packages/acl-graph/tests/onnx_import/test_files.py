"""How ONNX files are read: the forms that exporters write, external data, damage and limits."""

import itertools
import os
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import acl.graph
from acl.core import (
    AclError,
    ArgumentError,
    LimitError,
    MissingFileError,
    ModelError,
    ShapeError,
    UnsupportedError,
    limits,
)
from acl.graph import onnx_backend
from acl.graph.importers.onnx import import_onnx
from acl.graph.importers.onnx.schema import ATTRIBUTE_FORMS, MESSAGES

node = helper.make_node
WEIGHTS = np.arange(4096, dtype=np.float32)
X = np.ones(4096, np.float32)


def model_of(nodes, stored=(), shape=(4096,), opset=17):
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)]
    outputs = [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
    graph = helper.make_graph(nodes, "test", inputs, outputs, list(stored))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def adder(weights=None):
    return model_of([node("Add", ["x", "w"], ["y"])], [weights or numpy_helper.from_array(WEIGHTS, "w")])


def load(model):
    return acl.graph.load(
        model.SerializeToString() if isinstance(model, onnx.ModelProto) else model, target="reference"
    )


def integers(name, values):
    return numpy_helper.from_array(np.array(values, np.int64), name)


def external_adder(folder, location, **entries):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[4096], data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(adder(tensor).SerializeToString())
    return folder / "model.onnx"


@pytest.mark.parametrize("as_node", [False, True])
def test_large_weights_are_views_of_the_source(as_node):
    tensor = numpy_helper.from_array(WEIGHTS, "w")
    model = (
        model_of([node("Constant", [], ["w"], value=tensor), node("Add", ["x", "w"], ["y"])]) if as_node else adder()
    )
    source = model.SerializeToString()
    weights = import_onnx(source).constants["w"].read()
    np.testing.assert_array_equal(weights, WEIGHTS)
    assert np.shares_memory(weights, np.frombuffer(source, np.uint8))


def test_the_schema_is_part_of_onnx_s():
    seen = set()

    def compare(ours, theirs):
        seen.add(ours.name)
        for field in ours.fields:
            original = theirs.fields_by_name[field.name]
            stand_ins = {field.TYPE_ENUM: field.TYPE_INT32, field.TYPE_MESSAGE: field.TYPE_BYTES}
            assert field.type in (original.type, stand_ins.get(original.type)), field.full_name
            assert (field.number, field.has_presence) == (original.number, original.has_presence), field.full_name
            if field.message_type and field.message_type.name not in seen:
                compare(field.message_type, original.message_type)

    compare(MESSAGES["Model"].DESCRIPTOR, onnx.ModelProto.DESCRIPTOR)
    assert seen == MESSAGES.keys()
    assert all(onnx.AttributeProto.AttributeType.Name(code) == name for code, name in ATTRIBUTE_FORMS.items())


def test_loading_leaves_the_onnx_package_alone():
    script = "import sys, acl.graph; acl.graph.load(sys.stdin.buffer.read(), 'reference'); print('onnx' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], input=adder().SerializeToString(), capture_output=True)
    assert result.stdout.strip() == b"False", result.stderr


def test_importing_copies_no_weights():
    source = adder(numpy_helper.from_array(np.zeros(2**21, np.float32), "w")).SerializeToString()
    tracemalloc.start()
    import_onnx(source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(source) / 20


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint8", "int32", "int64", "bool"])
def test_tensors_stored_as_lists(dtype):
    values = np.array([0, 1, -3, 100]).astype(dtype)
    tensor = helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(values.dtype), [4], values)
    assert not tensor.raw_data
    np.testing.assert_array_equal(
        import_onnx(adder(tensor).SerializeToString()).constants["w"].read(), values, strict=True
    )


@pytest.mark.parametrize("places", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializer(places):
    model = model_of([node("Add", ["x", "w"], ["y"])], shape=(2, 3))
    values = numpy_helper.from_array(np.float32([7, 9]), "w")
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, integers("i", places), [2, 3]))
    assert load(model).run(np.ones((2, 3), np.float32))[0].tolist() == [[1, 8, 1], [1, 1, 10]]


def test_weights_listed_as_inputs_are_no_inputs():
    model = adder()
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [4096]))
    assert [spec.name for spec in load(model).inputs] == ["x"]


def test_free_dimensions_are_independent_however_they_are_written():
    model = load(model_of([node("Relu", ["x"], ["y"])], shape=["batch", -1, "?", "?", None, 2]))
    assert model.inputs[0].shape == (None, None, None, None, None, 2)
    assert model.run(np.ones((1, 2, 3, 4, 5, 2), np.float32))[0].shape == (1, 2, 3, 4, 5, 2)


def test_shape_arithmetic_leaves_no_step():
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Gather", ["shape", "zero"], ["batch"]),
        node("Mul", ["batch", "two"], ["rows"]),
        node("Concat", ["rows", "rest"], ["new"], axis=0),
        node("Reshape", ["x", "new"], ["flat"]),
        node("Relu", ["flat"], ["y"]),
    ]
    model = load(model_of(nodes, [integers("zero", [0]), integers("two", [2]), integers("rest", [-1])], ["n", 4, 3]))
    for batch in (1, 5):
        assert model.run(np.ones((batch, 4, 3), np.float32))[0].shape == (2 * batch, 6)
        assert {step.op for step in model.steps} <= {"Reshape", "Activation"}


def test_nodes_out_of_order_and_dead_nodes():
    nodes = [node("Neg", ["a"], ["y"]), node("NoSuchOperator", ["a"], ["unused"]), node("Exp", ["x"], ["a"])]
    np.testing.assert_allclose(load(model_of(nodes)).run(X)[0], -np.exp(X), rtol=1e-6)


def test_external_data_travels_in_a_pickle(tmp_path):
    path = external_adder(tmp_path, "sub/weights.bin", offset=3, length=WEIGHTS.nbytes)
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/weights.bin").write_bytes(b"abc" + WEIGHTS.tobytes() + b"def")
    model = load(path)
    (tmp_path / "sub/weights.bin").unlink()
    for each in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(each.run(X)[0], WEIGHTS + 1)


def test_external_data_as_onnx_writes_it(tmp_path):
    onnx.save(adder(), tmp_path / "model.onnx", save_as_external_data=True, location="model.data")
    np.testing.assert_array_equal(load(tmp_path / "model.onnx").run(X)[0], WEIGHTS + 1)
    with pytest.raises(ModelError, match="load the model by its path"):
        load((tmp_path / "model.onnx").read_bytes())


@pytest.mark.parametrize("location", ["../outside.bin", "{root}/outside.bin", "link.bin", "up/outside.bin"])
def test_external_data_outside_the_folder_is_refused(location, tmp_path):
    (tmp_path / "outside.bin").write_bytes(WEIGHTS.tobytes())
    path = external_adder(tmp_path / "model", location.format(root=tmp_path))
    (path.parent / "link.bin").symlink_to(tmp_path / "outside.bin")
    (path.parent / "up").symlink_to(tmp_path)
    with pytest.raises(ModelError, match="stays in the model's folder"):
        load(path)


def test_external_data_in_a_hub_s_cache_of_links(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    external_adder(blobs, "model.data").rename(blobs / "0")
    (snapshot / "model.onnx").symlink_to("../../blobs/0")
    (snapshot / "model.data").symlink_to("../../blobs/1")
    (blobs / "1").write_bytes(WEIGHTS.tobytes())

    def weights():
        return import_onnx((blobs / "0").read_bytes(), snapshot, file_name="model.onnx").constants["w"].read()

    np.testing.assert_array_equal(weights(), WEIGHTS)
    (blobs / "1").rename(tmp_path / "outside")
    (blobs / "1").symlink_to(tmp_path / "outside")
    with pytest.raises(ModelError, match="stays in the model's folder"):
        weights()


@pytest.mark.parametrize(
    ("location", "entries", "error", "message"),
    [
        ("gone.bin", {}, MissingFileError, "'gone.bin' is missing"),
        ("pipe", {}, ModelError, "not a regular file"),
        ("a\0b", {}, ModelError, r"'a\\x00b' is not a file name"),
        ("x" * 5000, {}, AclError, "cannot be read"),
        ("w.bin", {"offset": 1}, ModelError, "cut short"),
        ("w.bin", {"offset": -4}, ModelError, "lies outside"),
        ("w.bin", {"offset": "many"}, ModelError, "not a number"),
        ("w.bin", {"length": 8}, ModelError, "needs 16384 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_external_data(location, entries, error, message, tmp_path):
    (tmp_path / "w.bin").write_bytes(WEIGHTS.tobytes())
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(error, match=message):
        load(external_adder(tmp_path, location, **entries))


def test_all_unsupported_operators_are_listed_with_their_nodes():
    nodes = [
        node("StringSplit", ["x"], ["a"], name="first"),
        node("StringSplit", ["a"], ["b"], name="second\x1b[2J"),
        node("Relu", ["b"], ["y"], name="third", domain="com.example"),
    ]
    with pytest.raises(UnsupportedError) as caught:
        load(model_of(nodes))
    assert r"StringSplit (nodes 'first', 'second\x1b[2J'); com.example.Relu (node 'third')" in str(caught.value)


@pytest.mark.parametrize(
    ("nodes", "error", "message"),
    [
        ([node("Relu", ["x"], ["y"], name="n", slope=2.0)], UnsupportedError, r"'n' \(Relu\).*attribute 'slope'"),
        ([node("Gelu", ["x"], ["y"], approximate="fast")], UnsupportedError, "approximate=fast"),
        ([node("Cast", ["x"], ["y"], to=TensorProto.STRING)], UnsupportedError, "type STRING"),
        ([node("Einsum", ["x"], ["y"], equation="a,a")], ModelError, "not an equation for 1 operand"),
        ([node("Einsum", ["x"], ["y"], equation="ab")], ShapeError, "'ab' do not fit shape"),
        ([node("Einsum", ["x"], ["y"], equation="a->b")], ModelError, "has one of its own"),
        ([node("If", ["x"], ["y"])], ModelError, "a then_branch and an else_branch"),
        ([node("Elu", ["x"], ["y"], alpha="one")], ModelError, "'alpha' must be FLOAT, not STRING"),
        ([node("Concat", ["x", "x"], ["y"])], ModelError, "lacks the attribute 'axis'"),
        ([node("Add", ["x"], ["y"])], ModelError, "lacks the input 'right'"),
        ([node("Relu", ["x", "x"], ["y"])], ModelError, "at most 1 inputs"),
        ([node("Relu", ["z"], ["y"])], ModelError, "reads 'z', which nothing produces"),
        ([node("Relu", ["x"], ["z"])], ModelError, "nothing produces the output 'y'"),
        ([node("Relu", ["x"], ["y"])] * 2, ModelError, "'y' is defined twice"),
        ([node("Add", ["x", "y"], ["a"]), node("Relu", ["a"], ["y"])], ModelError, "cycle"),
    ],
)
def test_bad_nodes(nodes, error, message):
    with pytest.raises(error, match=message):
        load(model_of(nodes)).run(X)


def squeeze_if_single(kind="Identity"):
    """What PyTorch writes for `squeeze(0)` of a free axis."""

    def branch(inner):
        return helper.make_graph([inner], "branch", [], [helper.make_empty_tensor_value_info("z")])

    branches = {
        "then_branch": branch(node("Squeeze", ["x", "first"], ["z"])),
        "else_branch": branch(node(kind, ["x"], ["z"], name="inner")),
    }
    nodes = [node("Shape", ["x"], ["n"], end=1), node("Equal", ["n", "one"], ["single"])]
    stored = [numpy_helper.from_array(np.int64([number]), name) for number, name in enumerate(["first", "one"])]
    return model_of([*nodes, node("If", ["single"], ["y"], **branches)], stored, ["n", 3])


def test_a_branch_follows_the_shape_of_each_run():
    model = load(squeeze_if_single())
    for rows, shape in (1, (3,)), (2, (2, 3)), (1, (3,)):
        assert model.run(np.ones((rows, 3), np.float32))[0].shape == shape


def test_an_unsupported_operator_in_a_branch_is_refused_on_loading():
    with pytest.raises(UnsupportedError, match=r"StringSplit \(node 'inner'\)"):
        load(squeeze_if_single("StringSplit"))


def test_a_size_that_the_network_cannot_take_names_the_node_and_both_shapes():
    model = load(model_of([node("Add", ["x", "w"], ["y"], name="skip")], adder().graph.initializer, ["n"]))
    with pytest.raises(ShapeError, match=r"node 'skip'.*\(5,\) and \(4096,\)"):
        model.run(np.ones(5, np.float32))


@pytest.mark.parametrize(
    ("dims", "error"),
    [
        ([-4096], ShapeError),
        ([-1, -4096], ShapeError),
        ([2**32, 2**32], LimitError),
        ([1] * 9, LimitError),
        ([5], ModelError),
    ],
)
def test_bad_dimensions(dims, error):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims, raw_data=WEIGHTS.tobytes())
    with pytest.raises(error, match="tensor 'w'"):
        load(adder(tensor))


@pytest.mark.parametrize(
    ("kind", "operands"),
    [
        ("ConstantOfShape", [[2**31 - 1]]),
        ("ConstantOfShape", [[2**62, 2**62]]),
        ("Range", [0, 2**40, 1]),
        ("Tile", ["x", [2**62]]),
        ("Expand", ["x", [2**62, 1]]),
        ("Pad", ["x", [2**63 - 1, 2**63 - 1]]),
    ],
)
def test_huge_results_are_refused_before_they_are_made(kind, operands):
    stored = [integers(f"c{index}", each) for index, each in enumerate(operands) if each != "x"]
    names = ["x" if each == "x" else f"c{index}" for index, each in enumerate(operands)]
    with pytest.raises(LimitError):
        load(model_of([node(kind, names, ["y"])], stored)).run(X)


def test_deep_chains_need_no_recursion_and_have_a_limit(monkeypatch):
    def chain(first, last):
        names = [first, *(f"{last}{index}" for index in range(1499)), last]
        return [node("Neg", [source], [result]) for source, result in itertools.pairwise(names)]

    nodes = [*chain("w", "folded"), *chain("x", "computed"), node("Add", ["folded", "computed"], ["y"])]
    model = model_of(nodes[::-1], [numpy_helper.from_array(np.float32([2]), "w")], [1])
    assert load(model).run(np.float32([3]))[0].tolist() == [5]
    monkeypatch.setattr(limits, "MAX_NODES", 3000)
    with pytest.raises(LimitError, match="3001 nodes"):
        load(model)


def test_every_cut_is_refused():
    source = adder().SerializeToString()
    for length in [*range(120), *range(len(source) - 120, len(source))]:
        with pytest.raises(ModelError):
            import_onnx(source[:length])


def test_back_end_interface():
    assert onnx_backend.supports_device("CPU")
    assert not onnx_backend.supports_device("CUDA:0")
    assert onnx_backend.is_compatible(adder())
    assert not onnx_backend.is_compatible(model_of([node("StringSplit", ["x"], ["y"])]))
    for inputs in (X, [X], {"x": X}):
        np.testing.assert_array_equal(onnx_backend.run_model(adder(), inputs, target="reference")["y"], WEIGHTS + 1)
    with pytest.raises(UnsupportedError, match="'CUDA'"):
        onnx_backend.prepare(adder(), "CUDA")
    with pytest.raises(ArgumentError, match="takes 1 inputs, not 2"):
        onnx_backend.run_model(adder(), [X, X], target="reference")


def test_integer_power_with_the_lowest_exponent():
    stored = [integers("base", [-1, 1, 2, -1]), integers("exponent", [-(2**63)] * 3 + [-3])]
    model = model_of([node("Pow", ["base", "exponent"], ["y"])], stored)
    assert load(model).run(X)[0].tolist() == [1, 1, 0, -1]


def test_constants_that_are_read_many_times_over_fold_promptly():
    """Reading each layer afresh for each of its uses would take 130 ** 4 steps."""
    nodes = []
    for layer in range(4):
        nodes.append(node("Concat", [f"w{layer}"] * 130, [f"wide{layer}"], axis=0))
        nodes.append(node("Slice", [f"wide{layer}", "start", "end"], [f"w{layer + 1}" if layer < 3 else "y"]))
    weights = np.arange(5000, dtype=np.float32)
    stored = [numpy_helper.from_array(weights, "w0"), integers("start", [0]), integers("end", [5000])]
    np.testing.assert_array_equal(load(model_of(nodes, stored)).run(X)[0], weights)


@pytest.mark.parametrize(("kind", "count", "attributes"), [("Concat", 8, {"axis": 0}), ("Add", 1000, {})])
def test_constants_that_double_or_pile_up_meet_the_limit(kind, count, attributes, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FOLDED_BYTES", 2**20)
    names = ["w", *(f"w{index}" for index in range(count)), "y"]
    nodes = [node(kind, [source, source], [result], **attributes) for source, result in itertools.pairwise(names)]
    with pytest.raises(LimitError, match="folding constants"):
        load(model_of(nodes, [numpy_helper.from_array(np.zeros(4096, np.float32), "w")]))


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_in_the_weights_gives_nan_and_no_warning():
    weights = numpy_helper.from_array(np.full(4096, 0x7F800001, np.uint32).view(np.float32), "w")
    assert np.isnan(load(adder(weights)).run(X)[0]).all()
