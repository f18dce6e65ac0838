from acl.core.types import Array
from acl.neon.runtime.image import Image
from acl.neon.ukernels.table import Function

SLACK: int
Bounds = tuple[float, float]
Activation = tuple[Function, float, float]

class Epilogue:
    def __init__(
        self,
        bias: Array,
        scales: Array,
        bounds: Bounds,
        activation: Activation | None = None,
        residual: Image | None = None,
    ) -> None: ...
