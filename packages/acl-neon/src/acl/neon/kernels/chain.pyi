from collections.abc import Sequence

from acl.neon.runtime.image import Image
from acl.neon.runtime.kernel import Kernel

LONGEST_CHAIN: int
Window = Sequence[tuple[int, int, int, int]]

class Stage:
    source: Image
    target: Image
    parts: int
    def split(self, parts: int) -> None: ...

class Chain(Kernel):
    def __init__(self, stages: Sequence[Stage], bands: int, granule: int = 1) -> None: ...
