"""Every action, import and report at three sizes, through the CLI and the Artifact API.

    python -m benchmarks.sweep [small] [usual] [large]

A small run also times each model cold, with nothing compiled; a large one, on two threads.
"""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import qiime2
from qiime2.plugins.strain import actions

from benchmarks.harness import QIIME, record, run_command, timed
from benchmarks.steps import ALL_STEPS, Step

SAMPLES = {"small": 60, "usual": 500, "large": 5000}
HEAVY = {"gene_glm", "gene_horseshoe", "pglmm", "pathway_effects", "happi", "analyze"}
COMPILED = HEAVY | {"call_coverage", "gene_trees"}


def command_of(step: Step) -> list[str]:
    if not step.inputs:
        file, kind = step.parameters.values()
        text = f"tools import --type {kind} --input-format {step.action} --input-path {file}"
        return [QIIME, *shlex.split(text), "--output-path", f"{step.output}.qza"]
    signature = getattr(actions, step.action).signature
    words = ["--m-metadata-file", "metadata.tsv"] if "metadata" in signature.parameters else []
    for name, artifact in step.inputs.items():
        words += [f"--i-{name.replace('_', '-')}", artifact + ".qza" * (name != "tables")]
    for name, value in step.parameters.items():
        words += [f"--p-{name.replace('_', '-')}", *np.atleast_1d(value)]
    for name in signature.outputs:
        words += [f"--o-{name}", step.output if len(signature.outputs) == 1 else f"all-{name}"]
    return [QIIME, "strain", step.action.replace("_", "-"), *words]


def load_input(name: str, stem: Path) -> object:
    if name == "tables":
        return qiime2.ResultCollection.load(stem)
    artifact = qiime2.Artifact.load(f"{stem}.qza")
    return [artifact] if name == "parts" else artifact


def call_of(step: Step, folder: Path) -> Callable[..., object]:
    if not step.inputs:
        file, kind = step.parameters.values()
        return lambda: qiime2.Artifact.import_data(kind, str(folder / file), step.action)
    action = getattr(actions, step.action)
    given = {name: load_input(name, folder / stem) for name, stem in step.inputs.items()}
    if "metadata" in action.signature.parameters:
        given["metadata"] = qiime2.Metadata.load(str(folder / "metadata.tsv"))
    return partial(action, **given, **step.parameters)


def start_up() -> float:
    load = "import qiime2.sdk, q2cli.commands; qiime2.sdk.PluginManager()"
    return run_command(sys.executable, "-Wignore", "-c", load)[0]


def measure(step: Step, size: str, folder: Path, compiled: set[str]) -> None:
    label, command, call = f"{size}: {step.label}", command_of(step), call_of(step, folder)

    def run(*environment: str) -> tuple[float, float]:
        if step.action.startswith("split"):  # the CLI overwrites no collection
            shutil.rmtree(folder / step.output, ignore_errors=True)
        return run_command("env", *environment, *command, cwd=folder)

    is_small = size == "small"
    if is_small:
        call()
    # In turns, as a machine's speed drifts by more than a small job takes.
    turns = [(start_up(), *run()) for _ in range(3 if is_small else 1)]
    before, seconds, peak = np.min(turns, axis=0)
    record(f"{label}: CLI, over start-up", seconds - before, "s", at_most=2 if is_small else None)
    if is_small and step.action in COMPILED - compiled:
        compiled.add(step.action)
        cold = run(f"NUMBA_CACHE_DIR={tempfile.mkdtemp(dir=folder)}")[0]
        record(f"{label}: CLI, cold, over warm", cold - seconds, "s", at_most=30)
    record(f"{label}: CLI, peak memory", peak, "MB")
    is_heavy = size == "large" and step.action in HEAVY
    seconds = timed(call, repeats=2 if is_heavy else 1)[0]
    record(f"{label}: API", seconds, "s")
    if is_heavy:
        gain = seconds / timed(partial(call, threads=2), repeats=2)[0]
        record(f"{label}: two threads", gain, "×", at_least=1.7)


def main() -> None:
    record("the framework's start-up", min(start_up() for _ in range(3)), "s")
    compiled: set[str] = set()
    for size in sys.argv[1:] or SAMPLES:
        for steps in ALL_STEPS:
            with tempfile.TemporaryDirectory() as folder:
                for step in steps(SAMPLES[size], Path(folder)):
                    measure(step, size, Path(folder), compiled)


if __name__ == "__main__":
    main()
