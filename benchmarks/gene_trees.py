"""gene-trees: one large species, and neighbour joining on many samples."""

from functools import partial

import numpy as np
import pandas as pd
import skbio
from qiime2.plugins.strain.actions import gene_trees
from scipy.spatial.distance import pdist

from benchmarks.harness import record, timed
from q2_strain.simulate.genes import draw_depths, sequence, simulate_strains
from q2_strain.stats.genes.neighbor_joining import join_neighbors
from q2_strain.tests.artifacts import presence_artifact, table_artifact


def one_species(rng: np.random.Generator) -> None:
    carriage = simulate_strains(rng, 1262, 10_000).carriage
    values = sequence(rng, carriage, draw_depths(rng, 1262, poorly_covered=0))
    frame = pd.DataFrame(values).rename(index="g{}|s__A_b".format, columns="S{}".format)
    seconds, _ = timed(partial(gene_trees, table_artifact(frame)), repeats=3)
    record("gene-trees, 1,262 samples × 10,000 genes", seconds, "s", at_most=5)


def many_samples(rng: np.random.Generator, n_samples: int = 12_000) -> None:
    carriage = simulate_strains(rng, n_samples, 1000).carriage
    samples = [f"S{number}" for number in range(n_samples)]
    copies = carriage[:, rng.integers(50, size=n_samples)]
    for label, genes in (("distinct", carriage), ("copies of 50 strains", copies)):
        seconds, _ = timed(partial(gene_trees, presence_artifact(genes, samples)))
        record(f"gene-trees, {n_samples:,} samples × 1,000 genes, {label}", seconds, "s")


def against_scikit_bio(rng: np.random.Generator) -> None:
    points = rng.normal(size=(3000, 6)) + 5 * rng.normal(size=(6, 6))[rng.integers(6, size=3000)]
    record("neighbour joining, 3,000 points", timed(partial(join_neighbors, points))[0], "s")
    seconds, _ = timed(partial(skbio.tree.nj, skbio.DistanceMatrix(pdist(points))))
    record("neighbour joining, 3,000 points, scikit-bio", seconds, "s")


def main() -> None:
    rng = np.random.default_rng(0)
    one_species(rng)
    many_samples(rng)
    against_scikit_bio(rng)


if __name__ == "__main__":
    main()
