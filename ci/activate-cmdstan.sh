# Source this to use the CmdStan in .cmdstan, with the compiler that it was built for.
_cmdstan=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.cmdstan
export PATH="$PATH:$_cmdstan/bin"
for _script in "$_cmdstan"/etc/conda/activate.d/{activate-*,cmdstan*}.sh; do
  CONDA_PREFIX=$_cmdstan . "$_script" >/dev/null
done
unset _cmdstan _script
