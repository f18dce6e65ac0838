"""ONNX Runtime's Python interface for inference, on acl."""

from __future__ import annotations

from typing import Any, NoReturn

from acl.core import __version__ as _acl_version

from . import capi
from .binding import IOBinding
from .descriptions import ModelMetadata, NodeArg
from .errors import lacking
from .options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from .providers import get_all_providers, get_available_providers, get_device
from .session import InferenceSession
from .values import OrtValue

__version__ = "1.23.0"  # of the interface, since programs compare it


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"acl {_acl_version}, with the interface of ONNX Runtime {__version__}"


def set_seed(seed: int) -> NoReturn:
    raise lacking("set_seed; a random operator takes its seed from its attribute in the model")


def _ignored(*arguments: Any, **keywords: Any) -> None:
    """acl has no log, no telemetry and no libraries to load beforehand."""


set_default_logger_severity = set_default_logger_verbosity = _ignored
disable_telemetry_events = enable_telemetry_events = preload_dlls = _ignored

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]
