"""Cases for 16x8 models, packed and block-wise weights, complex numbers and the rarer types."""

import itertools

import numpy as np

from ..flatbuffer import Op, Tensor, constant, fed, options, schema
from . import indices, layers
from .making import F32, I8, I16, I32, NONE, RELU, RELU6, SAME, cases

C64 = np.complex64

cases([I16], layers.WINDOWS[1])(layers.conv)
cases([I16], layers.WINDOWS[4])(layers.depthwise)
cases([I16], ((3, 3), SAME, (2, 2), (10, 8), NONE))(layers.transposed_conv)
cases([I16], ((3, 20), False, RELU), ((3, 20), False, NONE, 0))(layers.fully_connected)
cases([I16], (False, True, "broadcast"))(layers.batch_matmul)
cases([I16], ("MAX_POOL_2D", (3, 3), SAME, (2, 2), NONE), ("AVERAGE_POOL_2D", (3, 3), SAME, (2, 2), NONE))(layers.pool)
cases([I16], ("MEAN", [1, 2], True), ("SUM", [1, 2], False), ("REDUCE_MAX", [1, 2], False))(layers.reduce)
cases([I16], ("ADD", (5,), RELU6), ("SUB", (2, 3, 4, 5), NONE), ("MUL", (2, 1, 4, 1), NONE))(layers.arithmetic)
cases([I16], ("RELU",), ("LEAKY_RELU", "LeakyRelu", "alpha", 0.2), ("ABS",))(layers.activation)
cases([I16], ("PAD",), ("PADV2",))(layers.pad)
cases([I16], ("CONCATENATION", 1))(layers.join)
cases([I16], ("TRANSPOSE", (2, 3, 4, 5), [3, 0, 2, 1]))(layers.move)
cases([I16], ("int8",), ("int16",))(layers.quantize)
cases([F32, I8], ("int16",))(layers.quantize)
cases([I16], ("float32",))(layers.cast)
cases([I16])(layers.dequantize)
cases([F32, I32], ("int16",), ("uint16",), ("uint32",), ("float64",))(layers.cast)
cases([np.float64, np.uint32, np.uint16], ("float32",))(layers.cast)
cases([np.uint32], ("MUL", (5,), NONE))(layers.arithmetic)
cases([F32], ("ROUND",), ("SIGN",))(layers.activation)
cases([np.float64, I32], ("SIGN",))(layers.activation)
cases([I16], ((4,),))(indices.select)


@cases([I16])
def narrowed_product(make):
    factors = [make.input((4, 9), -1, 1) for _ in range(2)]
    return Op("MUL", factors, [Tensor(I8, 2**-7)], options("Mul"))


@cases([I8])
def widened_softmax(make):
    return Op("SOFTMAX", [make.input((4, 9))], [Tensor(I16, 2**-16, -(2**15))], options("Softmax", beta=1.0))


@cases([I16])
def saturated_sum(make):
    """The first sum leaves its range, which the second one must see."""
    left, right, total = make.input((4, 9)), make.input((4, 9)), make.output(-2, 2)
    return [
        Op("ADD", [left, right], [total], options("Add")),
        Op("SUB", [total, left], [make.output()], options("Sub")),
    ]


@cases([F32, I32], ("FLOOR_MOD",))
@cases([F32, np.float64], ("ATAN2",))
@cases([I32, np.uint32], ("BITWISE_XOR",))
def signed_binary(make, kind):
    left, right = (make.input((4, 9), 0 if make.dtype == np.uint32 else -50, 50) for _ in range(2))
    right.feed[right.feed == 0] = 3
    return Op(kind, [left, right], [make.output()])


@cases([I32, np.uint32, I8, np.uint16])
def shift(make):
    values = fed(make.random.integers(-120, 120, (4, 7)).astype(make.dtype), make.dtype)
    return Op("RIGHT_SHIFT", [values, constant(range(7), make.dtype)], [Tensor(make.dtype)])


@cases([F32], ("int32",), ("uint8",), ("int16",), ("int64",))
def read_bits(make, name):
    return Op("BITCAST", [make.input((3, 2))], [Tensor(np.dtype(name))])


def packed(stored, bits):
    fields = (stored.ravel().view(np.uint8) & (2**bits - 1)).reshape(-1, 8 // bits)
    return (fields << np.arange(0, 8, bits)).sum(1).astype(np.uint8)


def narrow_weights(make, type_name, shape, block=None):
    """The tensor, and the real numbers that it stands for."""
    bits = int(type_name[-1])
    lowest = 0 if type_name.startswith("U") else -(2 ** (bits - 1))
    stored = make.random.integers(lowest, lowest + 2**bits, shape).astype(I8)
    scales = make.random.uniform(0.1, 0.2, (shape[0], shape[1] // (block or shape[1]))).astype(np.float16)
    tensor = Tensor(I8, data=packed(stored, bits), shape=shape, fields={"type": getattr(schema.TensorType, type_name)})
    if block:
        tensor.blocks = block, constant(scales, np.float16)
    else:
        tensor.scale = scales.ravel()
    return tensor, stored * scales.astype(F32).repeat(block or shape[1], 1)


@cases([F32], ("INT4",), ("INT2",), ("INT4", 32), ("INT2", 32))
def narrow_embedding(make, type_name, block=None):
    return Op("EMBEDDING_LOOKUP", [fed([4, 0, 3], I32), narrow_weights(make, type_name, (5, 64), block)[0]], [Tensor()])


def spectrum(make, shape=(2, 3, 12), lengths=(4, 8)):
    return Op("RFFT2D", [make.input(shape), constant(lengths)], [Tensor(C64)])


@cases([F32], *itertools.product(["REAL", "IMAG", "COMPLEX_ABS"], [((2, 3, 12), (4, 8)), ((3, 1, 400), (1, 512))]))
def fourier(make, kind, sizes):
    transform = spectrum(make, *sizes)
    return [transform, Op(kind, transform.outputs, [Tensor()])]


cases([F32])(spectrum)


@cases([F32])
def complex_arithmetic(make):
    transform, (flat, cut, cast, product) = spectrum(make), (Tensor(C64) for _ in range(4))
    factors = constant(make.random.normal(size=(8, 5)) * np.exp(1j * np.arange(5)), C64)
    return [
        transform,
        Op("RESHAPE", [*transform.outputs, constant([-1, 5])], [flat]),
        Op("MUL", [flat, factors], [cut], options("Mul")),
        Op("CAST", [make.input((8, 5))], [cast]),
        Op("MUL", [cut, cast], [product], options("Mul")),
        Op("CAST", [product], [Tensor()]),
    ]
