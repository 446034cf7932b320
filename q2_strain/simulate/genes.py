"""Gene content in clades, read counts at uneven depth, and outcomes with a known cause."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from q2_strain.data.results import write_tsv
from q2_strain.trees.newick import format_newick
from q2_strain.trees.tree import Tree

FULL_COVERAGE_READS = 4.0  # a gene's mean count from which nearly all genes are seen
CORE_SHARE = 0.3
LINEAGE_SHARE = 0.35

# The species of the example cohort, and what is planted in each.
GENE_SPECIES = "g__Exemplum.s__Exemplum_genicum"
CLADE_SPECIES = "g__Exemplum.s__Exemplum_cladicum"
DEPTH_SPECIES = "g__Fictibacter.s__Fictibacter_abundans"
NULL_SPECIES = "g__Fictibacter.s__Fictibacter_neuter"
RARE_SPECIES = "g__Fictibacter.s__Fictibacter_rarus"
PLANTED = {
    "UniRef90_X0001": "Adhesin",
    "UniRef90_X0002": "Bile salt hydrolase",
    "UniRef90_X0003": "Transposase",
    "UniRef90_X0004": "Integrase",
    "UniRef90_X0005": "Toxin subunit",
}


@dataclass(frozen=True)
class Strains:
    carriage: np.ndarray  # genes × samples
    clade: np.ndarray


@dataclass(frozen=True)
class Cohort:
    table: pd.DataFrame  # `gene|species` × samples
    metadata: pd.DataFrame


def simulate_strains(
    rng: np.random.Generator, n_samples: int, n_genes: int, n_clades: int = 6
) -> Strains:
    """Core genes first, then genes whose frequency differs by clade, then genes that ignore it."""
    clade = rng.integers(n_clades, size=n_samples)
    core, marked = int(CORE_SHARE * n_genes), int(LINEAGE_SHARE * n_genes)
    frequency = np.vstack(
        [
            np.ones((core, n_clades)),
            rng.beta(0.3, 0.3, (marked, n_clades)),
            rng.beta(0.7, 0.9, (n_genes - core - marked, 1)).repeat(n_clades, axis=1),
        ]
    ).astype(np.float32)
    return Strains(rng.random((n_genes, n_samples), np.float32) < frequency[:, clade], clade)


def draw_depths(rng: np.random.Generator, n_samples: int, poorly_covered: float) -> np.ndarray:
    """Mean reads a gene, with this share of samples far too shallow."""
    deep = FULL_COVERAGE_READS * (1 + rng.lognormal(0.8, 0.9, n_samples))
    return np.where(rng.random(n_samples) < poorly_covered, rng.lognormal(-2, 0.9, n_samples), deep)


def sequence(rng: np.random.Generator, carriage: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Reads per kilobase, of genes that differ in length."""
    kilobases = rng.lognormal(0, 0.35, (len(carriage), 1))
    return rng.poisson(carriage * kilobases * depths) / kilobases


def in_unit(rpk: np.ndarray, library: np.ndarray, unit: str) -> np.ndarray:
    """Genes × samples as `humann_renorm_table` gives them, for libraries of a size near 1."""
    return rpk * {"rpk": 1.0, "cpm": 2 / library, "relab": 2e-6 / library}[unit]


def draw_people(rng: np.random.Generator, log_odds: np.ndarray) -> pd.DataFrame:
    """Metadata whose binary `status` and continuous `marker` follow `log_odds`, and age."""
    n = len(log_odds)
    age = rng.normal(60, 10, n).round(1)
    log_odds = log_odds - log_odds.mean() + 0.02 * (age - 60)
    return pd.DataFrame(
        {
            "status": np.where(rng.random(n) < special.expit(log_odds), "case", "control"),
            "marker": (20 + 2 * (log_odds + rng.logistic(size=n))).round(2),
            "age": age,
            "sex": rng.choice(["female", "male"], n),
            "study": rng.choice(["north", "south", "west"], n),
        },
        index=pd.Index([f"S{number:05}" for number in range(n)], name="sample-id"),
    )


def simulate_cohort(seed: int = 0, n_samples: int = 600, n_genes: int = 400) -> Cohort:
    """Five species: with causal genes, with a causal clade, more abundant in cases, null, rare.

    The table is in CPM, and the cases' libraries are twice as large as the controls'.
    """
    rng = np.random.default_rng(seed)
    names = [GENE_SPECIES, CLADE_SPECIES, DEPTH_SPECIES, NULL_SPECIES, RARE_SPECIES]
    strains = {name: simulate_strains(rng, n_samples, n_genes, 3) for name in names}
    # Two lone genes, one of them protective, and a three-gene mobile element.
    causes = rng.random((3, n_samples)) < [[0.4], [0.5], [0.3]]
    strains[GENE_SPECIES].carriage[-len(PLANTED) :] = causes[[0, 1, 2, 2, 2]]
    risk = np.array([2.0, -2.0, 2.0]) @ causes + 2.2 * (strains[CLADE_SPECIES].clade == 0)
    metadata = draw_people(rng, risk)
    # A close second effect of the strains could not be told from a confounder.
    noise = np.random.default_rng([1, seed]).normal(0, 5, n_samples)
    metadata["marker"] = (metadata["marker"] + noise).round(2)
    metadata["clade"] = np.array(list("ABC"))[strains[CLADE_SPECIES].clade]

    library = rng.lognormal(0, 0.3, n_samples) * np.where(metadata["status"] == "case", 1.6, 0.8)

    blocks = []
    for number, (name, strain) in enumerate(strains.items()):
        depths = draw_depths(rng, n_samples, 0.15) * (rng.random(n_samples) < 0.95)
        genes = [f"UniRef90_{'ABCDE'[number]}{gene:04}" for gene in range(n_genes)]
        if name == GENE_SPECIES:
            genes[-len(PLANTED) :] = [f"{gene}: {text}" for gene, text in PLANTED.items()]
        elif name == DEPTH_SPECIES:
            depths *= np.where(metadata["status"] == "case", 1, 0.35)
        elif name == RARE_SPECIES:
            depths = np.where(np.arange(n_samples) < 2, 20.0, 0)
        values = in_unit(sequence(rng, strain.carriage, depths * library), library, "cpm").round(3)
        blocks.append(pd.DataFrame(values, [f"{gene}|{name}" for gene in genes], metadata.index))
    return Cohort(pd.concat(blocks), metadata)


def clade_tree(rng: np.random.Generator, clade: pd.Series) -> Tree:
    """A marker-gene tree: each clade's samples on a long branch of their own."""
    codes, levels = pd.factorize(clade, sort=True)
    parent = [-1, *[0] * len(levels), *(codes + 1)]
    length = [0, *rng.uniform(0.8, 1.2, len(levels)), *rng.exponential(0.2, len(codes))]
    return Tree.from_parents(parent, length, list(clade.index))


def write_humann(table: pd.DataFrame, path: Path) -> None:
    """As `humann_renorm_table` writes it, with unmapped reads and each gene's community total."""
    totals = table.groupby(table.index.str.rpartition("|").get_level_values(0)).sum()
    unmapped = (1e6 - totals.sum()).clip(lower=0).to_frame("UNMAPPED").T
    rows = pd.concat([unmapped, pd.concat([totals, table]).sort_index()])
    rows = rows.round(3).add_suffix("_Abundance-CPM")
    write_tsv(rows.reset_index(names="# Gene Family"), path)


def write_example(folder: Path, seed: int = 0) -> None:
    cohort = simulate_cohort(seed)
    write_humann(cohort.table, folder / "genefamilies.tsv")
    cohort.metadata.to_csv(folder / "metadata.tsv", sep="\t")
    (folder / "trees").mkdir(exist_ok=True)
    tree = clade_tree(np.random.default_rng(seed), cohort.metadata["clade"])
    tree_file = folder / "trees" / "RAxML_bestTree.s__Exemplum_cladicum.StrainPhlAn4.tre"
    tree_file.write_text(format_newick(tree), encoding="utf-8")
