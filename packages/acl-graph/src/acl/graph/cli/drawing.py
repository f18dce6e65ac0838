"""Draws a model's plan in Graphviz's DOT: a box for each step, and an arrow for each tensor between steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from acl.core import Node, Program, Step, Value
from acl.core.errors import printable

from .. import inspection
from ..model import Model
from .terminal import format_shape, shorten


def draw(model: Model) -> str:
    boxes: dict[Node, str] = {}
    lines = ["digraph plan {", '  node [shape=box, fontname="sans-serif"];', '  edge [fontname="sans-serif"];']
    for number, part in enumerate(inspection.parts(model)):
        steps = part.executable.steps
        for index, step in enumerate(steps):
            label = _label(shorten(step.name), step.op, f"{step.target}:{step.kernel}")
            lines.append(f"  step{number}_{index} [label={label}];")
        owners = _owners(part.program, steps)
        for index, node in enumerate(part.program.nodes):
            boxes[node] = f"step{number}_{owners[node]}" if node in owners else f"view{number}_{index}"
            if node not in owners:  # it costs no step, as a reshape does not
                lines.append(f"  {boxes[node]} [label={_label(shorten(node.name), node.op.kind_name)}, style=dashed];")
    for stage, program in enumerate(inspection.programs(model)):
        sources: dict[Value, str] = {value: boxes[node] for value, node in program.writers().items()}
        arrows = [(value, boxes[node]) for node in program.nodes for value in node.operands]
        for index, value in enumerate(program.inputs):
            sources[value] = f"input{stage}_{index}"
            lines.append(f"  {sources[value]} [label={_label(shorten(value.name))}, shape=ellipse];")
        for index, value in enumerate(program.outputs):
            arrows.append((value, f"output{stage}_{index}"))
            lines.append(f"  {arrows[-1][1]} [label={_label(shorten(value.name))}, shape=ellipse];")
        for value, reader in dict.fromkeys(arrows):
            if sources.get(value, reader) != reader:
                label = _label(f"{format_shape(value.shape)} {value.data_type.name}")
                lines.append(f"  {sources[value]} -> {reader} [label={label}];")
    return "\n".join([*lines, "}", ""])


def _owners(program: Program, steps: Sequence[Step]) -> dict[Node, int]:
    """The step that computes each node. A step bears its last node's name, and lists the kinds of all of them."""
    unclaimed = [Counter(step.op.split("+")) for step in steps]
    endings: dict[tuple[str, str], list[int]] = {}
    for index, step in enumerate(steps):
        endings.setdefault((step.name, step.op.rpartition("+")[2]), []).append(index)
    readers = program.readers()
    owners: dict[Node, int] = {}
    for node in reversed(program.nodes):
        kind = node.op.kind_name
        later = [owners[reader] for value in node.outputs for reader in readers.get(value, ()) if reader in owners]
        for index in [*later, *reversed(endings.get((node.name, kind), []))]:
            if unclaimed[index][kind]:
                unclaimed[index][kind] -= 1
                owners[node] = index
                break
    return owners


def _label(*lines: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'
