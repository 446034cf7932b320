#!/usr/bin/env bash
# Usage: test-env.sh PREFIX oldest|newest|unpinned
# Builds a QIIME 2 with a release's library versions, installs the plugin as a user would, with no
# constraints, and fails if that changed any package. `unpinned` needs no conda tool.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
prefix=$(realpath -ms "$1")
stack=$2
pins=$here/$stack-constraints.txt
pip=("$prefix/bin/python" -m pip --disable-pip-version-check)

rm -rf "$prefix"
case $stack in
  # From conda-forge, as PyPI has no wheels of some of these versions.
  oldest) "$here/conda-create.sh" "$prefix" python=3.10 pip $(grep -v '^#' "$pins") ;;
  newest) "$here/conda-create.sh" "$prefix" python=3.12 pip ;;
  # Debian's QIIME 2 fails on Python 3.12.
  unpinned) python3.11 -m venv "$prefix" && pins=/dev/null ;;
esac

if [ "$stack" = newest ]; then
  "${pip[@]}" install -q --no-compile -r "$pins" ijson
  "$here/debian-qiime.sh" "$prefix" q2-types
  cp "$here/qiime2_alias.py" "$prefix/lib/python3.12/site-packages/qiime2.py"
else
  "${pip[@]}" install -q -c "$pins" -r "$here/framework-requirements.txt"
  "$here/debian-qiime.sh" "$prefix" qiime q2cli q2-types
  printf '#!%s\nfrom q2cli.__main__ import qiime\nqiime()\n' "$prefix/bin/python" >"$prefix/bin/qiime"
  chmod +x "$prefix/bin/qiime"
fi

packages() { "${pip[@]}" list --format freeze | sort; }
# The lock is for the egg-info that every environment's install writes.
install() { flock "$here/../pyproject.toml" "${pip[@]}" install -q --no-compile "$@"; }

before=$(packages)
install -e "$here/.."
changed=$(comm -23 <(echo "$before") <(packages))
if [ -n "$changed" ]; then
  printf 'Installing the plugin replaced:\n%s\n' "$changed" >&2
  exit 1
fi
echo "Installing the plugin changed no package of the $stack stack."
install -c "$pins" -e "$here/..[$([ "$stack" = newest ] && echo test || echo dev)]"
