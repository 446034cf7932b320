"""Reference genomes for two species of the example cohort, one of which is really two."""

import numpy as np
import pandas as pd

from q2_strain.simulate.genes import CLADE_SPECIES, GENE_SPECIES, simulate_cohort, simulate_strains

N_OF_THE_OTHER_SPECIES = 8


def simulate_references(seed: int = 0, n_genomes: int = 24) -> pd.DataFrame:
    """`gene|species` × genomes. The last genomes of `CLADE_SPECIES` are another species'."""
    rng = np.random.default_rng(seed)
    features = simulate_cohort(seed).table.index
    blocks = []
    for prefix, species in (("G", GENE_SPECIES), ("C", CLADE_SPECIES)):
        genes = features[features.str.endswith(species)]
        carriage = simulate_strains(rng, n_genomes, len(genes)).carriage
        if species == CLADE_SPECIES:
            other = np.arange(n_genomes) >= n_genomes - N_OF_THE_OTHER_SPECIES
            owner = rng.choice(["both", "first", "other"], len(genes), p=[0.3, 0.35, 0.35])[:, None]
            carriage &= (owner == "both") | ((owner == "other") == other)
        names = [f"genome-{prefix}{number:02}" for number in range(n_genomes)]
        blocks.append(pd.DataFrame(carriage.astype(float), genes, names))
    return pd.concat(blocks).fillna(0)
