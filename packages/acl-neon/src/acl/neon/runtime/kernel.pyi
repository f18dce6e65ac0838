class Kernel:
    tiles: int
    scratch_bytes: int
    shared: bool
