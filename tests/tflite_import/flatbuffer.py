"""Writes small TFLite files, and runs them on LiteRT's reference kernels."""

import copy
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
    blocks: tuple | None = None  # the size of a block, and the tensor of scales

    def like(self, **changes):
        return replace(self, **{"data": None, "feed": None, "shape": None, "fields": {}} | changes)


@dataclass
class Op:
    kind: str
    inputs: list
    outputs: list
    options: object = None  # a table from `options`, or the bytes of a custom operator
    intermediates: list = field(default_factory=list)


@dataclass
class Body:
    """A subgraph. It stands in an operator's options in place of its index."""

    inputs: list
    operators: list
    outputs: list


def options(table, **fields):
    result = getattr(schema, f"{table}OptionsT")()
    if table in ("Add", "Sub"):
        result.potScaleInt16 = False  # as converters write it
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
    model = schema.ModelT()
    model.version, model.buffers, model.operatorCodes, model.subgraphs = 3, [schema.BufferT()], [], []
    inputs = [tensor for tensor in _tensors_of(operators) if tensor.feed is not None]
    add_subgraph(model, Body(inputs, operators, operators[-1].outputs))
    return model, [tensor.feed for tensor in inputs]


def add_subgraph(model, body):
    """Returns its index."""
    index, graph = len(model.subgraphs), schema.SubGraphT()
    model.subgraphs.append(graph)
    tensors = list(dict.fromkeys([*_tensors_of(body.operators), *body.inputs]))
    indices = {None: -1} | {tensor: index for index, tensor in enumerate(tensors)}
    graph.tensors = [_tensor_table(tensor, indices, model.buffers) for tensor in tensors]
    graph.operators = [_operator_table(op, indices, model) for op in body.operators]
    graph.inputs, graph.outputs = ([indices[tensor] for tensor in side] for side in (body.inputs, body.outputs))
    return index


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def parse(source):
    return schema.ModelT.InitFromPackedBuf(source)


def build(*operators):
    model, feeds = describe(*operators)
    return serialize(model), feeds


def interpret(source, feeds, runs=1, **settings):
    settings.setdefault("experimental_op_resolver_type", OpResolverType.BUILTIN_REF)
    interpreter = Interpreter(model_content=source, **settings)
    for details, array in zip(interpreter.get_input_details(), feeds):
        interpreter.resize_tensor_input(details["index"], array.shape)
    interpreter.allocate_tensors()
    for _ in range(runs):
        invoke(interpreter, feeds)
    return interpreter


def invoke(interpreter, feeds):
    for details, array in zip(interpreter.get_input_details(), feeds):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return _outputs_of(interpreter)


def run_litert(source, feeds, **settings):
    return _outputs_of(interpret(source, feeds, **settings))


def run_acl(source, feeds, target="reference"):
    import acl.graph

    with acl.graph.load(source, target=target, threads=1) as model:
        return model.run({spec.name: array for spec, array in zip(model.inputs, feeds)})


def assert_agree(results, expected, steps=1):
    """Floats within 1e-4 of the largest value, 8-bit and int16 values within `steps`, and all else exactly."""
    for result, wanted in zip(results, expected, strict=True):
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        if wanted.dtype.kind == "c":
            result, wanted = result.view(np.float32), wanted.view(np.float32)
        if wanted.dtype.kind == "f":
            tolerance = 1e-4 * np.abs(wanted).max(initial=0, where=np.abs(wanted) < np.finfo(wanted.dtype).max)
        else:
            tolerance = steps * (wanted.dtype in (np.uint8, np.int8, np.int16))
        np.testing.assert_allclose(result.astype(np.float64), wanted.astype(np.float64), rtol=0, atol=tolerance)


def _outputs_of(interpreter):
    """LiteRT refuses to copy an empty tensor."""
    return [
        np.empty(each["shape"], each["dtype"]) if 0 in each["shape"] else interpreter.get_tensor(each["index"])
        for each in interpreter.get_output_details()
    ]


def _tensors_of(operators):
    tensors = [tensor for op in operators for tensor in (*op.inputs, *op.outputs, *op.intermediates) if tensor]
    return list(dict.fromkeys([*tensors, *(tensor.blocks[1] for tensor in tensors if tensor.blocks)]))


def _tensor_table(tensor, indices, buffers):
    table = schema.TensorT()
    array = tensor.feed if tensor.data is None else tensor.data
    table.name = f"t{indices[tensor]}"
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
    if tensor.blocks:
        table.quantization = schema.QuantizationParametersT()
        table.quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
        table.quantization.details = schema.BlockwiseQuantizationT(indices[tensor.blocks[1]], -1, tensor.blocks[0])
    vars(table).update(tensor.fields)
    return table


def _operator_table(op, indices, model):
    code, codes = schema.OperatorCodeT(), model.operatorCodes
    code.builtinCode = getattr(schema.BuiltinOperator, op.kind, schema.BuiltinOperator.CUSTOM)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    code.version = 2 if op.kind == "BROADCAST_TO" else 1  # LiteRT has no version 1 of it
    table = schema.OperatorT()
    table.opcodeIndex = len(codes)
    codes.append(code)
    table.inputs = [indices[tensor] for tensor in op.inputs]
    table.outputs = [indices[tensor] for tensor in op.outputs]
    table.intermediates = [indices[tensor] for tensor in op.intermediates] or None
    if code.builtinCode == schema.BuiltinOperator.CUSTOM:
        code.customCode, table.customOptions = op.kind, np.frombuffer(op.options or b"", np.uint8)
    elif op.options is not None:
        stored, kind = copy.copy(op.options), type(op.options).__name__.removesuffix("T")
        vars(stored).update(
            {name: add_subgraph(model, each) for name, each in vars(stored).items() if type(each) is Body}
        )
        if hasattr(schema.BuiltinOptions, kind):
            table.builtinOptions, table.builtinOptionsType = stored, getattr(schema.BuiltinOptions, kind)
        else:
            table.builtinOptions2, table.builtinOptions2Type = stored, getattr(schema.BuiltinOptions2, kind)
    return table
