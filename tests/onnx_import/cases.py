"""Seeded one-node models in the forms that ONNX's node cases leave out: old opsets, and mixed attributes."""

import random
from typing import NamedTuple

import numpy as np
from onnx import helper, numpy_helper

FAMILIES = {}


class Fed(NamedTuple):
    """An operand that is a graph input. A plain array is an initializer, and None is left out."""

    array: np.ndarray


class Chance(random.Random):
    def reals(self, *shape, low=-2.0, high=2.0):
        return np.random.default_rng(self.getrandbits(32)).uniform(low, high, shape).astype(np.float32)

    def stored(self, dtype, *shape):
        return self.reals(*shape, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max).astype(dtype)

    def fed(self, *shape):
        return Fed(self.reals(*shape))

    def ints(self, count, low, high):
        return [self.randint(low, high) for _ in range(count)]

    def axes(self, rank, opset):
        """Some axes in any order. They may count from the end since opset 11."""
        return [axis - rank * self.randint(0, opset >= 11) for axis in self.sample(range(rank), self.randint(1, rank))]


def build(kind, opset, operands, /, outputs=1, **attributes):
    """The model, and the arrays to feed it."""
    names = ["" if operand is None else f"in{index}" for index, operand in enumerate(operands)]
    feeds = {name: operand.array for name, operand in zip(names, operands) if isinstance(operand, Fed)}
    stored = [
        numpy_helper.from_array(np.asarray(each), name)
        for name, each in zip(names, operands)
        if name and name not in feeds
    ]
    results = [f"out{index}" for index in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(kind, names, results, **attributes)],
        kind,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
        stored,
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def family(make):
    FAMILIES[make.__name__] = make
    return make


def padding(chance, kernel, automatic=True):
    if automatic and chance.random() < 0.4:
        return {"auto_pad": chance.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    return {"pads": [chance.randrange(size) for size in kernel * 2]}


def window(chance, rank, dilated=True):
    """Strides do not exceed the kernel, where ONNX Runtime's automatic padding turns negative."""
    kernel = chance.ints(rank, 1, 4)
    dilations = {"dilations": chance.ints(rank, 1, 2)} if dilated and chance.random() < 0.4 else {}
    strides = [chance.randint(1, min(3, size)) for size in kernel]
    return {"kernel_shape": kernel, "strides": strides, **dilations, **padding(chance, kernel, not dilations)}


@family
def conv(chance):
    rank, (groups, depth, filters) = chance.randint(1, 2), chance.ints(3, 1, 3)
    attributes = window(chance, rank)
    x = chance.fed(chance.randint(1, 2), groups * depth, *chance.ints(rank, 7, 10))
    weights, bias = chance.reals(groups * filters, depth, *attributes["kernel_shape"]), chance.reals(groups * filters)
    return build(
        "Conv", chance.choice([9, 11, 22]), [x, weights, chance.choice([bias, None])], group=groups, **attributes
    )


@family
def conv_transpose(chance):
    rank, (groups, depth, filters) = chance.randint(1, 2), chance.ints(3, 1, 3)
    attributes, sizes = window(chance, rank), chance.ints(rank, 4, 6)
    attributes["output_padding"] = [chance.randrange(stride) for stride in attributes["strides"]]
    if chance.random() < 0.3:
        attributes.pop("pads", None)
        attributes["output_shape"] = [
            size * stride - chance.randint(0, 1) for size, stride in zip(sizes, attributes["strides"])
        ]
    weights, bias = chance.reals(groups * depth, filters, *attributes["kernel_shape"]), chance.reals(groups * filters)
    x = chance.fed(2, groups * depth, *sizes)
    return build("ConvTranspose", chance.choice([9, 11, 22]), [x, weights, bias], group=groups, **attributes)


@family
def pool(chance):
    kind, opset, rank = chance.choice(["MaxPool", "AveragePool"]), chance.choice([9, 10, 12, 19]), chance.randint(1, 3)
    attributes = window(chance, rank, dilated=opset >= (10 if kind == "MaxPool" else 19))
    attributes["count_include_pad" if kind == "AveragePool" else "storage_order"] = chance.randint(0, 1)
    if opset >= 10 and "pads" in attributes and not (attributes.get("count_include_pad") and "dilations" in attributes):
        attributes["ceil_mode"] = chance.randint(0, 1)
    x = chance.fed(2, 3, *chance.ints(rank, 7, 9))
    return build(kind, opset, [x], chance.randint(1, 1 + (kind == "MaxPool")), **attributes)


@family
def gemm(chance):
    (rows, depth, columns), (flip_left, flip_right) = chance.ints(3, 1, 5), chance.ints(2, 0, 1)
    left = chance.fed(*(rows, depth)[:: -1 if flip_left else 1])
    right = chance.reals(*(depth, columns)[:: -1 if flip_right else 1])
    addend = chance.reals(*chance.choice([(), (columns,), (1, columns), (rows, 1), (rows, columns)]))
    alpha, beta = chance.choices([1.0, 1.0, 0.0, -0.5], k=2)
    operands = [left, chance.choice([right, Fed(right)]), addend]
    return build(
        "Gemm", chance.choice([7, 9, 13]), operands, alpha=alpha, beta=beta, transA=flip_left, transB=flip_right
    )


@family
def matmul(chance):
    left = chance.fed(*chance.choice([(4,), (3, 4), (2, 3, 4), (5, 1, 3, 4)]))
    right = chance.reals(*chance.choice([(4,), (4, 6), (2, 4, 6)]))
    return build("MatMul", 9, [left, chance.choice([right, Fed(right)])])


@family
def normalization(chance):
    kind = chance.choice(["BatchNormalization", "InstanceNormalization", "LRN"])
    if kind == "LRN":
        return build(kind, 9, [chance.fed(2, 6, 3, 4)], size=chance.choice([1, 3, 5]), alpha=0.3, beta=0.6, bias=2.0)
    parameters = [chance.reals(3, low=0.1) for _ in range(4 if kind == "BatchNormalization" else 2)]
    x = chance.fed(2, 3, *chance.ints(chance.randint(1, 3), 3, 5))
    return build(kind, chance.choice([7, 9, 15]), [x, *parameters], epsilon=0.01)


@family
def softmax(chance):
    shape, opset = chance.ints(chance.randint(2, 4), 1, 4), chance.choice([9, 11, 12, 13])
    axis = chance.choice([None, *chance.axes(len(shape), opset)])
    return build(chance.choice(["Softmax", "LogSoftmax"]), opset, [chance.fed(*shape)], axis=axis)


@family
def reduction(chance):
    kind = "Reduce" + chance.choice(["Sum", "Mean", "Max", "Min", "L1", "L2", "Prod", "SumSquare"])
    opset, x = chance.choice([9, 11, 13, 18]), chance.fed(2, 3, 1, 5)
    axes, keep = chance.choice([None, chance.axes(4, opset), chance.axes(4, opset)]), chance.randint(0, 1)
    if opset >= (13 if kind == "ReduceSum" else 18):
        return build(kind, opset, [x, axes], keepdims=keep)
    return build(kind, opset, [x], axes=axes, keepdims=keep)


@family
def old_resize(chance):
    kind, opset = chance.choice([("Upsample", 7), ("Upsample", 9), ("Resize", 10)])
    scales = [1.0, 1.0, *chance.choices([1.0, 1.5, 2.0, 2.25, 3.0] + [0.6, 0.75] * (opset == 10), k=2)]
    x, mode = chance.fed(2, 3, 7, 5), chance.choice(["nearest", "linear"])
    if opset == 7:
        return build(kind, opset, [x], scales=scales, mode=mode)
    return build(kind, opset, [x, np.float32(scales)], mode=mode)


@family
def resize(chance):
    mode = chance.choice(["nearest", "linear", "cubic"])
    first = chance.choice([2, 2, 1 if mode == "linear" else 2])  # 1 is the height of an NHWC image
    shape, scales = np.array([2, 5, 7, 10]), np.ones(4, np.float32)
    scales[first : first + 2] = chance.choices([0.5, 0.75, 1.5, 2, 4], k=2)
    x = chance.reals(*shape)
    if mode == "nearest":
        x = (x * 50).astype(chance.choice([np.float32, np.int32, np.uint8]))
    empty, by_scales = np.float32([]), mode == "nearest" or chance.random() < 0.5
    coordinates = ["half_pixel", "asymmetric", "pytorch_half_pixel", "align_corners"]
    return build(
        "Resize",
        chance.choice([11, 13, 19]),
        [Fed(x), empty, scales] if by_scales else [Fed(x), empty, empty, (shape * scales).astype(np.int64)],
        mode=mode,
        coordinate_transformation_mode=chance.choice(coordinates),
        nearest_mode=chance.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
    )


@family
def pad(chance):
    mode, x = chance.choice(["constant", "edge", "reflect"]), chance.fed(2, 3, 6, 7)
    pads = [0, 0, *chance.ints(2, -1, 3), 0, 0, *chance.ints(2, -1, 3)]
    if chance.random() < 0.5:
        return build("Pad", 9, [x], pads=pads, mode=mode, value=1.5)
    return build("Pad", 11, [x, pads, np.float32(1.5)], mode=mode)


@family
def slices(chance):
    opset, x = chance.choice([9, 10, 13]), chance.fed(4, 5, 6)
    axes = chance.axes(3, opset)
    starts, ends = (chance.choices([*range(-8, 9), -(2**63), 2**62], k=len(axes)) for _ in range(2))
    if opset == 9:
        return build("Slice", opset, [x], starts=starts, ends=ends, axes=axes)
    return build("Slice", opset, [x, starts, ends, axes, chance.choices([1, 2, -1, -3, 2**40], k=len(axes))])


@family
def gather(chance):
    indices = np.array(
        chance.choice([1, -1, [1, 2], [2, 0, -3], [[0, 1], [1, 1]]]), chance.choice([np.int32, np.int64])
    )
    x = chance.fed(3, 4, 5)
    return build("Gather", 11, [x, chance.choice([indices, Fed(indices)])], axis=chance.randint(-3, 2))


@family
def quantized_conv(chance):
    dtype, rank, (groups, depth, filters) = (
        chance.choice([np.uint8, np.int8]),
        chance.randint(1, 2),
        chance.ints(3, 1, 3),
    )
    attributes, scales = window(chance, rank), chance.choice([(), (groups * filters,)])
    operands = [
        *(Fed(chance.stored(dtype, 2, groups * depth, *[8] * rank)), np.float32(0.02), chance.stored(dtype)),
        chance.stored(dtype, groups * filters, depth, *attributes["kernel_shape"]) // 2,
        *(chance.reals(*scales, low=0.005, high=0.01), np.zeros(scales, dtype), np.float32(0.2), chance.stored(dtype)),
        (chance.reals(groups * filters) * 3000).astype(np.int32),
    ]
    return build("QLinearConv", 10, operands, group=groups, **attributes)


@family
def quantized_matmul(chance):
    scales, right = chance.choice([(), (5,)]), chance.stored(np.uint8, 6, 5)
    operands = [
        *(Fed(chance.stored(np.uint8, 2, 3, 6)), np.float32(0.02), np.uint8(120), chance.choice([right, Fed(right)])),
        *(chance.reals(*scales, low=0.005, high=0.01), np.full(scales, 131, np.uint8), np.float32(0.05), np.uint8(99)),
    ]
    return build("QLinearMatMul", 10, operands)


@family
def quantization(chance):
    dtype, scales = chance.choice([np.uint8, np.int8]), chance.choice([(), (3,)])
    scale, zero_point = chance.reals(*scales, low=0.01, high=0.05), chance.stored(dtype, *scales)
    kind, x = chance.choice(
        [("QuantizeLinear", chance.reals(2, 3, 4)), ("DequantizeLinear", chance.stored(dtype, 2, 3, 4))]
    )
    return build(kind, 13 if scales else 10, [Fed(x), chance.choice([scale, Fed(scale)]), zero_point])


@family
def qoperator(chance):
    dtype = chance.choice([np.uint8, np.int8])

    def scale():
        return [chance.reals(low=0.02, high=0.05), chance.stored(dtype)]

    def tensor(*shape):
        return [Fed(chance.stored(dtype, *shape)), *scale()]

    image, softmax_scale = tensor(2, 3, 6, 6), [np.float32(1 / 256), dtype(np.iinfo(dtype).min)]
    weights = [chance.stored(dtype, 5, 4) // 2, chance.reals(5, low=0.005, high=0.01), np.zeros(5, dtype)]
    kind, operands, attributes = chance.choice(
        [
            ("QLinearAdd", [*image, *tensor(3, 1, 1), *scale()], {}),
            ("QLinearMul", [*image, *tensor(2, 3, 6, 6), *scale()], {}),
            ("QLinearSigmoid", [*image[:2], None, *scale()], {}),
            ("QLinearLeakyRelu", [*image, *scale()], {"alpha": 0.2}),
            ("QLinearSoftmax", [*image, *softmax_scale], {"axis": 1, "opset": chance.choice([11, 13])}),
            ("QLinearGlobalAveragePool", [*image, *scale()], {}),
            ("QLinearAveragePool", [*image, *scale()], {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1] * 4}),
            ("QLinearConcat", [*scale(), *image, *tensor(2, 1, 6, 6)], {"axis": 1}),
            ("QGemm", [*tensor(3, 4), *weights, np.int32(chance.ints(5, -999, 999)), *scale()], {"transB": 1}),
        ]
    )
    return build(kind, 13, operands, domain="com.microsoft", **attributes)


OLD_FORMS = [
    ("Clip", 9, [], {"min": -0.5, "max": 1.0}),
    ("Clip", 9, [], {"max": 0.25}),
    ("Clip", 11, [None, np.float32(0.5)], {}),
    ("Clip", 13, [np.float32(1), np.float32(-1)], {}),
    ("Squeeze", 9, [], {}),
    ("Squeeze", 11, [], {"axes": [-4]}),
    ("Unsqueeze", 9, [], {"axes": [0, 3]}),
    ("Unsqueeze", 11, [], {"axes": [-1, 1]}),
    ("Split", 9, [], {"axis": 1, "outputs": 4}),
    ("Split", 11, [], {"axis": -1, "split": [1, 5], "outputs": 2}),
    ("TopK", 9, [], {"k": 3, "axis": 1, "outputs": 2}),
    ("TopK", 10, [[2]], {"outputs": 2}),
    ("ArgMax", 9, [], {"axis": 1, "keepdims": 0}),
    ("ArgMin", 9, [], {"axis": 3}),
    ("Dropout", 9, [], {"ratio": 0.3}),
    ("Dropout", 10, [], {}),
    ("Flatten", 9, [], {"axis": 4}),
    ("Reshape", 9, [[0, -1, 0]], {}),
    ("Transpose", 9, [], {}),
    ("Tile", 9, [[2, 1, 3, 2]], {}),
    ("Expand", 9, [[2, 3, 1, 1, 1]], {}),
    ("PRelu", 9, [np.linspace(-1, 1, 8, dtype=np.float32).reshape(8, 1, 1)], {}),
    ("Pow", 9, [np.float32(2)], {}),
    ("Sum", 9, [np.float32(2), np.float32([[[1]]])], {}),
    ("Concat", 9, [np.zeros((1, 0, 4, 6), np.float32)], {"axis": 1}),
    ("Cast", 9, [], {"to": 6}),
    ("HardSigmoid", 9, [], {}),
    ("GlobalMaxPool", 9, [], {}),
    ("GlobalAveragePool", 9, [], {}),
    ("DepthToSpace", 9, [], {"blocksize": 2}),
    ("DepthToSpace", 11, [], {"blocksize": 2, "mode": "CRD"}),
    ("SpaceToDepth", 9, [], {"blocksize": 2}),
    ("LayerNormalization", 17, [np.full((4, 6), 2, np.float32), np.ones((4, 6), np.float32)], {"axis": 2}),
    ("GatherND", 11, [[[0, 7], [0, -2]]], {}),
]


def old_form(chance, form):
    kind, opset, operands, attributes = form
    return build(kind, opset, [chance.fed(1, 8, 4, 6), *operands], **attributes)


@family
def einsum(chance):
    equation = chance.choice(
        [
            *("bchw,bdhw->bcd", "bmchw,bnmc->bmhwn", "bchw,kc->bkhw", "...qd, ...kd -> ...qk", "ab,bc,cd->da", "cb,ba"),
            *("ab,ab->ab", "a,b", "abc->ca", "cab", "a...b->...", "ab,ab->", "abc,bd->a", "a...,a...", "bA,Ac"),
        ]
    )
    sizes = {label: [chance.randint(1, 5)] for label in "Aabcdhkmnqw"} | {".": chance.ints(chance.randint(1, 2), 1, 3)}
    terms = equation.replace(" ", "").replace("...", ".").partition("->")[0].split(",")
    first, *others = (chance.reals(*(size for label in term for size in sizes[label])) for term in terms)
    operands = [Fed(first), *(chance.choice([Fed(each), each]) for each in others)]
    return build("Einsum", 12, operands, equation=equation)


@family
def grid_sample(chance):
    opset = chance.choice([16, 20])
    mode = chance.choice(["nearest", "bilinear", "bicubic"] if opset == 16 else ["nearest", "linear", "cubic"])
    padding_mode = chance.choice(["zeros", "border", "reflection"])
    operands = [chance.fed(2, 3, *chance.ints(2, 2, 6)), Fed(chance.reals(2, 4, 5, 2, low=-3, high=3))]
    return build(
        "GridSample", opset, operands, mode=mode, padding_mode=padding_mode, align_corners=chance.randint(0, 1)
    )


@family
def roi_align(chance):
    corners = chance.reals(4, 2, low=-4, high=14)
    regions = np.hstack([corners, corners + chance.reals(4, 2, low=0.1, high=12)])
    opset, sizes = chance.choice([10, 16]), {"output_height": chance.randint(1, 4), "output_width": 3}
    operands = [chance.fed(2, 3, 7, 9), Fed(regions), Fed(np.int64(chance.ints(4, 0, 1)))]
    return build("RoiAlign", opset, operands, sampling_ratio=chance.randint(0, 2), spatial_scale=0.5, **sizes)


@family
def log_sum_exp(chance):
    x = Fed(chance.reals(2, 3, 4, low=-200, high=200))
    return build("ReduceLogSumExp", 13, [x], axes=chance.axes(3, 13), keepdims=chance.randint(0, 1))


@family
def gather_stored_coordinates(chance):
    shape = chance.ints(chance.randint(1, 4), 1, 5)
    extents = shape[: chance.randint(1, len(shape))]
    places = np.int64([[chance.randrange(-size, size) for size in extents] for _ in range(6)])
    return build("GatherND", 13, [chance.fed(*shape), places.reshape(*chance.choice([(6,), (2, 3)]), -1)])


@family
def batch_statistics(chance):
    x, opset = chance.reals(chance.randint(1, 3), 4, *chance.ints(chance.randint(1, 2), 3, 5)), chance.choice([13, 15])
    operands = [chance.choice([Fed(x), x]), *(chance.reals(4, low=0.5) for _ in range(4))]
    form = {"outputs": 5} if opset == 13 else {"outputs": 3, "training_mode": 1}
    model, feeds = build("BatchNormalization", opset, operands, **form)
    del model.graph.output[1:]
    return model, feeds


def branch(result, *nodes, **stored):
    outputs = [helper.make_tensor_value_info(result, 1, None)]
    tensors = [numpy_helper.from_array(array, name) for name, array in stored.items()]
    return helper.make_graph(nodes, result, [], outputs, tensors)


@family
def nested_branches(chance):
    """Their conditions are stored or fed, and they read tensors from one and two graphs out."""
    node, conditions = helper.make_node, [np.array(chance.random() < 0.5) for _ in range(2)]
    inner = {
        "then_branch": branch("a", node("Mul", ["rectified", "in2"], ["a"])),
        "else_branch": branch("b", node("Add", ["in2", "w"], ["b"]), w=chance.reals(3)),
    }
    outer = {
        "then_branch": branch("c", node("Relu", ["in2"], ["rectified"]), node("If", ["in1"], ["c"], **inner)),
        "else_branch": branch("d", node("Concat", ["in2", "w"], ["d"], axis=0), w=chance.reals(1, 3)),
    }
    operands = [*(chance.choice([Fed(each), each]) for each in conditions), chance.fed(2, 3)]
    model, feeds = build("If", 13, operands, **outer)
    del model.graph.node[0].input[1:]
    return model, feeds


@family
def non_max_suppression(chance):
    operands = [Fed(chance.reals(2, 30, 4, low=0.1)), chance.fed(2, 3, 30), [chance.randint(0, 20)]]
    thresholds = [np.float32([chance.random()]), chance.choice([None, np.float32([0.5])])]
    return build(
        "NonMaxSuppression", chance.choice([10, 11]), operands + thresholds, center_point_box=chance.randint(0, 1)
    )
