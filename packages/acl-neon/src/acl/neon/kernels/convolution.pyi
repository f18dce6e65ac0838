from typing import final

from typing_extensions import disjoint_base

from acl.core.types import Array
from acl.neon.kernels.epilogue import Epilogue
from acl.neon.kernels.link import Link
from acl.neon.runtime.image import Operands
from acl.neon.runtime.kernel import Recorded
from acl.neon.ukernels.table import Element, GemmKernel

@final
class Filters(Recorded):
    kernel: GemmKernel
    def __init__(
        self,
        kernel: GemmKernel,
        buffer: int,
        panels: Array,
        segments: int,
        run: int,
        lanes: int,
        offset: int = 0,
        shift: int = -1,
        joined: bool = False,
        held: tuple[Element, int] | None = None,
    ) -> None: ...

@disjoint_base
class GemmLink(Link):
    def __init__(self, operands: Operands, filters: Filters, epilogue: Epilogue) -> None: ...

@final
class Pointwise(GemmLink): ...

@final
class Indirect(GemmLink): ...

@final
class Direct(GemmLink): ...

@final
class NibbleDense(Link):
    def __init__(
        self,
        operands: Operands,
        kernel: GemmKernel,
        weights: int,
        blocks: int,
        words: int,
        epilogue: Epilogue,
    ) -> None: ...
