"""Writes small TFLite files, and runs them on LiteRT's reference kernels."""

from dataclasses import dataclass, field, replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


@dataclass(eq=False)
class Tensor:
    """A constant if it has `data`, a model's input if it has `feed`, and otherwise an operator's output."""

    dtype: type = np.float32
    scale: object = None
    zero_point: int = 0
    axis: int = 0
    data: np.ndarray | None = None
    feed: np.ndarray | None = None
    shape: tuple | None = None
    fields: dict = field(default_factory=dict)  # set on the schema's table as they are

    def like(self, **changes):
        return replace(self, **{"data": None, "feed": None, "shape": None, "fields": {}} | changes)


@dataclass
class Op:
    kind: str
    inputs: list
    outputs: list
    options: object = None  # a table from `options`, or the bytes of a custom operator


def options(table, **fields):
    result = getattr(schema, f"{table}OptionsT")()
    for name, value in fields.items():
        assert hasattr(result, name), name
        setattr(result, name, value)
    return result


def constant(values, dtype=np.int32):
    return Tensor(dtype, data=np.array(values, dtype))


def fed(values, dtype=np.float32):
    return Tensor(dtype, feed=np.array(values, dtype))


def describe(*operators):
    """The schema's tree for a model whose outputs are those of the last operator, and the arrays to feed it."""
    tensors = list(dict.fromkeys(tensor for op in operators for tensor in (*op.inputs, *op.outputs) if tensor))
    model = schema.ModelT()
    model.version, model.buffers, model.operatorCodes = 3, [schema.BufferT()], []
    graph = schema.SubGraphT()
    graph.tensors = [_tensor_table(tensor, f"t{index}", model.buffers) for index, tensor in enumerate(tensors)]
    indices = {None: -1} | {tensor: index for index, tensor in enumerate(tensors)}
    graph.operators = [_operator_table(op, indices, model.operatorCodes) for op in operators]
    graph.inputs = [indices[tensor] for tensor in tensors if tensor.feed is not None]
    graph.outputs = [indices[tensor] for tensor in operators[-1].outputs]
    model.subgraphs = [graph]
    return model, [tensors[index].feed for index in graph.inputs]


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def parse(source):
    return schema.ModelT.InitFromPackedBuf(source)


def build(*operators):
    model, feeds = describe(*operators)
    return serialize(model), feeds


def interpret(source, feeds, **settings):
    settings.setdefault("experimental_op_resolver_type", OpResolverType.BUILTIN_REF)
    interpreter = Interpreter(model_content=source, **settings)
    for details, array in zip(interpreter.get_input_details(), feeds):
        interpreter.resize_tensor_input(details["index"], array.shape)
    interpreter.allocate_tensors()
    for details, array in zip(interpreter.get_input_details(), feeds):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return interpreter


def run_litert(source, feeds, **settings):
    return outputs_of(interpret(source, feeds, **settings))


def outputs_of(interpreter):
    """LiteRT refuses to copy an empty tensor."""
    return [
        np.empty(details["shape"], details["dtype"])
        if 0 in details["shape"]
        else interpreter.get_tensor(details["index"])
        for details in interpreter.get_output_details()
    ]


def run_acl(source, feeds, target="reference"):
    import acl.graph

    with acl.graph.load(source, target=target, threads=1) as model:
        return model.run({spec.name: array for spec, array in zip(model.inputs, feeds)})


def assert_agree(results, expected):
    """Floats within 1e-4 of the largest value, 8-bit values within 1 LSB, and all else exactly."""
    for result, wanted in zip(results, expected, strict=True):
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        if wanted.dtype.kind == "f":
            tolerance = 1e-4 * np.abs(wanted).max(initial=0, where=np.abs(wanted) < np.finfo(wanted.dtype).max)
        else:
            tolerance = int(wanted.dtype in (np.uint8, np.int8))
        np.testing.assert_allclose(result.astype(np.float64), wanted.astype(np.float64), rtol=0, atol=tolerance)


def _tensor_table(tensor, name, buffers):
    table = schema.TensorT()
    array = tensor.feed if tensor.data is None else tensor.data
    table.name = name
    table.shape = list(tensor.shape or (() if array is None else array.shape))
    table.type = getattr(schema.TensorType, np.dtype(tensor.dtype).name.upper())
    if tensor.data is not None:
        table.buffer = len(buffers)
        buffers.append(schema.BufferT())
        buffers[-1].data = np.frombuffer(tensor.data.tobytes(), np.uint8)
    if tensor.scale is not None:
        table.quantization = schema.QuantizationParametersT()
        table.quantization.scale = np.atleast_1d(tensor.scale).astype(np.float32)
        table.quantization.zeroPoint = np.full(np.size(tensor.scale), tensor.zero_point, np.int64)
        table.quantization.quantizedDimension = tensor.axis
    vars(table).update(tensor.fields)
    return table


def _operator_table(op, indices, codes):
    code = schema.OperatorCodeT()
    code.builtinCode = getattr(schema.BuiltinOperator, op.kind, schema.BuiltinOperator.CUSTOM)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    code.version = 2 if op.kind == "BROADCAST_TO" else 1  # LiteRT has no version 1 of it
    table = schema.OperatorT()
    table.opcodeIndex = len(codes)
    codes.append(code)
    table.inputs = [indices[tensor] for tensor in op.inputs]
    table.outputs = [indices[tensor] for tensor in op.outputs]
    if code.builtinCode == schema.BuiltinOperator.CUSTOM:
        code.customCode, table.customOptions = op.kind, np.frombuffer(op.options or b"", np.uint8)
    elif op.options is not None:
        table.builtinOptions = op.options
        table.builtinOptionsType = getattr(schema.BuiltinOptions, type(op.options).__name__.removesuffix("T"))
    return table
