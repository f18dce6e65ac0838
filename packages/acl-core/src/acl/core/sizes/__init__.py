"""Free sizes: integers that are not known until a run.

A program is planned once, at the sizes of some run. A `Size` then stands in for an int. Arithmetic on it gives a new
`Size`; a comparison is answered for that run, and records a guard; any other use fixes it at its value, by a guard
too. So code that knows nothing of sizes is right wherever the guards hold. The functions here avoid needless guards.
"""

from .formulas import Formulas as Formulas
from .formulas import Guards as Guards
from .formulas import Numbers as Numbers
from .formulas import Template as Template
from .formulas import as_fixed as as_fixed
from .formulas import as_planned as as_planned
from .formulas import is_free as is_free
from .opcodes import Opcode as Opcode
from .size import Size as Size
from .size import apply as apply
from .size import estimate as estimate
from .size import exact_quotient as exact_quotient
from .size import extent as extent
from .size import index_range as index_range
from .size import larger as larger
from .size import length as length
from .size import smaller as smaller
from .size import surely_equal as surely_equal
from .size import symbols as symbols
from .trace import Trace as Trace
