"""Builds acl-neon's extensions: the micro-kernels once for each instruction set, and everything else once.

ACL_BUILD_BOUNDSCHECK=1   turns on Cython's bounds checks
ACL_BUILD_NATIVE=1        builds only the fastest instruction set that this processor runs
ACL_BUILD_SANITIZE=1      builds with AddressSanitizer and UBSan
ACL_BUILD_SIMDE=DIR       builds the AVX-512 sets on SIMDe's headers in DIR, so that they run on any AVX2 host
ACL_BUILD_SKIP="SET ..."  leaves out instruction sets, for a build that runs only on a host without them
CYTHON_CACHE_DIR=DIR      reuses the C that earlier builds generated from the same sources

The processor is the one that CC and CFLAGS compile for, which on a 32-bit Raspberry Pi OS is not the kernel's.
"""

import functools
import gc
import itertools
import os
import shlex
import subprocess
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

AVX2 = ["-mavx2", "-mfma", "-mf16c"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
GCC_NEON = ["-fno-schedule-insns"]  # scheduling before register allocation spills the tiles' sums
# Tiles keep their sums in registers only if the loops over them are unrolled completely. vector.h asks clang for that.
GCC_UNROLL = ["--param=max-completely-peeled-insns=4000", "--param=max-completely-peel-times=32"]
GCC_UNROLL += ["--param=max-peel-branches=256"]
VECTORIZED = ("dynamic", "exact", "frames", "lines", "matmul", "regions", "selection")  # their loops need -O3
OPTIONS = {"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": os.cpu_count()}}
# Cython's code for memoryviews takes longer to compile than most kernels, so all extensions use one copy.
SUPPORT_MODULE = "acl.neon.runtime.support"
# By the compiler's macros, what each set needs of the processor, the fastest first. runtime/cpu.pyx asks for the same.
NEEDED_BY_AVX2 = {"__AVX2__", "__FMA__", "__F16C__"}
NEEDED_BY_AVX512 = {*NEEDED_BY_AVX2, "__AVX512F__", "__AVX512BW__", "__AVX512DQ__", "__AVX512VL__"}
NEEDED_MACROS = {
    "avx512vnni": {*NEEDED_BY_AVX512, "__AVX512VNNI__"},
    "avx512": NEEDED_BY_AVX512,
    "avx2": NEEDED_BY_AVX2,
    "neondot": {"__aarch64__", "__ARM_FEATURE_DOTPROD"},
    "neon": {"__aarch64__"},
    "generic": set(),
}


class BuildWithProgress(build_ext):
    finished = itertools.count(1)

    def build_extension(self, ext: Extension) -> None:
        super().build_extension(ext)
        print(f"[{next(self.finished):2}/{len(self.extensions)}] Compiled {ext.name}\n", end="", flush=True)


COMMANDS = {"build_ext": BuildWithProgress}


def enabled(name: str) -> bool:
    return os.environ.get(name, "0") not in ("", "0")


@functools.cache
def compiler_macros(*flags: str) -> set[str]:
    compiler = os.environ.get("CC") or sysconfig.get_config_var("CC")
    command = shlex.split(" ".join([compiler, os.environ.get("CFLAGS", ""), os.environ.get("ARCHFLAGS", "")]))
    listing = subprocess.check_output([*command, *flags, "-dM", "-E", "-x", "c", os.devnull], text=True)
    return {line.split()[1] for line in listing.splitlines() if line.startswith("#define ")}


def for_gcc(flags: list[str]) -> list[str]:
    return [] if "__clang__" in compiler_macros() else flags


def instruction_sets() -> dict[str, list[str]]:
    if "__x86_64__" in compiler_macros():
        simde = os.environ.get("ACL_BUILD_SIMDE")
        wide = [*AVX2, "-DACL_SIMDE", f"-I{simde}", "-O1", "-Wno-psabi"] if simde else AVX512
        return {
            "generic": [],
            "avx2": ["-DACL_AVX2", *AVX2],
            "avx512": ["-DACL_AVX512", *wide],
            "avx512vnni": ["-DACL_AVX512", "-DACL_BYTE_DOT", *wide, *([] if simde else ["-mavx512vnni"])],
        }
    if "__aarch64__" in compiler_macros():
        neon = ["-DACL_NEON", *for_gcc(GCC_NEON)]
        # Only the assembly in simd/ uses F16, BF16 and i8mm.
        architecture = "-march=armv8.2-a+dotprod" + ("+fp16+bf16+i8mm" if "__clang__" in compiler_macros() else "")
        return {"generic": [], "neon": neon, "neondot": [*neon, "-DACL_BYTE_DOT", architecture]}
    return {"generic": []}


def wanted_instruction_sets() -> dict[str, list[str]]:
    skipped = os.environ.get("ACL_BUILD_SKIP", "").split()
    sets = {name: flags for name, flags in instruction_sets().items() if name not in skipped}
    if not enabled("ACL_BUILD_NATIVE") or len(sets) == 1:
        return sets
    macros = compiler_macros("-mcpu=native" if "__aarch64__" in compiler_macros() else "-march=native")
    fastest = next(name for name, needed in NEEDED_MACROS.items() if name in sets and needed <= macros)
    return {fastest: sets[fastest]}


def extensions(root: Path) -> list[Extension]:
    """The extensions of the package in `root`, a path relative to the working directory."""
    source = root / "src"
    package = source / "acl" / "neon"
    checked, sanitized = enabled("ACL_BUILD_BOUNDSCHECK"), enabled("ACL_BUILD_SANITIZE")
    sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=undefined"] if sanitized else []
    # Contraction would let the compiler round one formula in two ways, and results would depend on the tiling.
    common = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fno-wrapv", "-pthread"]
    common += ["-Wno-unused-const-variable", "-Wno-unused-function"]  # in what Cython generates
    headers = [str(path) for path in sorted(package.rglob("*.h"))]

    def extension(path: Path, flags: list[str]) -> Extension:
        return Extension(
            ".".join(path.relative_to(source).with_suffix("").parts),
            [str(path)],
            include_dirs=[str(package)],
            depends=headers,
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            py_limited_api=True,
            libraries=["m"],
            extra_compile_args=[*common, *flags, *sanitizers, *(["-O1", "-g1"] if sanitized else [])],
            extra_link_args=["-pthread", *sanitizers],
        )

    modules = [
        extension(package / "ukernels" / f"{name}.pyx", [*for_gcc(GCC_UNROLL), *flags])
        for name, flags in wanted_instruction_sets().items()
    ]
    portable = ["-O2", *(["-DACL_SIMDE"] if enabled("ACL_BUILD_SIMDE") else [])]
    for pattern in ("ukernels/codes.pyx", "ukernels/table.pyx", "runtime/*.pyx", "kernels/*.pyx"):
        for path in sorted(package.glob(pattern)):
            modules.append(extension(path, [*portable, *(["-O3"] if path.stem in VECTORIZED else [])]))
    support = extension(source.joinpath(*SUPPORT_MODULE.split(".")), portable)
    support.sources = []  # Cython writes it
    directives = {
        "language_level": 3,
        "boundscheck": checked,
        "initializedcheck": checked,
        "wraparound": False,
        "cdivision": True,
        "auto_pickle": False,
        "binding": False,
    }
    gc.set_threshold(200_000)  # Cython otherwise spends a third of its time in the garbage collector
    return cythonize(
        [*modules, support],
        include_path=[str(source)],
        build_dir="build/cython-checked" if checked else "build/cython",
        compiler_directives=directives,
        shared_utility_qualified_name=SUPPORT_MODULE,
        cache="CYTHON_CACHE_DIR" in os.environ,
    )


if __name__ == "__main__":
    setup(ext_modules=extensions(Path()), options=OPTIONS, cmdclass=COMMANDS)
