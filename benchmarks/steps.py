"""Every action, import and report as steps, on shapes of input that nothing was tuned to."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import gene_tables
from q2_strain.simulate import lineages, mags, pathways
from q2_strain.simulate.genes import simulate_strains
from q2_strain.trees.newick import format_newick
from q2_strain.trees.tree import Tree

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


def write_uneven_species(samples: pd.Index, folder: Path) -> None:
    """One species of 10,000 genes, and one of 50 genes in 40 samples for every five samples."""
    folder.mkdir()
    rng, n = np.random.default_rng(0), len(samples)
    for number, (n_genes, n_samples) in enumerate([(10_000, n), *[(50, 40)] * (n // 5)]):
        carriage = simulate_strains(rng, n_samples, n_genes).carriage.astype(np.int8)
        table = pd.DataFrame(carriage, columns=rng.choice(samples, n_samples, replace=False))
        table.to_csv(folder / f"Sim_{number}.Rtab", sep="\t", index_label="Gene")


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
    write_uneven_species(people.index, folder / "species")
    yield imported(
        "species", "FeatureTable[PresenceAbsence]", "StrainSpeciesFolderFormat", "uneven"
    )
    yield imported("metadata.tsv", "ImmutableMetadata", "StrainSheetFormat", "sheet")
    yield Step("call-coverage", "call_coverage", table, "coverage")
    yield Step("plot-coverage", "plot_coverage", {"coverage": "coverage"}, "report")
    yield Step("filter-genes", "filter_genes", table, "presence")
    yield Step("gene-glm, rare genes", "gene_glm", {"table": "rare"}, "effects", model)
    plain = {"outcome": "status", "adjust_depth": False}
    yield Step("gene-glm, many species", "gene_glm", {"table": "uneven"}, "effects", plain)
    yield Step("gene-glm-part", "gene_glm_part", table | {"coverage": "coverage"}, "effects", model)
    yield Step("gene-glm, 12 covariates", "gene_glm", table, "effects", model)
    yield Step("plot-genes", "plot_genes", {"effects": "effects"}, "report")
    one = {"outcome": "status", "species": [gene_tables.species_name(0)]}
    yield Step("gene-horseshoe", "gene_horseshoe", table, "joint", one)
    yield Step("gene-trees", "gene_trees", table, "trees")
    yield Step(
        "plot-genome-overlap", "plot_genome_overlap", {"reference_genomes": "rare"}, "report"
    )
    yield Step("analyze", "analyze", table, "all", {"outcome": "status"})
    results = {name: f"all-{name}" for name in ("coverage", "effects", "fit")}
    yield Step("plot-cohort", "plot_cohort", results, "report")
    yield Step("split-table", "split_table", table, "tables", {"num_partitions": 4})
    yield Step("split-trees", "split_trees", {"trees": "trees", "tables": "tables"}, "parts")
    for kind, result in zip(("coverage", "effects", "fits"), results.values(), strict=True):
        yield Step(f"collate-{kind}", f"collate_{kind}", {"parts": result}, "joined")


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


ALL_STEPS = (gene_steps, lineage_steps, pathway_steps, mag_steps)
