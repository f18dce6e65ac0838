"""Runs a layer through `validate`, `configure` and `run`, and asks ONNX Runtime for the same."""

import dataclasses
import importlib

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from acl.core import AclError, DataType, QuantizationInfo, Tensor, TensorInfo

OUT = object()  # stands for an empty destination
CPUS = ["core.functions", "neon"]
GPUS = [pytest.param(gpu, marks=[getattr(pytest.mark, gpu), pytest.mark.slow]) for gpu in ("cl", "gles")]
on_cpus = pytest.mark.parametrize("package", CPUS, indirect=True)
everywhere = pytest.mark.parametrize("package", CPUS + GPUS, indirect=True)
SPOILERS = [
    None,
    "text",
    -3,
    2.5,
    (1, 2, 3),
    TensorInfo(()),
    TensorInfo((3,), DataType.S32),
    TensorInfo((2, 5, 6, 3), DataType.BOOL),
    TensorInfo((2, 5, 6, 3), DataType.S64),
    TensorInfo((0, 5, 6, 3)),
    TensorInfo((2, 0, 6, 3)),
    TensorInfo((2, 5, 6, 0)),
    TensorInfo((5, 6, 3)),
    TensorInfo((2, 3, 5, 6), DataType.F16, "NCHW"),
    TensorInfo((2, 5, 6, 3), DataType.QASYMM8, quantization=QuantizationInfo([1, 2])),
]


def noise(*shape, low=-1.0, high=1.0, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype(np.float32)


def _tensors(args, made):
    def tensor(item):
        if isinstance(item, list) and any(each is OUT or isinstance(each, np.ndarray | Tensor) for each in item):
            return [tensor(each) for each in item]
        if item is OUT:
            made.append(Tensor())
            return made[-1]
        return Tensor(item) if isinstance(item, np.ndarray) else item

    return [tensor(item) for item in args]


def _infos(item):
    if isinstance(item, list):
        return [_infos(each) for each in item]
    return item.info if isinstance(item, Tensor) and item.has_info else item


def run(layer, *args, **keywords):
    """The array for each OUT, or the only one. Arrays among the arguments become tensors."""
    made = []
    args = _tensors(args, made)
    status = layer.validate(*_infos(args), **keywords)
    assert status, status.reason
    with layer() as function:
        function.configure(*args, **keywords)
        function.run()
        assert {step.target for step in function.steps} <= {layer._backend_class.name}
        results = [np.asarray(tensor) for tensor in made]
    return results[0] if len(results) == 1 else results


def _spoilt(item):
    """Wrong forms of one argument: other things, a tensor's own shape in other types or emptied, an info's fields."""
    yield from SPOILERS
    if isinstance(item, np.ndarray):
        yield from (TensorInfo(item.shape, kind) for kind in (DataType.F16, DataType.S32, DataType.BOOL))
        yield from (
            TensorInfo(shape, DataType.of(item.dtype)) for shape in [(0, *item.shape[1:]), (*item.shape[:-1], 0)]
        )
    for field in dataclasses.fields(item) if dataclasses.is_dataclass(item) else ():
        yield from (dataclasses.replace(item, **{field.name: each}) for each in (*SPOILERS[:5], 0, np.nan))


def assert_refuses_cleanly(name, *args):
    """With each argument in turn spoilt, `validate` accepts just what `configure` does, and that runs."""
    layer, refusals = getattr(importlib.import_module("acl.neon"), name), 0
    for position, item in enumerate(args):
        for spoiler in _spoilt(item):
            if spoiler is None and item is OUT:
                continue
            value = Tensor(spoiler) if isinstance(spoiler, TensorInfo) else spoiler
            if isinstance(value, Tensor):
                value.numpy()
            changed = _tensors([*args[:position], value, *args[position + 1 :]], [])
            status, function = layer.validate(*_infos(changed)), layer()
            if status:
                function.configure(*changed)
                function.run()
            else:
                refusals += 1
                assert isinstance(status.error, AclError)
                with pytest.raises(type(status.error)):
                    function.configure(*changed)
    assert refusals


def onnx_runtime(kind, *inputs, outputs=1, **attributes):
    """One node's output, or a list of them."""
    names = [f"in{index}" * (array is not None) for index, array in enumerate(inputs)]
    node = helper.make_node(kind, names, [f"out{index}" for index in range(outputs)], **attributes)
    constants = [numpy_helper.from_array(np.asarray(array), name) for name, array in zip(names, inputs) if name]
    graph = helper.make_graph([node], kind, [], list(map(helper.make_empty_tensor_value_info, node.output)), constants)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)])
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    results = onnxruntime.InferenceSession(model.SerializeToString(), settings).run(None, {})
    return results[0] if outputs == 1 else results


def channels_first(array):
    return np.ascontiguousarray(np.moveaxis(array, -1, 1))


def channels_last(array):
    return np.ascontiguousarray(np.moveaxis(array, 1, -1))
