"""Seeded one-node models of the fused operators. The seed picks the form, whatever the sizes are.

Where `ragged` is set, even a batch of one may fill less of its cache than it could.
"""

import numpy as np

from .cases import Fed, build

FUSED = {}


def family(make):
    FUSED[make.__name__] = make
    return make


def microsoft(kind, operands, outputs=1, **attributes):
    while operands[-1] is None:
        operands = operands[:-1]
    return build(kind, 21, operands, outputs, domain="com.microsoft", **attributes)


def maybe(chance, operand):
    return chance.choice([operand, None])


def some(chance, **attributes):
    return {name: value for name, value in attributes.items() if chance.random() < 0.5}


def counts(chance, low, high, *shape, dtype=np.int32):
    return np.floor(chance.reals(*shape, low=low, high=high + 0.99)).astype(dtype)


def padding(chance, batch, queries, keys, with_starts):
    """The attributes, and a mask that may hide whole rows: then a small penalty keeps F32 from rounding the scores."""
    penalty = chance.choice([{}, {"mask_filter_value": -9.0}])
    ends, starts = counts(chance, 0 if penalty else 1, keys, batch), counts(chance, 0, 2 * bool(penalty), batch)
    flags = counts(chance, 0, 1, batch, queries, keys)
    flags[..., 0] |= not penalty
    masks = [ends, flags, flags[:, 0], *[np.concatenate([ends, starts])] * with_starts]
    return penalty, chance.choice([None, *map(Fed, masks)])


@family
def attention(chance, batch, tokens, earlier, ragged=True):
    has_past, width = chance.random() < 0.5, chance.choice([8, 6])
    keys, width = tokens + earlier * has_past, 8 if has_past else width
    attributes, mask = padding(chance, batch, tokens, keys, with_starts=True)
    past = chance.fed(2, batch, 2, earlier, 4) if has_past else None
    bias = None if has_past else maybe(chance, chance.fed(chance.choice([1, batch]), 2, tokens, keys))
    operands = [
        chance.fed(batch, tokens, 5),
        chance.reals(5, 16 + width) / 2,
        chance.reals(16 + width),
        mask,
        past,
        bias,
    ]
    attributes |= some(chance, scale=0.3, unidirectional=1) | ({"qkv_hidden_sizes": [8, 8, 6]} if width == 6 else {})
    return microsoft("Attention", operands, 1 + has_past, num_heads=2, **attributes)


@family
def multi_head_attention(chance, batch, tokens, earlier, ragged=True):
    form = chance.choice(["self", "past", "cross", "cross in heads"])
    keys, new = {"self": (tokens, tokens), "past": (earlier + tokens, tokens)}.get(form, (earlier + 1,) * 2)
    pair = [chance.fed(batch, 2, new, 4) if form == "cross in heads" else chance.fed(batch, new, 8) for _ in range(2)]
    attributes, mask = padding(chance, batch, tokens, keys, with_starts=False)
    bias = maybe(chance, chance.fed(batch, chance.randint(1, 2), tokens, keys))
    past = [chance.fed(batch, 2, earlier, 4) for _ in range(2 * (form == "past"))]
    operands = [chance.fed(batch, tokens, 8), *pair, maybe(chance, chance.reals(24)), mask, bias, *past]
    attributes |= some(chance, scale=0.3, unidirectional=int("cross" not in form))
    return microsoft("MultiHeadAttention", operands, 1 + len(past), num_heads=2, **attributes)


@family
def group_query_attention(chance, batch, tokens, earlier, ragged=True):
    if chance.random() < 0.3:
        earlier = 0
    elif batch > 1 and earlier:  # ONNX Runtime continues a batch only token by token
        tokens = 1
    total, spare = earlier + tokens, chance.choice([0, 0, tokens + 2])
    last = counts(chance, tokens - 1 if earlier else 0, total - 1, batch)
    if not (chance.random() < 0.5 and ragged):
        last[0] = total - 1
    parts = [chance.fed(batch, tokens, 32 * heads) for heads in (4, 2, 2)]
    parts = chance.choice([parts, [chance.fed(batch, tokens, 32 * 8), None, None]])
    past = [chance.fed(batch, 2, earlier + spare, 32) for _ in range(2)]
    attributes = some(chance, scale=0.1, softcap=1.5, local_window_size=2, do_rotary=1, rotary_interleaved=1)
    if total == tokens and "local_window_size" in attributes:  # ONNX Runtime's kernels disagree about padding there
        last[:] = total - 1
    width, positions = chance.choice([8, 16]), maybe(chance, Fed(counts(chance, 0, 12, batch, tokens, dtype=np.int64)))
    angles = [chance.reals(20, width, low=-1, high=1) for _ in range(2)]
    rotary = [*angles, positions] if "do_rotary" in attributes else [None] * 3
    bias = maybe(chance, chance.fed(batch, 1, tokens, total))
    operands = [*parts, *past, Fed(last), Fed(np.array(total, np.int32)), *rotary, bias]
    return microsoft("GroupQueryAttention", operands, 3, num_heads=4, kv_num_heads=2, **attributes)


@family
def standard_attention(chance, batch, tokens, earlier, ragged=True):
    parts = [chance.fed(batch, tokens, 4 * heads) for heads in (4, 2, 2)]
    flags = chance.reals(tokens, earlier + tokens) > -1
    flags[:, 0] = True
    mask = chance.choice([None, Fed(flags), chance.fed(batch, 1, tokens, earlier + tokens)])
    operands = [*parts, mask, *(chance.fed(batch, 2, earlier, 4) for _ in range(2))]
    attributes = some(chance, scale=0.3, is_causal=1, softcap=1.5)
    return build("Attention", 23, operands, 3, q_num_heads=4, kv_num_heads=2, **attributes)


@family
def rotary_embedding(chance, batch, tokens, earlier, ragged=True):
    x = chance.choice([chance.fed(batch, tokens, 24), chance.fed(batch, 3, tokens, 8)])
    attributes = some(chance, interleaved=1, rotary_embedding_dim=4)
    angles = [chance.reals(20, attributes.get("rotary_embedding_dim", 8) // 2) for _ in range(2)]
    positions = Fed(counts(chance, 0, 19, batch, tokens, dtype=np.int64))
    if chance.random() < 0.3:
        return build("RotaryEmbedding", 23, [x, *angles, positions], num_heads=3, **attributes)
    attributes |= {"num_heads": 3} if attributes else {}
    return microsoft(
        "RotaryEmbedding", [x, chance.choice([positions, Fed(np.int64([earlier]))]), *angles], **attributes
    )


@family
def normalization(chance, batch, tokens, earlier, ragged=True):
    x, vectors = chance.fed(batch, tokens, 6), [chance.reals(6), *(maybe(chance, chance.reals(6)) for _ in range(2))]
    kind = chance.choice(["SkipLayerNormalization", "SkipSimplifiedLayerNormalization", "SimplifiedLayerNormalization"])
    if kind == "SimplifiedLayerNormalization":
        return build(kind, 14, [x, vectors[0]], **some(chance, epsilon=0.1, axis=2))
    skip = chance.fed(*chance.choice([(batch,), (1,), ()]), tokens, 6)
    model, feeds = microsoft(kind, [x, skip, *vectors[: 3 - ("Simplified" in kind)]], 4, **some(chance, epsilon=0.1))
    model.graph.node[0].output[1:3] = ["", ""]
    del model.graph.output[1:3]
    return model, feeds


@family
def embedding(chance, batch, tokens, earlier, ragged=True):
    words, kinds, positions = (Fed(counts(chance, 0, high, batch, tokens)) for high in (9, 1, 7))
    kinds, table = chance.choice([(kinds, chance.reals(2, 6)), (None, None)])
    mask = Fed((np.arange(tokens) < counts(chance, 0, tokens, batch, 1)).astype(np.int32))
    operands = [words, kinds, chance.reals(10, 6), chance.reals(8, 6), table, chance.reals(6), chance.reals(6)]
    operands += [maybe(chance, mask), maybe(chance, positions)]
    return microsoft("EmbedLayerNormalization", operands, chance.randint(2, 3), **some(chance, epsilon=0.1))


@family
def gelu(chance, batch, tokens, earlier, ragged=True):
    x, bias = chance.fed(batch, tokens, 6), chance.reals(6)
    kind, operands = chance.choice(
        [("Gelu", [x]), ("BiasGelu", [x, bias]), ("FastGelu", [x, maybe(chance, bias)]), ("QuickGelu", [x])]
    )
    return microsoft(kind, operands, **(some(chance, alpha=1.0) if kind == "QuickGelu" else {}))


@family
def fused_matmul(chance, batch, tokens, earlier, ragged=True):
    attributes = some(chance, alpha=0.3, transA=1, transB=1, transBatchA=1, transBatchB=1)

    def operand(name, *matrix):
        rows, columns = matrix[::-1] if f"trans{name}" in attributes else matrix
        return chance.fed(*((rows, batch, 2) if f"transBatch{name}" in attributes else (batch, 2, rows)), columns)

    return microsoft("FusedMatMul", [operand("A", tokens, 5), operand("B", 5, earlier + 1)], **attributes)
