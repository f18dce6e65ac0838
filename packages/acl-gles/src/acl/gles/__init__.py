"""The layer functions and their one-call forms, on OpenGL ES compute shaders."""

from typing import TYPE_CHECKING

from acl.core.exports import export_functions

if TYPE_CHECKING:
    from acl.core.functions import *  # noqa: F403

    from .tensors import to_device as to_device
else:
    __getattr__, __dir__ = export_functions(__name__, ".backend:GlesBackend", {".tensors": ["to_device"]})
