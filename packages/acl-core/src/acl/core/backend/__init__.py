"""What a back end provides, and what back ends share."""

# Pickles of steps and options name this module.
from .protocol import CompileOptions as CompileOptions
from .protocol import Step as Step
