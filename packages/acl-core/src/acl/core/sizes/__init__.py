"""Free sizes: integers that are not known until a run.

A program is planned once, at the sizes of some run. A `Size` then stands in for an int. Arithmetic on it gives a new
`Size`; a comparison is answered for that run, and records a guard; any other use fixes it at its value, by a guard
too. So code that knows nothing of sizes is right wherever the guards hold. The functions here avoid needless guards.
"""

from .formulas import Formulas, Guards, Numbers, Template, is_free
from .opcodes import Opcode
from .size import (
    Size,
    apply,
    estimate,
    exact_quotient,
    extent,
    index_range,
    larger,
    length,
    smaller,
    surely_equal,
    symbols,
)
from .trace import Trace

__all__ = [
    "Formulas",
    "Guards",
    "Numbers",
    "Opcode",
    "Size",
    "Template",
    "Trace",
    "apply",
    "estimate",
    "exact_quotient",
    "extent",
    "index_range",
    "is_free",
    "larger",
    "length",
    "smaller",
    "surely_equal",
    "symbols",
]
