"""From a camera's frame to a network's input, and from a detector's outputs to boxes in that frame."""

from .boxes import non_max_suppression
from .preprocessing import Preprocessing

__all__ = ["Preprocessing", "non_max_suppression"]
