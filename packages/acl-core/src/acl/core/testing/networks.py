"""Cases of several nodes: the patterns that back ends fuse, and the traps in doing so."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from .. import ops
from ..activation import ActivationInfo
from ..geometry import Pair
from ..ir.program import Value
from ..ops import PoolingType, ReduceKind
from ..types import QuantizationInfo, Shape
from .case import F16, F32, FLOATS, REALS, S8, U8, Case, Draft, around, each

_TO_NHWC, _TO_NCHW = ops.Transpose((0, 2, 3, 1)), ops.Transpose((0, 3, 1, 2))


def cases() -> Iterator[Case]:
    yield from each("network-bottleneck", REALS, partial(_bottleneck, shape=(1, 9, 4, 5), width=12))
    for name, types, recipe in (
        ("bottleneck-tall", REALS, partial(_bottleneck, shape=(2, 97, 56, 12), width=72)),
        ("bottleneck-tall-stride2", (F32, U8), partial(_bottleneck, shape=(1, 113, 110, 16), width=96, stride=2)),
        ("bottleneck-tall-5x5", (F32, S8), partial(_bottleneck, shape=(1, 75, 61, 10), width=60, kernel=5)),
        ("bottleneck-tall-dilated", (F32,), partial(_bottleneck, shape=(1, 80, 64, 8), width=64, dilation=2)),
        ("bottleneck-tall-tapped", (F32, S8), partial(_bottleneck, shape=(1, 90, 56, 8), width=64, tapped=True)),
        ("separable-tall", (F32, U8), _separable),
        ("stem-large", (F32, S8), partial(_stem, shape=(2, 3, 131, 120), filters=32, kernel=7)),
        ("excite-large", (F32,), partial(_squeeze_and_excite, shape=(2, 28, 30, 40))),
        ("residual-large", FLOATS, partial(_residual_block, shape=(1, 22, 26, 32))),
    ):
        yield from each(f"network-{name}", types, recipe, tiny=False)
    yield from each("network-pair", REALS, partial(_pair, shape=(2, 5, 7, 20), filters=20))
    yield from each("network-pair-strided", REALS, partial(_pair, shape=(1, 8, 9, 12), filters=7, stride=(2, 3)))
    yield from each("network-pair-dilated", (F32, S8), partial(_pair, shape=(1, 6, 5, 8), filters=40, dilation=(2, 1)))
    yield from each("network-pair-deep", REALS, partial(_pair, shape=(1, 3, 7, 1100), filters=36), tiny=False)
    yield from each("network-pair-nan", FLOATS, lambda d: d.conv(d.depthwise(d.spoilt(1, 9, 9, 8), 3, "relu6"), 12))
    yield from each("network-stem", REALS, partial(_stem, shape=(1, 3, 13, 10), filters=6, kernel=3))
    yield from each("network-excite", REALS, partial(_squeeze_and_excite, shape=(2, 4, 3, 10)))
    yield from each("network-residual", (F32, U8), partial(_residual_block, shape=(1, 5, 5, 5)))
    yield from each("network-fire", REALS, partial(_fire, filters=(8, 8)))
    yield from each("network-fire-odd", (F32, U8), partial(_fire, filters=(3, 6)))
    yield from each("network-dense-block", (F32, F16), _dense_block)
    yield from each("network-shuffle", (F32, F16, S8), _shuffle_unit)
    yield from each("network-classifier", REALS, _classifier)
    yield from each("network-decoder", (F32, U8), _decoder)
    yield from each("network-detector-heads", (F32, S8), _detector_heads)
    yield from each("network-attention", FLOATS, _attention)
    yield from each("network-zero-pad-then-max", (F32, U8), _zero_pad_then_max)
    yield from each("network-second-reader", (F32, S8), _second_reader)
    yield from each("network-residual-is-input", (F32,), lambda d: d.conv(x := d.tensor(1, 4, 4, 8), 8, 3, residual=x))
    yield from each("network-spare-lanes", FLOATS, _spare_lanes)
    yield from each("network-mixed-types", (U8,), _mixed_types)
    yield from each("network-shared-weights", (F32,), _shared_weights)
    yield from each("network-odd-outputs", (F32, F16, U8), _odd_outputs)
    yield from each("network-no-nodes", (F32,), lambda d: [d.tensor(2, 3), d.fixed(4)])
    yield from each("network-unused-input", (F32,), lambda d: d.activate([d.tensor(3), d.tensor(5)][1], "relu"))
    yield from each("network-long-lifetimes", (F32,), _long_lifetimes)


def _conv_plus(d: Draft, source: Value, addend: Value, kernel: int = 1, activation: str | None = None) -> Value:
    """A convolution with a residual, which only floats fuse."""
    if d.data_type.is_float:
        return d.conv(source, addend.shape[3], kernel, activation, residual=addend)
    return d.binary("add", d.conv(source, addend.shape[3], kernel), addend, activation)


def _joined(d: Draft, parts: list[Value], axis: int = 3) -> Value:
    """A concatenation. 8-bit parts are read with the first one's quantization, which costs no step."""
    if d.data_type.is_quantized:
        parts = [parts[0], *(d.add(ops.Reinterpret(d.data_type, parts[0].info.quantization), x) for x in parts[1:])]
    return d.add(ops.Concat(axis), *parts)


def _channels(d: Draft, source: Value, channels: range) -> Value:
    return d.add(ops.Slice((*map(range, source.shape[:3]), channels)), source)


def _mean(d: Draft, source: Value, keep_axes: bool = True) -> Value:
    return d.add(ops.Reduce(ReduceKind.MEAN, (1, 2), keep_axes, d.quantization()), source)


def _bottleneck(
    d: Draft, shape: Shape, width: int, kernel: int = 3, stride: int = 1, dilation: int = 1, tapped: bool = False
) -> list[Value]:
    source = d.tensor(*shape)
    expanded = d.conv(source, width, 1, "relu6")
    padding = around(kernel // 2 * dilation) if stride == 1 else ((1, 1), (0, 1))
    filtered = d.depthwise(expanded, kernel, "relu6", stride=(stride,) * 2, dilation=(dilation,) * 2, padding=padding)
    result = _conv_plus(d, filtered, source) if stride == 1 else d.conv(filtered, 24)
    return [result, expanded] if tapped else [result]


def _separable(d: Draft) -> Value:
    x = d.conv(d.tensor(1, 150, 128, 3), 32, 3, "relu6", stride=(2, 2))
    for filters, stride in ((64, 1), (40, 2)):
        x = d.conv(d.depthwise(x, 3, "relu6", stride=(stride, stride)), filters, 1, "relu6")
    return x


def _pair(d: Draft, shape: Shape, filters: int, **window: Pair) -> Value:
    source = d.tensor(*shape)
    filtered = d.depthwise(source, 3, None if window else "relu6", **window)
    return _conv_plus(d, filtered, source) if filters == shape[3] else d.conv(filtered, filters, 1, "relu")


def _stem(d: Draft, shape: Shape, filters: int, kernel: int) -> Value:
    features = d.conv(d.add(_TO_NHWC, d.tensor(*shape)), filters, kernel, "relu", stride=(2, 2))
    return d.add(_TO_NCHW, d.add(ops.Pool2D(PoolingType.MAX, (3, 3), (2, 2), around(1)), features))


def _squeeze_and_excite(d: Draft, shape: Shape) -> Value:
    source = d.tensor(*shape)
    features = d.depthwise(source, 3, "hard_swish" if d.data_type.is_float else "relu")
    gate = d.activate(d.conv(d.conv(_mean(d, features), 4, 1, "relu"), shape[3]), "hard_sigmoid", 1)
    return _conv_plus(d, d.binary("mul", features, gate), source)


def _residual_block(d: Draft, shape: Shape) -> Value:
    source = d.activate(d.tensor(*shape), "relu")
    return _conv_plus(d, d.conv(source, shape[3], 3, "relu"), source, 3, "relu")


def _fire(d: Draft, filters: tuple[int, int]) -> Value:
    squeezed = d.conv(d.tensor(2, 5, 4, 6), 4, 1, "relu")
    joined = _joined(d, [d.conv(squeezed, filters[0], 1, "relu"), d.conv(squeezed, filters[1], 3, "relu")])
    return d.add(ops.Pool2D(PoolingType.MAX, (3, 3), (2, 2), ceil_mode=True), joined)


def _dense_block(d: Draft) -> list[Value]:
    """Concatenations of concatenations, whose parts have other readers."""
    features = d.conv(d.tensor(1, 4, 4, 3), 8)
    for _ in range(3):
        scaled = d.binary("mul", features, d.fixed(features.shape[3]), "relu")
        features = _joined(d, [features, grown := d.conv(scaled, 4, 3)])
    return [features, grown]


def _shuffle_unit(d: Draft) -> Value:
    x = d.conv(d.tensor(2, 4, 3, 4), 12)
    for reshapes in (True, False):
        branch = d.conv(d.depthwise(d.conv(_channels(d, x, range(6, 12)), 6, 1, "relu")), 6, 1, "relu")
        x = _joined(d, [_channels(d, x, range(6)), branch])
        if reshapes:
            grouped = d.add(ops.Transpose((0, 1, 2, 4, 3)), d.add(ops.Reshape((2, 4, 3, 2, 6)), x))
            x = d.add(ops.Reshape(x.shape), grouped)
        else:
            x = d.add(ops.Take(3, tuple(channel // 2 + channel % 2 * 6 for channel in range(12))), x)
    return d.conv(x, 5)


def _classifier(d: Draft) -> list[Value]:
    features = d.conv(d.tensor(2, 3, 3, 6), 13, 1, "relu")
    logits = d.weighted(ops.Dense, _mean(d, features, keep_axes=False), (10, 13))
    flattened = d.weighted(ops.Dense, d.add(ops.Reshape((2, 117)), d.add(_TO_NCHW, features)), (3, 117))
    return [d.add(ops.Softmax(1, quantization=d.quantization(0.5)), logits), flattened]


def _decoder(d: Draft) -> Value:
    skip = d.conv(d.tensor(1, 6, 4, 3), 5, 3, "relu")
    low = d.conv(d.add(ops.Pool2D(PoolingType.AVG, (2, 2), (2, 2)), skip), 6)
    learnt = d.weighted(ops.ConvTranspose2D, low, (3, 2, 2, 6), stride=(2, 2))
    return d.activate(d.conv(_joined(d, [d.add(ops.Resize((6, 4)), low), skip, learnt]), 1), "logistic", 1)


def _detector_heads(d: Draft) -> Value:
    fine = d.conv(d.tensor(2, 4, 4, 3), 7, 1, "relu")
    heads = [d.conv(features, 6) for features in (fine, d.depthwise(fine, stride=(2, 2)))]
    return _joined(d, [d.add(ops.Reshape((2, head.info.size // 4, 2)), head) for head in heads], axis=1)


def _attention(d: Draft) -> Value:
    source = d.tensor(2, 5, 6)
    tokens = d.add(ops.Normalize((2,)), source)
    queries, keys, values = (d.weighted(ops.Dense, tokens, (6, 6)) for _ in range(3))
    scores = d.add(ops.MatMul(), queries, d.add(ops.Transpose((0, 2, 1)), keys))
    mixed = d.add(ops.MatMul(), d.add(ops.Softmax(2, 0.4), scores), values)
    return d.weighted(ops.Dense, mixed, (6, 6), residual=source)


def _zero_pad_then_max(d: Draft) -> Value:
    padded = d.add(ops.Pad(((0, 0), (1, 1), (1, 1), (0, 0))), d.tensor(1, 5, 5, 3, high=-0.5))
    return d.add(ops.Pool2D(PoolingType.MAX, (3, 3), (2, 2)), padded)


def _second_reader(d: Draft) -> list[Value]:
    """Neither a fusion nor an update in place may lose the tensor in the middle."""
    middle = d.conv(d.tensor(1, 4, 5, 4), 8)
    rectified = d.activate(middle, "relu")
    return [d.binary("sub", d.depthwise(rectified), middle), d.conv(rectified, 3), rectified]


def _spare_lanes(d: Draft) -> list[Value]:
    """Lanes beyond 5 channels, where a back end has them, become infinite or NaN here. None may reach a result."""
    positive = d.activate(d.conv(d.tensor(1, 3, 3, 3), 5), ActivationInfo.clamp(0.5, 2))
    logarithm = d.activate(d.binary("mul", positive, d.tensor(5, low=0.5)), "log")
    ratio = d.binary("div", logarithm, d.tensor(1, 3, 3, 5, low=0.5))
    return [d.conv(ratio, 3), d.add(ops.Softmax(3), ratio), d.add(ops.Reduce(ReduceKind.MAX, (3,)), logarithm)]


def _mixed_types(d: Draft) -> list[Value]:
    features = d.conv(d.tensor(1, 4, 4, 3), 6, 3)
    signed = d.add(ops.Convert(S8, QuantizationInfo(0.03, -5)), features)
    real = d.add(ops.Convert(F32), d.add(ops.Pool2D(PoolingType.MAX, (2, 2)), signed))
    return [d.add(ops.Softmax(3), real), signed]


def _shared_weights(d: Draft) -> list[Value]:
    """One constant in uses that pack it differently."""
    source, weights, bias = d.tensor(1, 5, 5, 4), d.fixed(4, 3, 3, 4), d.fixed(4)
    uses = ops.Conv2D(padding=around(1)), ops.Conv2D(stride=(2, 2)), ops.ConvTranspose2D(stride=(2, 1))
    return [d.add(ops.Conv2D(), source, weights), *(d.add(op, source, weights, bias) for op in uses)]


def _odd_outputs(d: Draft) -> list[Value]:
    """Outputs that are an input, a constant, repeats, and views of one another."""
    source = d.tensor(1, 3, 3, 5)
    result = d.conv(source, 3)
    flat_result, flat_source = d.add(ops.Reshape((27,)), result), d.add(ops.Reshape((5, 9)), source)
    return [result, source, d.fixed(2, 3), result, flat_result, flat_source, d.activate(flat_result, "abs"), source]


def _long_lifetimes(d: Draft) -> Value:
    """Tensors of several sizes that stay alive while others come and go in the arena."""
    kept = [d.tensor(1, 3, 3, 4)]
    for filters in (9, 4, 16, 4, 9, 16):
        kept.append(d.conv(d.conv(kept[-1], 8, 1, "tanh"), filters))
    return d.add(ops.Concat(3), *reversed(kept))
