from typing import final

from acl.core.types import Array
from acl.neon.lowering.location import View
from acl.neon.runtime.kernel import Kernel

@final
class SampleFrame(Kernel):
    def __init__(
        self,
        target: View,
        source: View,
        rows: tuple[int, int, Array, Array],
        columns: tuple[int, int, Array, Array],
        seconds: tuple[int, int, Array, Array],
        is_nv12: bool,
        channels: Array,
        fill: float,
        has_avx2: bool,
    ) -> None: ...
