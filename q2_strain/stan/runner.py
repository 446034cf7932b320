"""Compile, cache and sample the Stan programs in this folder."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from q2_strain.runtime.terminal import tell
from q2_strain.stats.posterior import Draws

PROGRAMS = Path(__file__).parent
_HOW_TO_INSTALL = (
    "Install it into this environment with `conda install -c conda-forge 'cmdstan>=2.37' "
    "cmdstanpy` and activate the environment again, or set CMDSTAN to the folder of an existing "
    "installation. The native engine fits the same model without it."
)
# cmdstanpy changes the working directory while it compiles, so it does that in its own process,
# where no other thread can notice.
_COMPILE = "import sys, cmdstanpy; cmdstanpy.compile_stan_file(sys.argv[1])"


def require_cmdstan() -> Path:
    """CmdStan's folder. Actions call this before any work, so that its absence is told at once."""
    try:
        import cmdstanpy

        return Path(cmdstanpy.cmdstan_path())
    except (ImportError, ValueError) as error:
        missing = "cmdstanpy" if isinstance(error, ImportError) else "CmdStan"
        raise ValueError(
            f"The stan engine needs {missing}, which was not found. {_HOW_TO_INSTALL}"
        ) from error


def cache_folder() -> Path:
    """Where compiled programs are kept: outside the installation, which may be read-only."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "q2-strain" / "stan"


def compiled(program: str) -> Path:
    """The executable of `<program>.stan`, built once for each text and CmdStan installation."""
    source = (PROGRAMS / f"{program}.stan").read_bytes()
    cmdstan = require_cmdstan().resolve()
    # The executable links to that installation's libraries; its makefile holds the version.
    identity = source + bytes(cmdstan) + (cmdstan / "makefile").read_bytes()
    executable = cache_folder() / f"{program}-{hashlib.sha256(identity).hexdigest()[:16]}"
    if not executable.exists():
        try:
            executable.parent.mkdir(parents=True, exist_ok=True)
            lock = (executable.parent / "compile.lock").open("w")
        except OSError as error:
            raise ValueError(
                f"Compiled Stan programs cannot be kept in {executable.parent} ({error.strerror}). "
                "Set XDG_CACHE_HOME to a folder that you can write to."
            ) from error
        # One lock for all programs, as a first build also writes into CmdStan's own folder.
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not executable.exists():
                _compile(program, source, executable)
    return executable


def _compile(program: str, source: bytes, executable: Path) -> None:
    tell(f"q2-strain is compiling the Stan program {program}, which happens once.")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / f"{program}.stan"
        copy.write_bytes(source)
        build = subprocess.run(
            [sys.executable, "-c", _COMPILE, copy], capture_output=True, text=True
        )
        if build.returncode:
            raise RuntimeError(
                f"CmdStan could not compile {program}.stan. It needs make and the C++ compiler "
                f"that it was built for; activating its conda environment gives both.\n"
                f"{build.stderr[-4000:]}"
            )
        # Renamed into place, so that no one who skips the lock finds half a file.
        Path(shutil.copy(copy.with_suffix(""), f"{executable}.part")).replace(executable)


def sample(
    program: str,
    data: Mapping[str, Any],
    variables: Sequence[str],
    *,
    chains: int,
    draws: int,
    rng: np.random.Generator,
    threads: int = 1,
    warmup: int = 1000,
    **options: Any,
) -> Draws:
    """Run NUTS on `<program>.stan`, and return `draws` draws a chain of the named variables.

    `threads` chains run at once, which changes no draw. `options` go to `CmdStanModel.sample`:
    `adapt_delta`, `max_treedepth`, `inits` and so on.
    """
    import cmdstanpy

    model = cmdstanpy.CmdStanModel(exe_file=compiled(program))
    with tempfile.TemporaryDirectory() as folder:
        fit = model.sample(
            data,
            chains=chains,
            parallel_chains=min(threads, chains),
            seed=int(rng.integers(2**31)),
            iter_warmup=warmup,
            iter_sampling=draws,
            output_dir=folder,
            show_progress=False,
            **options,
        )
        pooled = {name: fit.stan_variable(name) for name in variables}
        divergences = int(fit.method_variables()["divergent__"].sum())
    return Draws(
        {
            name: values.reshape(chains, len(values) // chains, *values.shape[1:])
            for name, values in pooled.items()
        },
        divergences,
    )
