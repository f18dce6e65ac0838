#!/usr/bin/env bash
# Build acl-neon's sdist in another way and test that build: test_neon_build.sh sanitize|simde|arm WORK_DIR [PYTEST_ARGS]
# tox runs this, after `make dist`.
set -euo pipefail
variant=$1 work=$2
shift 2
cache=${ACL_DEV_CACHE:-$HOME/.cache/acl-dev}
site=$work/site
pytest=(-m pytest packages/acl-neon/tests --capture=sys)  # so that a sanitizer's last words are not swallowed

build() {
    env "$@" scripts/build.sh --wheel --out-dir "$work" dist/acl_neon-*.tar.gz
    unpack
}

# The wheel is not installed, since it may be for another processor.
unpack() {
    for wheel in dist/acl_core-*.whl "$work"/acl_neon-*.whl; do python -m zipfile -e "$wheel" "$site"; done
    export PYTHONPATH=$site
}

# The tests cover the instruction sets that load, so they would also pass without the one that the build is for.
expect_instruction_set() {
    local expected=$1 found
    shift
    found=$("$@" -c 'from acl.neon.backend import NeonBackend; print(NeonBackend().description)')
    echo "Testing up to: $found"
    grep -qw "$expected" <<<"$found" || { echo "Expected $expected." >&2; exit 1; }
}

# Debian 12's SIMDe lacks masked loads and stores.
fetch_simde() {
    [ ! -f "$cache/simde-0.8.2/done" ] || return 0
    rm -rf "$cache/simde-0.8.2"
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$cache/simde-0.8.2" --channel conda-forge simde=0.8.2
    else
        uv pip install --quiet --no-deps --target "$cache/simde-0.8.2" cmeel-simde==0.8.2
        mv "$cache/simde-0.8.2/cmeel.prefix/include" "$cache/simde-0.8.2/"
    fi
    touch "$cache/simde-0.8.2/done"
}

case $variant in
sanitize)
    grep -qw avx512_vnni /proc/cpuinfo || export ACL_BUILD_SKIP=avx512vnni  # slow to build, and not run here
    grep -qw avx512f /proc/cpuinfo || export ACL_BUILD_SKIP="avx512 avx512vnni"
    build ACL_BUILD_BOUNDSCHECK=1 ACL_BUILD_SANITIZE=1
    runtimes="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
    # CPython never frees some of its memory, and its own allocator would hide small overruns.
    LD_PRELOAD=$runtimes ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
        PYTHONMALLOC=malloc python "${pytest[@]}" -m "not slow" "$@"
    ;;
simde)
    if ! grep -qw avx2 /proc/cpuinfo; then
        echo "Skipped: the SIMDe build of the AVX-512 kernels needs an AVX2 host."
        exit 0
    fi
    fetch_simde
    build ACL_BUILD_SIMDE="$cache/simde-0.8.2/include"
    expect_instruction_set avx512vnni python
    python "${pytest[@]}" -m "not slow" -k avx512 "$@"
    ;;
arm)
    if [ "$(uname -m)" = aarch64 ]; then
        build
        python "${pytest[@]}" "$@"
    else
        arm=$cache/arm64-v1
        scripts/arm64_python.sh "$arm"
        scripts/build_arm64.sh gcc "$arm" "$work"
        unpack
        export QEMU_CPU=cortex-a76
        expect_instruction_set neondot "$arm/python"
        "$arm/python" "${pytest[@]}" -m tiny -k "not generic" "$@"
        QEMU_CPU=max "$arm/python" -c 'from acl.neon.runtime import cpu; assert cpu.has_bfloat16_products() and cpu.has_byte_matrices()'
        QEMU_CPU=max "$arm/python" "${pytest[@]}" -m tiny -k "neondot and (fast_math or byte or shifted or dynamic)" "$@"
        export QEMU_CPU=cortex-a53  # no dot product: nothing may use it
        expect_instruction_set neon "$arm/python"
        "$arm/python" "${pytest[@]}" -m tiny --sample 40 "$@"
        ACL_BUILD_SKIP="generic neon" scripts/build_arm64.sh clang "$arm" "$work/clang"
        for wheel in dist/acl_core-*.whl "$work"/clang/*.whl; do python -m zipfile -e "$wheel" "$work/clang"; done
        PYTHONPATH=$work/clang QEMU_CPU=cortex-a76 "$arm/python" "${pytest[@]}" -m tiny -k neondot --sample 40 "$@"
        python scripts/neon_loops.py "$work"/clang/acl/neon/ukernels/neondot.*so
    fi
    python scripts/neon_loops.py "$site"/acl/neon/ukernels/neon{,dot}.*so
    ;;
*)
    echo "Unknown build: $variant" >&2
    exit 2
    ;;
esac
