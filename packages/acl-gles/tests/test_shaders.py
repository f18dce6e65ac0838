"""Mesa accepts more than the language allows, so the reference compiler checks each shader that the cases need."""

import functools
import re
import shutil
import subprocess
from dataclasses import replace
from importlib import resources

import pytest

from acl.core import CompileOptions
from acl.core.gpu import Limits
from acl.core.gpu.lowering import units
from acl.core.gpu.lowering.recorder import Recorder
from acl.core.gpu.tuning import spaces
from acl.core.testing import CASES
from acl.core.testing.gpu_cases import GPU_CASES
from acl.core.testing.gpu_free_sizes import FREE_CASES
from acl.gles import source
from acl.gles.blocks import to_pack

PATHS = [*(resources.files("acl.gles") / "shaders").iterdir(), *resources.files("acl.core.gpu.kernels").iterdir()]
FILES = {path.name.partition(".")[0]: path.read_text() for path in PATHS if path.name.endswith((".glsl", ".kernel"))}
SHADERS = {name for name, text in FILES.items() if "\nKERNEL {" in text}


def launches_of(backend, programs, limits):
    recorder = Recorder(backend.device, CompileOptions())
    recorder.limits = limits
    for program in programs:
        whole = units.units_of(units.legalize(program), CompileOptions(), limits)
        for unit, tiling in units.tiled(
            whole, lambda problem: next(iter(spaces.tilings(problem.planned, limits)), None)
        ):
            if backend.validate(unit.nodes[-1]):
                unit.lower(recorder, tiling)
    return list({launch.variant: launch for launch in recorder.launches}.values())


def validator(*arguments):
    program = shutil.which("glslangValidator")
    assert program, "glslangValidator is missing: install glslang-tools"
    result = subprocess.run([program, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, sorted({line for line in result.stdout.splitlines() if "ERROR" in line})
    return result.stdout


def test_no_shader_needs_an_extension():
    assert not any("#extension" in text for text in FILES.values())


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("is_gpu", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_the_shaders_validate_within_the_guaranteed_limits(backend, tmp_path, is_gpu):
    programs = [*(case.build()[0] for case in (*CASES, *GPU_CASES)), *(case.plan()[0] for case in FREE_CASES)]
    launches = launches_of(backend, programs, replace(Limits(), is_gpu=is_gpu, loop_iterations=65_535))
    assert {launch.kernel for launch in launches} == SHADERS - (set() if is_gpu else {"separable", "normalize_held"})
    paths = [tmp_path / f"{launch.kernel}_{index}.comp" for index, launch in enumerate(launches)]
    for index, (path, launch) in enumerate(zip(paths, launches)):
        assert launch.group_size <= 128
        path.write_text(source.specialise(launch, to_pack(launch, 4), is_split=index % 5 == 0))
    validator(*paths)

    # Neither llvmpipe nor the validator enforces the smallest device's shared memory and storage blocks.
    for text in validator("-E", *paths).split("#version")[1:]:
        assert len(re.findall(r"\bbuffer\b", text)) <= 4
        sizes = re.findall(r"\bshared (float|\w*vec4) \w+\[(.*)\];", text)
        assert len(sizes) == len(re.findall(r"\bshared\b", text))
        assert sum((4 if kind == "float" else 16) * evaluated(size) for kind, size in sizes) <= 16384


@functools.cache
def evaluated(size):
    """An array's size, by way of the validator's own arithmetic."""
    program = f"#version 310 es\nlayout(local_size_x = 1) in; const int size = {size}; void main() {{}}"
    tree = subprocess.run(
        ["glslangValidator", "--stdin", "-S", "comp", "-i"], input=program, text=True, capture_output=True
    )
    return int(re.search(r"'size'.*\n\S+\s+(\d+) \(const int\)", tree.stdout)[1])
