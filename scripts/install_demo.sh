#!/usr/bin/env bash
# Install acl into a new virtual environment, for this processor only, and show how far it is: install_demo.sh FOLDER
set -euo pipefail
folder=$1 log=$1/install.log
# Python compiles the few modules that it imports in less time than pip takes for all.
install=("$folder/bin/python" -m pip install --no-compile --disable-pip-version-check)

echo "Making $folder, with the tools that build acl."
"$(dirname "$0")/new_venv.sh" "$folder"
"$folder/bin/python" -c 'import tomllib
print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' |
    "${install[@]}" --quiet --requirement /dev/stdin

echo "Building acl for this processor, which takes a minute or so. $log gets all the output."
# Only --verbose lets the build's own lines through.
ACL_BUILD_NATIVE=1 PYTHONUNBUFFERED=1 "${install[@]}" --verbose --no-build-isolation '.[classify]' 2>&1 | tee "$log" |
    sed -nuE 's/^ *(\[ *[0-9]+\/[0-9]+\] [A-Za-z]+ )(.*\/)?/\1/p; /^(Collecting|Installing collected)/p' ||
    { tail -n 40 "$log" >&2; exit 1; }

# scikit-image is there for its photo of a cat.
"${install[@]}" --quiet --no-deps scikit-image
