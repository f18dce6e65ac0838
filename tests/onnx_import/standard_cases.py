"""More of the seeded one-node models of `cases`: dynamic quantization, blocks, and the rarer operators and types."""

import numpy as np
from onnx import TensorProto, helper

from .cases import Fed, build, window

RARER = {}
MICROSOFT = {"domain": "com.microsoft"}


def family(make):
    RARER[make.__name__] = make
    return make


def fed_or_not(chance, array):
    return chance.choice([Fed(array), array])


def nibbles(chance, code, *shape):
    return (chance.stored(np.uint8, *shape) % 16).view(helper.tensor_dtype_to_np_dtype(code))


def byte_matrices(chance):
    """Signed weights have 7 bits, since the peer's sums saturate on x86 without VNNI."""
    (rows, depth, columns), dtype = chance.ints(3, 1, 40), chance.choice([np.uint8, np.int8])
    per_column = chance.choice([(), (columns,)])
    right, zero = (chance.stored(dtype, *shape) // dtype(2) for shape in ((depth, columns), per_column))
    left = chance.stored(np.uint8, *chance.ints(chance.randint(0, 2), 1, 3), rows, depth)
    return left, right, np.asarray(zero), chance.reals(*per_column, low=0.01, high=0.1)


@family
def dynamic_quantize(chance):
    low = chance.uniform(-3, 1)
    x = chance.reals(*chance.ints(chance.randint(1, 3), 1, 9), low=low, high=low + chance.uniform(0.1, 5))
    return build("DynamicQuantizeLinear", 11, [Fed(x)], outputs=3)


@family
def matmul_integer(chance):
    left, right, zero, _ = byte_matrices(chance)
    zeros = [chance.choice([None, fed_or_not(chance, each)]) for each in (chance.stored(np.uint8), zero)]
    return build("MatMulInteger", 10, [Fed(left), fed_or_not(chance, right), *zeros])


@family
def matmul_integer_to_float(chance):
    left, right, zero, scale = byte_matrices(chance)
    bias = chance.choice([None, chance.reals(right.shape[1])])
    if chance.random() < 0.5:
        return build("DynamicQuantizeMatMul", 13, [chance.fed(*left.shape), right, scale, zero, bias], **MICROSOFT)
    operands = [Fed(left), right, Fed(chance.reals(low=0.1)), scale, Fed(chance.stored(np.uint8)), zero, bias]
    return build("MatMulIntegerToFloat", 13, operands, **MICROSOFT)


@family
def quantized_attention(chance):
    x, weights = Fed(chance.stored(np.uint8, 2, 5, 8)), chance.stored(np.int8, 8, 24) // np.int8(2)
    scales = Fed(np.array(0.01, np.float32)), chance.reals(*chance.choice([(), (24,)]), low=0.001, high=0.005)
    mask = chance.choice([None, Fed(np.int32(chance.ints(2, 1, 5)))])
    operands = [x, weights, chance.reals(24), *scales, mask, Fed(chance.stored(np.uint8))]
    return build("QAttention", 13, operands, num_heads=2, unidirectional=chance.randint(0, 1), **MICROSOFT)


@family
def conv_integer(chance):
    rank, (groups, depth, filters) = chance.randint(1, 2), chance.ints(3, 1, 3)
    attributes = window(chance, rank)
    x = Fed(chance.stored(np.uint8, chance.randint(1, 2), groups * depth, *chance.ints(rank, 7, 10)))
    weights = fed_or_not(chance, chance.stored(np.uint8, groups * filters, depth, *attributes["kernel_shape"]))
    zeros = [chance.choice([None, fed_or_not(chance, chance.stored(np.uint8))]) for _ in range(2)]
    return build("ConvInteger", 10, [x, weights, *zeros], group=groups, **attributes)


@family
def matmul_n_bits(chance):
    bits, block, depth, columns = chance.choice([4, 8]), chance.choice([16, 32]), *chance.ints(2, 1, 70)
    blocks = -(-depth // block)
    packed, scales = chance.stored(np.uint8, columns, blocks, block * bits // 8), chance.reals(columns, blocks)
    real_zeros = [chance.reals(columns, blocks, low=0, high=15)] * (bits == 4)
    zeros = chance.choice([None, chance.stored(np.uint8, columns, -(-blocks * bits // 8)), *real_zeros])
    owners = np.int32(chance.ints(depth, 0, blocks - 1)) if bits == 4 and depth % block == 0 else None
    operands = [chance.fed(2, 3, depth), packed, scales, zeros, owners, chance.choice([None, chance.reals(columns)])]
    return build("MatMulNBits", 13, operands, K=depth, N=columns, bits=bits, block_size=block, **MICROSOFT)


@family
def gather_block_quantized(chance):
    rows, blocks, code = *chance.ints(2, 1, 5), chance.choice([TensorProto.UINT8, TensorProto.INT4, TensorProto.UINT4])
    if code == TensorProto.UINT8:
        table, zeros = chance.stored(np.uint8, rows, 8 * blocks), chance.stored(np.uint8, rows, -(-blocks // 2))
    else:
        table, zeros = nibbles(chance, code, rows, 16 * blocks), nibbles(chance, code, rows, blocks)
    indices = Fed(np.reshape(chance.ints(6, -rows, rows - 1), (2, 3)))
    operands = [table, indices, chance.reals(rows, blocks), chance.choice([None, zeros])]
    return build("GatherBlockQuantized", 21, operands, block_size=16, **MICROSOFT)


@family
def steps_of_16_and_4_bits(chance):
    shape, axis, block = chance.ints(2, 1, 9), chance.randint(0, 1), chance.choice([0, 0, 2, 3])
    blocked = [-(-size // (block or 1)) if each == axis else size for each, size in enumerate(shape)]
    own = blocked if block else chance.choice([[], [shape[axis]]])
    attributes, scale = {"axis": axis, "block_size": block}, chance.reals(*own, low=1e-5, high=1e-3)
    dtype, code = chance.choice([np.int16, np.uint16]), chance.choice([TensorProto.INT4, TensorProto.UINT4])
    if np.prod(own) == 1 and block:
        attributes, own, scale = {}, [], scale.reshape(())
    return chance.choice(
        [
            build("QuantizeLinear", 21, [chance.fed(*shape), scale, chance.stored(dtype, *own)], **attributes),
            *(
                build("DequantizeLinear", 21, [steps, fed_or_not(chance, scale), zeros], **attributes)
                for steps, zeros in (
                    (Fed(chance.stored(dtype, *shape)), chance.stored(dtype, *own)),
                    (
                        nibbles(chance, code, *shape),
                        nibbles(chance, code, max(1, np.prod(own, dtype=int))).reshape(own),
                    ),
                )
            ),
        ]
    )


@family
def max_roi_pool(chance):
    regions = np.hstack([np.float32(chance.ints(5, 0, 1))[:, None], chance.reals(5, 4, low=-3, high=20)])
    attributes = {"pooled_shape": chance.ints(2, 1, 4), "spatial_scale": chance.choice([1.0, 0.5])}
    return build("MaxRoiPool", 13, [chance.fed(2, 3, 9, 11), Fed(regions)], **attributes)


@family
def roi_align_by_maximum(chance):
    regions = np.sort(chance.reals(4, 2, 2, low=0, high=8), 1).reshape(4, 4)
    operands = [chance.fed(2, 3, 9, 11), Fed(regions), np.int64(chance.ints(4, 0, 1))]
    return build("RoiAlign", 16, operands, mode="max", output_height=2, output_width=3, sampling_ratio=2)


@family
def affine_grid(chance):
    """No side is 1: with aligned corners the peer puts that one point at an edge, and not in the middle."""
    rank, batch = chance.randint(2, 3), chance.randint(1, 2)
    size = fed_or_not(chance, np.int64([batch, 3, *chance.ints(rank, 2, 5)]))
    return build("AffineGrid", 20, [chance.fed(batch, rank, rank + 1), size], align_corners=chance.randint(0, 1))


@family
def diagonals(chance):
    equation, shapes = chance.choice(
        [("ii->i", [(3, 3)]), ("ii", [(4, 4)]), ("iji,jk->ik", [(3, 2, 3), (2, 5)]), ("...iii->...i", [(2, 3, 3, 3)])]
    )
    return build("Einsum", 12, [chance.fed(*shape) for shape in shapes], equation=equation)


@family
def selections(chance):
    shape, axis = chance.ints(3, 1, 5), chance.choice([{}, {"axis": chance.randint(-3, 2)}])
    x, flags = Fed(np.rint(chance.reals(*shape, low=0, high=1))), Fed(chance.reals(min(shape)) > 0)
    lengths = Fed(np.int64(chance.ints(shape[1], 1, shape[0])))
    return chance.choice(
        [
            build("Unique", 11, [x], outputs=4, sorted=chance.randint(0, 1), **axis),
            build("Compress", 11, [x, flags], **axis),
            build("Hardmax", chance.choice([11, 13]), [x], **axis),
            build("LpNormalization", 13, [x], p=chance.randint(1, 2), **axis),
            build("ReverseSequence", 10, [chance.fed(*shape), lengths]),
            build("CenterCropPad", 18, [chance.fed(*shape), np.int64(chance.ints(3, 1, 6))]),
        ]
    )
