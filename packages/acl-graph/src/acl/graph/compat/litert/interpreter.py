"""`Interpreter`, its signatures and its delegates."""

from __future__ import annotations

import enum
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from acl.core import AclError, ModelError, UnsupportedError
from acl.core.types import Array

from ...importers.tflite.fields import DAMAGE
from ...loading import COMPILED_SIGNATURE, load
from ...model import Model
from ..devices import gpu_targets
from .details import FileTables, Signature
from .network import Network
from .subgraph import Subgraph

T = TypeVar("T")


class OpResolverType(enum.Enum):
    """Any is accepted: acl has one set of kernels."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class Delegate:
    """Stands for LiteRT's GPU delegate. No library is loaded, and its options only trade precision for speed."""

    def __init__(self, library: str, options: Mapping[str, Any] | None = None) -> None:
        if "gpu" not in os.path.basename(library).lower():
            raise ValueError(f"Failed to load delegate from {library}: acl stands in only for the GPU delegate")
        if not gpu_targets():
            raise ValueError(f"Failed to load delegate from {library}: acl finds no GPU")


def load_delegate(library: str, options: Mapping[str, Any] | None = None) -> Delegate:
    return Delegate(library, options)


class Interpreter:
    """As LiteRT's, it serves one thread at a time, and computes on one unless `num_threads` says otherwise."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        if num_threads is not None and not (isinstance(num_threads, int) and num_threads >= 1):
            raise ValueError(f"num_threads must be an int of at least 1, not {num_threads!r}")
        if not all(isinstance(delegate, Delegate) for delegate in experimental_delegates or ()):
            raise ValueError("experimental_delegates takes only what acl's load_delegate returns")
        targets = [*gpu_targets()[:1], "cpu"] if experimental_delegates else ["cpu"]
        self._interpreter = _opened(model_path, model_content, {"target": targets, "threads": num_threads or 1})
        self._main = self._interpreter.subgraph(0)

    def allocate_tensors(self) -> None:
        self._main.allocate()

    def get_input_details(self) -> list[dict[str, Any]]:
        return list(map(self._main.details, self._main.inputs))

    def get_output_details(self) -> list[dict[str, Any]]:
        return list(map(self._main.details, self._main.outputs))

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        """The file's tensors. LiteRT lists its kernels' scratch tensors after them."""
        return self._interpreter.subgraph(subgraph_index).all_details()

    def num_subgraphs(self) -> int:
        return self._interpreter.tables.subgraph_count

    def resize_tensor_input(self, input_index: int, tensor_size: Sequence[int] | Array, strict: bool = False) -> None:
        self._main.resize(input_index, tensor_size, strict)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        self._main.set(tensor_index, value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy. An intermediate tensor is computed again, from the inputs of the last `invoke`."""
        return (self._interpreter.subgraph(subgraph_index) if subgraph_index else self._main).get(tensor_index)

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives a view of the tensor."""
        return lambda: self._main.view(tensor_index)

    def invoke(self) -> None:
        self._main.invoke()

    def reset_all_variables(self) -> None:
        """Clears the state of recurrent layers. As in LiteRT, resource variables keep their values."""
        self._main.reset_variables()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        signatures = self._interpreter.tables.signatures.items()
        return {key: {"inputs": list(each.inputs), "outputs": list(each.outputs)} for key, each in signatures}

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        keys = list(self._interpreter.tables.signatures)
        if signature_key is None and len(keys) != 1:
            raise ValueError(f"signature_key may be None only if the model has one signature, and it has {keys}")
        return SignatureRunner(self, keys[0] if signature_key is None else signature_key)


class SignatureRunner:
    def __init__(self, interpreter: Interpreter, signature_key: str) -> None:
        signatures = interpreter._interpreter.tables.signatures
        if signature_key not in signatures:
            raise ValueError(f"Invalid signature_key {signature_key!r}: the model has {list(signatures)}")
        self._signature: Signature = signatures[signature_key]
        self._subgraph = interpreter._interpreter.subgraph(self._signature.subgraph)

    def __call__(self, /, **kwargs: Any) -> dict[str, Array]:
        """The outputs by name, for inputs by name. Their shapes may change from call to call."""
        subgraph, (_, inputs, outputs) = self._subgraph, self._signature
        if kwargs.keys() != inputs.keys():
            raise ValueError(f"the signature takes the inputs {list(inputs)}, but got {list(kwargs)}")
        for name, value in kwargs.items():
            subgraph.resize(inputs[name], np.shape(value), strict=False)
        subgraph.allocate()
        for name, value in kwargs.items():
            subgraph.set(inputs[name], value)
        subgraph.invoke()
        return {name: subgraph.get(index) for name, index in outputs.items()}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._subgraph.details(index) for name, index in self._signature.inputs.items()}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._subgraph.details(index) for name, index in self._signature.outputs.items()}


class _File:
    """Opens each subgraph once, when it is first used."""

    def __init__(self, source: bytes, options: Mapping[str, Any], main: Model | None = None) -> None:
        self._source, self._options = source, options
        self._subgraphs: dict[int, Subgraph] = {}
        self._networks: dict[int, Network] = {}
        if source[4:8] != b"TFL3":
            raise ModelError("this is not a TFLite model: it lacks the identifier TFL3")
        try:
            self._networks[0] = Network(source, None, options, main)
        except ModelError:
            raise
        except AclError:
            pass  # allocate_tensors raises it, as LiteRT does for an operator that it lacks
        self.tables = _unless_damaged(lambda: FileTables(source))

    def subgraph(self, index: int) -> Subgraph:
        if index not in self._subgraphs:
            table = self.tables.subgraph(index)
            self._subgraphs[index] = _unless_damaged(lambda: Subgraph(table, lambda: self._network(index)))
        return self._subgraphs[index]

    def _network(self, index: int) -> Network:
        if index not in self._networks:
            keys = [key for key, signature in self.tables.signatures.items() if signature.subgraph == index]
            if index and not keys:
                raise UnsupportedError(f"subgraph {index} has no signature, so its tensors are not kept")
            network = Network(self._source, keys[0] if index else None, self._options)
            self._refuse_shared_state(network)
            self._networks[index] = network
        return self._networks[index]

    def _refuse_shared_state(self, network: Network) -> None:
        """Each network has its own variables, so one would not see what another assigns."""
        for other in self._networks.values():
            if (network.state or other.state) and (shared := network.resource_variables() & other.resource_variables()):
                names = sorted(name.decode(errors="replace") for _, name in shared)
                raise UnsupportedError(f"signatures that share variables, here {names}, are not supported")


def _unless_damaged(read: Callable[[], T]) -> T:
    try:
        return read()
    except DAMAGE as error:
        raise ModelError(f"the TFLite file is cut short or damaged: {error}") from None


def _opened(path: str | os.PathLike[str] | None, content: bytes | None, options: Mapping[str, Any]) -> _File:
    if (not path) == (not content):
        raise ValueError("give either model_path or model_content")
    source = _read(path) if path else bytes(content or b"")
    if not source.startswith(COMPILED_SIGNATURE):
        return _File(source, options)
    model = load(path or source, **options)
    assert model._source is not None
    if model._source.format() != "TFLite":
        raise ModelError("this compiled file was not made from a TFLite model")
    held = model._source.read()[1]
    if chosen := sorted(held.keys() & {"shapes", "signature", "outputs"}):
        raise ModelError(f"this compiled file was saved with {' and '.join(chosen)}, which the interpreter cannot keep")
    return _File(bytes(held["bytes"]), options, model)


def _read(path: str | os.PathLike[str]) -> bytes:
    """Of a compiled file only the signature, since `load` maps that."""
    try:
        with open(path, "rb") as file:
            head = file.read(len(COMPILED_SIGNATURE))
            return head if head == COMPILED_SIGNATURE else head + file.read()
    except OSError as error:
        raise ValueError(f"Could not open {os.fsdecode(path)!r}: {error.strerror}") from None
