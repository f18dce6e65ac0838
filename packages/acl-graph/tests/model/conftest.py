"""Small ONNX models, and back ends that run in NumPy but record what they are asked."""

from types import SimpleNamespace

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from acl.core import Backend, NoDeviceError
from acl.core.reference import ReferenceBackend
from acl.graph import registry


@pytest.fixture
def onnx_model():
    def build(nodes, inputs, outputs, **constants):
        """A node is (kind, "inputs", "outputs"[, attributes]). An input is a shape, or (dtype, shape)."""

        def declare(name, spec):
            dtype, shape = spec if isinstance(spec, tuple) else (np.float32, spec)
            return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)

        outputs = outputs if isinstance(outputs, dict) else dict.fromkeys(outputs.split())
        graph = helper.make_graph(
            [
                helper.make_node(kind, read.split(), written.split(), written.split()[0], **dict(*attributes))
                for kind, read, written, *attributes in nodes
            ],
            "test",
            [declare(name, spec) for name, spec in inputs.items()],
            [helper.make_tensor_value_info(name, kind or TensorProto.FLOAT, None) for name, kind in outputs.items()],
            [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()

    return build


@pytest.fixture
def install(monkeypatch):
    """`install(name, ...)` adds a back end. Only the reference is there to begin with."""
    entry_points = {"reference": SimpleNamespace(load=lambda: ReferenceBackend)}

    def find(search_path):
        return entry_points

    find.cache_clear = lambda: None
    monkeypatch.setattr(registry, "_entry_points", find)
    monkeypatch.setattr(registry, "_cpu_backend", lambda: None)

    def install(target, *, only=None, without=(), fast=False, has_device=True):
        class Recording(Backend):
            name = target
            lowerings = {op: ReferenceBackend.lowerings[op] for op in only or ReferenceBackend.lowerings}
            lowerings = {op: lowering for op, lowering in lowerings.items() if op not in without}
            devices_asked, compiled, closed = [], [], []

            def __init__(self, device=None):
                self.devices_asked.append(device)
                if not has_device:
                    raise NoDeviceError(f"{target} has no driver")

            def outpaces_cpu(self, program):
                return fast

            def compile(self, program, options):
                self.require_support(program)
                self.compiled.append((program, options))
                interpreter = ReferenceBackend()
                interpreter.name = target
                executable = interpreter.compile(program, options)
                executable.close = lambda: self.closed.append(program)
                return executable

        entry_points[target] = SimpleNamespace(load=lambda: Recording)
        return Recording

    install.entry_points = entry_points
    return install
