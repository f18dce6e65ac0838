"""8-bit layers whose kernel depends on the shapes or the range of the weights, against the reference."""

import numpy as np
import pytest

from acl.core import CompileOptions, DataType, QuantizationInfo, ops
from acl.core.testing import Case, check
from acl.neon import machine
from acl.neon.backend import NeonBackend

pytestmark = [pytest.mark.tiny, pytest.mark.parametrize("isa", NeonBackend.devices())]
TYPES = pytest.mark.parametrize("data_type", [DataType.QASYMM8, DataType.QASYMM8_SIGNED], ids=["uint8", "int8"])


def assert_exact(isa, data_type, layers):
    assert check(NeonBackend(isa), Case("bytes", frozenset(), data_type, layers), CompileOptions(threads=2))


@TYPES
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(
    ("width", "channels", "padding"),
    [(1, 32, (1, 1)), (4, 33, (0, 1)), (7, 75, (1, 1)), (12, 9, (1, 0)), (14, 40, (1, 1)), (21, 47, (0, 0))],
)
def test_sliding_depthwise(isa, data_type, stride, width, channels, padding, monkeypatch):
    monkeypatch.setattr(machine, "_LEAST_TILE_CYCLES", 1)  # so that threads share out the channels

    def layer(draft):
        window = {"stride": (stride, stride), "padding": ((2, 1), padding), "dilation": (1 + width % 2, 1)}
        return draft.weighted(ops.DepthwiseConv2D, draft.tensor(2, 4, width, channels), (3, 3, channels), **window)

    assert_exact(isa, data_type, layer)


@pytest.mark.parametrize("data_type", [DataType.F32, DataType.QASYMM8, DataType.QASYMM8_SIGNED], ids=lambda t: t.name)
@pytest.mark.parametrize(
    ("width", "dilation", "padding"), [(2, 2, (2, 2)), (2, 3, (3, 3)), (7, 2, (1, 0)), (19, 2, (2, 2)), (8, 4, (0, 3))]
)
def test_dilated_depthwise_slides_in_phases(isa, data_type, width, dilation, padding):
    def layer(draft):
        window = {"padding": ((1, 1), padding), "dilation": (1 + width % 2, dilation)}
        return draft.weighted(ops.DepthwiseConv2D, draft.tensor(1, 4, width, 35), (3, 3, 35), **window)

    assert_exact(isa, data_type, layer)


@pytest.mark.parametrize("extremes", [(-127, 127), (-128, 126), (-128, 127)])
@pytest.mark.parametrize(("side", "filters"), [(1, 3), (1, 23), (1, 61), (3, 49)])
def test_the_largest_products_do_not_overflow(isa, extremes, side, filters):
    def layer(draft):
        stored = draft.random.choice(extremes, (filters, side, side, 18 // side)).astype(np.int8)
        source = draft.given(draft.random.choice([-128, 127], (1, 3, 9, 18 // side)), QuantizationInfo(1 / 64, 5))
        op = ops.Conv2D(padding=((side // 2,) * 2,) * 2, quantization=draft.quantization(24))
        return draft.add(op, source, draft.constant(stored, QuantizationInfo(1 / 128, 0)))

    assert_exact(isa, DataType.QASYMM8_SIGNED, layer)


@TYPES
@pytest.mark.parametrize(
    ("channels", "side", "stride", "dilation"), [(1, 5, 1, 1), (3, 3, 2, 1), (16, 3, 1, 1), (5, 3, 1, 2)]
)
def test_direct_convolution_converts_its_rows(isa, data_type, channels, side, stride, dilation):
    def layer(draft):
        window = {"stride": (stride, stride), "dilation": (dilation, dilation), "padding": ((1, 2), (2, 1))}
        source, shape = draft.tensor(2, 5, 11, channels), (50, side, side, channels)
        return draft.weighted(ops.Conv2D, source, shape, method=ops.ConvolutionMethod.DIRECT, **window)

    assert_exact(isa, data_type, layer)


@pytest.mark.parametrize("data_type", [DataType.F32, DataType.QASYMM8], ids=["f32", "uint8"])
@pytest.mark.parametrize(
    ("width", "channels", "dilation"), [(2, 3, 1), (37, 1, 1), (23, 3, 2), (19, 8, 1), (40, 10, 1)]
)
def test_depthwise_takes_pixels_of_few_channels_together(isa, data_type, width, channels, dilation):
    def layer(draft):
        window = {"stride": (2, 1), "padding": ((1, 2), (2, 1)), "dilation": (1, dilation)}
        return draft.weighted(ops.DepthwiseConv2D, draft.tensor(2, 3, width, channels), (2, 3, channels), **window)

    assert_exact(isa, data_type, layer)


@pytest.mark.parametrize(("shape", "axis"), [((40, 1), 1), ((40, 2), 1), ((30, 37), 1), ((3, 64), 1), ((2, 19, 3), 1)])
@pytest.mark.parametrize("beta", [0.01, 1, 8])
def test_softmax_divides_exactly(isa, shape, axis, beta):
    def layer(draft):
        # Each step is one unit of the 16-bit fraction, so that a quotient that is off by one shows.
        fine = QuantizationInfo(2**-16, 0)
        source = draft.tensor(*shape)
        return [draft.add(ops.Softmax(axis, beta, quantization=each), source) for each in (fine, draft.quantization(1))]

    assert_exact(isa, DataType.QASYMM8, layer)


@TYPES
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("length", [1, 21, 32, 32768, 32769])
def test_arg_max_settles_ties(isa, data_type, last, length):
    def layer(draft):
        stored = draft.random.choice([0, 1, 127], (1 if length > 99 else 37, length)).astype(data_type.dtype)
        return draft.add(ops.ArgMax(1, last=last), draft.given(stored, QuantizationInfo(1, 127)))

    assert_exact(isa, data_type, layer)


@TYPES
def test_functions_of_one_tensor_become_one_table(isa, data_type):
    def layers(draft):
        x = draft.given(np.arange(259) % 256 + np.iinfo(data_type.dtype).min, draft.quantization())
        gate = draft.binary("add", draft.activate(x, "tanh"), draft.fixed(1))
        return [
            draft.binary("mul", draft.binary("mul", x, gate), draft.fixed(1)),
            draft.binary("add", x, draft.fixed(259)),
        ]

    assert_exact(isa, data_type, layers)
    program, _ = Case("bytes", frozenset(), data_type, layers).build()
    kernels = "+".join(step.kernel for step in NeonBackend(isa).compile(program, CompileOptions()).steps)
    assert (kernels.count("table"), kernels.count("mul"), kernels.count("add")) == (1, 0, 1)
