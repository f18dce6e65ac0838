from typing import final

from acl.neon.kernels.link import Link
from acl.neon.lowering.epilogue import Scaling
from acl.neon.runtime.image import Operands
from acl.neon.ukernels.table import Reduction

@final
class Pool(Link):
    def __init__(self, operands: Operands, kind: Reduction, scaling: Scaling, counts_padding: bool = False) -> None: ...
