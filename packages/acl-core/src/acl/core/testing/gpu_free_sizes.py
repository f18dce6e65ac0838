"""Programs with free sizes, each of which one GPU executable must serve at several sizes."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .. import ops
from ..backend.protocol import Backend, CompileOptions, Executable
from ..geometry import same_padding
from ..ir.program import Program, Value
from ..reference import ReferenceBackend
from ..sizes import Guards, Numbers, Trace, as_planned, extent, index_range, symbols
from ..types import Array, DataType, TensorInfo
from .case import F16, F32, S8, U8, Draft, around
from .compare import assert_matches, tolerance
from .gpu_cases import excitation

_Recipe = Callable[..., Sequence[Value]]  # takes a draft and the sizes


class _FreeDraft(Draft):
    """Its constants are the same at any sizes."""

    def tensor(self, *shape: int, low: float = -2.0, high: float = 2.0, like: Value | None = None) -> Value:
        quantization = self.quantization() if like is None else like.info.quantization
        real = np.random.RandomState(len(self.inputs)).uniform(low, high, as_planned(shape))
        dtype = self.data_type.dtype
        self.arrays.append(quantization.quantize(real, dtype) if quantization else real.astype(dtype))
        return self.input(f"input{len(self.inputs)}", TensorInfo(shape, self.data_type, quantization=quantization))


@dataclass(frozen=True)
class FreeCase:
    """It is planned at the first of `sizes`."""

    recipe: _Recipe
    data_type: DataType
    sizes: Sequence[Numbers]

    def build(self, sizes: Sequence[int]) -> tuple[Program, list[Array]]:
        draft = _FreeDraft(self.data_type, zlib.crc32(str(self).encode()))
        return draft.finish(self.recipe(draft, *sizes)), draft.arrays

    def plan(self) -> tuple[Program, Trace]:
        trace = Trace(self.sizes[0])
        return self.build([extent(size) for size in symbols(trace)])[0], trace

    def compile(self, backend: Backend) -> tuple[Executable, Guards]:
        program, trace = self.plan()
        return backend.compile(program, CompileOptions()), Guards(trace)

    def check_at(self, executable: Executable, numbers: Numbers) -> None:
        """Raise `AssertionError` unless `executable`, which is at `numbers`, gives the reference's results."""
        program, inputs = self.build(numbers)
        expected = ReferenceBackend().compile(program, CompileOptions()).run(inputs)
        for index, (value, actual) in enumerate(zip(program.outputs, executable.run(inputs), strict=True)):
            what = f"{self} at {numbers}, output {index}"
            assert_matches(actual, expected[index], tolerance(program, value.data_type), what)

    def check(self, backend: Backend) -> None:
        executable, guards = self.compile(backend)
        for numbers in self.sizes:
            if not guards.hold(numbers):
                raise AssertionError(f"{self}: the plan for {self.sizes[0]} does not serve {numbers}")
            self.check_at(executable.at(numbers), numbers)
        self.check_at(executable, self.sizes[0])
        executable.close()

    def __str__(self) -> str:
        return f"{self.recipe.__name__.strip('_')}-{self.data_type.name.lower()}"


def _attention(draft: Draft, batch: int, length: int) -> list[Value]:
    rows = draft.weighted(ops.Dense, draft.tensor(batch, length, 8), (8, 8))
    heads = draft.add(ops.Reshape((batch, length, 2, 4)), rows)
    queries, keys = (draft.add(ops.Transpose(order), heads) for order in ((0, 2, 1, 3), (0, 2, 3, 1)))
    scores = draft.add(ops.MatMul(quantization=draft.quantization(8)), queries, keys)
    masked = draft.binary("add", scores, draft.tensor(batch, 1, 1, length))
    shares = draft.add(ops.Softmax(3, quantization=draft.quantization(1)), masked)
    return [shares, draft.add(ops.MatMul(quantization=draft.quantization()), shares, queries)]


def _cached_attention(draft: Draft, length: int, past: int) -> list[Value]:
    """Rows that are looked up, split into heads and appended to a cache."""
    one, turn = draft.constant(np.int64(1)), ops.Transpose((0, 2, 1, 3))
    rows = draft.add(ops.Gather(), draft.fixed(200, 8), draft.add(ops.Range(length), one, one))
    heads = draft.add(turn, draft.add(ops.Reshape((1, length, 2, 4)), rows))
    keys, values = (draft.add(ops.Concat(2), draft.tensor(1, 2, past, 4), heads) for _ in range(2))
    mixed = draft.add(ops.Attention(scale=0.5, causal_offset=past), heads, keys, values, draft.tensor(past + length))
    return [draft.add(turn, mixed), keys]


def _excitation(draft: Draft, height: int, width: int) -> list[Value]:
    return [excitation(draft, (2, height, width, 8), 3)]


def _long_product(draft: Draft, terms: int) -> list[Value]:
    return [draft.add(ops.MatMul(), draft.tensor(3, terms), draft.tensor(terms, 5))]


def _convolutions(draft: Draft, height: int, width: int) -> list[Value]:
    planar = draft.add(ops.Transpose((0, 2, 3, 1)), draft.tensor(1, 3, height, width))
    same = same_padding(height, 3, 2), same_padding(width, 3, 2)
    first = draft.conv(planar, 8, 3, "relu", stride=(2, 2), padding=same)
    last = draft.conv(draft.depthwise(first, 3, "relu"), 4)
    return [draft.weighted(ops.ConvTranspose2D, last, (4, 2, 2, 4), stride=(2, 2))]


def _winograd(draft: Draft, height: int, width: int) -> list[Value]:
    return [draft.conv(draft.tensor(2, height, width, 4), 8, 3, method=ops.ConvolutionMethod.WINOGRAD)]


def _fed_weights(draft: Draft, height: int, width: int) -> list[Value]:
    image, bias = draft.tensor(1, height, width, 6), draft.tensor(6)
    winograd = ops.Conv2D(method=ops.ConvolutionMethod.WINOGRAD, padding=around(1))
    return [
        draft.add(ops.Conv2D(groups=2, padding=around(1)), image, draft.tensor(6, 2, 3, 3), bias),
        draft.add(winograd, image, draft.tensor(6, 3, 3, 6), bias),
        draft.add(ops.DepthwiseConv2D(padding=around(1)), image, draft.fixed(3, 2, 6), bias),
        draft.add(ops.ConvTranspose2D(stride=(2, 2)), image, draft.tensor(6, 2, 2, 6), draft.fixed(6)),
        draft.add(ops.Dense(), draft.tensor(3, width), draft.tensor(height, width)),
        draft.add(ops.Normalize((3,)), image, None, bias),
        draft.add(ops.Normalize((1,)), draft.tensor(3, width), draft.tensor(width), draft.tensor(width)),
    ]


def _elementwise(draft: Draft, height: int, width: int) -> list[Value]:
    table = draft.activate(draft.tensor(height, width, 4), "tanh")
    return [draft.binary("mul", table, draft.tensor(width, 1)), draft.binary("max", table, draft.tensor(height, 1, 4))]


def _pools(draft: Draft, height: int, width: int) -> list[Value]:
    image, average = draft.tensor(2, height, width, 4), ops.PoolingType.AVG
    pools = (
        ops.Pool2D(ops.PoolingType.MAX, (3, 3), (2, 2), around(1)),
        ops.Pool2D(average, (3, 2), (2, 1), ((1, 2), (0, 1)), (1, 2)),
        ops.Pool2D(average, (3, 3), (2, 2), around(1), ceil_mode=True, count_padding=True),
        ops.Pool2D(average, (height, 1)),
        ops.Pool2D(average, (height, width)),
    )
    return [draft.add(op, image) for op in pools]


def _reductions(draft: Draft, rows: int, length: int) -> list[Value]:
    table = draft.tensor(rows, 3, length, low=0.5)
    reductions = ops.Reduce(ops.ReduceKind.MEAN, (2,)), ops.Reduce(ops.ReduceKind.MAX, (0, 2)), ops.ArgMax(2)
    return [draft.add(op, table) for op in reductions]


def _normalizations(draft: Draft, rows: int, length: int) -> list[Value]:
    table, image = draft.tensor(rows, length), draft.tensor(rows, length, 4)
    return [
        draft.add(ops.Normalize((1,)), table),
        draft.add(ops.Normalize((1,)), image, draft.fixed(4), draft.fixed(4)),
        draft.add(ops.LocalResponseNorm(1, 1, 0.5, 0.75), table),
    ]


def _movement(draft: Draft, height: int, width: int) -> list[Value]:
    table, positions = draft.tensor(height, width, 4), draft.fixed(64, 4)
    return [
        draft.add(ops.Slice((index_range(height - 1, -1, -2), index_range(1, width), range(4))), table),
        draft.add(ops.Slice((index_range(0, width), range(4))), positions),
        draft.add(ops.Broadcast((height, 64, 4)), positions),
        draft.add(ops.Concat(1), table, draft.tensor(height, 3, 4, like=table), table),
        draft.add(ops.Take(2, (3, 0, 0)), table),
        draft.add(ops.Take(1, (1, 0)), table),
        draft.add(ops.Transpose((0, 2, 1)), draft.tensor(height, 4 * width, 20)),
    ]


def _padding(draft: Draft, height: int, width: int) -> list[Value]:
    table = draft.tensor(height, 1, width)
    return [draft.add(ops.Pad(((7, 9), (2, 1), (height, 1)), mode, 0.75), table) for mode in ops.PaddingMode]


def _nearest(draft: Draft, height: int, width: int) -> list[Value]:
    image, nearest = draft.tensor(1, height, width, 3), ops.Interpolation.NEAREST
    return [
        draft.add(ops.Resize(size, nearest, coordinates, scale, rounding), image)
        for size, scale in (((width + 3, 7), None), ((height * 3 // 2, width * 2), (1.5, 2.0)))
        for coordinates, rounding in itertools.product(ops.Coordinates, ops.NearestRounding)
    ]


def _interpolation(draft: Draft, height: int, width: int) -> list[Value]:
    image, scaled = draft.tensor(2, height, width, 4), (height * 3 // 2, width * 2)
    resizes = [ops.Resize((width + 3, 7), coordinates=coordinates) for coordinates in ops.Coordinates]
    resizes.append(ops.Resize((2 * height + 5, 2 * width), scale=(2.0, 2.0), exclude_outside=True))
    if draft.data_type.is_float:
        resizes += [
            ops.Resize(scaled, ops.Interpolation.CUBIC, scale=(1.5, 2.0), exclude_outside=True),
            ops.Resize((height, width), scale=(0.4, 0.75), antialias=True),
        ]
    return [draft.add(op, image) for op in resizes]


def _each(recipe: _Recipe, types: Iterable[DataType], *sizes: Numbers) -> list[FreeCase]:
    return [FreeCase(recipe, data_type, sizes) for data_type in types]


_MAPS = (8, 12), (5, 7), (33, 18), (16, 16), (4, 5)

# The first type of each recipe is the one for devices that compile slowly.
FREE_CASES = [
    *_each(_attention, (F32, U8, F16), (2, 4), (3, 128), (2, 2), (5, 5), (2, 33)),
    *_each(_cached_attention, (F32, F16), (4, 3), (128, 2), (2, 300), (33, 33)),
    *_each(_excitation, (F32,), *_MAPS),
    *_each(_long_product, (F32,), (1200,), (41,), (2001,), (64,)),
    *_each(_convolutions, (F32, S8, F16), *_MAPS),
    *_each(_winograd, (F32,), *_MAPS),
    *_each(_fed_weights, (F32, F16), *_MAPS),
    *_each(_elementwise, (U8, F32), *_MAPS, (2, 2)),
    *_each(_pools, (U8, F32), *_MAPS),
    *_each(_reductions, (S8, F32), (3, 5000), (2, 400), (4, 40001)),
    *_each(_normalizations, (F32, F16), (3, 4), (2, 1000), (9, 2)),
    *_each(_movement, (F16, U8), *_MAPS),
    *_each(_padding, (U8, F32), *_MAPS, (2, 2)),
    *_each(_nearest, (F32,), *_MAPS, (2, 2), (26, 41), (14, 46)),
    *_each(_interpolation, (U8, F32), *_MAPS, (2, 2), (3, 253)),
]
FREE_CASES_BY_NAME = {str(case): case for case in FREE_CASES}
QUICK_FREE_CASES = [next(cases) for _, cases in itertools.groupby(FREE_CASES, lambda case: case.recipe)]
