"""Compiled files on the CPU: what they spare, what they share, and what they do not trust."""

import gc
import os
import pickle
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import acl.graph
import acl.neon
from acl.core import AclError, ArgumentError, ModelError, ShapeError, StateError, Tensor
from acl.graph import inspection, zoo
from acl.graph.compiled import builds
from acl.graph.planning.planner import Planner
from acl.neon import machine
from acl.neon.lowering import linear

from .compiled_files import assert_same, without_importing


def onnx_text(text, **shapes):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
    numbers = np.random.default_rng(0)
    for name, shape in shapes.items():
        model.graph.initializer.append(numpy_helper.from_array(numbers.normal(0, 0.1, shape).astype(np.float32), name))
    return model


def network(shape="n, 16, h, w", filters=32):
    nodes = "a = Conv<pads=[1, 1, 1, 1]>(x, first) b = Relu(a) c = Conv(b, second) y = GlobalAveragePool(c)"
    text = f"net (float[{shape}] x) => (float[n, 160, 1, 1] y) {{ {nodes} }}"
    return onnx_text(text, first=(filters, 16, 3, 3), second=(160, filters, 1, 1)).SerializeToString()


def image(batch=1, side=24):
    return np.random.default_rng(side).standard_normal((batch, 16, side, side), np.float32)


def assert_right(model, x, source=None):
    [expected] = onnxruntime.InferenceSession(source or network()).run(None, {"x": x})
    np.testing.assert_allclose(model.run(x)[0], expected, atol=1e-4)


def python(script, *arguments, **variables):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def free(tmp_path_factory):
    path = tmp_path_factory.mktemp("compiled") / "free.acl"
    acl.graph.load(network(), "neon", threads=2).save(path)
    return path


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    path = tmp_path_factory.mktemp("compiled") / "fixed.acl"
    acl.graph.load(network("1, 16, 24, 24"), "neon", threads=2).save(path)
    return path


@pytest.fixture
def plans(monkeypatch):
    made, plan = [], Planner._plan
    monkeypatch.setattr(Planner, "_plan", lambda *arguments: made.append(1) or plan(*arguments))
    return made


@pytest.fixture
def no_packing(monkeypatch):
    monkeypatch.setattr(linear, "pack_panels", lambda *_: pytest.fail("weights were packed again"))


@pytest.mark.parametrize("threads", [None, 1, 2])
def test_sizes_stay_free_without_a_new_plan(free, plans, threads):
    with without_importing(), acl.graph.load(free, threads=threads) as model:
        for batch, side in [(1, 50), (4, 33), (1, 97), (2, 64)]:
            assert_right(model, image(batch, side))
        assert model.inputs[0].shape == (None, 16, None, None)
        assert sum(step.multiply_adds for step in model.steps) == 2 * 64 * 64 * 32 * (16 * 9 + 160)
    assert not plans


def test_the_plans_of_earlier_runs_are_kept_also_by_a_second_save(tmp_path):
    model = acl.graph.load(network(), "neon")
    expected = model.run(image(side=1))
    model.save(tmp_path / "first.acl")
    acl.graph.load(tmp_path / "first.acl").save(tmp_path / "second.acl")
    for name in ("first.acl", "second.acl"):
        with without_importing():
            assert_same(acl.graph.load(tmp_path / name).run(image(side=1)), expected)


def test_a_shape_that_no_plan_suits_is_planned_on_the_mapped_weights(tmp_path, request):
    acl.graph.load(network(), "neon", threads=1, winograd=False).save(tmp_path / "net.acl")
    plans = request.getfixturevalue("plans")
    request.getfixturevalue("no_packing")
    assert_right(acl.graph.load(tmp_path / "net.acl"), image()[:, :, :1])
    assert len(plans) == 1


def test_more_threads_are_planned_for(fixed, plans):
    assert_right(acl.graph.load(fixed, threads=5), image())
    assert len(plans) == 1


def test_a_detector_that_never_ran_needs_no_importer(tmp_path):
    text = "net (float[40] x) => (float[k] y) { at = NonZero(x) flat = Squeeze(at, axes) y = Gather(x, flat) }"
    source = onnx_text(text.replace("{", "{ axes = Constant<value = int64[1] {0}>()")).SerializeToString()
    acl.graph.load(source, "neon").save(tmp_path / "net.acl")
    with without_importing(), acl.graph.load(tmp_path / "net.acl") as model:
        for count in (7, 0, 1, 40):
            x = np.float32(np.arange(40) < count) * 3
            assert_same(model.run(x), [x[:count]])


def test_the_first_result_needs_no_importer_planner_operator_or_pickle(fixed):
    script = """if True:
        import sys, numpy, acl.graph
        sys.addaudithook(lambda event, _: event == "pickle.find_class" and sys.exit(event))
        acl.graph.load(sys.argv[1]).run(numpy.ones((1, 16, 24, 24), "f"))
        heavy = "onnx", "acl.graph.importers", "acl.graph.planning.", "acl.core.ops", "acl.neon.lower"
        print([name for name in sys.modules if name.startswith(heavy)])
    """
    assert python(script, fixed).strip() == "[]"


def test_it_is_a_whole_model(fixed):
    original, x = acl.graph.load(network("1, 16, 24, 24"), "neon", threads=2), image()
    with without_importing():
        model = acl.graph.load(fixed.read_bytes())
        with ThreadPoolExecutor(4) as pool:  # they race to complete it
            for results in pool.map(model.run, [[x], x.astype(np.float64), {"x": x}, Tensor(x)] * 2):
                assert_same(results, original.run(x))
        assert isinstance(model, acl.graph.Model)
        assert (repr(model), model.steps, model.labels) == (repr(original), original.steps, None)
        assert_same(model.session({}).run(x), original.run(x))
        assert len(inspection.profile(model, x)) == len(model.steps)
        with pytest.raises(ShapeError, match="takes shape"):
            model.run(x[0])
    assert inspection.tensors(model, x).keys() == inspection.tensors(original, x).keys()
    assert_same(pickle.loads(pickle.dumps(model)).run(x), original.run(x))
    for each in (model, acl.graph.load(fixed)):
        each.close()
        with pytest.raises(StateError, match="closed"):
            each.run(x)


@pytest.mark.parametrize("name", ["squeezenet", "mobilenet_v1_qasymm8"])
def test_a_stream(name, tmp_path, plans):
    model = zoo.untrained(name, batch=1, size=64).finalize("neon")
    [spec] = model.inputs
    x = np.random.default_rng(0).uniform(0, 200, spec.shape).astype(spec.dtype)
    model.save(tmp_path / "net.acl")
    assert_same(acl.graph.load(tmp_path / "net.acl").run(x), model.run(x))
    assert len(plans) == 1
    assert_same(acl.graph.load(tmp_path / "net.acl", threads=200).run(x), model.run(x))
    assert len(plans) == 2


def test_options_are_as_saved_unless_they_are_given(tmp_path, fixed, plans):
    source, x = network("1, 16, 24, 24"), image()
    direct = acl.graph.load(source, "neon", winograd=False)
    direct.save(tmp_path / "direct.acl")
    for options in ({}, {"winograd": False}, {"target": "cpu"}):
        assert_same(acl.graph.load(tmp_path / "direct.acl", **options).run(x), direct.run(x))
    assert len(plans) == 1
    assert_same(acl.graph.load(fixed, winograd=False).run(x), direct.run(x))
    assert acl.graph.load(fixed, outputs=["b"]).run(x)[0].shape == (1, 32, 24, 24)
    assert_right(acl.graph.load(fixed, shapes={"x": (2, 16, 9, 9)}), image(2, 9))
    for options in ({"threads": 0}, {"threads": True}, {"fuse": 1}, {"precision": "f8"}, {"device": "generic"}):
        with pytest.raises(ArgumentError):
            acl.graph.load(fixed, **options)


def test_any_target_reads_it_and_writes_it(fixed, target, tmp_path):
    model = acl.graph.load(fixed, target)
    assert {step.target for step in model.steps} == {target}
    assert_right(model, image())
    model.save(tmp_path / "again.acl")
    assert_right(acl.graph.load(tmp_path / "again.acl", "neon"), image())


@pytest.mark.parametrize("isa", machine.supported_instruction_sets()[1:])
def test_another_processor_plans_again(free, isa, monkeypatch):
    monkeypatch.setenv("ACL_ISA", isa)
    model = acl.graph.load(free)
    assert_right(model, image())
    assert all(step.kernel.endswith(f"/{isa}") for step in model.steps)


@pytest.mark.parametrize("folders", ["kernel_folders", "planning_folders"])
def test_only_the_same_code_is_trusted_wherever_it_is_installed(free, folders, tmp_path, monkeypatch, plans):
    originals = getattr(builds, folders)()
    copies = [shutil.copytree(folder, tmp_path / str(index)) for index, folder in enumerate(originals)]
    monkeypatch.setattr(builds, folders, lambda: copies)
    assert_right(acl.graph.load(free), image(side=50))
    assert not plans
    changed = max([*copies[0].rglob("*.so"), *copies[0].rglob("*.py")], key=os.path.getsize)
    changed.write_bytes(changed.read_bytes()[:-1] + b"#")
    packed, pack = [], linear.pack_panels
    monkeypatch.setattr(linear, "pack_panels", lambda *arguments: packed.append(1) or pack(*arguments))
    assert_right(acl.graph.load(free), image(side=50))
    assert plans
    assert packed


def test_the_build_covers_all_of_the_cpu_back_end():
    assert Path(acl.neon.__file__).parent in map(Path, builds.kernel_folders())
    assert Path(linear.__file__).parent in map(Path, builds.planning_folders())


def test_the_stored_sample_of_an_earlier_build_is_planned_again(plans):
    model = acl.graph.load(Path(__file__).parents[2] / "packages/acl-graph/tests/model/format_1.acl", "neon")
    assert_same(model.run(np.float32([[1, 0, 1]])), [np.float32([[6, 8]])])
    assert plans


def test_a_later_release_plans_again(fixed, monkeypatch, plans):
    monkeypatch.setattr("acl.graph.compiled.stored.__version__", "99")
    assert_right(acl.graph.load(fixed), image())
    assert plans


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_weights_are_pages_of_the_file(tmp_path):
    text = "net (float[1, 2048] x) => (float[1, 4096] y) { y = MatMul(x, w) }"
    acl.graph.load(onnx_text(text, w=(2048, 4096)).SerializeToString(), "neon").save(tmp_path / "net.acl")
    script = """if True:
        import sys, numpy, acl.graph
        def private():
            return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("RssAnon"))
        before = private()
        model = acl.graph.load(sys.argv[1], threads=1)
        model.run(numpy.ones((1, 2048), "f"))
        print(private() - before >> 10)
    """
    assert int(python(script, tmp_path / "net.acl")) < 8  # of 32 MiB


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("side", [24, 1])
def test_closing_unmaps_the_file(free, side, tmp_path):
    path = shutil.copy(free, tmp_path / "net.acl")
    gc.disable()
    try:
        with acl.graph.load(path) as model:
            model.run(image(side=side))
            assert str(path) in Path("/proc/self/maps").read_text()
        assert str(path) not in Path("/proc/self/maps").read_text()
    finally:
        gc.enable()


def test_a_model_goes_on_when_its_file_is_replaced(tmp_path, fixed):
    path = shutil.copy(fixed, tmp_path / "net.acl")
    model = acl.graph.load(path)
    acl.graph.load(network("1, 16, 24, 24", filters=8), "neon").save(path)
    assert_right(model, image())
    assert_right(acl.graph.load(path), image(), network(filters=8))


def damage(content, chance):
    """Half of it falls where the structure is, at the file's two ends."""
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 8])):
        at = chance.choice([chance.randrange(len(content)), chance.randrange(-min(6000, len(content) // 2), 20)])
        at, length = at % len(content), chance.choice([1, 8, 100, 5000])
        match chance.choice(["flip"] * 6 + ["zero", "noise", "noise", "move", "cut", "insert"]):
            case "flip":
                content[at] ^= 1 << chance.randrange(8)
            case "zero":
                content[at : at + length] = bytes(len(content[at : at + length]))
            case "noise":
                content[at : at + length] = chance.randbytes(len(content[at : at + length]))
            case "move":
                content[at : at + length] = content[chance.randrange(len(content)) :][:length]
            case "cut":
                del content[max(at, 100) :]
            case "insert":
                content[at:at] = chance.randbytes(length)
    return bytes(content)


@pytest.mark.parametrize("count", [500, pytest.param(10_000, marks=pytest.mark.slow)])
def test_damaged_copies_give_an_error_or_the_right_result(count, fixed, free):
    chance, x, refused = random.Random(count), image(), 0
    contents, expected = [fixed.read_bytes(), free.read_bytes()], acl.graph.load(fixed).run(x)
    for trial in range(count):
        try:
            # One in ten is planned again from its source.
            model = acl.graph.load(damage(contents[trial % 2], chance), fuse=trial % 20 > 1)
            results = model.run(x)
        except AclError:
            refused += 1
        else:
            np.testing.assert_allclose(results[0], expected[0], atol=1e-6)
    assert count // 2 < refused < count


def test_damage_is_named(fixed, tmp_path):
    content = fixed.read_bytes()
    weights = len(network("1, 16, 24, 24")) + 20_000
    for changed, message in [
        (content[:-100], "cut short"),
        (content[:10], "cut short"),
        (content[:8] + b"\2" + content[9:], "has format 2; this acl reads format 1"),
        (content[:weights] + b"damage" + content[weights + 6 :], "checksum of packed weights is wrong"),
    ]:
        (tmp_path / "net.acl").write_bytes(changed)
        with pytest.raises(ModelError, match=f"net.acl: .*{message}"):
            acl.graph.load(tmp_path / "net.acl")
