"""The operators that acl has no rule for, but which ONNX defines by a body of others."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from acl.core import ModelError, NotInstalledError, TensorInfo, UnsupportedError
from acl.core.errors import printable
from acl.core.sizes import is_free

from .schema import MESSAGES
from .structure import FileNode, kind_of

_FOR_TRAINING = ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
_RANDOM = ("Bernoulli",)  # it needs a rule, which can keep its seed
_DOMAINS = ("", "ai.onnx.preview")


@functools.cache
def defined_kinds() -> dict[str, tuple[str, str]]:
    """The domain and name of each."""
    return {
        kind_of(schema.domain, schema.name): (schema.domain, schema.name)
        for schema in _onnx().defs.get_all_schemas()
        if (schema.has_function or schema.has_context_dependent_function)
        and schema.domain in _DOMAINS
        and schema.name not in (*_FOR_TRAINING, *_RANDOM)
    }


class StandardFunction:
    """One node's use of such an operator. It keeps nothing of the file's parse tree."""

    def __init__(self, node: FileNode, schema: Any, version: int) -> None:
        onnx = _onnx()
        if unknown := node.attributes.keys() - schema.attributes.keys():
            raise UnsupportedError(f"the attribute '{printable(min(unknown))}' is not supported")
        self._schema, self._version = schema, version
        inputs = [name and f"input {index}" for index, name in enumerate(node.inputs)]
        outputs = [name and f"output {index}" for index, name in enumerate(node.outputs)]
        while not outputs[-1]:
            outputs.pop()
        self._node = onnx.helper.make_node(schema.name, inputs, outputs, domain=schema.domain)
        self.attributes = {
            name: MESSAGES["Attribute"].FromString(attribute.default_value.SerializeToString())
            for name, attribute in schema.attributes.items()
            if attribute.default_value.type
        }
        for name, attribute in node.attributes.items():
            self.attributes[name] = MESSAGES["Attribute"].FromString(attribute.SerializeToString())
            self._node.attribute.add().ParseFromString(attribute.SerializeToString())
            self._node.attribute[-1].name = name

    @classmethod
    def find(cls, node: FileNode, opset: int) -> StandardFunction | None:
        if node.kind not in defined_kinds():
            return None
        defs, (domain, name) = _onnx().defs, defined_kinds()[node.kind]
        if not defs.has(name, min(opset, defs.onnx_opset_version()), domain):
            return None
        schema = defs.get_schema(name, min(opset, defs.onnx_opset_version()), domain)
        versions = schema.context_dependent_function_opset_versions or schema.function_opset_versions
        return (
            cls(node, schema, max(each for each in versions if each <= max(opset, min(versions)))) if versions else None
        )

    def body(self, infos: Sequence[TensorInfo | None]) -> Any:
        """The FunctionProto for inputs like these."""
        onnx, schema = _onnx(), self._schema
        types = [onnx.TypeProto() if info is None else _type_proto(info) for info in infos]
        try:  # this also checks the node, which the code that writes a body takes on trust
            onnx.shape_inference.infer_node_outputs(schema, self._node, dict(zip(self._node.input, types)))
            if schema.has_context_dependent_function:
                serialized = self._node.SerializeToString(), [each.SerializeToString() for each in types]
                body = schema.get_context_dependent_function_with_opset_version(self._version, *serialized)
            else:
                body = schema.get_function_with_opset_version(self._version)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, RuntimeError, ValueError) as error:
            raise ModelError(f"ONNX does not allow it: {printable(str(error))}") from None
        function = MESSAGES["Function"].FromString(body)
        if not function.node:
            raise UnsupportedError("ONNX defines no body for these attributes and types")
        return function


def _type_proto(info: TensorInfo) -> Any:
    helper = _onnx().helper
    shape = [None if is_free(size) else int(size) for size in info.shape]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(info.dtype), shape)


def _onnx() -> ModuleType:
    try:
        import onnx  # slow to import, so only for an operator that is not in the table
    except ImportError:
        raise NotInstalledError("this model needs the definitions in the onnx package: pip install onnx") from None
    return onnx
