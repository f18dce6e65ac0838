"""From a graph and the shapes of its inputs to compiled programs."""

from typing import TYPE_CHECKING

from acl.core.lazy import export_lazily

if TYPE_CHECKING:
    from . import free_axes as free_axes
    from . import inputs as inputs
    from . import plan as plan
    from . import planner as planner
    from . import replay as replay
else:
    __getattr__, __dir__ = export_lazily(__name__)
