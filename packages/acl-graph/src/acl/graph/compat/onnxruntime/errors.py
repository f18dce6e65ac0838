"""Turns acl's errors into those that a program written for ONNX Runtime catches."""

from __future__ import annotations

from acl.core import (
    AclError,
    ArgumentError,
    DeviceError,
    LimitError,
    MissingFileError,
    ModelError,
    NotInstalledError,
    ShapeError,
    UnsupportedError,
)

from .capi import onnxruntime_pybind11_state as state

_IN_RUNS: dict[type[AclError], type[AclError]] = {
    UnsupportedError: state.NotImplemented,
    DeviceError: state.EPFail,
    NotInstalledError: state.EPFail,
    LimitError: state.RuntimeException,
    ShapeError: state.Fail,  # before its base, since the first match counts
    ArgumentError: state.InvalidArgument,
}
_IN_LOADING = _IN_RUNS | {
    MissingFileError: state.NoSuchFile,
    ModelError: state.InvalidProtobuf,
    ShapeError: state.InvalidGraph,
}


def translated(error: AclError, *, loading: bool = False) -> AclError:
    kinds = _IN_LOADING if loading else _IN_RUNS
    return next((theirs for ours, theirs in kinds.items() if isinstance(error, ours)), state.Fail)(str(error))


def lacking(what: str) -> AclError:
    return state.NotImplemented(f"acl's onnxruntime module does not support {what}")
