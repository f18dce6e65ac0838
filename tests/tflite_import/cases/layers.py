"""Cases for layers, arithmetic and movement."""

import itertools

import numpy as np
from flatbuffers import flexbuffers

from ..flatbuffer import Op, Tensor, constant, fed, options, schema
from .making import F32, I8, I32, NONE, REAL, RELU, RELU6, RELU_N1_TO_1, SAME, U8, VALID, Maker, cases


def _window(table, padding, stride, activation, **fields):
    return options(
        table, padding=padding, strideH=stride[0], strideW=stride[1], fusedActivationFunction=activation, **fields
    )


def _moved(kind, source, *operands, table=None, count=1):
    return Op(kind, [source, *operands], [source.like() for _ in range(count)], table)


WINDOWS = [
    ((3, 3), SAME, (1, 1), (1, 1), NONE),
    ((3, 3), SAME, (2, 2), (1, 1), RELU6),
    ((1, 1), VALID, (2, 1), (1, 1), RELU),
    ((4, 2), SAME, (1, 3), (1, 1), RELU_N1_TO_1),
    ((3, 2), SAME, (1, 1), (2, 3), NONE),
    ((5, 1), VALID, (1, 1), (2, 1), NONE),
    ((11, 11), SAME, (2, 2), (1, 1), NONE),
]


@cases(REAL, *WINDOWS, (*WINDOWS[0], 3))
def conv(make, kernel, padding, stride, dilation, activation, groups=1):
    source, weights = make.input((2, 10, 9, 3 * groups)), make.weights((6, *kernel, 3), 0)
    table = _window("Conv2D", padding, stride, activation, dilationHFactor=dilation[0], dilationWFactor=dilation[1])
    return Op("CONV_2D", [source, weights, make.bias(6, source, weights)], [make.output()], table)


@cases(REAL, *WINDOWS, (*WINDOWS[1], 3), (*WINDOWS[4], 2))
def depthwise(make, kernel, padding, stride, dilation, activation, multiplier=1):
    source, weights = make.input((2, 10, 9, 5)), make.weights((1, *kernel, 5 * multiplier), 3)
    table = _window("DepthwiseConv2D", padding, stride, activation, depthMultiplier=multiplier)
    table.dilationHFactor, table.dilationWFactor = dilation
    bias = make.bias(5 * multiplier, source, weights)
    return Op("DEPTHWISE_CONV_2D", [source, weights, bias], [make.output()], table)


@cases(
    REAL,
    ((3, 3), SAME, (2, 2), (10, 8), NONE),
    ((3, 3), SAME, (2, 2), (9, 7), RELU),
    ((4, 2), SAME, (2, 3), (10, 12), NONE),
    ((3, 3), VALID, (2, 2), (11, 10), RELU6),
    ((2, 5), VALID, (1, 1), (6, 8), NONE),
)
def transposed_conv(make, kernel, padding, stride, size, activation):
    source, weights = make.input((2, 5, 4, 3)), make.weights((4, *kernel, 3), 0)
    inputs = [constant([2, *size, 4]), weights, source, *[make.bias(4, source, weights)] * (activation != RELU)]
    return Op("TRANSPOSE_CONV", inputs, [make.output()], _window("TransposeConv", padding, stride, activation))


@cases(
    [F32],
    (SAME, (1, 2, 3), (1, 1, 1), None),
    (VALID, (1, 1, 1), (2, 1, 2), None),
    (SAME, (2, 1, 2), (1, 1, 1), (10, 6, 13)),
    (VALID, (2, 1, 1), (1, 2, 1), (11, 8, 9)),
)
def conv_3d(make, padding, stride, dilation, transposed_size):
    table = options("Conv3D", padding=padding, fusedActivationFunction=RELU6)
    table.strideD, table.strideH, table.strideW = stride
    table.dilationDFactor, table.dilationHFactor, table.dilationWFactor = dilation
    source, bias = make.input((2, 5, 6, 7, 3)), make.constant((4,))
    if transposed_size is None:
        return Op("CONV_3D", [source, make.weights((3, 2, 3, 3, 4)), bias], [Tensor()], table)
    inputs = [constant([2, *transposed_size, 4]), make.weights((3, 2, 3, 4, 3)), source, bias]
    return Op("CONV_3D_TRANSPOSE", inputs, [Tensor()], table)


@cases(REAL, ((3, 20), False, RELU), ((2, 4, 5), False, NONE), ((2, 3, 20), True, RELU6))
@cases([I8], ((3, 20), False, NONE, 0))
def fully_connected(make, shape, keep, activation, scale_axis=None):
    source, weights = make.input(shape), make.weights((7, 20), scale_axis)
    bias = None if keep else make.bias(7, source, weights)
    table = options("FullyConnected", keepNumDims=keep, fusedActivationFunction=activation)
    return Op("FULLY_CONNECTED", [source, weights, bias], [make.output()], table)


@cases([F32])
def fully_connected_to_computed_weights(make):
    weights, table = Tensor(), options("FullyConnected", fusedActivationFunction=RELU)
    return [
        Op("TANH", [make.input((7, 20))], [weights]),
        Op("FULLY_CONNECTED", [make.input((3, 20)), weights, make.constant((7,))], [Tensor()], table),
    ]


@cases([F32, I8], *itertools.product([False, True], [False, True], ["constant", "broadcast"]))
def batch_matmul(make, adjoint_x, adjoint_y, right_kind):
    left, shape = make.input((2, 1, 6, 4) if adjoint_x else (2, 1, 4, 6)), (5, 6) if adjoint_y else (6, 5)
    right = make.weights(shape) if right_kind == "constant" else make.input((3, *shape), -0.5, 0.5)
    return Op("BATCH_MATMUL", [left, right], [make.output()], options("BatchMatMul", adjX=adjoint_x, adjY=adjoint_y))


@cases(
    REAL,
    *[
        (kind, *window)
        for kind in ("MAX_POOL_2D", "AVERAGE_POOL_2D")
        for window in [
            ((3, 3), SAME, (2, 2), NONE),
            ((2, 4), VALID, (1, 2), RELU_N1_TO_1),
            ((8, 7), VALID, (1, 1), NONE),
        ]
    ],
)
@cases([F32], ("L2_POOL_2D", (3, 3), SAME, (2, 2), NONE), ("L2_POOL_2D", (2, 4), VALID, (1, 2), RELU_N1_TO_1))
def pool(make, kind, kernel, padding, stride, activation):
    table = _window("Pool2D", padding, stride, activation, filterHeight=kernel[0], filterWidth=kernel[1])
    return _moved(kind, make.input((2, 8, 7, 5)), table=table)


@cases(REAL, *itertools.product(["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"], [[1, 2], [-1, 3], [0, 2]], [False, True]))
@cases([F32, I32, I8], ("REDUCE_PROD", [2], False), ("REDUCE_PROD", [0], True))
def reduce(make, kind, axes, keep):
    source = make.input((2, 4, 3, 5))
    output = {"MEAN": make.output(-2, 3), "SUM": make.output(-20, 30), "REDUCE_PROD": make.output(-20, 30)}.get(
        kind, source.like()
    )
    return Op(kind, [source, constant(axes)], [output], options("Reducer", keepDims=keep))


@cases([*REAL, I32], *itertools.product(["ADD", "SUB", "MUL"], [(2, 3, 4, 5), (5,), (2, 1, 4, 1), ()], [NONE, RELU6]))
@cases([F32, U8, I32], ("DIV", (2, 3, 4, 5), NONE), ("DIV", (4, 1), RELU))
def arithmetic(make, kind, shape, activation):
    right = (make.input if len(shape) == 4 else make.constant)(shape, *((1, 3) if kind == "DIV" else (-2, 2)))
    table = options(kind.title(), fusedActivationFunction=activation)
    left = make.input((2, 3, 4, 5))
    if kind == "DIV" and make.is_quantized:  # LiteRT overflows on a dividend of exactly -1 step
        left.feed[left.feed == left.zero_point - 1] = left.zero_point
    return Op(kind, [left, right], [make.output(-7, 8)], table)


@cases([F32, I32], ("FLOOR_DIV",), ("POW",))
def positive_binary(make, kind):
    return Op(
        kind, [make.input((3, 4, 5), -9 if kind == "FLOOR_DIV" else 1, 9), make.input((5,), 1, 4)], [make.output()]
    )


@cases([*REAL, I32], ("MAXIMUM",), ("MINIMUM",))
def extreme(make, kind):
    return _moved(kind, make.input((3, 4, 5)), make.input((4, 1)))


@cases([F32, I8])
def squared_difference(make):
    return Op("SQUARED_DIFFERENCE", [make.input((3, 4, 5)), make.input((5,), -1, 1)], [make.output(0, 25)])


@cases(REAL, ((1, 1, 5),), ((3, 4, 5),))
def prelu(make, shape):
    return Op("PRELU", [make.input((2, 3, 4, 5)), make.constant(shape, -0.5, 1)], [make.output()])


@cases(REAL, ("RELU",), ("RELU6",), ("RELU_N1_TO_1",), ("RELU_0_TO_1",), ("HARD_SWISH",))
@cases(REAL, ("LEAKY_RELU", "LeakyRelu", "alpha", 0.2), ("GELU", "Gelu", "approximate", False))
@cases([F32, I8], ("GELU", "Gelu", "approximate", True), ("ELU",), ("ABS",))
@cases([F32], ("NEG",), ("SQUARE",), ("FLOOR",), ("CEIL",), ("SIN",), ("COS",))
def activation(make, kind, table=None, field=None, value=None):
    return Op(kind, [make.input((4, 200), -5, 7)], [make.output(-2, 7)], table and options(table, **{field: value}))


@cases([F32, I8], ("RSQRT", 0, 2), ("EXP", 0, 60), ("LOG", -2, 2), ("SQRT", 0, 2))
def positive_function(make, kind, low, high):
    return Op(kind, [make.input((4, 200), 0.3, 4)], [make.output(low, high)])


@cases(REAL, ("LOGISTIC", 1 / 256, 0), ("TANH", 1 / 128, 128), ("L2_NORMALIZATION", 1 / 128, 128))
@cases([F32], ("LOG_SOFTMAX", None, None))
def bounded_function(make, kind, scale, zero_point):
    table = options("L2Norm") if kind == "L2_NORMALIZATION" else None
    return Op(kind, [make.input((3, 30, 9), -6, 7)], [make.fixed_output(scale, zero_point)], table)


@cases([F32])
def l2_normalization_of_almost_nothing(make):
    return Op("L2_NORMALIZATION", [fed([[0, 0], [3e-8, 4e-8], [3, 4]])], [Tensor()], options("L2Norm"))


@cases(REAL, ((40, 5), 1.0), ((2, 3, 4, 7), 0.4), ((1, 1001), 3.0))
def softmax(make, shape, beta):
    return Op("SOFTMAX", [make.input(shape)], [make.fixed_output(1 / 256, 0)], options("Softmax", beta=beta))


@cases([F32])
def local_response_normalization(make):
    table = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.75)
    return _moved("LOCAL_RESPONSE_NORMALIZATION", make.input((1, 2, 3, 9)), table=table)


SIZES = [(12, 14), (4, 3), (1, 1), (41, 23), (82, 47)]


@cases(REAL, *itertools.product(["ResizeBilinear"], SIZES[:4], [(False, False), (True, False), (False, True)]))
@cases([F32, U8], *itertools.product(["ResizeNearestNeighbor"], SIZES, itertools.product([False, True], repeat=2)))
def resize(make, name, size, flags):
    kind = "RESIZE_BILINEAR" if name == "ResizeBilinear" else "RESIZE_NEAREST_NEIGHBOR"
    table = options(name, alignCorners=flags[0], halfPixelCenters=flags[1])
    source = make.input((2, 2 if size[0] == 82 else 6, 7, 3))
    return Op(kind, [source, constant(size)], [source.like(shape=(2, *size, 3))], table)


@cases(REAL, ("PAD",), ("PADV2",), ("MIRROR_PAD", 0), ("MIRROR_PAD", 1))
def pad(make, kind, mode=None):
    source, padding = make.input((2, 4, 3, 5)), constant([[0, 1], [3, 0], [1, 2], [0, 4]])
    value = [source.like(data=source.feed.flat[:1])] * (kind == "PADV2")
    return _moved(kind, source, padding, *value, table=None if mode is None else options("MirrorPad", mode=mode))


@cases([*REAL, I32], ("CONCATENATION", 1), ("CONCATENATION", -1), ("PACK", 0), ("PACK", -1))
def join(make, kind, axis):
    table = options("Pack", axis=axis, valuesCount=3) if kind == "PACK" else options("Concatenation", axis=axis)
    return _moved(kind, make.input((2, 3, 4)), make.constant((2, 3, 4)), make.input((2, 3, 4)), table=table)


@cases([U8])
def concatenate_unlike_scales(make):
    parts = [make.input((2, 30), -1, 1), make.input((2, 40), -4, 2)]
    return Op("CONCATENATION", parts, [make.output(-3, 3)], options("Concatenation", axis=1))


@cases(REAL, (1,), (-1,))
def split(make, axis):
    source = make.input((2, 6, 9))
    return Op("SPLIT", [constant(axis), source], [source.like() for _ in range(3)], options("Split", numSplits=3))


@cases(REAL, ([1, 3, 2],), ([2, -1, 1],))
def split_unevenly(make, sizes):
    table = options("SplitV", numSplits=3)
    return _moved("SPLIT_V", make.input((2, 6, 3)), constant(sizes), constant(-2), table=table, count=3)


@cases(REAL, (0,), (-1,))
def unpack(make, axis):
    return _moved("UNPACK", make.input((3, 2, 3)), table=options("Unpack", num=3, axis=axis), count=3)


@cases(
    [F32, I8],
    ([1, 0, 2], [3, 5, 6], [1, 2, 3], {}),
    ([-1, 100, -2], [-100, 0, 0], [-1, -2, -1], {}),
    ([1, 1, 1], [2, 2, 2], [1, -1, 1], {"beginMask": 3, "endMask": 6}),
    ([-1, 2], [0, 4], [1, 1], {"shrinkAxisMask": 1}),
    ([0, 1], [0, 3], [1, 1], {"ellipsisMask": 1}),
    ([1, 0, 0, 2], [3, 0, 0, 3], [1, 1, 1, 1], {"newAxisMask": 2, "ellipsisMask": 4, "shrinkAxisMask": 8}),
    ([1, 2, 0], [2, 2, 3], [1, 1, 1], {"offset": True}),
    ([2, 0, 0], [1, 5, 6], [1, 1, 1], {}),
)
def strided_slice(make, starts, ends, steps, fields):
    operands = map(constant, (starts, ends, steps))
    return _moved("STRIDED_SLICE", make.input((4, 5, 6)), *operands, table=options("StridedSlice", **fields))


@cases(
    [*REAL, I32],
    ("SLICE", (4, 5, 6), [1, 0, 2], [2, -1, 3]),
    ("RESHAPE", (4, 5, 6), [3, -1, 2]),
    ("EXPAND_DIMS", (4, 5), -1),
    ("EXPAND_DIMS", (4, 5), [1]),
    ("TRANSPOSE", (2, 3, 4, 5), [3, 0, 2, 1]),
    ("GATHER_ND", (4, 5, 6), [[[0, 4]], [[3, 1]]]),
    ("TILE", (2, 3, 4), [2, 1, 3]),
    ("BROADCAST_TO", (3, 1), [2, 3, 4]),
    ("SPACE_TO_BATCH_ND", (2, 5, 4, 3), [2, 3], [[1, 0], [0, 2]]),
    ("SPACE_TO_BATCH_ND", (2, 5, 3), [3], [[2, 2]]),
    ("BATCH_TO_SPACE_ND", (12, 3, 2, 3), [2, 3], [[1, 0], [0, 2]]),
    ("BATCH_TO_SPACE_ND", (6, 3, 4), [3], [[2, 1]]),
)
def move(make, kind, shape, *operands):
    return _moved(kind, make.input(shape), *map(constant, operands))


@cases(
    REAL,
    ("RESHAPE", (4, 6), "Reshape", {"newShape": [-1, 3]}),
    ("SQUEEZE", (1, 4, 1, 1), "Squeeze", {"squeezeDims": [0, -1]}),
    ("SQUEEZE", (1, 4, 1, 1), "Squeeze", {}),
    ("DEPTH_TO_SPACE", (2, 3, 4, 18), "DepthToSpace", {"blockSize": 3}),
    ("SPACE_TO_DEPTH", (2, 6, 4, 3), "SpaceToDepth", {"blockSize": 2}),
)
def move_by_options(make, kind, shape, table, fields):
    return _moved(kind, make.input(shape), table=options(table, **fields))


@cases([F32, I8], *itertools.product([(2, 1, 0), ([[1, 0], [3, 3]], -1, 0), ([[1, 0], [3, 3]], 2, 1)], [False, True]))
def gather(make, variant, is_fed):
    indices, axis, batch_axes = variant
    table = options("Gather", axis=axis, batchDims=batch_axes)
    return _moved("GATHER", make.input((2, 4, 5)), (fed if is_fed else constant)(indices, I32), table=table)


@cases([F32])
def shape_arithmetic(make):
    """Keras's Flatten on a free batch, then a constant of the same shape."""
    source, flat, twos = make.input((3, 4, 5)), Tensor(), Tensor()
    source.fields["shapeSignature"] = [-1, 4, 5]
    shape, batch, packed = (Tensor(I32) for _ in range(3))
    first = [constant([0]), constant([1]), constant([1])]
    return [
        Op("SHAPE", [source], [shape], options("Shape", outType=schema.TensorType.INT32)),
        Op("STRIDED_SLICE", [shape, *first], [batch], options("StridedSlice", shrinkAxisMask=1)),
        Op("PACK", [batch, constant(20)], [packed], options("Pack", valuesCount=2)),
        Op("RESHAPE", [source, packed], [flat]),
        Op("FILL", [packed, constant(2, F32)], [twos]),
        Op("ADD_N", [flat, twos, flat], [Tensor()]),
    ]


@cases([F32])
def size_as_an_input(make):
    return _moved("RESIZE_BILINEAR", make.input((1, 3, 3, 2)), fed([5, 4], I32), table=options("ResizeBilinear"))


@cases(REAL, (-1, "INT64"), (1, "INT32"))
def arg_max(make, axis, index_type):
    table = options("ArgMax", outputType=getattr(schema.TensorType, index_type))
    return Op("ARG_MAX", [make.input((2, 300, 21)), constant(axis)], [Tensor(np.dtype(index_type.lower()))], table)


@cases([F32, U8])
def top_k(make):
    source = make.input((3, 100))
    return Op("TOPK_V2", [source, constant(9)], [source.like(), Tensor(I32)])


@cases([F32, I32], ("EQUAL",), ("GREATER",), ("LESS",))
def compare_and_select(make, kind):
    left, right, mask = make.input((6, 5)), make.input((5,)), Tensor(np.bool_)
    return [Op(kind, [left, right], [mask]), Op("SELECT_V2", [mask, left, make.constant(())], [left.like()])]


@cases([F32, U8, I32], ("float32",), ("int32",), ("int64",), ("uint8",), ("bool",))
def cast(make, name):
    return Op("CAST", [make.input((5, 9), 0, 200)], [Tensor(np.dtype(name))])


@cases(REAL, ("uint8",), ("int8",))
def quantize(make, name):
    return Op("QUANTIZE", [make.input((5, 90))], [Maker(np.dtype(name).type, 0).output(-2, 3)])


@cases([F32], (-1.0, 2.3, 8), (0.5, 3.0, 4), (-2.0, -0.1, 3))
def fake_quantize(make, low, high, bits):
    return Op("FAKE_QUANT", [make.input((5, 90))], [Tensor()], options("FakeQuant", min=low, max=high, numBits=bits))


@cases([U8, I8])
def dequantize(make):
    return Op("DEQUANTIZE", [make.input((5, 90))], [Tensor()])


@cases([F32])
def half_weights(make):
    weights, stored = Tensor(), constant(make.random.normal(size=(7, 20)), np.float16)
    return [
        Op("DEQUANTIZE", [stored], [weights]),
        Op("FULLY_CONNECTED", [make.input((3, 20)), weights, None], [Tensor()], options("FullyConnected")),
    ]


def sparse(dense, block):
    """`dense` with its last axis compressed, in blocks of `block` along its first and last axes where that is given."""
    rows, columns = block or (1, 1)
    tiles = dense.reshape(dense.shape[0] // rows, rows, *dense.shape[1:-1], -1, columns)
    tiles = np.moveaxis(tiles, 1, -2)
    kept = tiles.any((-2, -1))
    levels = [schema.DimensionMetadataT() for _ in range(dense.ndim + len(block))]
    for level, size in zip(levels, tiles.shape):
        level.denseSize = size
    compressed = levels[dense.ndim - 1]
    compressed.format, compressed.denseSize = schema.DimensionType.SPARSE_CSR, 0
    compressed.arraySegmentsType, compressed.arraySegments = schema.SparseIndexVector.Int32Vector, schema.Int32VectorT()
    compressed.arrayIndicesType, compressed.arrayIndices = schema.SparseIndexVector.Uint8Vector, schema.Uint8VectorT()
    compressed.arraySegments.values = [0, *np.cumsum(kept.sum(-1)).tolist()]
    compressed.arrayIndices.values = np.nonzero(kept)[-1].astype(U8)
    sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.dimMetadata = list(range(len(levels))), levels
    sparsity.blockMap = [0, dense.ndim - 1] if block else []
    return Tensor(dense.dtype, data=tiles[kept], shape=dense.shape, fields={"sparsity": sparsity})


@cases([F32], ((8, 12), ()), ((8, 12), (2, 4)), ((4, 3, 2, 8), ()), ((4, 1, 1, 8), (2, 1)))
def densify(make, shape, block):
    dense = make.constant(shape).data * (make.random.random(shape) < 0.15)
    unpacked = Tensor(shape=shape)
    return [
        Op("DENSIFY", [sparse(dense, block)], [unpacked]),
        Op("ADD", [make.input(shape), unpacked], [Tensor()], options("Add")),
    ]


@cases([F32, U8], (False, 1, 0.3), (False, 1, 0.995), (False, 2, 0.3), (True, 1, 0.3), (True, 1, 0.99))
def detection_post_process(make, regular, classes_per_detection, threshold):
    count = 60
    anchors = np.hstack([make.random.uniform(0.2, 0.8, (count, 2)), make.random.uniform(0.2, 0.5, (count, 2))])
    scores = make.input((1, count, 4), 0, 1)
    # No two scores are equal: the order among equals is not specified.
    scores.feed[...] = (make.random.permutation(4 * count).reshape(1, count, 4) + 16) / (
        1 if make.is_quantized else 255
    )
    stored = (
        Tensor(U8, 1 / 255, data=np.rint(anchors * 255).astype(U8)) if make.is_quantized else constant(anchors, F32)
    )
    settings = {
        "max_detections": 12,
        "max_classes_per_detection": classes_per_detection,
        "detections_per_class": 5,
        "use_regular_nms": regular,
        "nms_score_threshold": threshold,
        "nms_iou_threshold": 0.4,
        "num_classes": 3,
        "y_scale": 10.0,
        "x_scale": 9.0,
        "h_scale": 5.0,
        "w_scale": 4.0,
    }
    inputs, outputs = [make.input((1, count, 4)), scores, stored], [Tensor() for _ in range(4)]
    return Op("TFLite_Detection_PostProcess", inputs, outputs, bytes(flexbuffers.Dumps(settings)))
