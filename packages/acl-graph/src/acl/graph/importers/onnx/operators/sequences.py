"""Sequences and optional values. An optional value that is present is the tensor or the sequence itself."""

from __future__ import annotations

from typing import Any

from acl.core import DataType, ModelError, Value

from .... import sequences
from ....graph import Container
from ...emitter import Emitter
from .table import TypeProto, host_operator, operator

host_operator("SequenceConstruct", 11)(sequences.construct)
host_operator("SequenceLength", 11)(sequences.length)
host_operator("SequenceAt", 11)(sequences.element)
host_operator("SequenceInsert", 11)(sequences.insert)
host_operator("SequenceErase", 11)(sequences.erase)
host_operator("SplitToSequence", 11)(sequences.split)
host_operator("ConcatFromSequence", 11)(sequences.join)


@host_operator("SequenceEmpty", 11)
def sequence_empty(*, dtype: int = 1) -> list[Any]:
    return []


@host_operator("Optional", 15)
def optional(content: Any = None, *, type: TypeProto | None = None) -> Any:
    return content


@operator("OptionalHasElement", 15, takes_containers=True)
def optional_has_element(emit: Emitter, content: Value | None = None) -> Value:
    return emit.constant(content is not None and not _is_empty(content), DataType.BOOL)


@operator("OptionalGetElement", 15, takes_containers=True)
def optional_get_element(emit: Emitter, content: Value) -> Value:
    if _is_empty(content):
        raise ModelError("the optional value is empty")
    return content


def _is_empty(content: Value) -> bool:
    return isinstance(content, Container) and content.is_empty_optional
