"""The one-call forms: their meaning, and that reusing a compilation never shows."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import acl.core.functions as reference
import acl.neon as neon
from acl.core import AclError, DataType, QuantizationInfo, Tensor
from acl.core.functions import binding
from acl.core.testing import assert_matches
from acl.neon.backend import NeonBackend

X = np.random.default_rng(0).standard_normal((2, 4, 4, 3), np.float32)
V, M = np.float32([0.5, 1, 2]), np.arange(6, dtype=np.float32).reshape(2, 3)
Q = QuantizationInfo(1 / 32, 3)

FORMS = {
    "conv2d": (
        lambda f: f(X, M.reshape(2, 1, 1, 3), V[:2], 2, "same", activation="abs"),
        abs(X[:, ::2, ::2] @ M.T + V[:2]),
    ),
    "depthwise_conv2d": (lambda f: f(X, V.reshape(1, 1, 3), padding="valid"), X * V),
    "conv_transpose2d": (lambda f: f(X, M.reshape(2, 1, 1, 3), padding=1), X[:, 1:3, 1:3] @ M.T),
    "dense": (lambda f: f(X, M, V[:2], "relu"), np.maximum(X @ M.T + V[:2], 0)),
    "gemm": (lambda f: f(X, M.T, V[:2], 2, 3), 2 * X @ M.T + 3 * V[:2]),
    "max_pool2d": (lambda f: f(X, 2), X.reshape(2, 2, 2, 2, 2, 3).max((2, 4))),
    "avg_pool2d": (lambda f: f(X, None, layout="NCHW"), X.mean((2, 3), keepdims=True)),
    "resize": (lambda f: f(X, (8, 4), "nearest"), X.repeat(2, 1)),
    "activate": (lambda f: f(X, "sigmoid"), 1 / (1 + np.exp(-X))),
    "prelu": (lambda f: f(X, 0.25), np.maximum(X, X / 4)),
    "batch_norm": (lambda f: f(X, V, V, gamma=V, epsilon=1), V * (X - V) / np.sqrt(V + 1)),
    "local_response_norm": (lambda f: f(X, alpha=5), X / np.sqrt(1 + (X**2).sum(3, keepdims=True))),
    "layer_norm": (
        lambda f: f(X, V, V),
        (X - X.mean(3, keepdims=True)) / np.sqrt(X.var(3, keepdims=True) + 1e-5) * V + V,
    ),
    "rms_norm": (lambda f: f(X, V, epsilon=1), X / np.sqrt((X**2).mean(3, keepdims=True) + 1) * V),
    "attention": (lambda f: f(X, X, X, np.eye(4, dtype=bool)), X),
    "softmax": (lambda f: f(X, 1), np.exp(X) / np.exp(X).sum(1, keepdims=True)),
    "pad": (lambda f: f(M, 1, "reflect"), np.pad(M, 1, "reflect")),
    "concatenate": (lambda f: f([M, M, M * 2], -1), np.hstack([M, M, M * 2])),
    "reduce_mean": (lambda f: f(X, -2, keep_dims=True), X.mean(2, keepdims=True)),
    "add": (lambda f: f(X, X), X + X),
    "subtract": (lambda f: f(1, M.astype("f2")), 1 - M.astype("f2")),
    "multiply": (lambda f: f(V, X, "relu"), np.maximum(V * X, 0)),
    "divide": (lambda f: f(X, 4), X / 4),
    "quantize": (lambda f: f(V, DataType.QASYMM8_SIGNED, quantization=Q), np.int8([19, 35, 67])),
    "dequantize": (lambda f: f(Tensor(np.uint8([19, 35, 67]), quantization=Q)), V),
}


@pytest.fixture
def compilations(monkeypatch):
    """The programs compiled from here on, starting from an empty cache."""
    programs, compile_program = [], NeonBackend.compile
    monkeypatch.setattr(binding._caller(NeonBackend), "_recent", ())
    monkeypatch.setattr(NeonBackend, "compile", lambda *args: programs.append(args[1]) or compile_program(*args))
    return programs


@pytest.mark.parametrize("name", [name for name in reference.__all__ if name.islower()])
def test_meaning(name):
    call, expected = FORMS[name]
    for _ in range(2):
        assert_matches(call(getattr(neon, name)), expected, 1e-5)


def test_same_padding_keeps_the_size_and_puts_the_odd_pixel_last():
    w = np.random.default_rng(1).standard_normal((2, 2, 3, 3))
    assert np.array_equal(
        neon.conv2d(X, w, padding="same", dilation=(1, 2)), neon.conv2d(X, w, padding=((0, 1), 2), dilation=(1, 2))
    )


def test_8_bit_operands_are_tensors(backend):
    x, w = (
        Tensor(np.uint8([[5, 7]]), quantization=QuantizationInfo(1, 3)),
        Tensor(np.int8([[1, -2], [3, 4]]), quantization=QuantizationInfo([1, 0.5])),
    )
    assert backend.dense(x, w, np.int32([0, 2]), quantization=QuantizationInfo(2, 10)).tolist() == [[7, 16]]


def test_equal_weights_compile_once_even_in_turn(compilations):
    for _ in range(3):
        for factor in (1, 2):
            assert_matches(neon.dense(X * 3, M * factor), X * 3 @ M.T * factor, 1e-5)
    assert len(compilations) == 2


@pytest.mark.parametrize("position", [0, 30_001, -1])
def test_a_change_in_place_is_never_missed(backend, position):
    x, w, bias = np.ones((1, 200), np.float32), np.zeros((300, 200), np.float32), np.zeros(300, np.float32)
    first = backend.dense(x, w, bias)
    w.flat[position] = 1
    assert backend.dense(x, w, bias).sum() == 1
    bias[-1] = 2
    assert backend.dense(x, w, bias).sum() == 3
    assert not first.any()


def test_one_array_in_two_roles_does_not_tie_them():
    square = Tensor(np.float32([[1, 2], [3, 4]]))
    assert neon.dense(square, square).tolist() == [[5, 11], [11, 25]]
    assert neon.dense(np.eye(2), square).tolist() == [[1, 3], [2, 4]]


def test_the_cache_is_bounded(compilations, monkeypatch):
    monkeypatch.setattr(binding, "MAX_KEPT", 2)
    for factor in (1, 2, 3, 2, 1):
        neon.dense(X, M * factor)
    assert len(compilations) == 4
    monkeypatch.setattr(binding, "MAX_KEPT_BYTES", 1)
    for factor in (4, 4, 1):
        neon.dense(X, M * factor)
    assert len(compilations) == 6


def test_threads_may_call_at_once():
    def work(factor):
        return all(np.array_equal(neon.dense(M + step, M * factor), (M + step) @ M.T * factor) for step in range(40))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, [1, 1, 2, 3]))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: neon.conv2d(X[0], X, padding="same"), "batch axis"),
        (lambda: neon.conv2d(X, M), "OHWI"),
        (lambda: neon.conv2d(X, None), "is None"),
        (lambda: neon.conv2d(X, X, padding="full"), "'same' or 'valid'"),
        (lambda: neon.conv2d(X, X, stride=(1, 1, 1)), "2 items"),
        (lambda: neon.conv2d(X, X, groups=1) + neon.conv2d(X, X, groups=1.0), "integer"),
        (lambda: neon.conv2d(X, X, method="fft"), "direct"),
        (lambda: neon.conv2d(X, X, layout="CHWN"), "layout"),
        (lambda: neon.conv2d(X, X, activation={}), "unknown activation"),
        (lambda: neon.conv2d(X.astype("u1"), X), "not U8"),
        (lambda: neon.conv2d(X.astype(complex), X), "complex"),
        (lambda: neon.depthwise_conv2d(X, X), r"\(kh, kw, C \* M\)"),
        (lambda: neon.softmax(X, 4), "no axis 4"),
        (lambda: neon.concatenate([]), "one tensor or more"),
        (lambda: neon.quantize(X), "quantization="),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(AclError, match=words):
        call()
