"""Decides whether this process can use a compiled file's plans."""

from __future__ import annotations

import importlib
import marshal
from collections.abc import Mapping
from typing import Any

from acl.core import __version__

from . import builds
from .container import Container
from .records import MALFORMED, Records

_CPU_NAMES = ("neon", "cpu")


class StoredPlans:
    """The plans of a file that was written by this build, on such a processor, with the options that are wanted.

    `root` has what `saving` puts there. `given` has what the plans' objects ask for by name.
    """

    def __init__(self, container: Container, header: Mapping[str, Any], changes: Mapping[str, Any], cpu: Any) -> None:
        self.options: dict[str, Any] = {**header["options"], **changes}
        self.planning_build: builds.Identity = header["planning build"]
        budget = cpu.budget_for(self.options["threads"])
        # Work that was cut well for many threads is shared well by fewer, but not the other way round.
        self.suit_threads: bool = budget.threads <= header["threads"]
        self.given: dict[str, Any] = {"budget": budget, "workspaces": []}
        self.records = Records(container, header["chunks"], self.given)
        self.root: dict[str, Any] = self.records.get(header["root"])

    @classmethod
    def of(cls, container: Container, changes: Mapping[str, Any]) -> StoredPlans | None:
        """`changes` are the options that the caller of `load` has set. They are not checked yet."""
        preamble = release_mark()
        if container.plans[: len(preamble)] != preamble or not _asks_for_cpu(changes):
            return None
        if not (cpu := cpu_storage()):
            return None
        try:
            header = marshal.loads(container.plans[len(preamble) :])
            is_this_build = builds.is_same(builds.kernel_folders(), header["kernel build"])
        except MALFORMED:  # the checksum has held, so another build wrote it
            return None
        if not is_this_build or header["processor"] != cpu.processor(changes.get("device")):
            return None
        others = {name: value for name, value in changes.items() if name not in ("target", "device", "threads")}
        are_as_saved = all(_is_same(value, header["options"][name]) for name, value in others.items())
        return cls(container, header, changes, cpu) if are_as_saved else None


def cpu_storage() -> Any:
    """The module that knows acl-neon's objects, or None where that is not installed."""
    try:
        return importlib.import_module("acl.neon.storage")
    except ImportError:
        return None


def release_mark() -> bytes:
    """What the plans start with. Whatever follows another release's mark is never parsed."""
    return f"acl {__version__}\n".encode()


def _asks_for_cpu(changes: Mapping[str, Any]) -> bool:
    """False too for what makes no sense, which planning then refuses in its usual words."""
    target, threads = changes.get("target", "auto"), changes.get("threads", 1)
    name = target[0] if type(target) in (list, tuple) and len(target) == 1 else target
    names = _CPU_NAMES if "device" in changes else (*_CPU_NAMES, "auto")
    return (
        isinstance(name, str)
        and name.lower() in names
        and isinstance(changes.get("device", ""), str)
        and type(threads) is int
        and 1 <= threads <= 1024
    )


def _is_same(value: object, saved: object) -> bool:
    return type(value) is type(saved) and value == saved
