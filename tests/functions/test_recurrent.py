"""Recurrent layers, step after step, against ONNX Runtime and against their definitions in float64."""

import numpy as np
import pytest

from acl import neon
from acl.core import QuantizationInfo, Tensor
from acl.core.testing import assert_matches

from .running import CPUS, GPUS, OUT, assert_refuses_cleanly, everywhere, noise, on_cpus, onnx_runtime, run

STEPS, UNITS = noise(3, 2, 5), 6
GATES = "input", "forget", "cell", "output"
BIASES = "input_gate_bias", "forget_gate_bias", "cell_bias", "output_gate_bias"
POSITIONAL = [f"{origin}_to_{gate}_weights" for origin in ("input", "recurrent") for gate in GATES[1:]] + [*BIASES[1:]]


def lstm_weights(parts):
    """`parts` names the optional ones: the "input" gate, "peepholes", "norms" and a "projection" to 4 outputs."""
    outputs, shapes = 4 if "projection" in parts else UNITS, {}
    for gate, bias in list(zip(GATES, BIASES))["input" not in parts :]:
        shapes |= {f"input_to_{gate}_weights": (UNITS, 5), f"recurrent_to_{gate}_weights": (UNITS, outputs)}
        shapes |= {bias: (UNITS,)} | ({f"{gate}_layer_norm_weights": (UNITS,)} if "norms" in parts else {})
        shapes |= {f"cell_to_{gate}_weights": (UNITS,)} if "peepholes" in parts and gate != "cell" else {}
    shapes |= {"projection_weights": (4, UNITS), "projection_bias": (4,)} if "projection" in parts else {}
    return {name: noise(*shape, seed=seed) for seed, (name, shape) in enumerate(shapes.items())}, outputs


def split(weights, **settings):
    optional = {name: each for name, each in weights.items() if name not in POSITIONAL}
    return [weights[name] for name in POSITIONAL], neon.LSTMParams(**optional, **settings)


def lstm_step(w, x, state, cell, cell_clip=np.inf, projection_clip=np.inf, function=np.tanh):
    def total(gate, bias):
        sums = x.astype(float) @ w[f"input_to_{gate}_weights"].T + state @ w[f"recurrent_to_{gate}_weights"].T
        sums += cell * w.get(f"cell_to_{gate}_weights", 0)
        if (norm := w.get(f"{gate}_layer_norm_weights")) is not None:
            sums = (sums - sums.mean(axis=1, keepdims=True)) / sums.std(axis=1, keepdims=True) * norm
        return sums + w[bias]

    def gate(index):
        return 1 / (1 + np.exp(-total(GATES[index], BIASES[index])))

    forget = gate(1)
    admit = gate(0) if BIASES[0] in w else 1 - forget
    cell = np.clip(forget * cell + admit * function(total("cell", BIASES[2])), -cell_clip, cell_clip)
    scratch = np.hstack([admit, cell, forget, gate(3)][BIASES[0] not in w :])
    output = gate(3) * function(cell)
    if "projection_weights" in w:
        output = np.clip(output @ w["projection_weights"].T + w["projection_bias"], -projection_clip, projection_clip)
    return output, cell, scratch


@everywhere
def test_rnn_keeps_its_state_as_onnx_runtime_does(package):
    weights, back, bias, start = noise(UNITS, 5), noise(UNITS, UNITS), noise(UNITS), noise(2, UNITS)
    expected = onnx_runtime(
        "RNN", STEPS, weights[None], back.T[None], np.r_[bias, bias * 0][None], None, start[None], hidden_size=UNITS
    )
    src, state, dst = Tensor(STEPS[0].copy()), Tensor(start.copy()), Tensor()
    with package.RNNLayer() as rnn:
        rnn.configure(src, Tensor(weights), Tensor(back), Tensor(bias), state, dst, "tanh")
        for step, wanted in zip(STEPS, expected[:, 0]):
            src.write(step)
            rnn.run()
            assert_matches(np.asarray(dst), wanted, 1e-5)
            assert np.array_equal(state, dst)


@everywhere
def test_lstm_over_a_sequence_agrees_with_onnx_runtime(package):
    w, _ = lstm_weights({"input", "peepholes"})
    joined = lambda pattern, order: np.concatenate([w[pattern.format(GATES[at])] for at in order])[None]  # noqa: E731
    matrices = joined("input_to_{}_weights", (0, 3, 1, 2)), joined("recurrent_to_{}_weights", (0, 3, 1, 2))
    bias = np.concatenate([*(w[BIASES[at]] for at in (0, 3, 1, 2)), np.zeros(4 * UNITS, np.float32)])[None]
    peepholes = joined("cell_to_{}_weights", (0, 3, 1))
    _, output, last_cell = onnx_runtime(
        "LSTM", STEPS, *matrices, bias, None, None, None, peepholes, hidden_size=UNITS, outputs=3
    )
    src, dst, (state, cell) = Tensor(STEPS[0].copy()), Tensor(), map(Tensor, np.zeros((2, 2, UNITS), np.float32))
    positional, params = split(w)
    with package.LSTMLayer() as lstm:
        lstm.configure(src, *positional, state, cell, None, state, cell, dst, params)
        for step in STEPS:
            src.write(step)
            lstm.run()
        assert_matches(np.asarray(dst), output[0], 1e-5)
        assert_matches(np.asarray(cell), last_cell[0], 1e-5)


@on_cpus
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("parts", ["", "peepholes norms", "input projection", "input peepholes norms projection"])
def test_lstm_with_each_option(package, parts, dtype):
    w, outputs = lstm_weights(parts.split())
    w = {name: array.astype(dtype) for name, array in w.items()}
    x, state, cell = (array.astype(dtype) for array in (STEPS[0], noise(2, outputs), noise(2, UNITS, seed=1)))
    output, new_cell, scratch = lstm_step(w, x, state, cell, 0.6, 0.7, lambda sums: np.maximum(sums, 0))
    positional, params = split(w)
    results = run(package.LSTMLayer, x, *positional, state, cell, *[OUT] * 4, params, "relu", 0.6, 0.7)
    for result, expected in zip(results, (scratch, output, new_cell, output), strict=True):
        assert_matches(result, expected.astype(dtype), 1e-5 if dtype == np.float32 else 1e-3)


def quantized_lstm(parts, cell_type):
    """The arguments of `QLSTMLayer`, and the real values of all that they hold."""
    real, outputs = lstm_weights(parts.split())
    of_input, of_state, of_weights = QuantizationInfo(0.008, 3), QuantizationInfo(0.009, -5), QuantizationInfo(1 / 127)
    real |= {"x": STEPS[0], "state": noise(2, outputs), "cell": noise(2, UNITS, seed=1)}
    of_bias = 2**-25 if "norms" in parts else of_input.scale / 127
    stored = {}
    for name, array in real.items():
        if name.endswith("bias") or (array.ndim == 1 or name == "cell"):
            dtype, scale = (np.int32, of_bias) if name.endswith("bias") else (np.int16, 2**-15)
            scale = {"projection_bias": 0.008 / 127, "cell": 2**-12}.get(name, scale)
            stored[name] = np.round(array / scale).astype(dtype)
            real[name] = stored[name] * scale
        else:
            levels = {"x": of_input, "state": of_state}.get(name, of_weights)
            stored[name] = Tensor(levels.quantize(array, np.int8), quantization=levels)
            real[name] = levels.dequantize(stored[name].numpy())
    x, state, cell = (stored.pop(name) for name in ("x", "state", "cell"))
    hidden = {"hidden_state_scale": 0.008, "hidden_state_zero": 2} if "projection" in parts else {}
    positional, params = split(stored, cell_state_scale=2**-12, cell_clip=0.9, projection_clip=0.8, **hidden)
    cell = cell if cell_type == np.int16 else real["cell"].astype(cell_type)
    return (x, *positional, cell, state, OUT, OUT, OUT, params), real, of_state


@pytest.mark.parametrize(
    ("package", "parts", "cell_type"),
    [
        *((cpu, parts, np.int16) for cpu in CPUS for parts in ("", "input peepholes", "input norms projection")),
        *(pytest.param(*gpu.values, "input projection", np.float32, marks=gpu.marks) for gpu in GPUS),
        ("neon", "norms peepholes", np.float32),
    ],
    indirect=["package"],
)
def test_qlstm_stays_within_rounding_of_the_real_step(package, parts, cell_type):
    args, real, of_state = quantized_lstm(parts, cell_type)
    expected, expected_cell, _ = lstm_step(real, real["x"], real["state"], real["cell"], 0.9, 0.8)
    cell, state, output = run(package.QLSTMLayer, *args)
    assert cell.dtype == cell_type
    assert np.abs(cell * (1 if cell_type == np.int16 else 2**12) - expected_cell * 2**12).max() <= 3
    assert np.abs(output.astype(int) - of_state.quantize(expected, np.int8)).max() <= 1
    assert np.array_equal(state, output)


@pytest.mark.parametrize(
    ("lacking", "words"),
    [
        ("input_gate_bias", "input_gate_bias is lacking"),
        ("cell_to_input_weights", "cell_to_input_weights is lacking"),
        ("cell_layer_norm_weights", "cell_layer_norm_weights is lacking"),
        ("projection_weights", "projection_bias is given without projection_weights"),
    ],
)
def test_an_lstm_s_parts_are_whole(lacking, words):
    w, outputs = lstm_weights({"input", "peepholes", "norms", "projection"})
    positional, params = split({**w, lacking: None})
    status = neon.LSTMLayer.validate(STEPS[0], *positional, noise(2, outputs), noise(2, UNITS), *[None] * 4, params)
    assert words in status.reason


_POSITIONAL, _PARAMS = split(lstm_weights({"input"})[0])
USES = {
    "RNNLayer": (STEPS[0], noise(UNITS, 5), noise(UNITS, UNITS), noise(UNITS), noise(2, UNITS), OUT, "relu"),
    "LSTMLayer": (STEPS[0], *_POSITIONAL, *noise(2, 2, UNITS), *[OUT] * 4, _PARAMS, "tanh", 0, 0),
    "QLSTMLayer": quantized_lstm("", np.int16)[0],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", USES)
def test_bad_arguments(name):
    assert_refuses_cleanly(name, *USES[name])
