#!/usr/bin/env bash
# Usage: debian-qiime.sh VENV PACKAGE...
# PyPI has no q2cli or q2-types, so unpack Debian unstable's pure-Python builds into VENV.
# A private apt state keeps this unprivileged and leaves the system alone.
set -euo pipefail

venv=$(realpath "$1")
shift
here=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$')
mkdir -p lists/partial parts
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >sid.list
apt=(apt-get -qq -o "Dir::Etc::sourcelist=$work/sid.list" -o "Dir::Etc::sourceparts=$work/parts"
  -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Acquire::Languages=none
  -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" download "$@"
sha256sum --check --ignore-missing --strict "$here/debian-qiime.sha256"

for package in "$@"; do
  grep -q " $(basename "$package"_*.deb)$" "$here/debian-qiime.sha256" ||
    { echo "Debian's $package is not the pinned version." >&2; exit 1; }
  dpkg -x "$package"_*.deb unpacked
done
site=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
cp -r unpacked/usr/lib/python3/dist-packages/. "$site"
