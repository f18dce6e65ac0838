"""The kernels for indices, integers and selection against the reference, on seeded random shapes and extreme values."""

import itertools
import platform

import numpy as np
import pytest

from acl.core import ActivationInfo, ArgumentError, CompileOptions, DataType, ops
from acl.core.reference import ReferenceBackend
from acl.core.testing import assert_matches
from acl.core.testing.case import Draft
from acl.core.testing.compare import tolerance
from acl.neon import machine
from acl.neon.backend import NeonBackend

F32, F16, S32, S64, BOOL = DataType.F32, DataType.F16, DataType.S32, DataType.S64, DataType.BOOL
INTEGERS = (DataType.U8, DataType.S8, DataType.S16, S32, S64)
NUMBERS = (*INTEGERS, F32, F16)
PLAIN = (*NUMBERS, BOOL)
ALL = (*PLAIN, DataType.QASYMM8)
ROUNDS = 12
ON_X86 = platform.machine() == "x86_64"  # elsewhere NumPy makes other integers of floats that are out of range


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(machine, "_LEAST_TILE_CYCLES", 1)


def for_types(types):
    return pytest.mark.parametrize("data_type", types, ids=lambda data_type: data_type.name)


def drafts(data_type):
    return (Draft(data_type, seed) for seed in range(ROUNDS))


def outcome(backend, program, arrays, threads=1):
    try:
        return backend.compile(program, CompileOptions(threads=threads)).run(arrays)
    except ArgumentError as error:
        return str(error)


def agree(d, *outputs, exactly=True):
    program = d.finish(outputs)
    expected = outcome(ReferenceBackend(), program, d.arrays)
    for threads in 1, 3:
        actual = outcome(NeonBackend(), program, d.arrays, threads)
        if isinstance(expected, str) or isinstance(actual, str):
            assert isinstance(actual, str)
            assert expected.endswith(actual)
            continue
        for value, result, wanted in zip(outputs, actual, expected, strict=True):
            assert_matches(result, wanted, 0 if exactly else tolerance(program, value.data_type), str(value.info))
    return expected


def extremes(data_type):
    if data_type is BOOL:
        return np.array([False, True])
    if data_type.is_float:
        return np.array([0, -0.0, 1, -1, 2.5, -2.5, 300.75, np.inf, -np.inf, np.nan], data_type.dtype)
    extent = np.iinfo(data_type.dtype)
    numbers = [0, 1, -1, 2, -2, 3, -7, 63, 100, extent.min, extent.min + 1, extent.max, extent.max // 3]
    return np.array(numbers).astype(data_type.dtype)


def wild(d, shape, like=None):
    """Many ties, and the ends of the type's range."""
    quantization = like.info.quantization if like else d.quantization()
    return d.given(d.random.choice(extremes(d.data_type), shape), quantization)


def some_shape(d, least_rank=0, most_rank=8):
    """A few are empty, and a few have an axis that is longer than the kernels' chunks."""
    rank = d.random.randint(least_rank, most_rank + 1)
    shape = d.random.randint(1, 4 if rank > 4 else 7, rank)
    if rank:
        axis = d.random.randint(rank)
        shape[axis] = d.random.choice([shape[axis], 0, 70, 1100 if rank < 3 else 9], p=[0.5, 0.1, 0.2, 0.2])
    return tuple(shape.tolist())


def broadcasting(d, shape):
    return tuple(size if d.random.rand() < 0.6 else 1 for size in shape)[d.random.randint(2) :]


def indices(d, shape, sizes, spoilt=False):
    sizes = np.maximum(sizes, 1)
    data = np.array(d.random.randint(-sizes, sizes, shape))
    if spoilt and data.size:
        data.flat[d.random.randint(data.size, size=3)] = d.random.choice([sizes.max(), -sizes.max() - 1, -(2**31)], 3)
    return d.given(data, data_type=d.random.choice([S32, S64]))


@for_types((*INTEGERS, BOOL))
def test_arithmetic_on_every_pair_of_extremes(data_type):
    d = Draft(data_type, 0)
    left, right = d.given(extremes(data_type)[:, None]), d.given(extremes(data_type))
    kinds = [kind for kind in ops.BinaryKind if kind.takes(data_type)]
    agree(d, *(d.add(ops.Binary(kind), left, right) for kind in kinds))


@for_types(INTEGERS)
def test_activations(data_type):
    d = Draft(data_type, 0)
    source = d.given(extremes(data_type))
    agree(
        d, *(d.activate(source, each) for each in ("abs", "square", "relu", "identity", ActivationInfo.clamp(-1.5, 70)))
    )


@for_types(ALL)
def test_broadcasting(data_type):
    for d in drafts(data_type):
        shape = some_shape(d)
        left = wild(d, broadcasting(d, shape))
        right = wild(d, broadcasting(d, shape), left)
        condition = d.given(d.noise(broadcasting(d, shape)) > 0, data_type=BOOL)
        comparisons = [d.add(ops.Compare(kind), left, right) for kind in ops.CompareKind]
        largest = d.add(ops.Binary(ops.BinaryKind.MAX), left, right)
        agree(d, d.add(ops.Where(), condition, left, right), largest, *comparisons)


@for_types(PLAIN)
def test_casts(data_type):
    d, values = Draft(data_type, 0), extremes(data_type)
    if data_type.is_float and not ON_X86:
        values = values[(values >= 0) & (values < 128)]
    source = d.given(np.tile(values, 9))
    agree(d, *(d.add(ops.Convert(target), source) for target in PLAIN))


@for_types(ALL)
@pytest.mark.parametrize("spoilt", [False, True])
def test_gathers(data_type, spoilt):
    for d, constant in zip(drafts(data_type), itertools.cycle([False, True])):
        shape = some_shape(d, 1, 5)
        axis = d.random.randint(len(shape))
        batch_axes, table = d.random.randint(axis + 1), (d.fixed if constant else d.tensor)(*shape)
        picks = (*shape[:batch_axes], *d.random.randint(0, 5, d.random.randint(3)).tolist())
        sizes = shape[batch_axes : axis + 1]
        fewer = [5 if each == axis else max(size - 1, min(size, 1)) for each, size in enumerate(shape)]
        agree(d, d.add(ops.Gather(axis, batch_axes), table, indices(d, picks, shape[axis], spoilt)))
        agree(d, d.add(ops.GatherND(batch_axes), table, indices(d, (*picks, len(sizes)), sizes, spoilt)))
        agree(d, d.add(ops.GatherElements(axis), table, indices(d, fewer, shape[axis], spoilt)))


@for_types(ALL)
@pytest.mark.parametrize("reduction", [None, "add", "mul", "min", "max"])
def test_scatters(data_type, reduction):
    kind, rounds = reduction and ops.BinaryKind(reduction), reduction in ("add", "mul")
    if rounds and data_type.is_quantized:
        return
    for d in drafts(data_type):
        shape, spoilt, picks = some_shape(d, 1, 4), d.random.rand() < 0.2, d.random.randint(6)
        axis, source = d.random.randint(len(shape)), wild(d, shape)
        places = indices(d, (picks, axis + 1), shape[: axis + 1], spoilt)
        rows = d.add(ops.ScatterND(kind), source, places, wild(d, (picks, *shape[axis + 1 :]), source))
        places = indices(d, (*shape[:axis], picks, *shape[axis + 1 :]), shape[axis], spoilt)
        elements = d.add(ops.ScatterElements(axis, kind), source, places, wild(d, places.shape, source))
        agree(d, rows, exactly=not rounds)
        agree(d, elements, exactly=not rounds)


@for_types((*INTEGERS, BOOL))
def test_reductions(data_type):
    kinds = (ops.ReduceKind.MAX, ops.ReduceKind.MIN) if data_type is BOOL else ops.ReduceKind
    kinds = [kind for kind in kinds if ON_X86 or (kind, data_type) != (ops.ReduceKind.MEAN, S64)]
    for d in drafts(data_type):
        shape = some_shape(d, 1)
        source, axes = wild(d, shape), tuple(axis for axis in range(len(shape)) if d.random.rand() < 0.4)
        agree(d, *(d.add(ops.Reduce(kind, axes, d.random.rand() < 0.5), source) for kind in kinds))
        if shape[axis := d.random.randint(len(shape))]:
            agree(d, d.add(ops.ArgMax(axis), source), d.add(ops.ArgMax(axis, True, True, S32), source))


@for_types(NUMBERS)
def test_ranges_and_running_sums(data_type):
    for d in drafts(data_type):
        shape, make = some_shape(d, 1, 4), (lambda d, shape: d.tensor(*shape)) if data_type.is_float else wild
        source, axis = make(d, shape), d.random.randint(len(shape))
        sums = [d.add(ops.CumSum(axis, *flags), source) for flags in itertools.product([False, True], repeat=2)]
        agree(d, *sums, d.add(ops.Range(shape[0]), make(d, ()), make(d, (1, 1))), exactly=data_type is not F16)


@for_types(ALL)
def test_triangles(data_type):
    for d in drafts(data_type):
        source = wild(d, some_shape(d, 2))
        diagonal = d.given(d.random.choice([-(2**63), -3, -1, 0, 0, 1, 2, 2**63 - 1]), data_type=S64)
        agree(d, *(d.add(ops.Trilu(upper), source, diagonal) for upper in (False, True)))


@for_types(ALL)
def test_top_k(data_type):
    for d in drafts(data_type):
        shape = some_shape(d, 1, 3)
        axis = d.random.randint(len(shape))
        count = int(d.random.choice([min(3, shape[axis]), d.random.randint(shape[axis] + 1)]))
        for source in wild(d, shape), d.tensor(*shape):
            agree(d, *d.add_node(ops.TopK(axis, count), [source]), d.add(ops.TopK(axis, count, False), source))


@for_types(PLAIN)
def test_non_zero(data_type):
    for d in drafts(data_type):
        agree(d, *d.add_node(ops.NonZero(), [wild(d, some_shape(d))]))


def suppression(d, op, count, overlap=0.4):
    boxes = d.noise((2, count, 4), 0, 1.5)
    boxes[..., :2] *= 8
    boxes[..., 2:] += 0 if op.centred else boxes[..., :2] - 0.5
    scores = d.random.randint(-20, 40, (2, 3, count)) / 40
    for array in boxes, scores:
        spoilt = d.random.rand(*array.shape) < 0.02
        array[spoilt] = d.random.choice([0, np.nan, np.inf, -np.inf], spoilt.sum())
    thresholds = (d.given(number, data_type=F32) for number in (overlap, d.random.choice([-np.inf, 0, 0.95])))
    return d.add_node(op, [d.given(boxes), d.given(scores), *thresholds])


@for_types((F32, F16))
def test_suppression(data_type):
    for d, count in zip(drafts(data_type), itertools.cycle([0, 1, 32, 150, 150, 150])):
        op = ops.NonMaxSuppression(int(d.random.choice([0, 5, 2**63 - 1, 2**63 - 1])), d.random.rand() < 0.5)
        agree(d, *suppression(d, op, count, d.random.choice([0, 0.1, 0.4, 1])))


@pytest.mark.parametrize("overlap", [-0.1, 1.5, np.nan])
def test_a_bad_overlap_threshold_is_an_error(overlap):
    d = Draft(F32, 0)
    assert "IoU threshold" in agree(d, *suppression(d, ops.NonMaxSuppression(3), 5, overlap))


def test_results_up_to_the_count_need_no_zero_fill():
    d = Draft(F32, 1)
    kept = suppression(d, ops.NonMaxSuppression(50, zero_fill=False), 150)
    program = d.finish([*kept, *d.add_node(ops.NonZero(zero_fill=False), [wild(d, (5, 40))])])

    def trimmed(backend):
        rows, count, coordinates, found = outcome(backend, program, d.arrays)
        return rows[:count].tolist(), coordinates[:, :found].tolist()

    assert trimmed(NeonBackend()) == trimmed(ReferenceBackend())


@for_types((F32, F16, DataType.QASYMM8))
def test_empty_tensors(data_type):
    d = Draft(data_type, 0)
    full = d.tensor(2, 3, 4, 5)
    hollow = d.activate(d.tensor(2, 0, 4, 5, like=full), "relu")
    outputs = [
        d.add(ops.Softmax(3), d.depthwise(d.conv(d.conv(d.tensor(0, 4, 4, 16), 16, 3), 16))),
        d.add(ops.Concat(1), d.add(ops.Reinterpret(data_type, full.info.quantization), hollow), full),
        d.add(ops.Pad(((0, 0), (1, 2), (0, 0), (0, 1)), value=1), hollow),
        d.add(ops.MatMul(), d.tensor(2, 3, 0), d.tensor(0, 4)),
        *(d.add(ops.Reduce(kind, (1, 3)), hollow) for kind in ops.ReduceKind),
    ]
    agree(d, *outputs)


def test_integer_layers_between_convolutions_join_no_chain():
    d = Draft(F32, 0)
    image = d.conv(d.tensor(1, 40, 40, 8), 16)
    masked = d.add(ops.Where(), d.given(d.noise((40, 1)) > 0, data_type=BOOL), image, d.fixed())
    classes = d.add(ops.ArgMax(3, keep_axis=True), d.tensor(1, 40, 40, 3))
    doubled = d.add(ops.Convert(F32), d.add(ops.Binary(ops.BinaryKind.ADD), classes, classes))
    agree(d, d.conv(d.add(ops.Concat(3), masked, doubled), 4), exactly=False)
