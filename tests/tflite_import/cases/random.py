"""Random operators, which cannot agree with LiteRT number by number. Each takes its table of options."""

import numpy as np

from ..flatbuffer import Op, Tensor, constant, fed

DRAWS = {
    "RANDOM_UNIFORM": lambda table: Op("RANDOM_UNIFORM", [constant([2, 5000])], [Tensor()], table),
    "RANDOM_STANDARD_NORMAL": lambda table: Op("RANDOM_STANDARD_NORMAL", [constant([2, 5000])], [Tensor()], table),
    "MULTINOMIAL": lambda table: Op(
        "MULTINOMIAL", [fed([[0, 1, -np.inf, 2], [3, 2, 2, 0]]), constant(5000)], [Tensor(np.int32)], table
    ),
}
