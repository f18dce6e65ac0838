"""Each engine as a function from a model file to a call with NumPy arrays in and out.

Peers are pinned to F32 on float models, unless fast math is asked for.
Nothing else is imported here, because start-up is timed through this module:
`python -m benchmarks.cpu.engines ENGINE MODEL THREADS NAME=INPUT.npy...` prints its peak memory at the first result,
and then holds the model until its standard input ends.
"""

import sys
from collections.abc import Callable

import numpy as np

Feed = dict[str, np.ndarray]
Run = Callable[[np.ndarray], list[np.ndarray]]
RunFeed = Callable[[Feed], list[np.ndarray]]


def load_acl(path: str, threads: int, fast_math: bool = False) -> Callable[[np.ndarray | Feed], list[np.ndarray]]:
    import acl.graph

    return acl.graph.load(path, threads=threads, fast_math=fast_math).run


def load_onnxruntime(path: str, threads: int) -> Callable[[np.ndarray | Feed], list[np.ndarray]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, x if type(x) is dict else {name: x})


def openvino_settings(threads: int, fast_math: bool = False) -> dict[str, str | int]:
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "bf16" if fast_math else "f32",
        "ENABLE_HYPER_THREADING": True,  # or it runs one thread where two virtual CPUs share a core
    }


def load_openvino_dynamic(path: str, threads: int) -> RunFeed:
    """Compiled once with the file's free sizes, as users run it when shapes change."""
    import openvino

    request = openvino.Core().compile_model(path, "CPU", openvino_settings(threads)).create_infer_request()
    return lambda feed: list(request.infer(feed, share_inputs=True).to_tuple())


def load_openvino(path: str, threads: int, fast_math: bool = False) -> Callable[[np.ndarray | Feed], list[np.ndarray]]:
    """Compiled for the shapes of its first call, since it is faster with every dimension fixed."""
    import openvino

    core, request = openvino.Core(), None

    def run(x: np.ndarray | Feed) -> list[np.ndarray]:
        nonlocal request
        if request is None:
            model = core.read_model(path)
            if model.is_dynamic():
                model.reshape({name: list(a.shape) for name, a in x.items()} if type(x) is dict else list(x.shape))
            request = core.compile_model(model, "CPU", openvino_settings(threads, fast_math)).create_infer_request()
        return list(request.infer(x, share_inputs=True).to_tuple())

    return run


def load_ncnn(path: str, threads: int, halves: bool = False) -> Run:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_vulkan_compute = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = halves
    net.opt.use_bf16_storage = False
    if net.load_param(path) or net.load_model(path.removesuffix(".param") + ".bin"):
        raise RuntimeError(f"ncnn cannot load {path}")
    names = [f"out{index}" for index in range(len(net.output_names()))]

    def run(x: np.ndarray) -> list[np.ndarray]:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(x[0]).clone())
            return [np.array(extractor.extract(name)[1]) for name in names]

    return run


def load_litert(path: str, threads: int) -> Run:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(path, num_threads=threads)  # XNNPACK is its default
    interpreter.allocate_tensors()
    source = interpreter.get_input_details()[0]["index"]
    results = [output["index"] for output in interpreter.get_output_details()]

    def run(x: np.ndarray) -> list[np.ndarray]:
        interpreter.set_tensor(source, x)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in results]

    return run


class Engine:
    def __init__(self, title: str, load: Callable[[str, int], Run], distribution: str, *suffixes: str) -> None:
        self.title, self.load, self.distribution, self.suffixes = title, load, distribution, suffixes


ENGINES = {
    "acl": Engine("acl", load_acl, "acl-neon", ".onnx", ".tflite"),
    "onnxruntime": Engine("ONNX Runtime", load_onnxruntime, "onnxruntime", ".onnx"),
    "openvino": Engine("OpenVINO", load_openvino, "openvino", ".onnx", ".tflite"),
    "ncnn": Engine("ncnn", load_ncnn, "ncnn", ".onnx"),
    "litert": Engine("LiteRT", load_litert, "ai-edge-litert", ".tflite"),
}
DYNAMIC_LOADERS: dict[str, Callable[[str, int], RunFeed]] = {
    "acl": load_acl,
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino_dynamic,
}


def resident_bytes(field: str = "VmRSS") -> int:
    """Of this program alone: `getrusage` would include what the parent held when it forked. VmHWM is the peak."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith(f"{field}:"))


if __name__ == "__main__":
    engine, model_path, thread_count, *input_paths = sys.argv[1:]
    feed = {name: np.load(path) for name, _, path in (each.partition("=") for each in input_paths)}
    run = ENGINES[engine].load(model_path, int(thread_count))
    run(feed if len(feed) > 1 else feed.popitem()[1])
    print(resident_bytes("VmHWM"), flush=True)
    sys.stdin.read()
