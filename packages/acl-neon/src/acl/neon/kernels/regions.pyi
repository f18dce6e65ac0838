from typing import final

from acl.neon.kernels.walk import Walk
from acl.neon.lowering.location import View

@final
class PoolBins(Walk):
    def __init__(
        self,
        target: View,
        source: View,
        images: View,
        rows: View,
        columns: View,
        most_samples: tuple[int, int],
        averages: bool,
    ) -> None: ...
