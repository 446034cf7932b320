"""Writes the current format version's small examples: `python -m` this, once for each version."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from qiime2.plugins.strain import actions as strain

from q2_strain.data.migrations import FORMAT_VERSION
from q2_strain.simulate.genes import draw_people, sequence, simulate_strains
from q2_strain.tests.artifacts import as_metadata, table_artifact


def examples():
    rng, n = np.random.default_rng(0), 16
    people = draw_people(rng, np.zeros(n)).assign(status=["case", "control"] * 8)
    people["completeness"] = rng.uniform(60, 100, n).round()
    values = sequence(rng, simulate_strains(rng, n, 14).carriage, rng.uniform(20, 90, n))
    frame = pd.DataFrame(values, [f"g{row}|s__Sim_a" for row in range(14)], people.index)
    table, model = table_artifact(frame), {"metadata": as_metadata(people), "outcome": "status"}
    (trees,) = strain.gene_trees(table)
    species = table_artifact(frame.sum().to_frame("s__Sim_a").T / 1e4, "RelativeFrequency")
    genomes = table_artifact(frame > 0, "PresenceAbsence")
    habitat = {"metadata": model["metadata"], "variable": "status", "quality": ["completeness"]}
    return {
        "coverage": strain.call_coverage(table, method="none")[0],
        "gene-effects": strain.gene_glm(table, covariates=["age"], **model)[0],
        "horseshoe-effects": strain.gene_horseshoe(table, **model)[0],
        "trees": trees,
        "lineage-fit": strain.pglmm(trees, **model)[0],
        "pathway-effects": strain.pathway_effects(table, species, **model)[0],
        "enrichment": strain.happi(genomes, **habitat)[0],
    }


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"version-{FORMAT_VERSION}")
    with tempfile.TemporaryDirectory() as scratch:
        for name, artifact in examples().items():
            artifact.export_data(Path(scratch, name))
        shutil.copytree(scratch, folder)  # which refuses to rewrite a version's examples
