"""Large HUMAnN tables, written quickly."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from q2_strain.simulate.genes import draw_depths, draw_people, sequence, simulate_strains

CELLS_PER_WRITE = 20_000_000


def species_name(number: int) -> str:
    return f"g__Sim.s__Sim_{number:04}"


def write_cohort(
    folder: Path,
    n_samples: int,
    genes_per_species: int,
    prevalence: np.ndarray,
    only: int | None = None,
) -> Path:
    """A species for each prevalence, their rows interleaved as in HUMAnN's own order.

    `only` writes that one species of the same cohort. Also writes metadata.tsv.
    """
    people = draw_people(np.random.default_rng(0), np.zeros(n_samples))
    people.to_csv(folder / "metadata.tsv", sep="\t")
    people.assign(case=people["status"] == "case").to_csv(
        folder / "anpan.tsv", sep="\t", index_label="sample_id"
    )
    blocks = {}
    for number in range(len(prevalence)) if only is None else [only]:
        rng = np.random.default_rng([1, number])
        present = np.flatnonzero(rng.random(n_samples) < prevalence[number])
        carriage = simulate_strains(rng, len(present), genes_per_species).carriage
        values = sequence(rng, carriage, draw_depths(rng, len(present), 0.15))
        blocks[species_name(number)] = present, values.round(3).astype(np.float32)

    path = folder / f"{next(iter(blocks)) if len(blocks) == 1 else 'all'}.genefamilies.tsv"
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    step = max(1, CELLS_PER_WRITE // (n_samples * len(blocks)))
    with path.open("wb") as file:
        file.write("\t".join(["# Gene Family", *people.index + "_Abundance-RPKs"]).encode() + b"\n")
        for first in range(0, genes_per_species, step):
            genes = range(first, min(first + step, genes_per_species))
            cells = np.zeros((n_samples, len(genes), len(blocks)), dtype=np.float32)
            for index, (present, values) in enumerate(blocks.values()):
                cells[present, :, index] = values[genes.start : genes.stop].T
            ids = [f"UniRef90_G{gene:06}|{species}" for gene in genes for species in blocks]
            columns = [ids, *cells.reshape(n_samples, -1)]
            csv.write_csv(pa.table(columns, names=["id", *people.index]), file, options)
    return path
