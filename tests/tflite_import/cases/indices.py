"""Cases for logic, indices and the operators whose sizes depend on their data."""

import itertools

import numpy as np

from ..flatbuffer import Op, Tensor, constant, fed, options, schema
from .making import F32, I8, I32, REAL, U8, cases

I64, BOOL = np.int64, np.bool_


def flags(make, shape):
    return fed(make.random.random(shape) < 0.5, BOOL)


@cases([*REAL, I32, I64], ("GREATER_EQUAL",), ("LESS_EQUAL",), ("NOT_EQUAL",))
def compare(make, kind):
    left, right = make.input((6, 5)), make.input((5,))
    left.feed[0] = right.feed
    if make.dtype == F32:
        left.feed[1, 0] = np.nan
    return Op(kind, [left, right], [Tensor(BOOL)])


@cases([BOOL], ("LOGICAL_AND", 2), ("LOGICAL_OR", 2), ("LOGICAL_NOT", 1))
def logic(make, kind, count):
    return Op(kind, [flags(make, (6, 5)), flags(make, (5,))][:count], [Tensor(BOOL)])


@cases([BOOL], *itertools.product(["REDUCE_ANY", "REDUCE_ALL"], [(9, 2), (3, 0)], [False, True]))
def reduce_flags(make, kind, shape, keep):
    return Op(kind, [flags(make, shape), constant([-1])], [Tensor(BOOL)], options("Reducer", keepDims=keep))


@cases([F32, I8, I32], ((4,),), ((4, 4),), ((),))
def select(make, shape):
    chosen = make.input((4, 4))
    return Op("SELECT", [flags(make, shape), chosen, make.input((4, 4))], [chosen.like()])


@cases([F32, I32, I64])
def bucketize(make):
    source = make.input((4, 9))
    source.feed[0, :2] = 0, 2
    return Op("BUCKETIZE", [source], [Tensor(I32)], options("Bucketize", boundaries=[-1.5, 0, 0, 0.5, 2]))


@cases([*REAL, I32], (-1,), (1,))
def arg_min(make, axis):
    table = options("ArgMin", outputType=2)
    return Op("ARG_MIN", [make.input((2, 300, 21)), constant(axis)], [Tensor(I32)], table)


@cases([F32, I32], *itertools.product([0, -1], [False, True], [False, True]))
def cumulative_sum(make, axis, exclusive, reverse):
    table = options("Cumsum", exclusive=exclusive, reverse=reverse)
    return Op("CUMSUM", [make.input((4, 5)), constant(axis)], [make.output()], table)


@cases([F32, I8, I64], ([1],), ([0, 1],))
def reverse(make, axes):
    source = make.input((3, 4, 2))
    return Op("REVERSE_V2", [source, constant(axes)], [source.like()])


@cases([F32, I32], (0, 1), (2, 0))
def reverse_sequence(make, batch, time):
    table = options("ReverseSequence", batchDim=batch, seqDim=time)
    return Op("REVERSE_SEQUENCE", [make.input((4, 4, 4, 2)), fed([4, 0, 3, 2], I32)], [make.output()], table)


@cases([F32, I32], (-1,), (0,), (1,))
def one_hot(make, axis):
    inputs = [fed([[0, 3, -1], [4, 2, 1]], I32), constant(4), constant(5, make.dtype), fed(-2, make.dtype)]
    return Op("ONE_HOT", inputs, [make.output()], options("OneHot", axis=axis))


@cases([F32, I8, I32], (None,), ((2, 3, 5),), ((2, 5, 3),))
def diagonal(make, shape):
    line = make.input((2, 3))
    return Op(
        "MATRIX_SET_DIAG" if shape else "MATRIX_DIAG", [*((shape and [make.input(shape)]) or ()), line], [line.like()]
    )


@cases([F32, I32], ([[1], [3], [1]], (3, 2)), ([[[0, 1], [3, 0]]], (1, 2)))
def scatter(make, indices, shape):
    return Op("SCATTER_ND", [fed(indices, I32), make.input(shape), constant([4, 2])], [make.output()])


@cases([F32, I32], (2, [5], ()), ([0, 3], [5], (2,)), ([[0, 1], [2, 2]], [3, 4], ()), ([[0, 1], [2, 2]], [3, 4], (2,)))
def sparse_to_dense(make, indices, shape, values):
    inputs = [fed(indices, I32), constant(shape), make.input(values), constant(7, make.dtype)]
    return Op("SPARSE_TO_DENSE", inputs, [make.output()], options("SparseToDense"))


@cases([F32, I8], ((2, 1, 4), [0, 3, 0]), ((1, 2, 3), [9, -1, 1]), ((2, 5, 4), [1, 1, 1]))
def update_slice(make, shape, starts):
    source = make.input((2, 5, 4))
    return Op("DYNAMIC_UPDATE_SLICE", [source, make.input(shape), fed(starts, I32)], [source.like()])


@cases([F32, I32])
def segment_sum(make):
    return Op("SEGMENT_SUM", [make.input((90, 3)), fed(np.arange(90) // 7, I32)], [make.output()])


@cases([F32, I32], *itertools.product(["SUM", "PROD", "MAX", "MIN"], [[2, -1, 0, 2], [[0, 1, 2]] * 3 + [[-2, 1, 1]]]))
def unsorted_segments(make, kind, segments):
    inputs = [make.input((4, 3, 2)), fed(segments, I32), constant(4)]
    return Op(f"UNSORTED_SEGMENT_{kind}", inputs, [make.output()])


@cases([BOOL, F32, I32], (0.5,), (0,))
def where(make, share):
    return Op("WHERE", [fed(make.random.random((3, 4, 5)) < share, make.dtype)], [Tensor(I64)])


@cases([F32, I8, I64], ("int32",), ("int64",))
def unique(make, name):
    table = options("Unique", idxOutType=getattr(schema.TensorType, name.upper()))
    return Op(
        "UNIQUE",
        [fed(make.random.integers(-4, 5, 20), make.dtype)],
        [Tensor(make.dtype), Tensor(np.dtype(name))],
        table,
    )


@cases([F32, I8], ([2, 1, 3],), ([1, 4, 1],))
def dilate(make, steps):
    source = make.input((3, 1, 4))
    return Op("DILATE", [source, constant(steps), source.like(data=source.feed[0, 0, 0])], [source.like()])


@cases([F32], ("float",), ("per tensor",), ("per row",), ("signed in uint8",))
def embedding(make, form):
    stored = make.random.integers(-127, 128, (9, 6)).astype(I8)
    scale = make.random.uniform(0.1, 0.2, 9 if form == "per row" else 1)
    table = make.constant((9, 6)) if form == "float" else Tensor(U8 if "uint8" in form else I8, scale, data=stored)
    return Op("EMBEDDING_LOOKUP", [fed([8, 0, 3, 3], I32), table], [Tensor()])


@cases([F32, I32, I64], (2, 11, 3), (5, -4, -2), (3, 3, 1))
@cases([F32], (0.1, 1.3, 0.2))
def count_through(make, start, limit, step):
    return Op(
        "RANGE", [constant(start, make.dtype), fed(limit, make.dtype), constant(step, make.dtype)], [make.output()]
    )


@cases([F32, I32], ("RANK",), ("ZEROS_LIKE",))
def describe_shape(make, kind):
    return Op(kind, [make.input((2, 3, 4))], [Tensor(I32) if kind == "RANK" else make.output()])


@cases([I32, I64])
def common_shape(make):
    return Op("BROADCAST_ARGS", [fed([3, 1, 5], make.dtype), fed([4, 1], make.dtype)], [make.output()])


@cases([F32], *itertools.product([4, 5], [(6, 0.2), (50, 0.6), (0, 0.2), (6, 2)]))
@cases([F32], (5, (6, 0.2), 0.5), (5, (50, 0.3), 0.01), (5, (0, 0.2), 0.5), (5, (6, 2), 0.5))
def suppress(make, version, limits, sigma=0):
    corners = make.random.uniform(0, 1, (40, 2))
    boxes, scores = np.hstack([corners, corners + make.random.uniform(0.2, 0.6, (40, 2))]), make.input((40,), 0, 1)
    boxes[:2], scores.feed[:2] = [[2, 2, 3, 3], [2, 2, 3, 2.25]], (1.5, 1.4)  # they overlap by just the threshold
    inputs = [fed(boxes), scores, constant(limits[0]), fed(0.25), constant(limits[1], F32), constant(sigma, F32)]
    outputs = [Tensor(I32), *[Tensor()] * (version == 5), Tensor(I32)]
    return Op(f"NON_MAX_SUPPRESSION_V{version}", inputs[: version + 1], outputs)
