#!/usr/bin/env bash
# Compare the stubs of acl-neon's compiled modules with the installed modules themselves.
set -euo pipefail
cd "$(dirname "$0")/../packages/acl-neon/src"
# An instruction set's module can be imported only on a processor that has the set.
modules=$(find acl -name '*.pyi' \( -name table.pyi -o -name codes.pyi -o -not -path '*/ukernels/*' \) | sed 's/\.pyi$//; s|/|.|g')
cd ../../..
added_by_cython=('.*\.__test__' '.*\.__pyx_capi__' '.*\.__call__')
# shellcheck disable=SC2086
python -m mypy.stubtest --mypy-config-file mypy.ini --concise --allowlist <(printf '%s\n' "${added_by_cython[@]}") $modules
