"""Every action, import and report at three sizes, through the CLI and the Artifact API.

    python -m benchmarks.sweep [small] [usual] [large]

A small run also times each step cold, with nothing compiled.
"""

import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import qiime2
from qiime2.plugins.strain import actions

from benchmarks import gene_tables
from benchmarks.harness import QIIME, record, run_command, timed
from q2_strain.data.newick import format_newick
from q2_strain.data.trees import Tree
from q2_strain.simulate import lineages, mags, pathways

SAMPLES = {"small": 60, "usual": 500, "large": 5000}
COVARIATES = [f"c{number}" for number in range(12)]


@dataclass(frozen=True)
class Step:
    """Artifacts are named by their files' stems. An import's action is its format."""

    label: str
    action: str
    inputs: dict[str, str]
    output: str
    parameters: dict[str, object] = field(default_factory=dict)


def imported(file: str, semantic_type: str, file_format: str, output: str) -> Step:
    return Step(f"import {file}", file_format, {}, output, {"file": file, "type": semantic_type})


def write_metadata(people: pd.DataFrame, folder: Path) -> None:
    people[COVARIATES] = np.random.default_rng(0).normal(size=(len(people), len(COVARIATES)))
    people.to_csv(folder / "metadata.tsv", sep="\t", index_label="id")


def gene_steps(n: int, folder: Path) -> Iterator[Step]:
    """One species in every sample, and eleven in few."""
    path = gene_tables.write_cohort(folder, n, 1000, np.array([1, *np.linspace(0.02, 0.2, 11)]))
    people = pd.read_csv(folder / "metadata.tsv", sep="\t", index_col=0)
    write_metadata(people, folder)
    rare = np.random.default_rng(0).random((5000, n)) < max(0.01, 3 / n)
    pd.DataFrame(1 * rare, columns=people.index).to_csv(folder / "rare.Rtab", sep="\t")
    table, model = {"table": "table"}, {"outcome": "status", "covariates": COVARIATES}
    yield imported(path.name, "FeatureTable[Frequency]", "StrainHumannFormat", "table")
    yield imported("rare.Rtab", "FeatureTable[PresenceAbsence]", "StrainPangenomeFormat", "rare")
    yield Step("call-coverage", "call_coverage", table, "coverage")
    yield Step("plot-coverage", "plot_coverage", {"coverage": "coverage"}, "report")
    yield Step("filter-genes", "filter_genes", table, "presence")
    yield Step("gene-glm, rare genes", "gene_glm", {"table": "rare"}, "effects", model)
    yield Step("gene-glm, 12 covariates", "gene_glm", table, "effects", model)
    yield Step("plot-genes", "plot_genes", {"effects": "effects"}, "report")
    one = {"outcome": "status", "species": [gene_tables.species_name(0)]}
    yield Step("gene-horseshoe", "gene_horseshoe", table, "joint", one)
    yield Step("gene-trees", "gene_trees", table, "trees")
    yield Step(
        "plot-genome-overlap", "plot_genome_overlap", {"reference_genomes": "rare"}, "report"
    )
    yield Step("analyze", "analyze", table, "all", {"outcome": "status"})


def lineage_steps(n: int, folder: Path) -> Iterator[Step]:
    rng = np.random.default_rng(0)
    ladder = lineages.ladder_tree(n, rng)
    star = Tree.from_parents([-1, *[0] * n], rng.random(n + 1), ladder.names)
    y = lineages.brownian_effects(ladder, rng) + rng.logistic(size=n)
    write_metadata(pd.DataFrame({"binary": 1 * (y > 0), "continuous": y}, ladder.names), folder)
    for shape, tree in {"star": star, "ladder": ladder}.items():
        (folder / shape).mkdir()
        (folder / shape / "species.nwk").write_text(format_newick(tree))
        yield imported(shape, "StrainTrees", "StrainTreesDirectoryFormat", shape)
    for shape, outcome in (("star", "continuous"), ("ladder", "binary")):
        model = {"outcome": outcome, "covariates": COVARIATES}
        yield Step(f"pglmm, {shape}, {outcome}", "pglmm", {"phylogeny": shape}, "fit", model)
    yield Step("plot-pglmm", "plot_pglmm", {"fit": "fit"}, "report")


def pathway_steps(n: int, folder: Path) -> Iterator[Step]:
    rng = np.random.default_rng(0)
    people = pathways.simulate_metadata(rng, n)
    case = people["disease"].eq("case").to_numpy()
    species = {
        f"Sim_{number}": pathways.simulate_species(rng, case, n_pathways=size, prevalence=0.7)
        for number, size in enumerate([150, 10, 10, 10])
    }
    pathways.write_cohort(folder, people, species)
    yield imported("pathabundance.tsv", "FeatureTable[Frequency]", "StrainHumannFormat", "table")
    yield imported(
        "metaphlan.tsv", "FeatureTable[RelativeFrequency]", "StrainMetaphlanFormat", "taxa"
    )
    inputs, model = {"table": "table", "species_table": "taxa"}, {"outcome": "disease"}
    yield Step("pathway-effects", "pathway_effects", inputs, "effects", model | {"group": "study"})
    yield Step("plot-pathways", "plot_pathways", {"effects": "effects"}, "report")


def mag_steps(n: int, folder: Path) -> Iterator[Step]:
    study = mags.simulate_mags(1000, n)
    write_metadata(study.bins.join(study.samples, on="sample_id"), folder)
    (1 * study.seen).to_csv(folder / "mags.Rtab", sep="\t", index_label="Gene")
    yield imported("mags.Rtab", "FeatureTable[PresenceAbsence]", "StrainPangenomeFormat", "table")
    model = {"variable": "habitat", "quality": ["Completeness"], "covariates": COVARIATES[:2]}
    yield Step("happi", "happi", {"table": "table"}, "enrichment", model)
    yield Step("plot-happi", "plot_happi", {"enrichment": "enrichment"}, "report")


def command_of(step: Step) -> list[str]:
    if not step.inputs:
        file, kind = step.parameters.values()
        text = f"tools import --type {kind} --input-format {step.action} --input-path {file}"
        return [QIIME, *shlex.split(text), "--output-path", f"{step.output}.qza"]
    signature = getattr(actions, step.action).signature
    words = ["--m-metadata-file", "metadata.tsv"] if "metadata" in signature.parameters else []
    for name, artifact in step.inputs.items():
        words += [f"--i-{name.replace('_', '-')}", f"{artifact}.qza"]
    for name, value in step.parameters.items():
        words += [f"--p-{name}", *(value if isinstance(value, list) else [value])]
    for name in signature.outputs:
        words += [f"--o-{name}", step.output if len(signature.outputs) == 1 else f"all-{name}"]
    return [QIIME, "strain", step.action.replace("_", "-"), *words]


def call_of(step: Step, folder: Path) -> Callable[[], object]:
    if not step.inputs:
        file, kind = step.parameters.values()
        return lambda: qiime2.Artifact.import_data(kind, str(folder / file), step.action)
    action = getattr(actions, step.action)
    given = {name: qiime2.Artifact.load(folder / f"{a}.qza") for name, a in step.inputs.items()}
    if "metadata" in action.signature.parameters:
        given["metadata"] = qiime2.Metadata.load(str(folder / "metadata.tsv"))
    return lambda: action(**given, **step.parameters)


def measure(step: Step, size: str, folder: Path, start_up: float) -> None:
    label, command, call = f"{size}: {step.label}", command_of(step), call_of(step, folder)
    if size == "small":
        call()
        if step.inputs and not step.action.startswith("plot"):
            empty_cache = f"NUMBA_CACHE_DIR={tempfile.mkdtemp(dir=folder)}"
            cold = run_command("env", empty_cache, *command, cwd=folder)[0]
            record(f"{label}: CLI, cold, over start-up", cold - start_up, "s", at_most=30)
    seconds, peak = run_command(*command, cwd=folder)
    record(
        f"{label}: CLI, over start-up",
        seconds - start_up,
        "s",
        at_most=2 if size == "small" else None,
    )
    record(f"{label}: CLI, peak memory", peak, "MB")
    record(f"{label}: API", timed(call)[0], "s")


def main() -> None:
    load = "import qiime2.sdk, q2cli.commands; qiime2.sdk.PluginManager()"
    start_up = min(run_command(sys.executable, "-Wignore", "-c", load)[0] for _ in range(3))
    record("the framework's start-up", start_up, "s")
    for size in sys.argv[1:] or SAMPLES:
        for steps in (gene_steps, lineage_steps, pathway_steps, mag_steps):
            with tempfile.TemporaryDirectory() as folder:
                for step in steps(SAMPLES[size], Path(folder)):
                    measure(step, size, Path(folder), start_up)


if __name__ == "__main__":
    main()
