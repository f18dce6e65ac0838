"""A damaged ONNX file gives an AclError or a result. ACL_FUZZ_ROUNDS and ACL_FUZZ_SEED make a longer run."""

import contextlib
import copy
import math
import os
import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import acl.graph
from acl.core import AclError, limits
from acl.graph.importers.onnx import supported_operators

from .cases import FAMILIES, OLD_FORMS, Chance, Fed, build, old_form
from .control_cases import CONTROL, feeds_of, model_of
from .fused_cases import FUSED
from .signal_cases import SIGNAL_FAMILIES
from .standard_cases import RARER

ROUNDS = int(os.environ.get("ACL_FUZZ_ROUNDS", "400"))
SEED = os.environ.get("ACL_FUZZ_SEED", "0")
SMALL = [0, 1, 1, 2, 2, 3, 4, -1, -2]
INTEGERS = [*SMALL, 6, 7, 9, 10, 13, 255, 1000, 2**20, 2**31 - 1, 2**32, 2**63 - 1, -9, -(2**31), -(2**63)]
FLOATS = [0.0, 0.5, 2.0, -1.0, 1e-45, 1e-30, 1e9, 3e38, math.inf, -math.inf, math.nan]
WORDS = [
    "",
    "in0",
    "in1",
    "out0",
    "SAME_LOWER",
    "VALID",
    "cubic",
    "wrap",
    "tf_crop_and_resize",
    "not_larger",
    "\x1b[2J",
]
DTYPES = ["float32", "float32", "float32", "int64", "int64", "float16", "int32", "uint8", "int8", "bool"]
DTYPES += ["float64", "int16", "uint32", "uint64"]

pytestmark = [pytest.mark.parametrize("target", ["reference", "neon"]), pytest.mark.filterwarnings("error")]


@pytest.fixture(autouse=True)
def modest_tensors(monkeypatch):
    """Below the real limit a damaged size is valid, and merely slow."""
    monkeypatch.setattr(limits, "MAX_TENSOR_ELEMENTS", 2**21)
    monkeypatch.setattr(limits, "MAX_TRIPS", 12)


def any_case(chance):
    if chance.random() < 0.3:
        return old_form(chance, chance.choice(OLD_FORMS))
    if chance.random() < 0.2:
        return chance.choice(list(FUSED.values()))(chance, *chance.ints(3, 1, 3))
    return chance.choice([*FAMILIES.values(), *RARER.values(), *SIGNAL_FAMILIES.values()])(chance)


def any_control_case(chance):
    return model_of(chance.choice(list(CONTROL.values()))), feeds_of(chance, 2, chance.randrange(4))


def odd_array(chance, dtype, shape):
    pool = chance.choice([SMALL, FLOATS if np.dtype(dtype).kind == "f" else INTEGERS])
    with np.errstate(all="ignore"):
        return np.array(chance.choices(pool, k=math.prod(shape))).astype(dtype).reshape(shape)


def any_node(chance):
    """A node that has the operands and attributes of its operator's schema, filled with anything."""
    kind, opset = (
        chance.choice(list(filter(onnx.defs.has, supported_operators()))),
        chance.choice([9, 11, 13, 18, 21, 24]),
    )
    schema = onnx.defs.get_schema(
        kind, opset if onnx.defs.has(kind, opset) else (opset := onnx.defs.onnx_opset_version())
    )
    dtype, shape, operands = chance.choice(DTYPES), chance.ints(chance.randint(0, 5), chance.random() < 0.8, 4), []
    for index in range(chance.randint(schema.min_input, min(schema.max_input, len(schema.inputs) + 1))):
        formal = schema.inputs[min(index, len(schema.inputs) - 1)]
        own_type = dtype if formal.type_str == schema.inputs[0].type_str else chance.choice(DTYPES)
        own_shape = chance.choice([shape, [], [1], [len(shape)], [2 * len(shape)], shape[1:2]]) if index else shape
        array = odd_array(chance, "int64" if "int64" in formal.type_str else own_type, own_shape)
        operands.append(Fed(array) if chance.random() < (0.2 if index else 0.8) else array)
    attributes = {}
    for name, attribute in sorted(schema.attributes.items()):
        pool = {"INT": chance.choice([SMALL, INTEGERS]), "FLOAT": FLOATS, "STRING": WORDS}
        values = pool.get(attribute.type.name.removesuffix("S"))
        if values and (attribute.required or chance.random() < 0.3):
            listed = chance.choices(values, k=max(1, len(shape) - 2))
            attributes[name] = listed if attribute.type.name.endswith("S") else listed[0]
    return build(kind, opset, operands, chance.randint(1, min(3, schema.max_output)), **attributes)


def flip_bytes(source, chance):
    data = bytearray(source)
    for place in chance.sample(range(len(data)), chance.choice([1, 1, 2, 5])):
        data[place] = chance.choice([0, 1, 0x7F, 0x80, 0xFF, data[place] ^ 1 << chance.randrange(8)])
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.1 else data)


def set_fields(message):
    for field, value in message.ListFields():
        yield message, field.name
        if field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from set_fields(child)


def odd_like(value, chance):
    if isinstance(value, int | float):
        return chance.choice(INTEGERS if isinstance(value, int) else FLOATS)
    word = chance.choice(WORDS)
    return word if isinstance(value, str) else word.encode()


def change_list(values, chance):
    place, way = chance.randrange(len(values)), chance.random()
    if way < 0.2:
        values.append(values[place])
    elif way < 0.4 or hasattr(values[place], "ListFields"):
        del values[place]
    else:
        values[place] = odd_like(values[place], chance)


def change_fields(model, chance):
    """Leaves well-formed protobuf, which gets past the parser to the operators."""
    for _ in range(chance.choice([1, 1, 2, 3])):
        message, name = chance.choice(list(set_fields(model)) or [(model, "graph")])
        value = getattr(message, name)
        with contextlib.suppress(ValueError, TypeError, KeyError):  # the field cannot hold it, or is damaged already
            if name == "op_type":
                message.op_type = chance.choice(supported_operators())
            elif name == "raw_data":
                array = numpy_helper.to_array(message).flatten()
                array[chance.randrange(array.size)] = odd_array(chance, array.dtype, ())
                message.raw_data = array.tobytes()
            elif isinstance(value, int | float | str | bytes):
                setattr(message, name, odd_like(value, chance))
            elif hasattr(value, "ListFields"):
                message.ClearField(name)
            else:
                change_list(value, chance)
    return model.SerializeToString()


def gives_result(source, feeds, target):
    try:
        with acl.graph.load(source, target=target, threads=1) as model:
            arrays = {}
            for spec in model.inputs:
                shape = [size if size is not None and size < 500 else 2 for size in spec.shape or ()]
                data = feeds.get(spec.name, np.ones(1))
                with np.errstate(all="ignore"):
                    array = np.resize(data, shape if math.prod(shape) < 2**21 else 1).astype(spec.dtype)
                arrays[spec.name] = [array, array] if spec.is_sequence else array
            model.run(arrays)
    except AclError as error:
        if "\x1b" in str(error):
            raise AssertionError("a name from the file reached a message unescaped") from error
        if isinstance(error.__cause__, ArithmeticError | LookupError | TypeError | ValueError):
            raise AssertionError("no check in the importer names the cause") from error
        return False
    return True


def check(make, rounds, target):
    accepted = 0
    for seed in (f"{SEED}/{number}" for number in range(rounds)):
        try:
            accepted += gives_result(*make(Chance(seed)), target)
        except Exception as error:
            raise AssertionError(f"the seed {seed!r} gave {error!r}") from error
    print(f"{accepted} of {rounds} files gave a result")
    assert 0 < accepted < rounds


def test_changed_bytes(target):
    def make(chance):
        model, feeds = any_case(chance)
        return flip_bytes(model.SerializeToString(), chance), feeds

    check(make, ROUNDS, target)


def test_changed_fields(target):
    def make(chance):
        model, feeds = any_case(chance)
        return change_fields(model, chance), feeds

    check(make, 2 * ROUNDS, target)


def test_changed_control_flow(target):
    def make(chance):
        model, feeds = any_control_case(chance)
        if chance.random() < 0.2:
            return flip_bytes(model.SerializeToString(), chance), feeds
        return change_fields(model, chance), feeds

    check(make, ROUNDS // 2, target)


@pytest.mark.slow
def test_changed_node_cases(target):
    """ONNX's own cases give each operator a valid node to start from."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some generators overflow on purpose
        cases = [case for case in load_model_tests(kind="node") if len(case.model.graph.node) == 1]
    by_kind = {
        kind: [case for case in cases if case.model.graph.node[0].op_type == kind] for kind in supported_operators()
    }
    groups = list(filter(None, by_kind.values()))

    def make(chance):
        case = chance.choice(chance.choice(groups))
        given = zip(case.model.graph.input, case.data_sets[0][0])
        feeds = {entry.name: data for entry, data in given if isinstance(data, np.ndarray | np.number)}
        for name, data in feeds.items():
            if chance.random() < 0.15:
                feeds[name] = odd_array(chance, data.dtype, data.shape) if data.dtype.kind in "iuf" else data
        return change_fields(copy.deepcopy(case.model), chance), {k: x for k, x in feeds.items() if x.dtype != object}

    check(make, 3 * ROUNDS, target)


def test_arbitrary_nodes(target):
    def make(chance):
        model, feeds = any_node(chance)
        return model.SerializeToString(), feeds

    check(make, 2 * ROUNDS, target)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ultraface_slim320", "fastestdet"])
def test_changed_real_model(name, target, models_dir):
    source = (models_dir / f"{name}.onnx").read_bytes()

    def make(chance):
        if chance.random() < 0.3:
            return flip_bytes(source, chance), {}
        return change_fields(onnx.load_from_string(source), chance), {}

    check(make, ROUNDS // 20, target)
