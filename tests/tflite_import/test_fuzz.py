"""A damaged TFLite file gives an AclError or a result. ACL_FUZZ_ROUNDS and ACL_FUZZ_SEED make a longer run."""

import math
import os
import random

import numpy as np
import pytest

import acl.graph
from acl.core import AclError, limits
from acl.graph.importers.tflite import import_tflite

from .cases import CASES, DRAWS
from .flatbuffer import build, describe, options, parse, schema, serialize

ROUNDS = int(os.environ.get("ACL_FUZZ_ROUNDS", "400"))
SEED = os.environ.get("ACL_FUZZ_SEED", "0")
INTEGERS = [0, 1, 2, 3, 4, 5, 7, 9, 16, 127, 255, 1000, 2**16, 2**20, 2**31 - 1, -1, -2, -5, -(2**31)]
FLOATS = [0.0, -1.0, 1e-45, 1e-30, 3e38, math.inf, -math.inf, math.nan]
FAMILIES = {"random": [lambda draw=draw: [draw(options("Random", seed=1))] for draw in DRAWS.values()]}
for _name, _case in CASES.items():
    FAMILIES.setdefault(_name.partition("-")[0], []).append(_case)

pytestmark = pytest.mark.filterwarnings("error")
each_target = pytest.mark.parametrize("target", ["reference", "neon"])


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """A damaged size below the real limits is valid, and would only make the test slow."""
    monkeypatch.setattr(limits, "MAX_TENSOR_ELEMENTS", 2**21)
    monkeypatch.setattr(limits, "MAX_TRIPS", 100)


def any_case(chance):
    return chance.choice(chance.choice(list(FAMILIES.values())))()


def damage_bytes(source, chance):
    data = bytearray(source)
    for _ in range(chance.choice([1, 1, 2, 6])):
        place = chance.randrange(len(data))
        if chance.random() < 0.5:
            data[place] ^= 1 << chance.randrange(8)
        else:
            data[place & ~3 : (place & ~3) + 4] = chance.choice(INTEGERS).to_bytes(4, "little", signed=True)
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.1 else data)


def fields(table):
    """Each (table, field name) in the schema's tree."""
    for name, value in vars(table).items():
        yield table, name
        for child in value if isinstance(value, list) else [value]:
            if hasattr(child, "Pack"):
                yield from fields(child)


def damage_field(model, chance):
    """Leaves a well-formed flatbuffer, which gets past the reader to the operators."""
    table, name = chance.choice([(table, name) for table, name in fields(model) if getattr(table, name) is not None])
    value = getattr(table, name)
    if name == "builtinCode":
        value = chance.randrange(schema.BuiltinOperator.RIGHT_SHIFT + 1)
        table.deprecatedBuiltinCode = min(value, 127)
    elif isinstance(table, schema.BufferT) and name == "data" and len(value) % 4 == 0:
        value = damage_vector(np.array(value).view(np.int32), chance).view(np.uint8)
    elif isinstance(value, np.ndarray | list):
        value = damage_vector(np.array(value, None if len(value) else np.int32), chance)
        value = (
            list(value)
            if value.dtype == object
            else value.astype(np.int32)
            if name != "zeroPoint" and value.dtype == np.int64
            else value
        )
    elif isinstance(value, bool):
        value = not value
    elif isinstance(value, int | float):
        value = chance.choice(FLOATS if isinstance(value, float) else INTEGERS)
    else:
        value = None
    setattr(table, name, value)


def damage_vector(vector, chance):
    if not vector.size:
        return vector
    place, way = chance.randrange(vector.size), chance.random()
    if way < 0.15:
        return np.delete(vector, place)
    if way < 0.3 or vector.dtype == object:
        return np.insert(vector, chance.randrange(vector.size + 1), vector[place])
    vector[place] = np.array(chance.choice(FLOATS if vector.dtype.kind == "f" else INTEGERS)).astype(vector.dtype)
    return vector


def damage_tree(model, chance):
    for _ in range(chance.choice([1, 1, 2, 3])):
        damage_field(model, chance)
    try:
        return serialize(model)
    except TypeError:  # the number does not fit the field
        return b""


def attempt(source, target):
    """Whether the file gave a result."""
    try:
        with acl.graph.load(source, target=target, threads=1) as model:
            shapes = [[2 if size is None else size for size in spec.shape] for spec in model.inputs]
            stored = [np.random.default_rng(0).integers(0, 4, shape) for shape in shapes]
            for _ in range(2):  # the second run reads the state
                model.run({spec.name: np.asarray(array, spec.dtype) for spec, array in zip(model.inputs, stored)})
    except AclError:
        return False
    return True


def fuzz(damaged, rounds, target):
    results = 0
    for round_number in range(rounds):
        seed = f"{SEED}/{round_number}"
        try:
            results += attempt(damaged(random.Random(seed)), target)
        except Exception as error:
            error.add_note(f"with the seed {seed!r}")
            raise
    assert 0 < results < rounds


@each_target
def test_damaged_bytes(target):
    fuzz(lambda chance: damage_bytes(build(*any_case(chance))[0], chance), ROUNDS, target)


@each_target
def test_damaged_fields(target):
    fuzz(lambda chance: damage_tree(describe(*any_case(chance))[0], chance), 2 * ROUNDS, target)


@pytest.mark.parametrize("name", ["micro_speech_int8", "kws_dscnn_hybrid", "kws_dscnn_int8"])
@each_target
def test_damaged_real_models(name, target, models_dir):
    source = (models_dir / f"{name}.tflite").read_bytes()
    fuzz(
        lambda chance: damage_tree(parse(source), chance) if chance.random() < 0.7 else damage_bytes(source, chance),
        ROUNDS // 20,
        target,
    )


def test_damaged_metadata_and_labels_leave_the_network_whole(models_dir):
    source = (models_dir / "mobilenet_v1_025_128_u8.tflite").read_bytes()
    tree, chance = parse(source), random.Random(SEED)
    (entry,) = (entry for entry in tree.metadata if entry.name == b"TFLITE_METADATA")
    metadata, archive = bytes(tree.buffers[entry.buffer].data), source[source.rindex(b"PK\x03\x04") :]
    model, _ = describe(*CASES["dequantize-int8"]())
    model.metadata, entry.buffer = [entry], len(model.buffers)
    model.buffers.append(schema.BufferT())
    for _ in range(ROUNDS):
        model.buffers[-1].data = np.frombuffer(damage_bytes(metadata, chance), np.uint8)
        headers = damage_bytes(archive[:60], chance), damage_bytes(archive[-100:], chance)
        assert len(import_tflite(serialize(model) + archive[60:-100].join(headers)).operations) == 1


@each_target
def test_every_cut_that_loses_data_is_refused(target):
    source, _ = build(*CASES["dequantize-int8"]())
    assert attempt(source, target)
    assert not any(attempt(source[:length], target) for length in range(len(source.rstrip(b"\0")) - 8))
