"""ONNX Runtime and LiteRT, as functions from one input to a list of outputs."""

import flatbuffers
import numpy as np
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter


def peer_for(path):
    return onnx_runtime(str(path)) if path.suffix == ".onnx" else litert(path.read_bytes())


def onnx_runtime(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.add_session_config_entry("session.x64quantprecision", "1")  # or its 8-bit sums saturate without VNNI
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda x: session.run(None, {session.get_inputs()[0].name: x})


def litert(content):
    interpreter = Interpreter(model_content=made_plain(content), num_threads=1)

    def run(x):
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], x.shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
        interpreter.invoke()
        return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]

    return run


def made_plain(content):
    """The model with a vector's scales on its only axis, which LiteRT insists on, and without hybrid weights.

    LiteRT would quantize a hybrid model's activations on the fly, and differ from itself by 0.11 in probability.
    """
    model = schema.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[0]
    is_float = graph.tensors[graph.inputs[0]].type == schema.TensorType.FLOAT32
    for tensor in graph.tensors:
        if tensor.quantization is None or tensor.quantization.scale is None:
            continue
        if len(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0
        if is_float and tensor.type == schema.TensorType.INT8:
            buffer = model.buffers[tensor.buffer]
            scales = np.expand_dims(tensor.quantization.scale, tuple(range(1, len(tensor.shape))))
            weights = buffer.data.view(np.int8).reshape(tensor.shape)
            buffer.data = (weights * np.moveaxis(scales, 0, tensor.quantization.quantizedDimension)).ravel().view("u1")
            tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
