"""The layer functions and their one-call forms, on OpenCL."""

from typing import TYPE_CHECKING

from acl.core.exports import export_functions

from .environment import allow_read_only_home as _allow_read_only_home

_allow_read_only_home()

if TYPE_CHECKING:
    from acl.core.functions import *  # noqa: F403

    from .interop import as_pyopencl as as_pyopencl
    from .interop import to_device as to_device
    from .interop import wrap as wrap
else:
    __getattr__, __dir__ = export_functions(
        __name__, ".backend:ClBackend", {".interop": ["as_pyopencl", "to_device", "wrap"]}
    )
