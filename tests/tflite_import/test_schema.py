"""The reader against LiteRT's own schema."""

import struct

import numpy as np
import pytest

from acl.core import ModelError, UnsupportedError
from acl.graph.importers.tflite import import_tflite
from acl.graph.importers.tflite import schema as ours
from acl.graph.importers.tflite.importer import OPTION_TABLES
from acl.graph.importers.tflite.reader import read_file

from .cases import CASES
from .flatbuffer import Op, Tensor, assert_agree, build, describe, fed, options, run_acl, run_litert, schema, serialize

TEXTS = "name", "container", "sharedName"


def members(enum):
    return {name: number for name, number in vars(enum).items() if not name.startswith("_")}


def dense_layer(**weight_fields):
    weights = Tensor(np.int8, 0.5, data=np.ones((2, 32), np.int8), fields=weight_fields)
    return describe(Op("FULLY_CONNECTED", [fed(np.ones((1, 32))), weights], [Tensor()], options("FullyConnected")))[0]


@pytest.mark.parametrize("unset", ["builtinCode", "deprecatedBuiltinCode"])
def test_either_field_may_hold_the_operator_code(unset):
    model, feeds = describe(Op("MUL", [fed([3, 4]), fed([10, 10])], [Tensor()]))
    setattr(model.operatorCodes[0], unset, 0)
    assert run_acl(serialize(model), feeds)[0].tolist() == [30, 40]


def test_every_operator_code_is_read_from_the_newer_field_alone():
    model, _ = describe(Op("Mine", [fed([1])], [Tensor()]))
    model.operatorCodes[0].deprecatedBuiltinCode = 0
    for name, number in members(schema.BuiltinOperator).items():
        model.operatorCodes[0].builtinCode = number
        assert read_file(serialize(model), {}).main.operators[0].kind == {"CUSTOM": "custom Mine"}.get(name, name)


def test_an_operator_code_beyond_the_schema_is_refused_by_number():
    model, _ = describe(Op("Mine", [fed([1])], [Tensor()]))
    model.operatorCodes[0].builtinCode = 999
    with pytest.raises(UnsupportedError, match="builtin operator 999"):
        import_tflite(serialize(model))


def test_every_tensor_type_is_known_by_name():
    for name, number in members(schema.TensorType).items():
        assert read_file(serialize(dense_layer(type=number)), {}).main.operators[0].inputs[1].type_name == name


@pytest.mark.parametrize("kind", [kind for kind, table in OPTION_TABLES.items() if table])
def test_options_have_the_schemas_places_and_defaults(kind):
    new_table = getattr(schema, f"{OPTION_TABLES[kind]}OptionsT")
    stored_tables = [None, new_table()]
    for name, default in vars(new_table()).items():
        stored_tables.append(new_table())
        setattr(
            stored_tables[-1],
            name,
            type(default)(5) if default is not None else b"ab" if name in TEXTS else [3, 7],
        )
    for stored in stored_tables:
        model, _ = describe(Op(kind, [fed([1])], [Tensor()], stored))
        model.subgraphs *= 6
        read = read_file(serialize(model), OPTION_TABLES).main.operators[0].options
        assert read
        for field, value in read.items():
            expected = getattr(stored or new_table(), field[0].lower() + field[1:])
            assert value == (type(value)(expected or ()) if isinstance(value, tuple | bytes) else expected)


def test_the_enumerations_are_the_schemas():
    for enum in schema.Padding, schema.MirrorPadMode, schema.DimensionType, schema.ActivationFunctionType:
        assert members(enum).items() <= vars(ours).items()
    assert {n: name for name, n in members(schema.SparseIndexVector).items()} == {0: "NONE"} | ours.INDEX_VECTORS


def test_custom_options_may_follow_the_flatbuffer():
    source, feeds = build(*CASES["detection_post_process-float32-False-1-0.3"]())
    model, _ = describe(*CASES["detection_post_process-float32-False-1-0.3"]())
    operator = model.subgraphs[0].operators[0]
    stored, operator.customOptions = operator.customOptions.tobytes(), None
    operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize = 4096, len(stored)
    moved = serialize(model).ljust(4096, b"\0") + stored
    assert_agree(run_acl(moved, feeds), run_litert(source, feeds))
    with pytest.raises(ModelError, match="cut short"):
        import_tflite(moved[:-1])


@pytest.mark.parametrize("details", ["CustomQuantization", "MultiAxisQuantization"])
def test_quantization_details_are_refused_by_name(details):
    table = schema.QuantizationParametersT()
    table.detailsType, table.details = getattr(schema.QuantizationDetails, details), getattr(schema, f"{details}T")()
    with pytest.raises(UnsupportedError, match="multi-axis or custom quantization"):
        import_tflite(serialize(dense_layer(quantization=table)))


def test_weights_in_external_files_are_refused_by_name():
    model = dense_layer(buffer=0, externalBuffer=1)
    model.externalBuffers = [schema.ExternalBufferT()]
    with pytest.raises(UnsupportedError, match="external files"):
        import_tflite(serialize(model))


def test_a_quant_spec_is_refused_by_name():
    model = dense_layer()
    model.subgraphs[0].operators[0].builtinOptions.quantSpec = list(struct.pack("<i", 1))
    with pytest.raises(UnsupportedError, match="FULLY_CONNECTED with a quant_spec"):
        import_tflite(serialize(model))
