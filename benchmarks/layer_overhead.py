"""The time of a configured function's run() on a tiny NHWC tensor, beside ONNX Runtime on the same one-node model.

    python -m benchmarks.layer_overhead

The peer gets its own layout, one thread, and the faster of `run` and `run_with_iobinding`.
"""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import acl.neon
from acl.core import PadStrideInfo, Tensor
from acl.core.testing import assert_matches
from acl.core.types import Array

from .cpu.output import markdown_table, new_document, new_parser, save
from .cpu.workers import interleave

Call = Callable[[], object]


def planar(array: Array) -> Array:
    return np.ascontiguousarray(np.moveaxis(array, 3, 1)) if array.ndim == 4 else array


def peer(kind: str, sources: Sequence[Array], weights: Sequence[Array], **attributes: Any) -> tuple[Array, Call, Call]:
    """ONNX Runtime's result, its plain call, and its call on bound buffers."""
    feeds = {f"x{index}": planar(array) for index, array in enumerate(sources)}
    constants = [numpy_helper.from_array(array, f"w{index}") for index, array in enumerate(weights)]
    node = helper.make_node(kind, [*feeds, *(constant.name for constant in constants)], ["y"], **attributes)
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape) for name, array in feeds.items()]
    graph = helper.make_graph([node], kind, inputs, [helper.make_empty_tensor_value_info("y")], constants)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    (result,) = session.run(["y"], feeds)
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    binding.bind_ortvalue_output("y", onnxruntime.OrtValue.ortvalue_from_shape_and_type(result.shape, np.float32))
    return result, functools.partial(session.run, ["y"], feeds), functools.partial(session.run_with_iobinding, binding)


def contests() -> Iterator[tuple[str, dict[str, Call]]]:
    random = np.random.default_rng(0)
    shapes = (1, 4, 4, 8), (1, 4, 4, 8), (8, 3, 3, 8), (8, 1, 1, 8), (3, 3, 8), (8,), (1, 16), (8, 16)
    x, y, w3, w1, taps, bias, row, matrix = (random.standard_normal(shape, np.float32) for shape in shapes)
    padded, pads, neon = PadStrideInfo(1, 1, 1, 1), [1] * 4, acl.neon
    halving = neon.PoolingLayerInfo("max", 2, PadStrideInfo(2, 2))
    by_channel = np.ascontiguousarray(np.moveaxis(taps, 2, 0)[:, None])
    # Each has the arguments of `configure` before `dst` and after it.
    layers: dict[str, tuple[Any, tuple[Any, ...], tuple[Any, ...], tuple[Array, Call, Call]]] = {
        "Convolution 3x3": (
            neon.ConvolutionLayer,
            (x, w3, bias),
            (padded,),
            peer("Conv", [x], [planar(w3), bias], pads=pads),
        ),
        "Convolution 1x1": (neon.ConvolutionLayer, (x, w1, bias), (), peer("Conv", [x], [planar(w1), bias])),
        "Depthwise 3x3": (
            neon.DepthwiseConvolutionLayer,
            (x, taps, bias),
            (padded,),
            peer("Conv", [x], [by_channel, bias], pads=pads, group=8),
        ),
        "Max pooling": (
            neon.PoolingLayer,
            (x,),
            (halving,),
            peer("MaxPool", [x], [], kernel_shape=[2, 2], strides=[2, 2]),
        ),
        "Fully connected": (
            neon.FullyConnectedLayer,
            (row, matrix, bias),
            (),
            peer("Gemm", [row], [matrix, bias], transB=1),
        ),
        "ReLU": (neon.ActivationLayer, (x,), ("relu",), peer("Relu", [x], [])),
        "Addition": (neon.ArithmeticAddition, (x, y), (), peer("Add", [x, y], [])),
        "Softmax": (neon.SoftmaxLayer, (row,), (), peer("Softmax", [row], [])),
    }
    for name, (layer, before, after, (expected, plain, bound)) in layers.items():
        function, dst = layer(), Tensor()
        function.configure(*before, dst, *after)
        function.run()
        assert_matches(planar(dst.numpy()), expected, 1e-4, name)
        yield name, {"acl": function.run, "plain": plain, "bound": bound}


def microseconds(call: Call, repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats * 1e6


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--rounds", default=15, type=int)
    parser.add_argument("--repeats", default=3000, type=int, help="calls in each round")
    options = parser.parse_args()
    results, rows = {}, []
    for name, calls in contests():
        turns = {key: functools.partial(microseconds, call, options.repeats) for key, call in calls.items()}
        times = {key: samples.median for key, samples in interleave(turns, options.rounds).items()}
        results[name] = {**times, "ratio": times["acl"] / min(times["plain"], times["bound"])}
        rows.append([name, *(f"{figure:.2f}" for figure in results[name].values())])
    save(new_document(results), options.json)
    print(markdown_table(["Layer", "acl, µs", "ONNX Runtime, µs", "with I/O binding, µs", "acl / faster"], rows))


if __name__ == "__main__":
    main()
