"""A small model for each operator, its options and each type that LiteRT runs it in."""

from . import control as control
from . import indices as indices
from . import recurrent as recurrent
from . import types as types
from .layers import sparse as sparse
from .making import CASES as CASES
from .making import RELU6 as RELU6
from .making import SAME as SAME
from .making import Maker as Maker
from .random import DRAWS as DRAWS
