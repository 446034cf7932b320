"""Draws genes.png from simulated data: `python docs/images/genes.py`."""

from pathlib import Path

import numpy as np
import pandas as pd
import qiime2
from qiime2.plugins.strain import actions as strain

from q2_strain.simulate.genes import draw_depths, draw_people, sequence, simulate_strains
from q2_strain.tests.artifacts import table_artifact
from q2_strain.tests.browser import open_report

N_SAMPLES, N_GENES, N_PRIVATE = 900, 2000, 180
# Name, genes carried together, prevalence, log odds ratio.
CAUSES = [
    ("Conjugative transposon", 24, 0.35, 2.0),
    ("Adhesin", 1, 0.45, 1.7),
    ("Bile salt hydrolase", 1, 0.5, -1.7),
    ("Prophage integrase", 9, 0.3, 1.7),
    ("Capsule transferase", 1, 0.4, -1.6),
]

rng = np.random.default_rng(1)
strains = simulate_strains(rng, N_SAMPLES, N_GENES)
names, sizes, prevalence, effects = zip(*CAUSES, strict=True)
causes = rng.random((len(CAUSES), N_SAMPLES)) < np.array(prevalence)[:, None]
in_clade = strains.clade < 2
people = draw_people(rng, np.array(effects) @ causes + 2.5 * in_clade)
carriage = np.vstack([strains.carriage, [in_clade] * N_PRIVATE, causes.repeat(sizes, axis=0)])
labels = ["NO_NAME"] * (N_GENES + N_PRIVATE) + list(np.repeat(names, sizes))
genes = [f"UniRef90_S{n:04}: {label}|s__Exemplum" for n, label in enumerate(labels)]
values = sequence(rng, carriage, draw_depths(rng, N_SAMPLES, 0.15))
table = table_artifact(pd.DataFrame(values, genes, people.index))

(found,) = strain.gene_glm(
    table, metadata=qiime2.Metadata(people), outcome="status", covariates=["age", "sex"]
)
with open_report(strain.plot_genes(found, max_genes=14).visualization, scale=1.5) as report:
    report.shown.locator(".plot").first.screenshot(path=Path(__file__).with_suffix(".png"))
