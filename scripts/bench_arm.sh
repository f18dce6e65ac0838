#!/usr/bin/env bash
# Set up an emulated Arm with the peers and two builds of acl, and run benchmarks.arm: bench_arm.sh WORK_DIR [ARGS]
# tox runs this, after `make dist`. An Arm host times the models instead.
set -euo pipefail
work=$1
shift
[ "$(uname -m)" != aarch64 ] || exec python -m benchmarks.cpu.latency --json build/bench/latency.json "$@"

arm=${ACL_DEV_CACHE:-$HOME/.cache/acl-dev}/arm64-bench-v1  # apart from the tests', since it gets a /proc/cpuinfo
scripts/arm64_python.sh "$arm"
add() {
    uv pip install --quiet --target "$arm/site" --python-version "$(basename "$(readlink "$arm/include")" | tr -d a-z)" \
        --python-platform aarch64-manylinux_2_28 --only-binary :all: "$@"
}
add onnxruntime click rich platformdirs
add --no-deps ai-edge-litert ncnn
gcc -O2 -shared -fPIC benchmarks/arm/count_blocks.c -o "$work/count_blocks.so"
for compiler in gcc clang; do
    ACL_BUILD_SKIP=generic scripts/build_arm64.sh $compiler "$arm" "$work/$compiler"
    for wheel in dist/acl_{core,graph}-*.whl "$work/$compiler"/*.whl; do python -m zipfile -e "$wheel" "$work/$compiler"; done
done
exec python -m benchmarks.arm "$arm/python" "$work" --json build/bench/arm.json "$@"
