"""Timing, peers, and the record of figures beside their targets."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

Value = TypeVar("Value")

DATA = Path(os.environ.get("STRAIN_DATA", Path(__file__).parents[2] / "shared" / "data"))
RSCRIPT = os.environ.get("RSCRIPT", "Rscript")
QIIME = str(Path(sys.executable).with_name("qiime"))
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "R_DATATABLE_NUM_THREADS"), "1"
)


def record(
    name: str,
    value: float,
    unit: str = "",
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> None:
    """Print one figure as a row of a Markdown table, with its target and whether it is met."""
    bounds = [f"{sign} {b:g}" for sign, b in (("≥", at_least), ("≤", at_most)) if b is not None]
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    verdict = ("met" if met else "MISSED") if bounds else ""
    shown = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    print(f"| {name} | {shown} {unit} | {', '.join(bounds)} | {verdict} |", flush=True)


def timed(work: Callable[[], Value], repeats: int = 1) -> tuple[float, Value]:
    """The shortest wall time of some calls, and the last one's value."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = work()
        times.append(time.perf_counter() - start)
    return min(times), value


def run_command(*command: object, cwd: Path | None = None) -> tuple[float, float]:
    """Wall seconds and peak megabytes of one command."""
    start = time.perf_counter()
    # A child's peak starts at its parent's, so a small process in between does the measuring.
    measure = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    launch = [sys.executable, "-S", "-c", measure, *map(str, command)]
    done = subprocess.run(launch, check=True, stdout=subprocess.PIPE, cwd=cwd)
    return time.perf_counter() - start, int(done.stdout) / 1024


def has_peer(name: str, *, r_package: bool = True) -> bool:
    """Whether an R package or a program is installed. Says so if it is not."""
    if r_package:
        check = [RSCRIPT, "-e", f"library({name})"]
        found = (
            bool(shutil.which(RSCRIPT))
            and not subprocess.run(check, capture_output=True).returncode
        )
    else:
        found = bool(shutil.which(name))
    if not found:
        print(f"| {name} | skipped: not installed | | |", flush=True)
    return found


def run_r(script: str, *arguments: object) -> dict[str, float]:
    """Run R code on one thread. It gives figures back with `report("name", value)`."""
    preamble = (
        "args <- commandArgs(TRUE); pdf(NULL)\n"
        'report <- \\(name, value) cat("\\nFIGURE", name, sprintf("%.12g\\n", value))\n'
    )
    done = subprocess.run(
        [RSCRIPT, "-", *map(str, arguments)],
        input=preamble + script,
        text=True,
        capture_output=True,
        env=os.environ | ONE_THREAD,
    )
    if done.returncode:
        raise RuntimeError(f"R failed:\n{done.stderr[-3000:]}")
    figures = [line.split() for line in done.stdout.splitlines() if line.startswith("FIGURE ")]
    return {name: float(value) for _, name, value in figures}
