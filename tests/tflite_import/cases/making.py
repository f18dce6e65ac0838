"""Makes and registers cases."""

import functools
import itertools
import zlib

import numpy as np

from ..flatbuffer import Tensor, constant

F32, U8, I8, I16, I32 = np.float32, np.uint8, np.int8, np.int16, np.int32
REAL = F32, U8, I8
SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)

CASES = {}


class Maker:
    """Makes random tensors of one type. An 8-bit or int16 one spans the real range that it is given."""

    def __init__(self, dtype, seed):
        self.dtype = dtype
        self.is_quantized = dtype in (U8, I8, I16)
        self.random = np.random.default_rng(seed)

    def output(self, low=-4.0, high=5.0):
        if not self.is_quantized:
            return Tensor(self.dtype)
        if self.dtype == I16:
            return Tensor(I16, max(-low, high) / 32767)
        low = min(low, 0)
        scale = (high - low) / 255
        return Tensor(self.dtype, scale, round(-low / scale) + np.iinfo(self.dtype).min)

    def fixed_output(self, scale, unsigned_zero_point):
        """For operators that prescribe their output's quantization."""
        if not self.is_quantized:
            return Tensor(self.dtype)
        return Tensor(self.dtype, scale, unsigned_zero_point + np.iinfo(self.dtype).min)

    def input(self, shape, low=-3.0, high=4.0):
        tensor = self.output(low, high)
        real = self.random.uniform(low, high, shape)
        stored = np.rint(real / tensor.scale) + tensor.zero_point if self.is_quantized else real
        if self.is_quantized:
            stored = np.clip(stored, np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
        return tensor.like(feed=np.array(stored).astype(self.dtype))

    def constant(self, shape, low=-3.0, high=4.0):
        tensor = self.input(shape, low, high)
        return tensor.like(data=tensor.feed)

    def weights(self, shape, axis=None):
        """int8 weights are symmetric, with a scale for each index of `axis`."""
        if self.dtype not in (I8, I16):
            return self.constant(shape, -0.3, 0.35)
        scale = self.random.uniform(0.001, 0.003, 1 if axis is None else shape[axis])
        return Tensor(I8, scale, axis=axis or 0, data=self.random.integers(-127, 128, shape).astype(I8))

    def bias(self, count, source, weights):
        real = self.random.uniform(-1, 1, count)
        if not self.is_quantized:
            return constant(real, F32)
        scale = F32(source.scale) * np.asarray(weights.scale, F32)
        dtype = np.int64 if self.dtype == I16 else I32
        return Tensor(dtype, scale, data=np.rint(real / scale).astype(dtype))


def cases(dtypes, *variants):
    """Registers `function(maker, *variant)`, which returns an `Op` or a list of them, for each type and variant."""

    def register(function):
        for dtype, variant in itertools.product(dtypes, variants or [()]):
            name = "-".join([function.__name__, np.dtype(dtype).name, *map(str, variant)]).replace(" ", "")
            CASES[name] = functools.partial(_operators, function, dtype, zlib.crc32(name.encode()), variant)
        return function

    return register


def _operators(function, dtype, seed, variant):
    made = function(Maker(dtype, seed), *variant)
    return made if isinstance(made, list) else [made]
