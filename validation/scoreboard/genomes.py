"""The genomes that the scoreboard's strains come from."""

from functools import cache

import numpy as np
import pandas as pd

from benchmarks.harness import DATA
from q2_strain.simulate.studies import Population, simulated_genomes
from q2_strain.trees.newick import read_newick
from q2_strain.trees.tree import Tree

SOURCES = ("pneumococcus", "gpsc12", "simulated")
MOST_TIPS_IN_A_LINEAGE = 25


def genomes_of(source: str, rng: np.random.Generator) -> Population:
    return simulated_genomes(rng) if source == "simulated" else _real(source)


@cache
def _real(source: str) -> Population:
    folder = DATA / source
    (table,), (tree_file,) = folder.glob("gene_presence_absence.*"), folder.glob("*.tre")
    genes = pd.read_csv(table, sep="," if ".csv" in table.name else "\t", dtype=str)
    tree = read_newick(tree_file).pruned(genes.columns).midpoint_rooted()
    carried = genes[list(tree.names)].fillna("0").ne("0").to_numpy()
    metadata = pd.read_csv(folder / "metadata.tsv", sep="\t", index_col=0)
    lineage = metadata["lineage"][list(tree.names)] if "lineage" in metadata else _clades(tree)
    return Population(carried, tree, pd.factorize(lineage)[0])


def _clades(tree: Tree) -> np.ndarray:
    """Each tip's largest clade that is not too large."""
    start, stop = tree.spans
    clade = np.zeros(len(tree.names), dtype=int)
    for node in np.flatnonzero(stop - start <= MOST_TIPS_IN_A_LINEAGE)[::-1]:
        clade[start[node] : stop[node]] = node
    return clade
