"""The options of `load` and `Stream.finalize`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from acl.core import ArgumentError, CompileOptions

from .registry import canonical


@dataclass(frozen=True, kw_only=True)
class Options:
    """The field names are part of the pickle format."""

    target: str | Sequence[str] = "auto"
    threads: int | None = None
    precision: str = "f32"
    winograd: bool = True
    fuse: bool = True
    device: Any = None
    fast_math: bool = False

    def __post_init__(self) -> None:
        listed = self.target if isinstance(self.target, list | tuple) else [self.target]
        targets = tuple(dict.fromkeys(map(canonical, listed)))
        if not targets or ("auto" in targets and len(targets) > 1):
            raise ArgumentError(f"a list of targets needs at least one name, and cannot hold 'auto': {self.target!r}")
        if self.precision not in ("f32", "f16"):
            raise ArgumentError(f"precision must be 'f32' or 'f16', not {self.precision!r}")
        for name in ("winograd", "fuse", "fast_math"):
            if not isinstance(getattr(self, name), bool):
                raise ArgumentError(f"{name} must be True or False, not {getattr(self, name)!r}")
        self.for_compiling()
        object.__setattr__(self, "target", targets)
        object.__setattr__(self, "device", self._devices_by_target(targets[0]))

    def for_compiling(self) -> CompileOptions:
        """With a new, empty cache of weights."""
        return CompileOptions(
            threads=self.threads, winograd=self.winograd, fuse=self.fuse, fast_math=self.fast_math, keep_wide=self.fuse
        )

    def _devices_by_target(self, first_target: str) -> dict[str, Any]:
        if isinstance(self.device, Mapping):
            return {canonical(target): device for target, device in self.device.items()}
        if self.device is not None and first_target == "auto":
            raise ArgumentError(f"device {self.device!r} needs a target, as in target='cl', or a dict by target")
        return {} if self.device is None else {first_target: self.device}
