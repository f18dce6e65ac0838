"""Spells a convoy: one kernel whose groups compute several launches, one launch after the other."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
import pyopencl as cl

from acl.core.gpu import Launch
from acl.core.sizes import is_free

from . import source

KERNEL = "convoy"
_MOST_WARMED_BYTES = 2**24  # more would push itself out of the cache

_MACRO = re.compile(r"^#define (?!HELPER )(\w+)", re.MULTILINE)
_DECLARED = re.compile(r"^(?:HELPER \w+|typedef .*) (\w+)[(;]", re.MULTILINE)


class _Call(NamedTuple):
    """What sets a launch apart from others of its kernel, as expressions. The compiler folds what they agree on."""

    first: str  # of the convoy's groups
    end: str
    across: str
    down: str
    warmed_bytes: str
    arguments: tuple[str, ...]  # its buffers, and then its words


def variant(launches: Sequence[Launch]) -> tuple[object, ...]:
    """Equal for convoys that can share one compiled kernel, as a network's blocks do."""
    return *map(_kind, launches), *_calls(launches)


def source_of(launches: Sequence[Launch]) -> str:
    """Its arguments are the count of `convoy.cl`, the buffers and, where a launch is free, `sizes` and `grids`.

    A launch's grid is the group at which the next starts, its own groups along two axes, and its first free word.
    """
    calls, kinds = _calls(launches), dict[object, list[int]]()
    for position, launch in enumerate(launches):
        kinds.setdefault(_kind(launch), []).append(position)
    size, functions, cases, fields = max(launch.group_size for launch in launches), "", "", ""
    for kind, positions in enumerate(kinds.values()):
        launch = launches[positions[0]]
        functions += _function(kind, launch)
        cases += _case(kind, launch, {position: calls[position] for position in positions}, size)
        fields += f" Locals_{kind} of_{kind};"
    parameters = ["global int *done", *(f"global uchar *buffer{index}" for index in range(buffer_count(launches)))]
    parameters += ["global const int *restrict sizes", "const Grids grids"] * any(each.is_free for each in launches)
    return f"""{source.text_of("convoy")}
{functions}
typedef struct {{ int4 of[{len(launches)}]; }} Grids;

kernel __attribute__((reqd_work_group_size({size}, 1, 1))) void {KERNEL}({", ".join(parameters)}) {{
    local union {{{fields} }} locals;
    const int skipped = get_global_offset(0) / {size}, group = skipped + get_group_id(0);
    const int position = {_search(calls, range(len(calls)))};
    int first, end;
    switch (position) {{
{cases}    }}
    arrive(done, first - skipped, end - skipped);
}}
"""


def buffer_count(launches: Sequence[Launch]) -> int:
    return 1 + max(index for launch in launches if launch.seat for index in launch.seat.buffers)


def _kind(launch: Launch) -> tuple[object, bool]:
    return launch.variant, _is_flat(launch)


def _is_flat(launch: Launch) -> bool:
    return launch.groups[1:] == (1, 1) and not is_free((launch.free_groups or ())[1:])


def _calls(launches: Sequence[Launch]) -> list[_Call]:
    calls, first, has_grids = [], "0", any(launch.is_free for launch in launches)
    ends = itertools.accumulate(math.prod(launch.groups) for launch in launches)
    for position, (launch, planned_end) in enumerate(zip(launches, ends)):
        assert launch.seat is not None
        grid, free = f"grids.of[{position}]", len(launch.free_arguments)
        end, across, down = (f"{grid}.{lane}" for lane in "xyz") if has_grids else (planned_end, *launch.groups[:2])
        words = list(map(source.literal, np.frombuffer(b"".join(source.argument_vectors(launch)), np.int32).tolist()))
        words[:free] = [f"{grid}.w"] * free
        arguments = *(f"buffer{index}" for index in launch.seat.buffers), *words
        calls.append(_Call(first, str(end), str(across), str(down), str(_warmed_bytes(launch)), arguments))
        first = str(end)
    return calls


def _warmed_bytes(launch: Launch) -> int:
    """A layer's constant weights can be fetched while its groups wait."""
    buffer = launch.slots["params"].buffer if "params" in launch.slots else None
    return 0 if buffer is None else min(cast(cl.Buffer, buffer).size, _MOST_WARMED_BYTES)


def _function(kind: int, launch: Launch) -> str:
    """The kernel as a function. OpenCL C has one scope, so its names get a suffix, and its macros end with it."""

    def head(parameters: Sequence[str], arrays: Sequence[source.LocalArray]) -> str:
        fields = "".join(f"{element} {name}{size}; " for element, name, size in arrays) or "int none;"
        pointers = "".join(f" local {element} *{name} = locals->{name};" for element, name, _ in arrays)
        signature = f"HELPER void compute({', '.join(parameters)}, local Locals *locals)"
        return f"typedef struct {{ {fields} }} Locals;\n{signature} {{{pointers}"

    text = "#define IN_CONVOY\n" + source.spelled(launch, head, ["const int3 own_group"])
    text = re.sub(rf"\b({'|'.join(_DECLARED.findall(text))})\b", rf"\1_{kind}", text)
    return text + "".join(f"#undef {name}\n" for name in dict.fromkeys(_MACRO.findall(text)))


def _case(kind: int, launch: Launch, calls: Mapping[int, _Call], convoy_size: int) -> str:
    columns = zip(*((*call[:-1], *call.arguments) for call in calls.values()))
    first, end, across, down, warmed_bytes, *arguments = (_choice(list(calls), column) for column in columns)
    buffers, words, size = dict(zip(launch.slots, arguments)), arguments[len(launch.slots) :], launch.group_size
    vectors = [f"(int16)({', '.join(words[start : start + 16])})" for start in range(0, len(words), 16)]
    own_group = "at, 0, 0" if _is_flat(launch) else "at % across, at / across % down, at / (across * down)"
    passed = [*buffers.values(), *vectors, *["sizes"] * bool(launch.free_arguments), f"(int3)({own_group})"]
    # NVIDIA's barriers do not wait for items that have ended.
    surplus = f"if (get_local_id(0) >= {size}) return;" * (size < convoy_size)
    return f"""    {" ".join(f"case {position}:" for position in calls)} {{
        {surplus}
        first = {first}, end = {end};
        const uint at = group - first, across = {across}, down = {down};
        warm({buffers.get("params", "0")}, {warmed_bytes}, at * {size} + get_local_id(0), (end - first) * {size});
        await_groups(done, first - skipped);
        compute_{kind}({", ".join(passed)}, &locals.of_{kind});
        break;
    }}
"""


def _search(calls: Sequence[_Call], positions: range) -> str:
    """Bisects for the position of `group`'s launch."""
    before, after = positions[: len(positions) // 2], positions[len(positions) // 2 :]
    if not before:
        return str(after[0])
    return f"(group < {calls[after[0]].first} ? {_search(calls, before)} : {_search(calls, after)})"


def _choice(positions: Sequence[int], values: Sequence[str]) -> str:
    """The value for `position`. An array in its place would be copied to slow memory."""
    changes = (
        f"position <= {at} ? {value} : " for at, value, later in zip(positions, values, values[1:]) if value != later
    )
    return f"({''.join(changes)}{values[-1]})"
