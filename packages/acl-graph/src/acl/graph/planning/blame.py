"""Names the operation in whatever goes wrong while it is lowered."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from acl.core import AclError, LimitError, ModelError
from acl.core.errors import printable

from ..graph import Operation


@contextlib.contextmanager
def blaming(operation: Operation) -> Iterator[None]:
    try:
        yield
    except AclError as error:
        raise (error if error.node == operation.name else error.in_node(operation.name, operation.kind)) from None
    except MemoryError:
        raise LimitError(f"{_title(operation)} needs more memory than there is") from None
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:  # attributes come from untrusted files
        raise ModelError(f"{_title(operation)} is malformed: {printable(str(error))}") from error


def _title(operation: Operation) -> str:
    return f"node '{printable(operation.name)}' ({printable(operation.kind)})"
