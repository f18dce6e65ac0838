"""The base of the layer functions. `validate` and `configure` share one description, so they cannot disagree."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Concatenate, Generic, ParamSpec, Self, TypeVar

from ..backend.protocol import Backend, Executable, Step
from ..errors import AclError, ArgumentError, StateError, Status
from ..reference import ReferenceBackend
from ..tensor import Tensor
from .layer import Layer, Options

P = ParamSpec("P")
R = TypeVar("R")
Description = Callable[Concatenate[Layer, P], None]


class Function:
    """A layer that is configured once and then run again and again, as its sources change.

    `device` is the one that `configure` uses unless it is given another.
    """

    _backend_class: ClassVar[type[Backend]] = ReferenceBackend
    _variant: ClassVar[Any] = None

    def __init__(self, *, device: Any = None) -> None:
        self._device = device
        self._run: Callable[[], object] = _not_configured
        self._executable: Executable | None = None
        self._waiting: tuple[Layer, Backend] | None = None

    def run(self) -> None:
        """Read the sources as they are now, and overwrite `dst`."""
        self._run()

    def prepare(self) -> None:
        """Read and pack weights that had no data yet at `configure`. The first `run` does so otherwise."""
        if self._waiting is not None:
            layer, backend = self._waiting
            for name in _lacking_data(layer):
                raise StateError(f"{type(self).__name__}: the tensor given as {name} has no data yet")
            self._start(layer, backend)
        elif self._executable is None:
            _not_configured()

    @property
    def steps(self) -> Sequence[Step]:
        """What a run does. Each step names its kernel."""
        self.prepare()
        assert self._executable is not None
        return self._executable.steps

    def close(self) -> None:
        """Release the packed weights and device memory now. The function can be configured again."""
        executable, self._executable, self._waiting, self._run = self._executable, None, None, _not_configured
        if executable is not None:
            executable.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _configure(self, layer: Layer, backend: Backend) -> None:
        operands = *layer.sources, *layer.parameters.values(), *layer.destinations
        if not all(isinstance(each, Tensor) for each in operands):
            raise ArgumentError(f"{type(self).__name__}.configure takes Tensors, not infos; Tensor() is an empty dst")
        if _lacking_data(layer):
            _destinations(layer)
            self.close()
            self._waiting, self._run = (layer, backend), self._prepare_and_run
        else:
            self._start(layer, backend)

    def _prepare_and_run(self) -> None:
        self.prepare()
        self._run()

    def _start(self, layer: Layer, backend: Backend) -> None:
        executable = layer.compile(backend)
        run = executable.bind([each for each in layer.sources if isinstance(each, Tensor)], _destinations(layer))
        self.close()
        self._executable, self._run = executable, run


def describe(
    owner: type[Function],
    backend_class: type[Backend],
    description: Description[...],
    args: Any,
    kwargs: dict[str, Any],
) -> tuple[Layer, Backend]:
    """The layer for these arguments and a back end that runs it, or an `AclError` with the reason."""
    options: Any = {name: kwargs[name] for name in Options.__annotations__ if name in kwargs}
    for name in kwargs.keys() - options.keys():
        if name not in list(inspect.signature(description).parameters)[1:-1]:
            raise TypeError(f"{owner.__name__} got an unexpected keyword argument {name!r}")
    layer = Layer(owner._variant, options, backend_class.lowerings)
    try:
        description(layer, *args, **kwargs)
        layer.compile_options()
    except AclError as error:
        raise type(error)(f"{owner.__name__}({', '.join(layer.given)}): {error}") from None
    backend = _open(backend_class, layer)
    for node in sorted(layer.nodes, key=lambda node: type(node.op) in layer.native):  # a lacking operator says the most
        backend.validate(node).raise_if_error()
    return layer, backend


class Method(Generic[P, R]):
    """A method with the arguments of a description, less its first."""

    def __init__(self, description: Description[P]) -> None:
        self.description = description
        self._name = ""

    def __set_name__(self, owner: type[Function], name: str) -> None:
        self._name = name

    def __get__(self, function: Function | None, owner: type[Function]) -> Callable[P, R]:
        def method(*args: P.args, **kwargs: P.kwargs) -> R:
            if function is not None and kwargs.get("device") is None:
                kwargs["device"] = function._device
            return self.answer(function, lambda: describe(owner, owner._backend_class, self.description, args, kwargs))

        method.__name__, method.__qualname__ = self._name, f"{owner.__name__}.{self._name}"
        method.__doc__ = type(self).__doc__
        vars(method)["__signature__"] = without_first(self.description).replace(
            return_annotation=inspect.Signature.empty
        )
        return method

    def answer(self, function: Function | None, described: Callable[[], tuple[Layer, Backend]]) -> R:
        raise NotImplementedError


class Validate(Method[P, Status]):
    """Whether `configure` would accept tensors with these infos, and if not, why. `dst` may be None."""

    def answer(self, function: Function | None, described: Callable[[], tuple[Layer, Backend]]) -> Status:
        return Status.of(described)


class Configure(Method[P, None]):
    """Check the arguments, give an empty `dst` its info, and read and pack the weights."""

    def answer(self, function: Function | None, described: Callable[[], tuple[Layer, Backend]]) -> None:
        if function is None:
            raise StateError("configure needs an instance of the function, not its class")
        function._configure(*described())


def without_first(function: Callable[..., Any]) -> inspect.Signature:
    signature = inspect.signature(function)
    return signature.replace(parameters=list(signature.parameters.values())[1:])


def _open(backend_class: type[Backend], layer: Layer) -> Backend:
    """The back end on the device that was asked for, or else on the one where the tensors already live."""
    if layer.options.get("device") is None:
        for operand in (*layer.sources, *layer.destinations):
            device = getattr(operand.storage, "device", None) if isinstance(operand, Tensor) else None
            if device is not None:
                with contextlib.suppress(ArgumentError):  # another back end's device; its tensors are copied
                    return backend_class(device)
    return backend_class(layer.options.get("device"))


def _not_configured() -> None:
    raise StateError("this function is not configured: call configure() before run()")


def _lacking_data(layer: Layer) -> list[str]:
    return [name for name, tensor in layer.parameters.items() if isinstance(tensor, Tensor) and not tensor.has_data]


def _destinations(layer: Layer) -> list[Tensor]:
    tensors = [each for each in layer.destinations if isinstance(each, Tensor)]
    for tensor, result in zip(tensors, layer.results, strict=True):
        if not tensor.has_info:
            tensor.init(layer.result_info(result))
    return tensors
