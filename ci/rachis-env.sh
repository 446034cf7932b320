#!/usr/bin/env bash
# Usage: rachis-env.sh PREFIX
# Builds today's framework with a distribution's library versions, installs the plugin as a user
# would, with no constraints, and fails if that changed any package.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
prefix=$1
pip=("$prefix/bin/python" -m pip --disable-pip-version-check)

"$here/conda-create.sh" "$prefix" python=3.12 pip
"${pip[@]}" install -q --no-compile -r "$here/rachis-constraints.txt" ijson
"$here/debian-qiime.sh" "$prefix" q2-types
site=$("$prefix/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
cp "$here/qiime2_alias.py" "$site/qiime2.py"

before=$("${pip[@]}" freeze --all | sort)
flock "$here/../pyproject.toml" "${pip[@]}" install -q --no-compile -e "$here/.."
changed=$(comm -23 <(echo "$before") <("${pip[@]}" freeze --all | sort))
if [ -n "$changed" ]; then
  printf 'Installing the plugin replaced:\n%s\n' "$changed" >&2
  exit 1
fi
echo "Installing the plugin changed no package of the pinned environment."
"${pip[@]}" install -q --no-compile -c "$here/rachis-constraints.txt" \
  arviz-stats hypothesis playwright pytest pytest-xdist
