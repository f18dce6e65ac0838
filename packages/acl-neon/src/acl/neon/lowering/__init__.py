"""Turns a program into kernels: Python picks every algorithm and tile here, once."""

from typing import TYPE_CHECKING

from acl.core.lazy import export_lazily

if TYPE_CHECKING:
    from . import exact_winograd as exact_winograd
    from . import methods as methods
    from . import prefixes as prefixes
    from . import refusals as refusals
    from . import schedule as schedule
else:
    __getattr__, __dir__ = export_lazily(__name__)
