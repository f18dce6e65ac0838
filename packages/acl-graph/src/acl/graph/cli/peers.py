"""The other engines that `--against` names."""

from __future__ import annotations

import contextlib
import importlib
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import click

from acl.core import ArgumentError, ModelError, NotInstalledError
from acl.core.errors import printable
from acl.core.types import Array

from ..model import Model

Run = Callable[[Mapping[str, Array]], dict[str, Array]]

# The title, the format that it reads, its module and its package.
_PEERS = {
    "onnxruntime": ("ONNX Runtime", "ONNX", "onnxruntime", "onnxruntime"),
    "litert": ("LiteRT", "TFLite", "ai_edge_litert.interpreter", "ai-edge-litert"),
}

against_option = click.option(
    "--against", type=click.Choice(list(_PEERS), case_sensitive=False), help="Another engine, to run the same file."
)


class Peer:
    """Another engine on the CPU, with the file that `model` came from."""

    def __init__(self, name: str, model: Model, threads: int | None) -> None:
        self.title, wanted, module, package = _PEERS[name]
        source = model._source
        assert source is not None
        found, self._content = source.format(), source.read()[1]
        if found != wanted:
            other = next((f"; try --against {key}" for key, peer in _PEERS.items() if peer[1] == found), "")
            raise ArgumentError(f"{self.title} reads {wanted} files, and '{printable(model.name)}' is none{other}")
        if "outputs" in self._content:
            raise ArgumentError(f"this compiled file was saved with chosen outputs, which {self.title} would not give")
        try:
            self._module: Any = importlib.import_module(module)
        except ImportError:
            raise NotInstalledError(f"{self.title} is not installed; run: pip install {package}") from None
        self._open = self._open_onnxruntime if name == "onnxruntime" else self._open_litert
        self.threads = threads or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count())

    def open(self, arrays: Mapping[str, Array], *, exact: bool = False, inner: Sequence[str] = ()) -> Run:
        """For inputs like `arrays`. A run gives the outputs by name, and those of the `inner` tensors that it has."""
        with self._blamed(), warnings.catch_warnings(action="ignore"):  # LiteRT warns that inner tensors cost memory
            run = self._open(arrays, exact, inner)

        def blamed_run(arrays: Mapping[str, Array]) -> dict[str, Array]:
            try:
                return run(arrays)
            except Exception:
                with self._blamed():
                    raise

        return blamed_run

    def written_tensors(self) -> list[str]:
        """The names of what the file's main graph computes, in its order."""
        content = bytes(self._content["bytes"])
        if self._open == self._open_onnxruntime:
            import onnx

            nodes = onnx.load_from_string(content).graph.node
            return [name for node in nodes if node.op_type != "Constant" for name in node.output if name]
        if "signature" in self._content:  # LiteRT shows only the outputs of one
            return []
        from ..importers.tflite import import_tflite

        with self._blamed():
            named = {each["name"] for each in self._module.Interpreter(model_content=content).get_tensor_details()}
        return [name for each in import_tflite(content).operations for name in each.outputs if name in named]

    @contextlib.contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the engines' errors share no other base
            raise ModelError(f"{self.title} cannot run the model: {printable(str(error), 2000)}") from None

    def _open_onnxruntime(self, arrays: Mapping[str, Array], exact: bool, inner: Sequence[str]) -> Run:
        options, content = self._module.SessionOptions(), bytes(self._content["bytes"])
        options.intra_op_num_threads, options.log_severity_level = self.threads, 4
        if exact:  # or its 8-bit sums saturate on x86 without VNNI
            options.add_session_config_entry("session.x64quantprecision", "1")
        if external := self._content["external_data"]:
            files = [bytes(data) for data in external.values()]
            options.add_external_initializers_from_files_in_memory(list(external), files, list(map(len, files)))
        if inner:
            import onnx

            model = onnx.load_from_string(content)
            hidden = {name for node in model.graph.node for name in node.output} - {
                each.name for each in model.graph.output
            }
            model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner if name in hidden)
            content = model.SerializeToString()
        session = self._module.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        names = [output.name for output in session.get_outputs()]
        return lambda arrays: dict(zip(names, session.run(names, arrays)))

    def _open_litert(self, arrays: Mapping[str, Array], exact: bool, inner: Sequence[str]) -> Run:
        interpreter = self._module.Interpreter(
            model_content=bytes(self._content["bytes"]),
            num_threads=self.threads,
            experimental_preserve_all_tensors=bool(inner),
        )
        if signature := self._content.get("signature"):
            runner = interpreter.get_signature_runner(signature)
            return lambda arrays: runner(**arrays)
        inputs = [details["index"] for details in interpreter.get_input_details()]
        for index, array in zip(inputs, arrays.values()):
            interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
        kept = [details for details in interpreter.get_tensor_details() if details["name"] in inner] if inner else []
        wanted = {details["name"]: details["index"] for details in (*kept, *interpreter.get_output_details())}

        def run(arrays: Mapping[str, Array]) -> dict[str, Array]:
            for index, array in zip(inputs, arrays.values()):
                interpreter.set_tensor(index, array)
            interpreter.invoke()
            return {name: interpreter.get_tensor(index) for name, index in wanted.items()}

        return run
