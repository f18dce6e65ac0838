"""Makes a `Model` of a compiled file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from acl.core import ArgumentError

from .compiled import builds
from .compiled.container import Container
from .compiled.stored import StoredPlans
from .model import Model, Source

if TYPE_CHECKING:
    from .graph import Graph


def open_compiled(container: Container, changes: Mapping[str, Any], choices: Mapping[str, Any]) -> Model:
    """`changes` are the options that the caller has set, and `choices` the shapes, signature and outputs."""
    if not choices and (plans := StoredPlans.of(container, changes)):
        return CompiledModel(plans, _StoredSource(container))
    from .compiled.description import read_description
    from .options import Options
    from .sources import model_of

    kind, content, saved = read_description(container)
    if kind == "stream" and choices:
        raise ArgumentError(f"a model that was built as a Stream takes no {' or '.join(choices)}")
    return model_of(kind, {**content, **choices}, Options(**{**saved, **changes}))


class _StoredSource(Source):
    """It is read and checked only if it is needed."""

    def __init__(self, container: Container) -> None:
        self._container, self.paths = container, ()

    def read(self) -> tuple[str, Any]:
        from .compiled.description import read_description

        return read_description(self._container)[:2]

    def import_graph(self) -> Graph:
        from .sources import graph_of

        return graph_of(*self.read())


class CompiledModel(Model):
    """Where its first plan is one call on one array, it runs that before the rest of a `Model` is even imported."""

    def __init__(self, plans: StoredPlans, source: _StoredSource) -> None:
        self.name = plans.root["name"]
        self._parts = plans, source
        self._shortcut = None
        if plans.suit_threads and plans.root["shortcut"] is not None:
            name, shape, dtype, routine = plans.root["shortcut"]()
            self._shortcut = name, shape, dtype, routine.run, routine
        else:
            self._complete()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self._complete()
        return object.__getattribute__(self, name)

    def _complete(self) -> None:
        if (parts := vars(self).get("_parts")) is None:
            return
        # Of two threads that get here at once, the first wins.
        whole = vars(self).setdefault("_whole", [_whole_model(*parts)])
        for model in list(whole):
            if "_planner" not in vars(self):
                self._shortcut = model._shortcut  # which is another if the file's planning is not trusted
            for name, value in vars(model).items():
                vars(self).setdefault(name, value)
        vars(self).pop("_parts", None)
        whole.clear()


def _whole_model(plans: StoredPlans, source: _StoredSource) -> Model:
    from .compiled.planner import StoredPlanner
    from .options import Options

    options = Options(**plans.options)
    if not builds.is_same(builds.planning_folders(), plans.planning_build):
        return Model(source.import_graph(), options, source)
    planner = StoredPlanner(plans, options, source.import_graph)
    model = Model(planner.graph, options, source, planner)
    if plans.suit_threads and plans.root["shortcut"] is not None:  # which may have run already
        stage = planner.prepare([plans.root["shortcut"]()[1]])
        assert stage is not None
        model._remember([stage.latest])
    return model
