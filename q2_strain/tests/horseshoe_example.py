"""anpan's own example, and how far a fit of it is from another."""

import numpy as np
import pandas as pd
import qiime2
from qiime2.plugins.strain.actions import call_coverage, gene_horseshoe

from q2_strain.tests.artifacts import tables_of


class AnpanExample:
    """The model that anpan fits: its coverage rule, and no depth term."""

    def __init__(self, data):
        self.folder = data / "horseshoe"
        self.table = qiime2.Artifact.import_data(
            "FeatureTable[Frequency]",
            str(self.folder / "genefamilies.tsv.gz"),
            "StrainHumannFormat",
        )
        self.metadata = qiime2.Metadata.load(str(self.folder / "metadata.tsv"))
        (self.coverage,) = call_coverage(self.table, method="kmeans")
        expected = pd.read_csv(self.folder / "expected.tsv", sep="\t", index_col=0)
        names = {"mean": "estimate", "sd": "std_error", "ess_bulk": "ess"}
        self.expected = expected.rename(columns=names)

    def covered(self):
        """Samples × genes presence in the samples that anpan keeps, and which are cases."""
        people = self.metadata.to_dataframe().query("anpan_well_covered == 'True'")
        presence = self.table.view(pd.DataFrame).loc[people.index] > 0
        return presence.rename(columns=lambda id_: id_.split("|")[0]), people["status"] == "case"

    def fit(self, **options):
        """A row for each gene, and one for tau."""
        (effects,) = gene_horseshoe(
            self.table, self.metadata, "status", self.coverage, adjust_depth=False, **options
        )
        tables = tables_of(effects)
        tau = tables["parameters"].set_index("parameter").loc[["(tau)"]].set_axis(["tau"])
        return pd.concat([tau, tables["genes"].set_index("gene")])


def monte_carlo_z(first, second):
    """Differences of means in Monte Carlo errors. A short run can miss a gene's rare large
    draws and so understate its spread, hence the larger of the two."""
    spread = np.maximum(first["std_error"], second["std_error"])
    error = spread * np.sqrt(1 / first["ess"] + 1 / second["ess"])
    return (first["estimate"] - second["estimate"]) / error
