"""Seeded trials of the gene GLM with a known truth: few in tests, many in validation."""

import numpy as np
import pandas as pd
import qiime2
from qiime2.plugins.strain.actions import gene_glm
from scipy import special

from q2_strain.simulate.genes import draw_people, simulate_strains
from q2_strain.simulate.studies import Effects, simulate_study, simulated_genomes
from q2_strain.tests.artifacts import as_metadata, presence_artifact


def fit_genes(table, metadata, outcome="status", **options):
    (effects,) = gene_glm(table, metadata=as_metadata(metadata), outcome=outcome, **options)
    return effects.view(pd.DataFrame)


def messy_study(seed, nuisances, effects=Effects()):  # noqa: B008 (it is frozen)
    rng = np.random.default_rng([7, seed])
    return simulate_study(rng, simulated_genomes(rng, 800), nuisances, effects)


def _fit_strains(rng, carriage, log_odds, outcome):
    people = draw_people(rng, log_odds)
    table = presence_artifact(carriage, people.index)
    genes = fit_genes(table, people, outcome, covariates=["age", "sex"])
    return genes.assign(row=genes["gene"].str[1:].astype(int))


def clade_trial(seed, outcome="status", n_samples=800, n_genes=2000):
    """Half of the clades shift the log odds by 2.5, and the last five genes by 1.2 each."""
    rng = np.random.default_rng([1, seed])
    strains = simulate_strains(rng, n_samples, n_genes)
    strains.carriage[-5:] = rng.random((5, n_samples)) < rng.uniform(0.2, 0.5, (5, 1))
    log_odds = 2.5 * (strains.clade < 3) + 1.2 * strains.carriage[-5:].sum(axis=0)
    genes = _fit_strains(rng, strains.carriage, log_odds, outcome)
    causal, called = genes["row"] >= n_genes - 5, genes["call"] == "gene"
    return {
        "false": (called & ~causal).sum(),
        "true": (called & causal).sum(),
        "plain_false": ((genes["q_value"] < 0.05) & ~causal).sum(),
    }


def block_trial(seed, element_effect, clade_effect, n_samples=800, n_genes=2000):
    """`gene` calls among a 50-gene element and a clade's 200 private genes, both with 3% loss."""
    rng = np.random.default_rng([2, seed])
    strains = simulate_strains(rng, n_samples, n_genes)
    element, clade = rng.random(n_samples) < 0.3, strains.clade == 0
    strains.carriage[-50:] = element & (rng.random((50, n_samples)) < 0.97)
    strains.carriage[-250:-50] = clade & (rng.random((200, n_samples)) < 0.97)
    log_odds = element_effect * element + clade_effect * clade
    genes = _fit_strains(rng, strains.carriage, log_odds, "status")
    called = genes["row"][genes["call"] == "gene"]
    return {
        "element": (called >= n_genes - 50).sum(),
        "private": called.between(n_genes - 250, n_genes - 51).sum(),
    }


def repeated_trial(seed, outcome, subject, n_subjects=120, n_genes=1000):
    """The share of null genes with p < 0.05, with five samples a subject."""
    rng = np.random.default_rng([3, seed])
    people = draw_people(rng, np.zeros(n_subjects)).assign(person=lambda frame: frame.index)
    samples = people.iloc[np.repeat(np.arange(n_subjects), 5)]
    samples.index = [f"visit{number}" for number in range(len(samples))]
    carriage = simulate_strains(rng, n_subjects, n_genes).carriage.repeat(5, axis=1)
    carriage ^= rng.random(carriage.shape) < 0.03
    options = {"subject": "person"} if subject else {"independent": True}
    genes = fit_genes(presence_artifact(carriage, samples.index), samples, outcome, **options)
    return (genes[["p_value", "p_lineage"]] < 0.05).mean()


class Pneumococcus:
    """Real genes and lineages, with outcomes of our own."""

    def __init__(self, data):
        folder = data / "pneumococcus"
        self.path = folder / "gene_presence_absence.Rtab.gz"
        self.table = qiime2.Artifact.import_data(
            "FeatureTable[PresenceAbsence]", str(self.path), "StrainPangenomeFormat"
        )
        self.lineage = pd.read_csv(folder / "metadata.tsv", sep="\t", index_col=0)["lineage"]
        self.genes = pd.read_csv(self.path, sep="\t", index_col=0)[self.lineage.index]
        bmi = pd.read_csv(data / "crc" / "metadata.tsv", sep="\t")["bmi"]
        self._bmi = pd.to_numeric(bmi, errors="coerce").dropna().to_numpy()

    def fit(self, y, **options):
        return fit_genes(self.table, pd.DataFrame({"y": y}, self.lineage.index), "y", **options)

    def skewed_null(self, seed, shape):
        rng, n = np.random.default_rng([4, seed]), len(self.lineage)
        if shape == "bmi":
            return rng.choice(self._bmi, n)
        return rng.lognormal(size=n) * (rng.random(n) < (0.2 if shape == "zeros" else 1))

    def lineage_outcome(self, seed, effect=0.0):
        """A binary outcome from each lineage's own log odds and one common gene; and that gene."""
        rng = np.random.default_rng([5, seed])
        codes, levels = pd.factorize(self.lineage)
        gene = rng.choice(self.genes.index[self.genes.mean(axis=1).between(0.2, 0.8)])
        log_odds = rng.normal(0, 2, len(levels))[codes] + effect * self.genes.loc[gene].to_numpy()
        return (rng.random(len(codes)) < special.expit(log_odds - log_odds.mean())) * 1, gene
