"""ONNX Runtime's exceptions. Each is an `AclError` too. Some exist only so that programs can name them."""

from acl.core import AclError


class Fail(AclError):
    """A run failed."""


class InvalidArgument(AclError):
    """An input, an output's name or an option is wrong."""


class NoSuchFile(AclError):
    """The model's file is missing."""


class InvalidProtobuf(AclError):
    """The file is no ONNX model, or is damaged."""


class InvalidGraph(AclError):
    """The model's shapes or types contradict each other."""


class NotImplemented(AclError):
    """acl lacks an operator or an option."""


class EPFail(AclError):
    """A device or its back end failed."""


class RuntimeException(AclError):
    """There is not enough memory, or a size exceeds one of acl's limits."""


class NoModel(AclError): ...


class EngineError(AclError): ...


class ModelLoaded(AclError): ...


class ModelLoadCanceled(AclError): ...


class ModelRequiresCompilation(AclError): ...


class NotFound(AclError): ...


__all__ = [
    "EPFail",
    "EngineError",
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoadCanceled",
    "ModelLoaded",
    "ModelRequiresCompilation",
    "NoModel",
    "NoSuchFile",
    "NotFound",
    "NotImplemented",
    "RuntimeException",
]
