"""The oracle of all back ends, checked against an independent engine on the conformance cases themselves."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from acl.core import ActivationFunction as F
from acl.core import CompileOptions, ops
from acl.core.reference import ReferenceBackend
from acl.core.testing import CASES, assert_matches

NCHW, NHWC = (0, 3, 1, 2), (0, 2, 3, 1)


def peer(kind, *inputs, **attributes):
    """ONNX Runtime's result for one node."""
    names = ["" if array is None else f"in{index}" for index, array in enumerate(inputs)]
    constants = [numpy_helper.from_array(np.asarray(array), name) for name, array in zip(names, inputs) if name]
    node = helper.make_node(kind, names, ["out"], **attributes)
    graph = helper.make_graph([node], "one", [], [helper.make_empty_tensor_value_info("out")], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {})[0]


def activate(info, x):
    a, b = np.float32(info.a), np.float32(info.b)
    if info.bounds is not None:
        return peer("Clip", x, *np.float32(info.bounds))
    simple = {F.LOGISTIC: "Sigmoid", F.SOFT_RELU: "Softplus", F.HARD_SWISH: "HardSwish"}
    simple[F.THRESHOLDED_RELU] = "ThresholdedRelu"
    return {
        F.LEAKY_RELU: lambda: peer("LeakyRelu", x, alpha=info.a),
        F.ELU: lambda: peer("Elu", x, alpha=info.a),
        F.HARD_SIGMOID: lambda: peer("HardSigmoid", x, alpha=info.a, beta=info.b),
        F.GELU_TANH: lambda: peer("Gelu", x, approximate="tanh"),
        F.TANH: lambda: a * peer("Tanh", b * x),
        F.SWISH: lambda: x * peer("Sigmoid", a * x),
        F.RSQRT: lambda: peer("Reciprocal", peer("Sqrt", x)),
        F.LOG1P: lambda: peer("Log", 1 + np.float64(x)).astype(np.float32),
        F.EXPM1: lambda: peer("Exp", x) - 1,
        F.SQUARE: lambda: x * x,
        F.LINEAR: lambda: a * x + b,
    }.get(info.function, lambda: peer(simple.get(info.function, info.function.value.title()), x))()


def geometry(op):
    (top, bottom), (left, right) = op.padding
    return {"strides": op.stride, "dilations": op.dilation, "pads": [top, left, bottom, right]}


def products(op, x, w):
    if isinstance(op, ops.Dense):
        return peer("MatMul", x, w.T)
    x = x.transpose(NCHW)
    if isinstance(op, ops.DepthwiseConv2D):
        return peer("Conv", x, w.transpose(2, 0, 1)[:, None], group=x.shape[1], **geometry(op)).transpose(NHWC)
    if isinstance(op, ops.Conv2D):
        return peer("Conv", x, w.transpose(NCHW), group=op.groups, **geometry(op)).transpose(NHWC)
    by_input = np.concatenate([group.transpose(3, 0, 1, 2) for group in np.split(w, op.groups)])
    whole = peer("ConvTranspose", x, by_input, group=op.groups, strides=op.stride, dilations=op.dilation)
    return peer("Pad", whole, -np.int64(geometry(op)["pads"]), None, np.int64([2, 3])).transpose(NHWC)


def pool(op, x):
    kind, more = (
        ("MaxPool", {}) if op.kind is ops.PoolingType.MAX else ("AveragePool", {"count_include_pad": op.count_padding})
    )
    return peer(
        kind, x.transpose(NCHW), kernel_shape=op.kernel, ceil_mode=op.ceil_mode, **geometry(op), **more
    ).transpose(NHWC)


def resize(op, x):
    target = [None, np.int64([len(x), x.shape[3], *op.size])] if op.scale is None else [np.float32([1, 1, *op.scale])]
    return peer(
        "Resize",
        x.transpose(NCHW),
        None,
        *target,
        mode=op.interpolation.value,
        coordinate_transformation_mode=op.coordinates.value,
        nearest_mode=op.rounding.value,
        cubic_coeff_a=op.cubic_coefficient,
        exclude_outside=op.exclude_outside,
        antialias=op.antialias,
    ).transpose(NHWC)


def normalize(op, x, scale, offset):
    last = range(-len(op.axes), 0)
    moved = np.moveaxis(x, op.axes, last)
    # Centred first, since the peer's one-pass variance loses digits to a large mean.
    centred = moved - moved.mean(tuple(last), keepdims=True)
    result = peer(
        "LayerNormalization", centred, np.ones(moved.shape[last[0] :], "f4"), axis=last[0], epsilon=op.epsilon
    )
    return np.moveaxis(result, last, op.axes) * (1 if scale is None else scale) + (0 if offset is None else offset)


def by_peer(op, x, *others):
    match op:
        case ops.Weighted():
            return activate(
                op.activation, sum((addend for addend in others[1:] if addend is not None), products(op, x, others[0]))
            )
        case ops.Binary(kind=ops.BinaryKind.FLOOR_DIV):
            return peer("Floor", peer("Div", x, *others))
        case ops.Binary(kind=ops.BinaryKind.SQUARED_DIFFERENCE):
            return peer("Sub", x, *others) ** 2
        case ops.Binary(kind=ops.BinaryKind.FMOD):
            return peer("Mod", x, *others, fmod=1)
        case ops.Binary(kind=ops.BinaryKind.MOD):
            return peer("Mod", peer("Mod", x, *others, fmod=1) + others[0], *others, fmod=1)
        case ops.Binary(kind=ops.BinaryKind.ATAN2):
            return peer("Atan", x / others[0]) + np.float32(np.pi) * np.sign(x) * (others[0] < 0)
        case ops.Binary():
            return activate(op.activation, peer(op.kind_name.replace("Prelu", "PRelu"), x, *others))
        case ops.Activation():
            return activate(op.activation, x)
        case ops.MatMul():
            return peer("MatMul", x, *others)
        case ops.Pool2D():
            return pool(op, x)
        case ops.Resize():
            return resize(op, x)
        case ops.Reduce():
            return peer(op.kind_name, x, np.int64(op.axes), keepdims=op.keep_axes, noop_with_empty_axes=1)
        case ops.Softmax():
            return peer("LogSoftmax" if op.log else "Softmax", x * np.float32(op.beta), axis=op.axis)
        case ops.Normalize():
            return normalize(op, x, *others)
        case ops.RmsNormalize():
            squares = peer("ReduceMean", np.float64(x) ** 2, np.int64(op.axes))
            scale, offset = (default if each is None else each for each, default in zip(others, (1, 0)))
            return np.float32(x / np.sqrt(squares + op.epsilon)) * scale + offset
        case ops.LocalResponseNorm():
            size = op.before + op.after + 1
            return peer(
                "LRN", x.transpose(NCHW), size=size, alpha=op.scale * size, beta=op.beta, bias=op.bias
            ).transpose(NHWC)


FAMILIES = {
    "conv",
    "depthwise",
    "deconv",
    "dense",
    "matmul",
    "activation",
    "binary",
    "pool",
    "reduce",
    "softmax",
    "normalize",
    "resize",
}
# ONNX leaves NaN open, and has no windows of padding alone and no lopsided LRN. The peer's log-softmax
# rounds to zero near it, where ONNX's node cases are the check.
BEYOND_THE_PEER = ("-nan-", "log-near-zero", "pool-max-only-padding", "pool-avg-only-padding", "lopsided")


@pytest.mark.parametrize(
    "case",
    [
        case
        for case in CASES
        if {"f32", "tiny"} <= case.tags
        and case.tags & FAMILIES
        and not any(part in case.name for part in BEYOND_THE_PEER)
    ],
    ids=str,
)
def test_reference_agrees(case):
    program, inputs = case.build()
    arrays = dict(zip(program.inputs, inputs))
    for node in program.nodes:
        arrays[node.output] = by_peer(
            node.op, *(value and (value.read() if value.constant else arrays[value]) for value in node.inputs)
        )
    for value, actual in zip(program.outputs, ReferenceBackend().compile(program, CompileOptions()).run(inputs)):
        assert_matches(actual, np.asarray(arrays[value]), 1e-5)
