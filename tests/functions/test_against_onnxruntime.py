"""Convolution, pooling and resizing of generated shapes, against ONNX Runtime and the reference back end."""

import importlib

import numpy as np
import onnxruntime
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper

import acl.core.functions as reference
from acl.core import ShapeError
from acl.core.testing import assert_matches

WINOGRAD_TOLERANCE = 5e-5
LAYOUTS = st.sampled_from(["NHWC", "NCHW"])


@pytest.fixture(
    params=["neon", *(pytest.param(gpu, marks=[getattr(pytest.mark, gpu), pytest.mark.slow]) for gpu in ("cl", "gles"))]
)
def backend(request):
    return importlib.import_module(f"acl.{request.param}")


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def examples(backend):
    """Seeded settings. A GPU compiles for each example, so it gets few."""
    count = 80 if backend.__name__ == "acl.neon" else 4
    return settings(
        derandomize=True, database=None, deadline=None, max_examples=count, suppress_health_check=list(HealthCheck)
    )


def noise(*shape):
    """Multiples of 1/32, whose sums are exact, so that a lone output near zero is not all rounding error."""
    return np.float32(np.random.default_rng(shape).integers(-64, 65, shape) / 32)


def peer(kind, *inputs, padding=None, **attributes):
    if padding:
        attributes["pads"] = [side for sides in zip(*padding) for side in sides]
    tensors = {f"in{index}": array for index, array in enumerate(inputs) if array is not None}
    node = helper.make_node(
        kind, [f"in{index}" * (array is not None) for index, array in enumerate(inputs)], ["out"], **attributes
    )
    constants = [numpy_helper.from_array(array, name) for name, array in tensors.items()]
    graph = helper.make_graph([node], kind, [], [helper.make_empty_tensor_value_info("out")], constants)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)])
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), settings).run(None, {})[0]


def ours(package, name, layout, x, *args, **keywords):
    """A one-call form in `layout`, on NCHW operands and with an NCHW result."""
    if layout == "NHWC":
        x, *args = (np.moveaxis(item, -3, -1) if np.ndim(item) >= 3 else item for item in (x, *args))
    result = getattr(package, name)(x, *args, layout=layout, **keywords)
    return np.moveaxis(result, 3, 1) if layout == "NHWC" else result


def agree(backend, expected, name, *args, tolerance=1e-5, **keywords):
    """`expected` is asked only for shapes that fit."""
    try:
        oracle = ours(reference, name, *args, **keywords)
    except ShapeError:
        assume(False)
    actual = ours(backend, name, *args, **keywords)
    assert_matches(actual, oracle, tolerance, "against the reference, the result")
    assert_matches(actual, expected(), tolerance, "against ONNX Runtime, the result")


SLIDING = {
    "batch": st.integers(1, 2),
    "size": pairs(1, 17),
    "kernel": st.sampled_from([(3, 3), (1, 1), (5, 5)]) | pairs(1, 6),
    "stride": pairs(1, 3),
    "dilation": st.just((1, 1)) | pairs(1, 3),
    "padding": st.tuples(pairs(0, 3), pairs(0, 3)),
    "layout": LAYOUTS,
}


def test_convolution(backend):
    @examples(backend)
    @given(
        channels=pairs(1, 19),
        groups=st.integers(1, 3),
        method=st.sampled_from([None, "direct", "gemm"]),
        biased=st.booleans(),
        **SLIDING,
    )
    def check(batch, size, kernel, stride, dilation, padding, layout, channels, groups, method, biased):
        x, w = noise(batch, channels[0] * groups, *size), noise(channels[1] * groups, channels[0], *kernel)
        bias = noise(len(w)) if biased else None
        agree(
            backend,
            lambda: peer("Conv", x, w, bias, strides=stride, dilations=dilation, padding=padding, group=groups),
            "conv2d",
            layout,
            x,
            w,
            bias,
            stride,
            padding,
            dilation,
            groups,
            method=method,
            tolerance=1e-5 if method else WINOGRAD_TOLERANCE,
        )

    check()


def test_winograd(backend):
    @examples(backend)
    @given(channels=pairs(1, 35), size=pairs(3, 21), padding=SLIDING["padding"], layout=LAYOUTS)
    def check(channels, size, padding, layout):
        x, w = noise(2, channels[0], *size), noise(channels[1], channels[0], 3, 3)
        agree(
            backend,
            lambda: peer("Conv", x, w, padding=padding),
            "conv2d",
            layout,
            x,
            w,
            padding=padding,
            method="winograd",
            tolerance=WINOGRAD_TOLERANCE,
        )

    check()


def test_depthwise_convolution(backend):
    @examples(backend)
    @given(channels=st.integers(1, 35), multiplier=st.integers(1, 3), tuned=st.booleans(), **SLIDING)
    def check(batch, size, kernel, stride, dilation, padding, layout, channels, multiplier, tuned):
        x, w, bias = noise(batch, channels, *size), noise(channels * multiplier, *kernel), noise(channels * multiplier)
        agree(
            backend,
            lambda: peer(
                "Conv", x, w[:, None], bias, strides=stride, dilations=dilation, padding=padding, group=channels
            ),
            "depthwise_conv2d",
            layout,
            x,
            w,
            bias,
            stride,
            padding,
            dilation,
            tuned=tuned,
        )

    check()


def test_transposed_convolution(backend):
    @examples(backend)
    @given(channels=pairs(1, 9), groups=st.integers(1, 2), extra=pairs(0, 2), **SLIDING)
    def check(batch, size, kernel, stride, dilation, padding, layout, channels, groups, extra):
        x, w = noise(batch, channels[0] * groups, *size), noise(channels[1] * groups, channels[0], *kernel)
        by_input = np.concatenate([group.swapaxes(0, 1) for group in np.split(w, groups)])
        extra = extra[0] % stride[0], extra[1] % stride[1]
        shared = {"padding": padding, "output_padding": extra}
        agree(
            backend,
            lambda: peer("ConvTranspose", x, by_input, strides=stride, dilations=dilation, group=groups, **shared),
            "conv_transpose2d",
            layout,
            x,
            w,
            stride=stride,
            dilation=dilation,
            groups=groups,
            **shared,
        )

    check()


@pytest.mark.parametrize("kind", ["max", "avg"])
def test_pooling(backend, kind):
    @examples(backend)
    @given(channels=st.integers(1, 19), ceil_mode=st.booleans(), counted=st.booleans(), **SLIDING)
    def check(batch, size, kernel, stride, dilation, padding, layout, channels, ceil_mode, counted):
        x = noise(batch, channels, *size)
        padding = [(before % extent, after % extent) for (before, after), extent in zip(padding, kernel)]
        shared = {"padding": padding, "ceil_mode": ceil_mode}
        if kind == "max":
            # The peer gives the lowest finite value, and not minus infinity, for a window that misses the input.
            dilation = (1, 1) if ceil_mode or np.any(padding) else dilation
            name, theirs, mine = "MaxPool", {"dilations": dilation}, {"dilation": dilation}
        else:
            name, theirs, mine = "AveragePool", {"count_include_pad": counted}, {"count_padding": counted}
        agree(
            backend,
            lambda: peer(name, x, kernel_shape=kernel, strides=stride, **shared, **theirs),
            f"{kind}_pool2d",
            layout,
            x,
            kernel,
            stride,
            **shared,
            **mine,
        )

    check()


def test_resize(backend):
    modes = {
        "half_pixel": ({}, "round_prefer_ceil"),
        "asymmetric": ({"sampling": "top_left"}, "floor"),
        "align_corners": ({"align_corners": True}, "round_prefer_ceil"),
    }

    @examples(backend)
    @given(
        st.integers(1, 11),
        pairs(1, 9),
        pairs(1, 20),
        st.sampled_from(["linear", "nearest", "cubic"]),
        st.sampled_from(list(modes)),
        LAYOUTS,
    )
    def check(channels, size, new_size, interpolation, mode, layout):
        if interpolation == "nearest":  # ratios that F32 holds exactly, or the peer's rounding decides the ties
            size = [2 ** (extent % 4) + (mode == "align_corners") for extent in size]
            if mode == "align_corners":
                new_size = [2 ** (extent % 5) + 1 for extent in new_size]
        x, (keywords, rounding) = noise(2, channels, *size), modes[mode]
        attributes = {"mode": interpolation, "coordinate_transformation_mode": mode, "nearest_mode": rounding}
        agree(
            backend,
            lambda: peer("Resize", x, None, None, np.int64([2, channels, *new_size]), **attributes),
            "resize",
            layout,
            x,
            new_size,
            interpolation,
            **keywords,
        )

    check()
