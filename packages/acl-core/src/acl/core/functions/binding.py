"""Ties functions to a back end, and keeps what one-call forms have compiled."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate

import numpy as np

from ..backend.protocol import Backend, Executable
from ..reference import ReferenceBackend
from ..tensor import Tensor, conform
from ..types import Array
from .function import Function, P, describe, without_first
from .layer import Options

MAX_KEPT = 128
MAX_KEPT_BYTES = 256 * 2**20
_COMPARED_AT_ONCE = 2**15  # bytes; a block stays in the first-level cache, and other weights differ in the first


@dataclass(frozen=True, eq=False)
class _Compiled:
    executable: Executable
    sources: list[int]  # positions among the call's tensors
    parameters: list[tuple[int, Array]]  # positions, and what they held
    nbytes: int


class Caller:
    """Runs functions once each on one back end.

    A recent call's program is used again only if its weights equal the new ones byte for byte, so neither a change in
    place nor a new array at an old address can go unseen.
    """

    def __init__(self, backend_class: type[Backend]) -> None:
        self._backend_class = backend_class
        # Newest first. It is replaced, never changed, so threads need no lock; a race only costs a compilation.
        self._recent: tuple[tuple[int, object, _Compiled], ...] = ()

    def __call__(self, owner: type[Function], options: Options, *args: Any, **settings: Any) -> Array:
        """Run `owner` with the arguments of its `configure`, in which each operand is a `Tensor` of its own."""
        tensors: list[Tensor] = []
        kwargs = {**settings, **options}
        key = owner, _frozen(args, tensors), tuple(kwargs), _frozen(tuple(kwargs.values()), tensors)
        try:
            digest = hash(key)
        except TypeError:  # an argument of a wrong type, most likely, which describing it will name
            return _run(self._compile(owner, args, kwargs, tensors), tensors)
        for each_digest, each_key, compiled in self._recent:
            if each_digest == digest and each_key == key and _is_current(compiled, tensors):
                break
        else:
            compiled = self._compile(owner, args, kwargs, tensors)
        self._keep(digest, key, compiled)
        return _run(compiled, tensors)

    def _compile(self, owner: type[Function], args: Any, kwargs: dict[str, Any], tensors: list[Tensor]) -> _Compiled:
        description = inspect.getattr_static(owner, "configure").description
        layer, backend = describe(owner, self._backend_class, description, args, kwargs)
        executable = layer.compile(backend)
        position = {id(tensor): index for index, tensor in enumerate(tensors)}
        parameters = [(position[id(tensor)], layer.snapshots[name]) for name, tensor in layer.parameters.items()]
        nbytes = executable.arena_bytes + 2 * sum(array.nbytes for _, array in parameters)  # as given, and packed
        return _Compiled(executable, [position[id(source)] for source in layer.sources], parameters, nbytes)

    def _keep(self, digest: int, key: object, newest: _Compiled) -> None:
        if self._recent and self._recent[0][2] is newest:
            return
        kept, room = [(digest, key, newest)], MAX_KEPT_BYTES - newest.nbytes
        for entry in self._recent:
            if entry[2] is not newest and len(kept) < MAX_KEPT and (room := room - entry[2].nbytes) >= 0:
                kept.append(entry)
        self._recent = tuple(kept)


def one_call(form: Callable[Concatenate[Caller, P], Array]) -> Callable[P, Array]:
    """`form` on the reference back end. `bind` moves it to another."""
    return _on(form, _caller(ReferenceBackend), "acl.core.functions")


def bind(item: Any, backend_class: type[Backend], module: str) -> Any:
    """A layer function or one-call form as `module` offers it, on its back end. Anything else is returned as it is."""
    if isinstance(item, type) and issubclass(item, Function):
        return type(
            item.__name__, (item,), {"_backend_class": backend_class, "__module__": module, "__doc__": item.__doc__}
        )
    return _on(item.__wrapped__, _caller(backend_class), module) if hasattr(item, "__wrapped__") else item


@functools.cache
def _caller(backend_class: type[Backend]) -> Caller:
    return Caller(backend_class)


def _on(form: Callable[Concatenate[Caller, P], Array], caller: Caller, module: str) -> Callable[P, Array]:
    @functools.wraps(form)
    def bound(*args: P.args, **kwargs: P.kwargs) -> Array:
        return form(caller, *args, **kwargs)

    bound.__module__ = module
    vars(bound)["__signature__"] = without_first(form)
    return bound


def _frozen(value: Any, tensors: list[Tensor]) -> Any:
    """What stands for `value` in a key. Tensors give their infos, and are added to `tensors`."""
    if isinstance(value, Tensor):
        tensors.append(value)
        return value.has_info and value.info
    if isinstance(value, list | tuple):
        return tuple([_frozen(item, tensors) for item in value])
    return type(value), value  # 2.0 equals 2, but is no stride


def _data(tensor: Tensor) -> Array:
    return conform(tensor.numpy(), tensor.info, "an operand")


def _is_current(compiled: _Compiled, tensors: list[Tensor]) -> bool:
    for position, snapshot in compiled.parameters:
        old, new = (array.reshape(-1).view(np.uint8).data for array in (snapshot, _data(tensors[position])))
        for start in range(0, len(old), _COMPARED_AT_ONCE):
            if old[start : start + _COMPARED_AT_ONCE].tobytes() != new[start : start + _COMPARED_AT_ONCE].tobytes():
                return False
    return True


def _run(compiled: _Compiled, tensors: list[Tensor]) -> Array:
    return compiled.executable.run([_data(tensors[position]) for position in compiled.sources])[0]
