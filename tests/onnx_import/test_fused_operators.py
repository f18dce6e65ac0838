"""The fused operators of transformers, against ONNX Runtime, and with free sizes."""

import numpy as np
import pytest
from onnx import helper

import acl.graph
from acl.core import AclError, ModelError, ShapeError, UnsupportedError
from acl.graph.planning.planner import Planner

from .cases import Chance, Fed
from .fused_cases import FUSED, microsoft
from .test_against_onnxruntime import assert_agree, run_acl, run_peer

pytestmark = pytest.mark.parametrize("target", ["reference", "neon"])


@pytest.mark.parametrize("family", FUSED)
def test_mixed_attributes(family, target):
    for seed in range(30):
        chance = Chance(seed)
        sizes = chance.randint(1, 3), chance.randint(1, 4), chance.randint(0, 4)
        assert_agree(*FUSED[family](chance, *sizes), target)


@pytest.mark.parametrize("batches", [(2, 3, 5), (1, 1, 1)])
@pytest.mark.parametrize("family", [name for name in FUSED if name != "fused_matmul"])
def test_one_plan_serves_all_sizes(family, batches, target, monkeypatch):
    plans, plan = [], Planner._plan
    monkeypatch.setattr(Planner, "_plan", lambda *arguments: plans.append(1) or plan(*arguments))
    for seed in range(6):
        cases = [FUSED[family](Chance(seed), *sizes, ragged=False) for sizes in zip(batches, (3, 2, 7), (4, 9, 2))]
        model = cases[0][0]
        for entry in model.graph.input:
            for axis, dim in enumerate(entry.type.tensor_type.shape.dim):
                if len({feeds[entry.name].shape[axis] for _, feeds in cases}) > 1:
                    dim.dim_param = f"{entry.name}_{axis}"
        with acl.graph.load(model.SerializeToString(), target=target, threads=1) as loaded:
            loaded.run(cases[0][1])
            plans.clear()
            for _, feeds in cases[1:]:
                for ours, theirs in zip(loaded.run(feeds), run_peer(model, feeds), strict=True):
                    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * abs(theirs).max(initial=1))
        assert not plans, helper.printable_node(model.graph.node[0])


def test_packed_heads_give_what_separate_ones_give(target):
    packed = Chance(0).reals(2, 3, 2, 3, 4)
    parts = [Fed(packed[:, :, :, index].reshape(2, 3, 8)) for index in range(3)]
    expected = run_peer(*microsoft("MultiHeadAttention", parts, num_heads=2))
    for operands in [Fed(packed)], [parts[0], Fed(packed[:, :, :, 1:])]:
        result = run_acl(*microsoft("MultiHeadAttention", operands, num_heads=2), target)
        np.testing.assert_allclose(result, expected, rtol=0, atol=1e-5)


def grouped(last, total, *more, batch=1, **attributes):
    x, past = Chance(0).fed(batch, 1, 8), Chance(1).fed(batch, 1, 3, 8)
    operands = [x, x, x, past, past, Fed(np.int32([last] * batch)), np.int32(total), *more]
    return microsoft("GroupQueryAttention", operands, 3, num_heads=1, kv_num_heads=1, **attributes)


def test_one_sequence_appends_to_its_cache(target):
    model, feeds = grouped(3, 4)
    with acl.graph.load(model.SerializeToString(), target=target) as loaded:
        loaded.run(feeds)
        assert not [step for step in loaded.steps if "Scatter" in step.op or "Pad" in step.op]


X, Y = Chance(0).fed(1, 3, 8), Chance(0).fed(1, 4, 8)


@pytest.mark.parametrize(
    ("case", "error", "words"),
    [
        (grouped(3, 4, None, None, None, None, np.float32([1])), UnsupportedError, "head_sink"),
        (grouped(3, 4, smooth_softmax=1), UnsupportedError, "smooth_softmax"),
        (grouped(3, 4, do_rotary=1), ModelError, "cos_cache"),
        (grouped(8, 9), ShapeError, "total_sequence_length"),
        (grouped(7, 4), AclError, "outside"),
        (grouped(-2, 4, batch=2), AclError, "outside"),
        (microsoft("MultiHeadAttention", [X, X, X], num_heads=3), ShapeError, "3 heads"),
        (microsoft("MultiHeadAttention", [X, X, X, None, np.int32([0] * 5)], num_heads=2), UnsupportedError, "mask"),
        (microsoft("MultiHeadAttention", [X, Y, Y], num_heads=2, unidirectional=1), UnsupportedError, "unidirectional"),
        (microsoft("SkipLayerNormalization", [X, X, np.ones(8, "f")], 2), UnsupportedError, "mean"),
    ],
)
def test_refusals(case, error, words, target):
    with pytest.raises(error, match=words):
        run_acl(*case, target)
