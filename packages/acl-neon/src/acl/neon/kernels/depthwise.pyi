from typing import final

from typing_extensions import disjoint_base

from acl.neon.kernels.epilogue import Epilogue
from acl.neon.kernels.link import Link
from acl.neon.runtime.image import Operands

def can_slide(kernel: int, stride: int, dilation: int) -> bool: ...

@disjoint_base
class DepthwiseLink(Link):
    def __init__(
        self, operands: Operands, weights: int, weight_stride: int, weight_count: int, epilogue: Epilogue, fold: int = 1
    ) -> None: ...

@final
class GeneralDepthwise(DepthwiseLink): ...

@final
class SlidingWindow(DepthwiseLink): ...

@final
class SquareWindow(DepthwiseLink): ...

@final
class CentredWindow(DepthwiseLink):
    def __init__(
        self,
        operands: Operands,
        weights: int,
        weight_stride: int,
        weight_count: int,
        epilogue: Epilogue,
        offset: int | None,
    ) -> None: ...
