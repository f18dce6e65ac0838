#!/usr/bin/env bash
# `uv build`, with the compiler's output shown only if it fails.
log=$(uv build --no-create-gitignore "$@" 2>&1) || { echo "$log" >&2; exit 1; }
sed -n "/^Successfully built/p" <<<"$log"
