from collections.abc import Sequence
from typing import final

from acl.neon.kernels.link import Link
from acl.neon.machine import Budget
from acl.neon.runtime.kernel import Kernel

LONGEST_CHAIN: int
CACHE_SHARE: float

def measure_chain(footprints: Sequence[Sequence[int]], budget: Budget) -> tuple[int, int]: ...

@final
class Chain(Kernel):
    def __init__(self, links: Sequence[Link]) -> None: ...
