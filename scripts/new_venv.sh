#!/usr/bin/env bash
# Make a virtual environment with $PYTHON, or else with the first Python from 3.11 on: new_venv.sh FOLDER
set -euo pipefail
for python in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        exec "$python" -m venv "$1"
    fi
done
echo "acl needs Python 3.11 or later. Name one with: make PYTHON=/path/to/python3" >&2
exit 1
