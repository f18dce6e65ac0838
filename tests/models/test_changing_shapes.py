"""Batch, height and width may change from run to run."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import acl.graph
from acl.core import ShapeError
from acl.core.ir.constant import WeightCache
from acl.graph import inspection

from .catalogue import CLASSIFIERS, FLOAT_TOLERANCE, PHOTOS, PUBLISHED, Case, difference
from .peers import onnx_runtime, peer_for


def unet():
    """Two levels with batch norms: one comes back by a transposed convolution, one by a resize to the skip's size."""
    rng = np.random.default_rng(0)
    nodes, constants = [], []

    def node(kind, *inputs, **attributes):
        name = f"{kind}{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(data, dtype=np.float32):
        constants.append(numpy_helper.from_array(np.asarray(data, dtype), f"constant{len(constants)}"))
        return constants[-1].name

    def block(x, channels, filters):
        for count in (channels, filters):
            x = node("Conv", x, constant(rng.normal(0, (4.5 * count) ** -0.5, (filters, count, 3, 3))), pads=[1] * 4)
            ranges = (0.5, 1.5), (-0.2, 0.2), (-0.2, 0.2), (0.5, 1.5)
            x = node("Relu", node("BatchNormalization", x, *(constant(rng.uniform(*r, filters)) for r in ranges)))
        return x

    def halved(x):
        return node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])

    top = block("x", 3, 8)
    middle = block(halved(top), 8, 16)
    bottom = block(halved(middle), 16, 32)
    sizes = node("Concat", node("Shape", bottom, end=2), node("Shape", middle, start=2), axis=0)
    x = block(node("Concat", middle, node("Resize", bottom, "", "", sizes, mode="linear"), axis=1), 48, 16)
    x = node("ConvTranspose", x, constant(rng.normal(0, 0.25, (16, 8, 2, 2))), strides=[2, 2])
    x = block(node("Concat", top, x, axis=1), 16, 8)
    x = node("Softmax", node("Conv", x, constant(rng.normal(0, 0.4, (3, 8, 1, 1)))), axis=1)
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", 3, "h", "w"])] for name in ("x", x)]
    graph = helper.make_graph(nodes, "unet", *ends, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9).SerializeToString()


def batch(case, photos_dir, count, size):
    return np.concatenate([case.input(photos_dir / photo, size) for photo in PHOTOS[:count]])


def test_unet(target, photos_dir):
    content = unet()
    peer = onnx_runtime(content)
    with acl.graph.load(content, target) as model:
        for count, size in [(1, (32, 48)), (3, (38, 22)), (1, (32, 48))]:
            x = batch(Case("unet.onnx", black=-1), photos_dir, count, size)
            assert difference(model.run(x), peer(x)) <= FLOAT_TOLERANCE, size
            assert {step.target for step in model.steps} == {target}


def test_a_size_that_the_unet_cannot_take_names_the_node_and_leaves_it_usable():
    with acl.graph.load(unet(), "neon") as model:
        with pytest.raises(ShapeError, match=r"Concat\d+.*\(1, 8, 33, 32\) and \(1, 8, 32, 32\)"):
            model.run(np.zeros((1, 3, 33, 32), np.float32))
        assert model.run(np.zeros((1, 3, 32, 32), np.float32))[0].shape == (1, 3, 32, 32)


@pytest.mark.parametrize(
    "name", ["ppocr_v4_det", *(pytest.param(name, marks=pytest.mark.slow) for name in ("resnet18", "mobilenet_v2"))]
)
def test_free_sizes(name, request, models_dir, photos_dir):
    case = CLASSIFIERS.get(name) or PUBLISHED[name]
    path = (models_dir if name in PUBLISHED else request.getfixturevalue("classifiers_dir") / "dynamic") / case.file
    peer = peer_for(path)
    with acl.graph.load(path, "neon") as model:
        for count, size in [(2, (96, 224)), (1, (256, 192)), (3, (64, 64) if name in PUBLISHED else (75, 61))]:
            x = batch(case, photos_dir, count, size)
            assert difference(model.run(x), peer(x)) <= case.tolerance, size


@pytest.mark.parametrize("name", ["vww_96_f32", "vww_96_int8"])
def test_a_free_batch_gives_each_photo_its_own_result(name, target, models_dir, photos_dir):
    case = PUBLISHED[name]
    x = batch(case, photos_dir, 3, None)
    with acl.graph.load(models_dir / case.file, target) as model:
        singly = np.concatenate([model.run(one[None])[0] for one in x])
        assert difference(model.run(x), [singly]) <= (0 if case.is_8_bit else FLOAT_TOLERANCE)


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_a_new_shape_reuses_the_packed_weights(precision, models_dir, monkeypatch):
    """This model's weights are transposed, scaled from both sides and narrowed on their way to the kernels."""
    packed, get = [], WeightCache.get

    def counting_get(cache, constant, form, make):
        return get(cache, constant, form, lambda data: packed.append(data.nbytes) or make(data))

    monkeypatch.setattr(WeightCache, "get", counting_get)
    with acl.graph.load(models_dir / "ppocr_v4_det.onnx", "neon", precision=precision) as model:
        model.run(np.zeros((1, 3, 320, 320), np.float32))
        assert sum(packed) > 2_000_000
        packed.clear()
        model.run(np.zeros((1, 3, 352, 320), np.float32))
        assert packed == []


def test_all_page_sizes_share_one_plan_and_one_arena(models_dir):
    with acl.graph.load(models_dir / "ppocr_v4_det.onnx", "neon") as model:
        plans, arenas = set(), {}
        for size in [(320, 320), (480, 352), (352, 352), (320, 640)]:
            model.run(np.zeros((1, 3, *size), np.float32))
            plans.add(model._stages[0].plan)
            arenas[size] = inspection.arena_bytes(model)
        assert len(plans) == 1
        assert sorted(arenas, key=arenas.get) == sorted(arenas, key=np.prod)
        assert len(inspection.parts(model)[0].executable.routine.workspaces) == 1


def test_threads_may_run_one_plan_at_different_sizes():
    source, random = unet(), np.random.default_rng(0)
    images = [random.standard_normal((2, 3, 4 * side, 48 - 2 * side), np.float32) for side in range(4, 16, 2)]
    expected = list(map(onnx_runtime(source), images))
    with acl.graph.load(source, "neon", threads=1) as model, ThreadPoolExecutor(4) as pool:
        for result, wanted in zip(pool.map(model.run, images * 20), expected * 20):
            assert difference(result, wanted) <= FLOAT_TOLERANCE


def test_a_fixed_batch_is_overridden_as_litert_does(models_dir, photos_dir):
    case = PUBLISHED["hand_landmark_lite_f16"]
    path, x = models_dir / case.file, batch(case, photos_dir, 3, None)
    [spec] = acl.graph.load(path, "reference").inputs
    with acl.graph.load(path, "neon", shapes={spec.name: x.shape}) as model:
        expected = peer_for(path)(x)
        assert (spec.shape[0], [output.shape for output in model.outputs]) == (1, [each.shape for each in expected])
        assert difference(model.run(x), expected) <= case.tolerance
