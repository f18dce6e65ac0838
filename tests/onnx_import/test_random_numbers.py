"""Random operators: their distributions, and what a seed promises."""

import math

import numpy as np
import pytest

import acl.graph

from .cases import Fed, build

pytestmark = pytest.mark.parametrize("target", ["reference", "neon"])
COUNT = 40_000
SLACK = 2 / math.sqrt(COUNT)  # for a cumulative distribution; chance exceeds it once in 1,500 seeds


def runs(model, feeds, target, count=1, threads=1):
    with acl.graph.load(model.SerializeToString(), target=target, threads=threads) as loaded:
        return [loaded.run(feeds)[0] for _ in range(count)]


def test_normal_numbers_follow_their_distribution(target):
    first, second = runs(*build("RandomNormal", 22, [], shape=[COUNT], mean=1.0, scale=2.0, seed=3.0), target, 2)
    shares = [(1 + math.erf((x - 1) / 2 / math.sqrt(2))) / 2 for x in np.sort(first).tolist()]
    np.testing.assert_allclose(shares, np.linspace(0, 1, COUNT), atol=SLACK)
    assert abs(np.corrcoef([first[1:], first[:-1], second[1:], second[:-1]]) - np.eye(4)).max() < 2 * SLACK


def test_uniform_numbers_follow_their_distribution(target):
    like = Fed(np.zeros((2, COUNT // 2), np.int32))
    (numbers,) = runs(*build("RandomUniformLike", 22, [like], low=-1.0, high=3.0, dtype=1, seed=1.0), target)
    assert (numbers.shape, numbers.dtype) == (like.array.shape, np.float32)
    np.testing.assert_allclose(np.sort(numbers.ravel()), np.linspace(-1, 3, COUNT), atol=4 * SLACK)


def test_classes_are_drawn_by_their_odds(target):
    odds = np.float32([[0, 0.2, 0.7, 0.1, 0], [0, 0, 0, 0, 1]])
    with np.errstate(divide="ignore"):
        (classes,) = runs(*build("Multinomial", 22, [Fed(np.log(odds) + 5)], sample_size=COUNT, seed=1.0), target)
    (hits,) = runs(*build("Bernoulli", 22, [Fed(np.tile(odds, (COUNT, 1, 1)))], seed=1.0), target)
    assert (classes.dtype, hits.dtype) == (np.int32, np.float32)
    for shares in np.array([np.bincount(row, minlength=5) / COUNT for row in classes]), hits.mean(0):
        np.testing.assert_allclose(shares, odds, atol=SLACK)
        assert not shares[odds == 0].any()


def test_a_seed_repeats_the_runs_of_a_fresh_load_on_any_target(target):
    seeded = build("RandomNormalLike", 22, [np.zeros(5000, np.float32)], seed=7.0)
    first = runs(*seeded, target, 3)
    assert len({run.tobytes() for run in first}) == 3
    np.testing.assert_array_equal(runs(*seeded, target, 3, threads=3), first)
    np.testing.assert_allclose(runs(*seeded, "reference", 3), first, atol=1e-5)
    unseeded = build("RandomUniform", 22, [], shape=[9])
    assert not np.array_equal(runs(*unseeded, target), runs(*unseeded, target))


def test_a_new_plan_does_not_start_the_sequence_again(target):
    model, _ = build("RandomUniformLike", 22, [Fed(np.zeros(1, np.float32))], seed=7.0)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "count"
    with acl.graph.load(model.SerializeToString(), target=target) as loaded:
        firsts = {loaded.run({"in0": np.zeros(count, np.float32)})[0][0] for count in (1, 5, 1, 9)}
    assert len(firsts) == 4
