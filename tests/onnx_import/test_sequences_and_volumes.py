"""Recurrent layers, sound, volumes and patches in mixed forms, against ONNX Runtime."""

import numpy as np
import pytest

import acl.graph
from acl.core import ShapeError
from acl.neon.backend import NeonBackend

from .cases import Chance, Fed, build, window
from .test_against_onnxruntime import run_acl, run_peer

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent(chance):
    kind, direction = chance.choice(list(GATES)), chance.choice(["forward", "reverse", "bidirectional"])
    count, (steps, batch, inputs), units = (
        1 + (direction == "bidirectional"),
        chance.ints(3, 1, 5),
        chance.randint(1, 40),
    )
    columns, attributes = GATES[kind] * units, {"direction": direction, "hidden_size": units}

    def weights(*shape):
        array = chance.reals(count, *shape, low=-0.4, high=0.4)
        return chance.choice([array, array, Fed(array)])

    optional = [weights(2 * columns), Fed(np.int32(chance.ints(batch, 0, steps))), chance.fed(count, batch, units)]
    optional += [chance.fed(count, batch, units), weights(3 * units)] * (kind == "LSTM")
    if chance.random() < 0.3:
        attributes["clip"] = 0.8
    if kind != "RNN":
        attributes["input_forget" if kind == "LSTM" else "linear_before_reset"] = chance.randint(0, 1)
    if chance.random() < 0.4:
        roles = ["HardSigmoid", "LeakyRelu", "ScaledTanh"][: {"RNN": 1, "GRU": 2, "LSTM": 3}[kind]] * count
        attributes |= {"activations": roles, "activation_alpha": chance.reals(6, low=0.1, high=0.5).tolist()}
        attributes["activation_beta"] = chance.reals(6, low=0.3, high=0.7).tolist()
    operands = [chance.fed(steps, batch, inputs), weights(columns, inputs), weights(columns, units)]
    operands += [chance.choice([each, None]) for each in optional]
    return build(kind, chance.choice([7, 14]), operands, 2 + (kind == "LSTM"), **attributes)


def dft(chance):
    shape, onesided = chance.ints(chance.randint(2, 3), 2, 12), chance.randint(0, 1)
    inverse, axis = chance.randint(0, 1 - onesided), chance.randrange(1, len(shape))
    operands = [chance.fed(*shape, chance.randint(1, 2 - onesided)), chance.choice([None, np.int64(shape[axis] + 3)])]
    if chance.randint(0, 1):
        return build("DFT", 17, operands, axis=axis, inverse=inverse, onesided=onesided)
    return build("DFT", 20, [*operands, np.int64(axis)], inverse=inverse, onesided=onesided)


def stft(chance):
    length, hop = chance.choice([16, 25, 64]), chance.choice([1, 5, 16, 70])
    operands = [chance.fed(2, chance.randint(64, 200), 1), np.int64(hop), chance.choice([chance.reals(length), None])]
    return build("STFT", 17, [*operands, np.int64(length)], onesided=chance.randint(0, 1))


def sound_constants(chance):
    if chance.randint(0, 1):
        kind = chance.choice(["HannWindow", "HammingWindow", "BlackmanWindow"])
        return build(kind, 17, [Fed(np.array(chance.randint(2, 50)))], periodic=chance.randint(0, 1))
    sizes = chance.randint(4, 80), chance.choice([64, 400, 512]), 16000
    edges = chance.choice([0, 20, 125]), chance.choice([3800, 7600, 8000])
    return build("MelWeightMatrix", 17, [*np.int64(sizes), *np.float32(edges)])


def volume(chance):
    (groups, depth, filters), attributes = chance.ints(3, 1, 3), window(chance, 3)
    kernel, bias = attributes["kernel_shape"], chance.choice([chance.reals(groups * filters), None])
    if chance.randint(0, 1):
        operands = [chance.fed(2, groups * depth, 7, 8, 7), chance.reals(groups * filters, depth, *kernel), bias]
        return build("Conv", 11, operands, group=groups, **attributes)
    attributes["output_padding"] = [chance.randrange(stride) for stride in attributes["strides"]]
    operands = [chance.fed(2, groups * depth, 4, 5, 4), chance.reals(groups * depth, filters, *kernel), bias]
    return build("ConvTranspose", 11, operands, group=groups, **attributes)


def lp_pool(chance):
    rank = chance.randint(1, 3)
    x, attributes = chance.fed(2, 3, *chance.ints(rank, 7, 9)), window(chance, rank)
    if chance.random() < 0.2:
        return build("GlobalLpPool", 2, [x], p=chance.randint(1, 3))
    return build("LpPool", 18, [x], p=chance.randint(1, 3), ceil_mode=int("pads" in attributes), **attributes)


def sliding(chance, rank):
    """The sizes of an image, a kernel, its attributes, and how many windows each axis has."""
    sizes, kernel, pads = chance.ints(rank, 5, 7), chance.ints(rank, 1, 3), chance.ints(2 * rank, 0, 2)
    strides, dilations = chance.ints(rank, 1, 2), chance.ints(rank, 1, 2)
    axes = zip(sizes, pads, pads[rank:], kernel, dilations, strides)
    counts = [
        (size + before + after - (taps - 1) * gap - 1) // step + 1 for size, before, after, taps, gap, step in axes
    ]
    return sizes, kernel, {"pads": pads, "strides": strides, "dilations": dilations}, counts


def col2im(chance):
    sizes, kernel, attributes, counts = sliding(chance, 2)  # in three, ONNX Runtime differs from the standard
    x = chance.fed(2, 3 * np.prod(kernel), np.prod(counts))
    return build("Col2Im", 18, [x, np.int64(sizes), np.int64(kernel)], **attributes)


def deform_conv(chance):
    (sizes, kernel, attributes, counts), (groups, sets) = sliding(chance, 2), chance.ints(2, 1, 3)
    taps, weights = sets * np.prod(kernel), chance.reals(2 * groups, 6 // groups, *kernel)
    operands = [chance.fed(2, 6, *sizes), weights, chance.fed(2, 2 * taps, *counts), chance.reals(2 * groups)]
    operands.append(chance.choice([chance.fed(2, taps, *counts), None]))
    return build("DeformConv", 19, operands, group=groups, offset_group=sets, **attributes)


def max_unpool(chance):
    x = chance.fed(2, 3, 4, 3)
    indices = np.int64(chance.sample(range(4 * x.array.size), x.array.size)).reshape(x.array.shape)
    return build("MaxUnpool", 11, [x, Fed(indices)], kernel_shape=[2, 2], strides=[2, 2])


FORMS = {recurrent: 40, dft: 15, stft: 10, sound_constants: 15, volume: 20, lp_pool: 15, col2im: 6, deform_conv: 6}


@pytest.mark.parametrize("family", [*FORMS, max_unpool], ids=lambda family: family.__name__)
def test_mixed_forms(family):
    for seed in range(FORMS.get(family, 1)):
        model, feeds = family(Chance(seed))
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
