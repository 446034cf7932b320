"""Single nuisances at their worst: the table's unit, genome sizes, long branches, real studies."""

from dataclasses import replace

import numpy as np
import pandas as pd
import qiime2
from qiime2.plugins.strain import actions

from benchmarks.harness import DATA, record
from q2_strain.models.repeats import Repeats
from q2_strain.simulate.lineages import random_tree
from q2_strain.simulate.studies import DEEP_READS, UNITS, Effects, Nuisances, simulate_study
from q2_strain.study.analysis import build_analysis
from q2_strain.study.outcomes.reading import Coding
from q2_strain.tests.artifacts import as_metadata, table_artifact, tree_artifact
from q2_strain.tests.gene_trials import fit_genes
from q2_strain.trees.newick import format_newick, read_newick
from q2_strain.trees.tree import Tree
from validation.scoreboard.genomes import SOURCES, genomes_of

FIRST_SEED = 10_000
REAL_OUTCOMES = {
    "crc": [("condition", "CRC", "Control"), ("stage", "late", "early"), ("control_bmi",)],
    "hmp2": [("group", "ibd", "control"), ("shuffled", "ibd", "control")],
    "pneumococcus": [("resistant",)],
    "gpsc12": [("tetracycline",), ("erythromycin",), ("chloramphenicol",)],
    "tm7": [("site",)],
}


def study_of(seed: int, nuisances: Nuisances):
    rng = np.random.default_rng(FIRST_SEED + seed)
    return simulate_study(rng, genomes_of(SOURCES[seed % 2], rng), nuisances, Effects())


def units() -> None:
    for unit in UNITS:
        hits = []
        for seed, ratio in enumerate(np.geomspace(0.4, 3, 30)):
            messy = Nuisances(500, library_ratio=ratio, unit=unit, reads=4, shallow_share=0.2)
            study = study_of(seed, messy)
            genes = fit_genes(table_artifact(study.table), study.metadata, "y")
            hits.append((genes["call"] != "none").sum())
        record(f"cases 0.4 to 3 times as deep, {unit}: false hits", np.mean(hits), at_most=1)


def deep_samples() -> None:
    for name, nuisance in {"mixed_share": 0.3, "genome_gain": 0.5}.items():
        kept = []
        for seed in range(20):
            study = study_of(seed, Nuisances(shallow_share=0.04 * seed, **{name: nuisance}))
            calls = actions.call_coverage(table_artifact(study.table))[0].view(pd.DataFrame)
            deep = study.truth.index[study.truth["reads"] >= DEEP_READS]
            kept.append(deep.isin(calls["sample_id"][calls["well_covered"]]).mean())
        record(f"{name} {nuisance}: deep samples kept, at worst", 100 * min(kept), "%", at_least=97)


def lineage_fit(tree: Tree, people: qiime2.Metadata, outcome: str, **options) -> pd.Series:
    (fit,) = actions.pglmm(tree_artifact(format_newick(tree)), people, outcome, **options)
    return fit.view(pd.DataFrame).iloc[0]


def long_branches() -> None:
    tree = read_newick(next((DATA / "crc").glob("*.tre")))
    people = qiime2.Metadata.load(str(DATA / "crc" / "metadata.tsv"))
    staged = people.to_dataframe()["stage"].dropna().index
    tips = tree.tips[pd.Index(tree.names).str.removesuffix("_bowtie2").isin(staged)]

    def gain(nodes: np.ndarray) -> float:
        length = tree.length.copy()
        length[nodes] *= 30
        options = {"case": ["late"], "trim_pattern": "_bowtie2$"}
        return lineage_fit(replace(tree, length=length), people, "stage", **options)["elpd_diff"]

    rng, longest = np.random.default_rng(FIRST_SEED), tips[np.argsort(-tree.length[tips])]
    pairs = [*longest[:10].reshape(5, 2), *(rng.choice(tips, 2, replace=False) for _ in range(25))]
    record("crc, late stage: gain", unaltered := gain(tips[:0]))
    worst = min(map(gain, pairs))
    record(
        "two tips 30 times as long: gain kept, at worst", 100 * worst / unaltered, "%", at_least=90
    )


def unequal_clades() -> None:
    gains: dict[str, list[float]] = {"midpoint": [], "auto": []}
    for seed in range(20):
        rng = np.random.default_rng(FIRST_SEED + seed)
        large, small = random_tree(270, rng), random_tree(30, rng)
        joined = np.where(small.parent < 0, 0, small.parent + len(large.parent))
        length = np.concatenate([large.length, [3 * large.depth.max()], small.length[1:]])
        names = [*large.names, *(f"small {name}" for name in small.names)]
        tree = Tree.from_parents(np.append(large.parent, joined), length, names)
        y = 1 * (rng.logistic(size=300) < 2.5 * (np.arange(300) >= 270) - 1)
        for root, found in gains.items():
            people = as_metadata(pd.DataFrame({"y": y}, names))
            found.append(lineage_fit(tree, people, "y", root=root)["elpd_diff"])
    for root, found in gains.items():
        record(f"clades of 10% and 90%, root {root}: mean gain", np.mean(found))


def real_studies() -> None:
    suspected = 0
    for name, outcomes in REAL_OUTCOMES.items():
        people = qiime2.Metadata.load(str(DATA / name / "metadata.tsv")).to_dataframe()
        for column, *labels in outcomes:
            values = sorted(people[column].dropna().unique())
            if not labels and isinstance(values[0], str):
                people[column] = 1 * (people[column] == people[column].mode()[0])
            study = build_analysis(people, column, Coding(labels[:1], labels[1:]))
            # Under names that say nothing, so that the values alone decide.
            study = replace(
                study,
                unused=study.unused.set_axis(
                    [f"column {number}" for number in range(study.unused.shape[1])], axis=1
                ),
            )
            suspected += len(Repeats.suspected(study, independent=False).columns)
    record("columns of the real studies that look like repeats", suspected, at_most=0)


if __name__ == "__main__":
    for part in (real_studies, long_branches, unequal_clades, deep_samples, units):
        part()
