"""Seeded one-node models of recurrent layers, sound, volumes and patches."""

import numpy as np

from .cases import Fed, build, window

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
        candidate = chance.choice(["LeakyRelu", "ThresholdedRelu", "Softsign", "Affine", "Elu"])
        roles = ["HardSigmoid", candidate, "ScaledTanh"][: {"RNN": 1, "GRU": 2, "LSTM": 3}[kind]] * count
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
    length, hop = chance.choice([16, 25, 70, 128]), chance.choice([1, 5, 16, 70])
    operands = [chance.fed(2, chance.randint(128, 300), 1), np.int64(hop), chance.choice([chance.reals(length), None])]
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


SIGNAL_FAMILIES = {
    make.__name__: make
    for make in (recurrent, dft, stft, sound_constants, volume, lp_pool, col2im, deform_conv, max_unpool)
}
