#!/usr/bin/env bash
# Cross-compile acl-neon's sdist into a wheel in OUT, for the Python of arm64_python.sh in DIR: build_arm64.sh gcc|clang DIR OUT
set -euo pipefail
case $1 in
gcc) export CC=aarch64-linux-gnu-gcc ;;
clang) export CC="clang --target=aarch64-linux-gnu" ;;
*) echo "Unknown compiler: $1" >&2; exit 2 ;;
esac
export LDSHARED="aarch64-linux-gnu-gcc -shared" CFLAGS="-DNDEBUG -I$2/include -idirafter $2/root/usr/include"
exec "$(dirname "$0")/build.sh" --wheel --out-dir "$3" dist/acl_neon-*.tar.gz
