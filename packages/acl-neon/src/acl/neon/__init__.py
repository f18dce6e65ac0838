"""The layer functions and their one-call forms, on the CPU."""

from typing import TYPE_CHECKING

from acl.core.exports import export_functions

if TYPE_CHECKING:
    from acl.core.functions import *  # noqa: F403

    from .reshape import WeightsReshapeKernel as WeightsReshapeKernel
    from .reshape import im2col as im2col
    from .reshape import reshape_weights as reshape_weights
else:
    __getattr__, __dir__ = export_functions(
        __name__, ".backend:NeonBackend", {".reshape": ["WeightsReshapeKernel", "im2col", "reshape_weights"]}
    )
