#!/usr/bin/env bash
# Usage: conda-create.sh PREFIX PACKAGE...
# Creates an environment from conda-forge with whichever client is installed.
set -euo pipefail

for client in micromamba mamba conda; do
  if command -v "$client" >/dev/null; then
    exec "$client" create -q -y -p "$(realpath -m "$1")" --override-channels -c conda-forge "${@:2}"
  fi
done
echo "Install micromamba, mamba or conda: ${*:2} must come from conda-forge." >&2
exit 1
