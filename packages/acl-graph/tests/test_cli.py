"""The `acl` command on the reference back end, with models small enough to work out by hand."""

import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import acl.graph
from acl.core import NoDeviceError, NotInstalledError, Status, ops
from acl.core.reference import ReferenceBackend
from acl.graph import registry
from acl.graph.cli import main

HOSTILE = '../[red]"&\\\x1b[2J'
REFERENCE = "--target reference"


def save_model(path, nodes, inputs, outputs, **weights):
    def infos(shapes):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()]

    constants = [numpy_helper.from_array(np.float32(array), name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "net", infos(inputs), infos(outputs), constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """colours.onnx scores each channel by three times its mean. pair.onnx gives a - b and a * b."""
    monkeypatch.chdir(tmp_path)
    node = helper.make_node
    layers = [
        node("Conv", ["image", "w"], ["tripled"], name=HOSTILE),
        node("GlobalAveragePool", ["tripled"], ["mean"], name="pool"),
        node("Flatten", ["mean"], ["scores"]),
    ]
    save_model(
        "colours.onnx", layers, {"image": ["n", 3, 4, 4]}, {"scores": ["n", 3]}, w=3 * np.eye(3)[..., None, None]
    )
    pair = [node("Sub", ["a", "b"], ["file"]), node("Mul", ["a", "b"], [HOSTILE])]
    save_model("pair.onnx", pair, {"a": ["n", "m"], "b": ["n", "m"]}, {"file": None, HOSTILE: None})
    for colour in ("red", "blue"):
        Image.new("RGB", (9, 7), colour).save(f"{colour}.png")
    np.save("a.npy", [[5.0, 7.0]])
    np.save("b.npy", [[1.0, 2.0]])
    (tmp_path / "names.txt").write_text("0 red\r\n1 green\r\n2 [bold]blue\x1b[2J\r\n", "utf-16")
    return tmp_path


def acl_command(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    assert "\x1b" not in result.output
    return result


def report(line, status=0):
    return json.loads(acl_command(f"{line} --json", status).stdout, parse_constant=pytest.fail)


def test_version_and_help():
    assert acl_command("--version").stdout == f"acl {acl.graph.__version__}\n"
    for name, command in main.commands.items():
        examples = re.findall(rf"^ +acl {name}\b.*", acl_command(f"{name} --help").stdout, re.MULTILINE)
        known = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        assert examples
        assert set(re.findall(r" (--[\w-]+)", " ".join(examples))) <= known
        assert "--json" in known or name == "exec"  # whose output is another program's


def test_nothing_heavy_is_imported_before_it_is_needed():
    script = (
        "import sys, acl.graph; assert 'click' not in sys.modules; import acl.graph.cli;"
        "assert not {'rich', 'PIL', 'onnx', 'flatbuffers', 'acl.neon', 'huggingface_hub'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("options", "logits"),
    [
        ("--normalize unit", [3, 0, 0]),
        ("--normalize signed", [3, -3, -3]),
        ("--normalize unit --bgr --crop 0.5", [0, 0, 3]),
        ("--mean 0.5,0,0 --std 0.25", [6, 0, 0]),
        ("", 3 * (np.array([1, 0, 0]) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
    ],
)
def test_classify_prepares_the_photo_as_asked(options, logits):
    classes = report(f"classify red.png -m colours.onnx {REFERENCE} {options}")["photos"][0]["classes"]
    expected = np.exp(logits) / np.exp(logits).sum()
    assert [entry["probability"] for entry in classes] == pytest.approx(sorted(expected)[::-1], rel=1e-4)
    assert classes[0]["index"] == np.argmax(logits)


def test_one_bad_photo_does_not_lose_the_others():
    line = f"classify red.png names.txt blue.png -m colours.onnx --labels names.txt --top 1 {REFERENCE}"
    result = acl_command(line, 1)
    assert re.findall(r"%  (.*)", result.stdout) == ["red (class 0)", r"[bold]blue\x1b[2J (class 2)"]
    assert "reference (NumPy)" in result.stdout
    assert re.fullmatch(r"Error: the photo 'names.txt' is not an image.*\n", result.stderr)
    assert ["error" in entry for entry in report(line, 1)["photos"]] == [False, True, False]


@pytest.mark.parametrize(
    "inputs",
    [
        *("a.npy b.npy", "b=b.npy a.npy", "b.npy a=a.npy", "named.npz", "plain.npz"),
        *("a=keyed_b.npz b=keyed_a.npz", "a=keyed_b.npz b.npy", "a=named.npz b=named.npz"),
    ],
)
def test_run_takes_inputs_by_name_or_in_order(inputs):
    np.savez("keyed_b.npz", b=np.load("a.npy"))
    np.savez("keyed_a.npz", a=np.load("b.npy"))
    np.savez("named.npz", b=np.load("b.npy"), a=np.load("a.npy"))
    np.savez("plain.npz", np.load("a.npy"), np.load("b.npy"))
    outputs = report(f"run pair.onnx {inputs} -o out.npz {REFERENCE}")["outputs"]
    with np.load("out.npz") as saved:
        assert [saved[output["key"]].tolist() for output in outputs] == [[[4, 5]], [[5, 14]]]
    with zipfile.ZipFile("out.npz") as archive:
        assert archive.namelist() == ["file.npy", "____red_____x1b_2J.npy"]


def test_run_writes_a_single_output_as_npy():
    np.save("image.npy", np.ones((2, 3, 4, 4)))
    assert re.search(
        r"scores +2x3 +float32 +3 +3", acl_command(f"run colours.onnx image.npy -o y.NPY {REFERENCE}").stdout
    )
    assert np.load("y.NPY").tolist() == [[3, 3, 3]] * 2


def test_a_replaced_file_keeps_its_permissions(folder):
    (folder / "out.npz").touch(0o600)
    acl_command(f"run pair.onnx a.npy b.npy -o out.npz {REFERENCE}")
    assert zipfile.is_zipfile("out.npz")
    assert (folder / "out.npz").stat().st_mode & 0o777 == 0o600


def test_bench_counts_runs_and_fills_free_sizes():
    figures = report(f"bench colours.onnx --batch 5 --runs 4 {REFERENCE}")
    assert (figures["runs"], figures["inputs"], figures["untrained"]) == (4, {"image": [5, 3, 4, 4]}, False)
    assert 0 < figures["min_ms"] <= figures["median_ms"] <= figures["p90_ms"]
    assert (
        "input 2x3 float32, 1x3 float32"
        in acl_command(f"bench pair.onnx --shape b=1x3 --shape 2,3 --seconds 0 {REFERENCE}").stdout
    )


@pytest.mark.parametrize(
    ("options", "ids", "cache"),
    [
        ("--shape length=5 --shape past=3", [1, 5], [1, 2, 3, 4]),
        ("--shape length=5,past=0,batch=2", [2, 5], [2, 2, 0, 4]),
        ("--shape 3x5 --shape past=7", [3, 5], [3, 2, 7, 4]),
        ("--batch 4 --shape past=1 --shape length=2", [4, 2], [4, 2, 1, 4]),
        ("a.npy --shape past=6", [1, 2], [1, 2, 6, 4]),
    ],
)
def test_a_free_size_is_given_once_by_its_name(options, ids, cache, decoder):
    shapes = report(f"bench decoder.onnx {options} --runs 1 --seconds 0 {REFERENCE}")["inputs"]
    assert shapes == {"ids": ids, "mask": ids, "cache": cache, "scales": [3]}


def test_all_missing_sizes_are_named_at_once(decoder):
    assert "with --shape length=N --shape past=N\n" in acl_command("bench decoder.onnx", 1).stderr
    assert "with --shape past=N\n" in acl_command("bench decoder.onnx --shape length=2", 1).stderr
    assert "named sizes ['batch', 'length', 'past']" in acl_command("bench decoder.onnx --shape lenght=2", 1).stderr
    save_model("bare.onnx", [helper.make_node("Neg", ["x"], ["y"])], {"x": [1, None]}, {"y": None})
    assert "with --shape x=1xN\n" in acl_command("bench bare.onnx", 1).stderr


@pytest.fixture
def decoder():
    inputs = {"ids": ["batch", "length"], "mask": ["batch", "length"], "cache": ["batch", 2, "past", 4], "scales": [3]}
    save_model("decoder.onnx", [helper.make_node("Mul", ["ids", "mask"], ["y"])], inputs, {"y": None})


def test_run_takes_a_photo_and_says_how_it_was_prepared():
    text = acl_command(f"run colours.onnx red.png --normalize signed --bgr -o y.npy {REFERENCE}").stdout
    assert "input 'image': whole photo, BGR, mean 0.5, std 0.5" in text
    np.testing.assert_allclose(np.load("y.npy"), [[-3, -3, 3]], rtol=1e-6)


def test_a_photo_gets_the_sizes_that_are_named():
    save_model("free.onnx", [helper.make_node("Neg", ["x"], ["y"])], {"x": [1, 3, "h", "w"]}, {"y": None})
    figures = report(f"bench free.onnx red.png --shape h=5 --runs 1 --seconds 0 {REFERENCE}")
    assert figures["inputs"] == {"x": [1, 3, 5, 224]}
    figures = report(f"bench free.onnx red.png --shape 1x3x5x7 --runs 1 --seconds 0 {REFERENCE}")
    assert figures["inputs"] == {"x": [1, 3, 5, 7]}


def test_run_letterboxes_a_photo():
    save_model("tall.onnx", [helper.make_node("Identity", ["x"], ["y"])], {"x": [1, 3, 64, 4]}, {"y": None})
    acl_command(f"run tall.onnx red.png --letterbox --normalize raw -o y.npy {REFERENCE}")
    np.testing.assert_allclose(np.load("y.npy")[0, :, [0, 32], 0], [[114, 114, 114], [255, 0, 0]], atol=1e-3)


def test_profile_fits_100_columns():
    nodes = [helper.make_node("Neg", ["x"], ["y"], name="a/very/long/name" * 9)]
    save_model(f"{'long' * 30}.onnx", nodes, {"x": [1, 3]}, {"y": None})
    lines = acl_command(f"profile {'long' * 30}.onnx --runs 1 --seconds 0 {REFERENCE}").stdout.splitlines()
    assert max(map(len, lines)) <= 100


def test_bench_says_that_the_zoo_is_untrained():
    assert "untrained" in acl_command(f"bench squeezenet --shape 1x35x35x3 --runs 1 --seconds 0 {REFERENCE}").stdout


def test_profile_sets_each_step_against_the_peaks(monkeypatch, folder):
    monkeypatch.setattr(ReferenceBackend, "measure_peaks", lambda self: (4e9, 2e9))
    figures = report(f"profile colours.onnx red.png --seconds 0 --trace trace.json {REFERENCE}")
    (step,) = (step for step in figures["steps"] if step["multiply_adds"])
    assert step["multiply_adds"] == 4 * 4 * 3 * 3
    assert step["gflops_of_peak"] == pytest.approx(2 * 144 / (step["ms"] / 1e3) / 4e9)
    assert step["gbytes_per_s_of_peak"] == pytest.approx(step["bytes_moved"] / (step["ms"] / 1e3) / 2e9)
    events = [event for event in json.loads((folder / "trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert [event["name"] for event in events] == [step["name"] for step in figures["steps"]]
    assert events[-1]["ts"] + events[-1]["dur"] == pytest.approx(1e3 * figures["total_ms"], abs=0.01)
    table = acl_command(f"profile colours.onnx --seconds 0 {REFERENCE}").stdout
    assert "[red]" in table
    assert "4.0 GFLOP/s, 2.0 GB/s" in table


class Picky(ReferenceBackend):
    def validate(self, node):
        return Status.unsupported("no convolutions") if isinstance(node.op, ops.Conv2D) else Status()


@pytest.fixture
def three_backends(monkeypatch):
    def backend_class(name):
        if name == "cl":
            raise NoDeviceError("install a driver")
        if name == "gles":
            raise NotInstalledError("install the package")
        return Picky if name == "neon" else ReferenceBackend

    monkeypatch.setattr(registry, "backend_class", backend_class)


def test_inspect_describes_a_model_that_the_target_refuses(three_backends):
    facts = report("inspect colours.onnx --batch 2 --target neon")
    assert facts["inputs"] == [{"name": "image", "shape": [None, 3, 4, 4], "dtype": "float32", "quantization": None}]
    assert facts["operators"] == {"Conv": 1, "GlobalAveragePool": 1, "Flatten": 1}
    assert (facts["parameters"], facts["multiply_adds"]) == (9, 288)
    assert "no convolutions" in facts["plan"]["error"]
    assert facts["backends"]["cl"] == {"error": "install a driver"}
    assert "Conv2D cannot run (no convolutions)" in acl_command(f"inspect colours.onnx {REFERENCE}").stdout


def test_inspect_lists_all_that_is_unsupported():
    node = helper.make_node
    nodes = [
        node("Relu", ["x"], ["a"], name="odd", mystery=1),
        node("Pad", ["a", "pads"], ["b"], name="padding", mode="spiral"),
        node("Gelu", ["b"], ["c"], name="smooth", approximate="guess"),
        node("Mystery", ["c"], ["d"], name=HOSTILE),
        node("Neg", ["d"], ["y"]),
    ]
    nodes.insert(0, node("Constant", [], ["pads"], value_ints=[0, 1, 0, 1]))
    inputs = [("x", TensorProto.FLOAT, ["batch", None]), ("text", TensorProto.STRING, [2])]
    inputs, outputs = (
        [helper.make_tensor_value_info(*each) for each in inputs],
        [helper.make_empty_tensor_value_info("y")],
    )
    model = helper.make_model(
        helper.make_graph(nodes, "net", inputs, outputs), opset_imports=[helper.make_opsetid("", 20)]
    )
    onnx.save(model, "odd.onnx")
    facts = report("inspect odd.onnx")
    assert sorted(facts["unsupported"].values()) == sorted([[HOSTILE], ["odd"], ["padding"], ["smooth"], ["text"]])
    assert [entry["dtype"] for entry in facts["inputs"]] == ["float32", "string"]
    assert (len(facts["operators"]), facts["unchecked_nodes"]) == (5, 1)
    assert "mode=spiral" in acl_command("inspect odd.onnx").stdout
    acl_command("inspect odd.onnx --dot", 1)


def test_inspect_tries_both_branches_of_a_model_that_it_cannot_plan():
    def branch(name):
        node = helper.make_node("Pad", ["x", "pads"], [name], mode="spiral")
        return helper.make_graph([node], name, [], [helper.make_empty_tensor_value_info(name)])

    nodes = [
        helper.make_node("Constant", [], ["pads"], value_ints=[0, 1, 0, 1]),
        helper.make_node("Cast", ["flag"], ["on"], to=TensorProto.BOOL),
        helper.make_node("If", ["on"], ["y"], then_branch=branch("left"), else_branch=branch("right")),
    ]
    save_model("forked.onnx", nodes, {"x": ["n", "m"], "flag": []}, {"y": None})
    assert list(report("inspect forked.onnx")["unsupported"].values()) == [["left", "right"]]


def test_inspect_names_the_free_sizes_that_a_plan_needs():
    text = acl_command(f"inspect pair.onnx {REFERENCE}").stdout
    assert "n ('a' axis 0, 'b' axis 0); m ('a' axis 1, 'b' axis 1)" in text
    assert "--shape" in text
    assert report(f"inspect pair.onnx --shape 2x3 --shape 2x3 {REFERENCE}")["plan"]["steps"] == 2
    acl_command(f"inspect pair.onnx --shape 2x3 --shape 4x5 {REFERENCE}", 1)


def test_the_drawing_joins_input_to_output_and_quotes_names(folder):
    drawing = acl_command(f"inspect colours.onnx {REFERENCE} --dot").stdout
    bare = re.sub(r'"(\\.|[^"\\])*"', "", drawing)
    assert not re.search(r'["&\\]|red', bare)
    following, box = dict(re.findall(r"(\w+) -> (\w+)", bare)), "input0_0"
    while box in following:
        box = following.pop(box)
    assert (box, following) == ("output0_0", {})
    acl_command(f"inspect colours.onnx --dot plan.dot {REFERENCE}")
    assert (folder / "plan.dot").read_text() == drawing


def test_devices_tells_why_a_back_end_has_none(three_backends):
    assert [entry["status"] for entry in report("devices").values()] == ["ready", "no device", "not installed", "ready"]
    assert "cl\n  no device: install a driver\n" in acl_command("devices").stdout


@pytest.mark.parametrize("fault", [1.001, np.nan])
def test_compare_names_the_first_tensor_that_differs(monkeypatch, fault):
    from acl.core.numerics.evaluate import KERNELS

    class Faulty(ReferenceBackend):
        def __init__(self, device=None):
            for op in (ops.Reduce, ops.Pool2D):
                monkeypatch.setitem(KERNELS, op, lambda op, call, right=KERNELS[op]: right(op, call) * fault)

    assert report("compare colours.onnx --targets reference,reference:f16")["first_difference"] is None
    monkeypatch.setattr(registry, "backend_class", lambda name: Faulty if name == "cl" else ReferenceBackend)
    findings = report("compare colours.onnx red.png --targets reference,cl --no-fuse", 1)
    assert findings["first_difference"] in ("pool", "mean")
    assert (findings["tensors"][0]["agrees"], findings["tensors"][-1]["agrees"]) == (True, False)
    assert findings["tensors"][-1]["relative"] == (None if np.isnan(fault) else pytest.approx(1e-3, rel=1e-2))


def test_compare_lists_what_agrees_only_if_asked():
    line = "compare colours.onnx --targets reference,reference"
    [verdict] = acl_command(line).stdout.splitlines()
    assert "agree on all" in verdict
    assert "scores (output)" in acl_command(f"{line} --all").stdout
    _, *rows, _ = acl_command(f"{line}:f16 --tolerance 0", 1).stdout.splitlines()
    assert rows
    assert all("DIFFERS" in row for row in rows)


def test_an_absent_peer_is_named_with_its_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install onnxruntime" in acl_command(f"bench colours.onnx --against onnxruntime {REFERENCE}", 1).stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run absent.onnx a.npy", "no model file absent.onnx"),
        ("run red.png a.npy", "a PNG image"),
        ("run cut.onnx a.npy", "cut.onnx"),
        ("run colours.onnx a.npy", r"takes shape \(any, 3, 4, 4\), but got \(1, 2\)"),
        ("run pair.onnx a.npy", r"takes 2 input"),
        ("run pair.onnx a.npy b.npy b.npy", "more are given"),
        ("run pair.onnx a=a.npy a=b.npy", "given twice"),
        ("run pair.onnx c=a.npy", r"no input 'c'; it takes \['a', 'b'\]"),
        ("run pair.onnx other.npz", r"holds \['x', 'y'\]"),
        ("run pair.onnx a=other.npz b.npy", r"holds \['x', 'y'\], but no 'a'"),
        ("run pair.onnx absent.npy", "absent.npy.*No such file"),
        ("run pair.onnx names.txt", "no .npy or .npz file"),
        ("run pair.onnx objects.npy", "objects.npy.*Object arrays"),
        ("run pair.onnx a.npy b.npy -o a.npy", "is an input"),
        ("run pair.onnx a.npy b.npy -o out.npy", "2 outputs"),
        ("run pair.onnx a.npy b.npy -o out.txt", "must end in"),
        ("run pair.onnx a.npy b.npy -o absent/out.npz", "cannot write 'absent/out.npz'"),
        ("bench mobilnet", "the zoo has only .*mobilenet_v1"),
        ("bench pair.onnx", "give them with --shape"),
        ("bench pair.onnx --shape m=2x3", "one number"),
        ("bench pair.onnx --shape m=2 --shape m=3", "given twice"),
        ("bench colours.onnx --against litert", "LiteRT reads TFLite files.*try --against onnxruntime"),
        ("run pair.onnx a.npy b.npy --bgr", "are for photos"),
        ("run colours.onnx names.txt", "is not an image"),
        ("bench colours.onnx --shape big", "no shape"),
        ("bench colours.onnx --batch 999999999", "limit"),
        ("profile colours.onnx --trace colours.onnx", "is an input"),
        ("run pair.onnx a=a.npy b=b.npy -o ./b.npy", "is an input"),
        ("run parts/split.onnx a.npy -o parts/weights.npy", "is an input"),
        ("profile parts/split.onnx --trace parts/weights.npy", "is an input"),
        ("inspect parts/split.onnx --dot parts/weights.npy", "is an input"),
        ("tune colours.onnx", "nothing to tune"),
        ("classify absent.jpg", "'absent.jpg' does not exist"),
        ("classify red.png -m pair.onnx", "one input"),
        ("classify red.png -m colours.onnx --labels two.txt", "3 classes, but there are 2 labels"),
        ("classify red.png -m colours.onnx --labels absent.txt", "cannot read the labels"),
        ("classify red.png -m colours.onnx --size 9", r"takes \(4, 4\) pixels"),
    ],
)
def test_an_error_is_one_message_and_changes_no_file(line, cause, folder):
    (folder / "cut.onnx").write_bytes((folder / "colours.onnx").read_bytes()[:100])
    (folder / "two.txt").write_text("cat\ndog\n")
    np.save("objects.npy", np.array([{}]))
    np.savez("other.npz", x=1, y=2)
    (folder / "parts").mkdir()
    split = onnx.load("colours.onnx")
    onnx.save(split, "parts/split.onnx", save_as_external_data=True, location="weights.npy", size_threshold=0)
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    result = acl_command(f"{line} {REFERENCE}", 1)
    assert re.fullmatch(f"Error: .*{cause}.*\n", result.output)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before
