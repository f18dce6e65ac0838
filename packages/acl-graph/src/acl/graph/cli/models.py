"""The options that choose a model and its back end, shared by the commands."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import click

from acl.core import MissingFileError, UnsupportedError

from ..graph import is_tensor
from ..loading import load
from ..model import Model

Command = TypeVar("Command", bound=Callable[..., Any])


class Opened(NamedTuple):
    model: Model
    untrained: bool

    @property
    def title(self) -> str:
        return f"{self.model.name} (untrained, seeded weights)" if self.untrained else self.model.name


def open_model(name: str, **options: Any) -> Opened:
    opened = open_any_model(name, **options)
    require_tensors(opened.model)
    return opened


def open_any_model(name: str, **options: Any) -> Opened:
    """A file, or else a network of the zoo."""
    if os.path.isfile(name) or options.get("signature") is not None:
        return Opened(load(name, **options), untrained=False)
    options.pop("signature", None)
    from .. import zoo

    if name in zoo.names():
        return Opened(zoo.untrained(name, batch=None, size=None).finalize(**options), untrained=True)
    try:
        return Opened(load(name, **options), untrained=False)
    except MissingFileError as error:
        if name.isidentifier():
            raise MissingFileError(f"{error}, and the zoo has only {', '.join(zoo.names())}") from None
        raise


def require_tensors(model: Model) -> None:
    if not all(map(is_tensor, (*model.inputs, *model.outputs))):
        raise UnsupportedError("this command cannot feed or store sequences and optional values; use acl.graph.load")


def stack(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def split_list(context: click.Context, parameter: click.Parameter, text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def compile_options(threads: int | None = None) -> Callable[[Command], Command]:
    """The options of `load` that hold for any target, under `load`'s own names."""
    return stack(
        click.option(
            "--threads",
            type=click.IntRange(1, 1024),
            default=threads,
            show_default=bool(threads) or "all cores",
            metavar="N",
            help="CPU threads.",
        ),
        click.option(
            "--precision",
            type=click.Choice(["f32", "f16"], case_sensitive=False),
            default="f32",
            help="How a float model's tensors are stored.",
        ),
        click.option("--winograd/--no-winograd", default=True, help="Allow Winograd convolution."),
        click.option("--fuse/--no-fuse", default=True, help="Merge layers into one step where that is faster."),
        click.option("--fast-math", is_flag=True, help="Multiply in F16 or BF16 where that is faster."),
    )


signature_option = click.option("--signature", metavar="NAME", help="Which of a TFLite file's signatures to run.")


def load_options(target: str = "auto", threads: int | None = None) -> Callable[[Command], Command]:
    """All the options of `load`."""
    return stack(
        click.option(
            "-t",
            "--target",
            default=target,
            callback=split_list,
            metavar="NAME[,NAME]",
            help="auto, neon (or cpu), cl, gles, reference, or several in order of preference.",
        ),
        click.option("--device", metavar="NAME", help="The target's device: its number or part of its name."),
        compile_options(threads),
    )
