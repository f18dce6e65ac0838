"""Recurrent layers, sound, volumes and patches in mixed forms, against ONNX Runtime."""

import numpy as np
import pytest

import acl.graph
from acl.core import ShapeError
from acl.neon import machine
from acl.neon.backend import NeonBackend

from .cases import Chance, Fed, build
from .signal_cases import GATES, SIGNAL_FAMILIES
from .test_against_onnxruntime import run_acl, run_peer


@pytest.mark.parametrize("family", SIGNAL_FAMILIES)
def test_mixed_forms(family):
    for seed in range({"recurrent": 40, "volume": 20}.get(family, 10)):
        model, feeds = SIGNAL_FAMILIES[family](Chance(seed))
        expected = run_peer(model, feeds)
        for target in "reference", "neon":
            for ours, theirs in zip(run_acl(model, feeds, target), expected, strict=True):
                tolerance = 2e-5 * np.abs(theirs).max(initial=1)
                np.testing.assert_allclose(ours, theirs, 0, tolerance, err_msg=f"seed {seed}, {target}", strict=True)


@pytest.mark.parametrize("length", [9, 10, 300, 1031, 3 * 4096 + 2])
def test_a_one_sided_spectrum_gives_its_signal_back(length):
    signal = Chance(length).reals(2, length, 1)
    (spectrum,) = run_acl(*build("DFT", 20, [Fed(signal)], onesided=1), "neon")
    wanted = np.fft.rfft(signal[..., 0].astype(float))
    np.testing.assert_allclose(spectrum.view(np.complex64)[..., 0], wanted, atol=2e-6 * np.abs(wanted).max())
    (restored,) = run_acl(*build("DFT", 20, [Fed(spectrum), np.int64(length)], onesided=1, inverse=1), "neon")
    np.testing.assert_allclose(restored, signal, atol=1e-5, strict=True)


@pytest.mark.parametrize("scales", [(2,), (2, 32)], ids=["per direction", "per column"])
def test_a_dynamically_quantized_lstm_stays_within_the_rounding_of_its_inputs(scales):
    chance = Chance(0)
    steps = chance.reals(*scales, low=0.002, high=0.004), np.zeros(scales, np.int8)
    stored = [chance.stored(np.int8, 2, depth, 32) // 2 for depth in (6, 8)]
    operands = [chance.fed(5, 3, 6), *stored, chance.reals(2, 64), None, None, None, None, *steps, *steps]
    model, feeds = build("DynamicQuantizeLSTM", 17, operands, 3, hidden_size=8, direction="bidirectional")
    model.graph.node[0].domain = "com.microsoft"
    for ours, theirs in zip(run_acl(model, feeds, "neon"), run_peer(model, feeds), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=5e-3, strict=True)


def with_free_axes(model, *axes):
    for axis in axes:
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"size{axis}"
    return model


@pytest.mark.parametrize("kind", GATES)
def test_a_recurrent_layer_keeps_its_sizes_free_and_its_bits_on_any_threads(kind, monkeypatch):
    chance = Chance(0)
    weights = [chance.reals(2, GATES[kind] * 70, depth, low=-0.2, high=0.2) for depth in (3, 70)]
    model, _ = build(kind, 14, [chance.fed(4, 2, 3), *weights], direction="bidirectional", hidden_size=70)
    data, compiled = with_free_axes(model, 0, 1).SerializeToString(), []
    compile_program = NeonBackend.compile
    monkeypatch.setattr(NeonBackend, "compile", lambda *given: compiled.append(1) or compile_program(*given))
    with acl.graph.load(data, target="neon", threads=1) as one, acl.graph.load(data, target="neon", threads=6) as many:
        for steps, batch in (4, 3), (9, 2), (2, 7), (3, 50):
            feeds = {"in0": chance.reals(steps, batch, 3)}
            (ours,), (theirs,) = one.run(feeds), run_peer(model, feeds)
            np.testing.assert_allclose(ours, theirs, atol=1e-5, strict=True)
            np.testing.assert_array_equal(many.run(feeds)[0], ours)
    assert len(compiled) == 2


@pytest.mark.parametrize("target", ["reference", "neon"])
@pytest.mark.parametrize("length", [-1, 4])
def test_a_length_outside_the_sequence_is_an_error(target, length):
    operands = [Chance(0).fed(3, 1, 2), np.ones((1, 2, 2), "f"), np.ones((1, 2, 2), "f"), None, Fed(np.int32([length]))]
    with pytest.raises(ShapeError, match=r"outside 0\.\.3"):
        run_acl(*build("RNN", 14, operands), target)


@pytest.mark.parametrize(("kind", "units"), [("LSTM", 230), ("GRU", 260), ("RNN", 450)])
def test_threads_that_share_a_step_change_no_bit(kind, units, monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 6)
    chance = Chance(0)
    weights = [chance.reals(2, GATES[kind] * units, depth, low=-0.05, high=0.05) for depth in (3, units)]
    model, feeds = build(kind, 14, [chance.fed(200, 1, 3), *weights], direction="bidirectional", hidden_size=units)
    (alone,) = run_acl(model, feeds, "neon")
    np.testing.assert_allclose(alone, run_peer(model, feeds)[0], atol=1e-5)
    with acl.graph.load(model.SerializeToString(), target="neon", threads=6) as shared:
        for _ in range(3):
            np.testing.assert_array_equal(shared.run(feeds)[0], alone)


@pytest.mark.cl
@pytest.mark.parametrize(("target", "kernels"), [("cl", 0), (["cl", "neon"], 1)], ids=["alone", "with the CPU"])
def test_a_gpu_unrolls_a_recurrence_only_where_no_target_runs_it_whole(target, kernels):
    chance = Chance(0)
    operands = [chance.fed(3, 2, 4), chance.reals(1, 16, 4), chance.reals(1, 16, 4), None, Fed(np.int32([3, 1]))]
    model, feeds = build("LSTM", 14, operands, 3, hidden_size=4, direction="reverse")
    with acl.graph.load(model.SerializeToString(), target=target) as loaded:
        for ours, theirs in zip(loaded.run(feeds), run_peer(model, feeds), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-5, strict=True)
        assert [step.target for step in loaded.steps if step.op == "LSTM"] == ["neon"] * kernels


def test_a_quantized_volume_is_convolved():
    chance = Chance(0)
    x, weights = Fed(chance.stored(np.uint8, 1, 4, 5, 4, 4)), chance.stored(np.uint8, 6, 2, 3, 2, 3)
    operands = [x, np.float32(0.02), np.uint8(100), weights, chance.reals(6, low=0.005, high=0.01), np.uint8([128] * 6)]
    case = build("QLinearConv", 10, [*operands, np.float32(0.1), np.uint8(120)], group=2, pads=[1, 0, 1, 2, 1, 1])
    np.testing.assert_allclose(run_acl(*case, "neon")[0].astype(int), run_peer(*case)[0], atol=1, rtol=0)
