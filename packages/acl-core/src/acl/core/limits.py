"""Sizes far above any real model's. Beyond them acl refuses at once, so a damaged file cannot exhaust the machine."""

MAX_RANK = 8
MAX_TENSOR_ELEMENTS = 2**31 - 1
MAX_WINDOW_EXTENT = 2**20  # of a kernel, a stride, a dilation or a padding
MAX_REGION_SAMPLES = 2**14  # along one side of a RoiAlign region
MAX_NODES = 200_000
MAX_FOLDED_BYTES = 4 * 2**30  # what constant folding may add to a model's own weights
MAX_ARENA_BYTES = 16 * 2**30
MAX_NESTING = 24  # of loops, branches and functions within each other
MAX_TRIPS = 2**20  # through the bodies of all loops and branches, in one run
MAX_SEQUENCE_LENGTH = 2**16
