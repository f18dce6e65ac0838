from typing import final

from acl.neon.lowering.location import View
from acl.neon.runtime.kernel import Kernel

@final
class LocateMaxima(Kernel):
    def __init__(self, source: View, target: View, window: int, column_major: bool) -> None: ...
