from acl.core.types import Array, Shape

class Memory:
    nbytes: int
    def __init__(self, nbytes: int) -> None: ...
    def place(self, block: Array, offset: int = 0) -> None: ...

class Image:
    batch: int
    height: int
    width: int
    channels: int
    itemsize: int
    def __init__(self, memory: Memory | None, offset: int, shape: Shape, strides: Shape, itemsize: int) -> None: ...
