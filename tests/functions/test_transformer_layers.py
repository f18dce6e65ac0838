"""Attention, layer normalization and RMS normalization against their formulas in float64."""

import numpy as np
import pytest

import acl.core.functions as reference
from acl.core import ArgumentError, DataTypeError, ShapeError


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def attend(query, key, value, mask=None, causal=False, scale=None):
    key, value = (each.astype(float).repeat(query.shape[-3] // each.shape[-3], -3) for each in (key, value))
    scores = query @ key.swapaxes(-1, -2) * (scale or query.shape[-1] ** -0.5)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    terms = np.exp(scores - np.nan_to_num(scores.max(-1, keepdims=True)))
    return terms / np.maximum(terms.sum(-1, keepdims=True), 1) @ value


def assert_near(result, expected, dtype=np.float32):
    assert (result.shape, result.dtype) == (expected.shape, dtype)
    np.testing.assert_allclose(result, expected, rtol=0, atol=8 * np.finfo(dtype).eps * abs(expected).max())


Q, K, V = noise(2, 4, 5, 8), noise(2, 2, 7, 8), noise(2, 2, 7, 3)
PADDED_IN_FRONT = np.arange(7) >= np.reshape([0, 2], (2, 1, 1, 1))
SOME_ROWS_EMPTY = noise(4, 5, 7) > 1
MASKS = {
    "none": None,
    "padding": PADDED_IN_FRONT,
    "empty rows": SOME_ROWS_EMPTY,
    "bias": noise(5, 7),
    "infinite": np.where(SOME_ROWS_EMPTY, noise(4, 5, 7), -np.inf),
    "lowest float": np.where(PADDED_IN_FRONT, 0, np.finfo(np.float32).min),
    "one flag": np.array(True),
}


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("mask", MASKS)
def test_attention(backend, mask, causal):
    for module in backend, reference:
        assert_near(module.attention(Q, K, V, MASKS[mask], causal=causal), attend(Q, K, V, MASKS[mask], causal))


def test_attention_with_one_head_and_a_scale(backend):
    assert_near(backend.attention(Q[0, 0], K[0, 0], V[0, 0], scale=0.1), attend(Q, K, V, scale=0.1)[0, 0])


def test_attention_in_halves_with_scores_beyond_their_range(backend):
    operands = [each.astype(np.float16) for each in (300 * Q, 300 * K, V)]
    assert_near(backend.attention(*operands, PADDED_IN_FRONT), attend(*operands, PADDED_IN_FRONT), np.float16)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("axis", [-1, 1])
def test_normalizations(backend, axis, dtype):
    x = (300 * noise(2, 3, 21) + 100).astype(dtype)
    weight, wide, axes = noise(*x.shape[axis:]).astype(dtype), x.astype(float), tuple(range(axis % 3, 3))
    standard = (wide - wide.mean(axes, keepdims=True)) / np.sqrt(wide.var(axes, keepdims=True) + 1e-5)
    unit = wide / np.sqrt((wide**2).mean(axes, keepdims=True) + 1e-5)
    assert_near(backend.layer_norm(x, axis=axis), standard, dtype)
    assert_near(backend.layer_norm(x, weight, -weight, axis=axis), standard * weight - weight, dtype)
    assert_near(backend.rms_norm(x, axis=axis), unit, dtype)
    assert_near(backend.rms_norm(x, weight, axis=axis), unit * weight, dtype)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: reference.attention(Q[:, :3], K, V), ShapeError, "key heads"),
        (lambda: reference.attention(Q, K, V, noise(5, 6)), ShapeError, "broadcast"),
        (lambda: reference.attention(Q, K, V, np.ones(7, np.int32)), DataTypeError, "mask must be BOOL or floats"),
        (lambda: reference.attention(Q, K.astype(np.float16), V), DataTypeError, "query and key"),
        (lambda: reference.attention(Q, K, V, scale=np.nan), ArgumentError, "scale"),
        (lambda: reference.layer_norm(Q, noise(5, 8)), ShapeError, "normalized axes"),
        (lambda: reference.rms_norm(Q, epsilon=-1), ArgumentError, "epsilon"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()
