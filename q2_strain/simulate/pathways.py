"""Pathway abundances drawn from the pathway model, and a small cohort in the tools' layouts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

_FAMILY = "k__Bacteria|p__Simulata|c__Simulia|o__Simulales|f__Simulaceae"


@dataclass(frozen=True)
class SimulatedSpecies:
    abundance: np.ndarray  # (samples,) proportions
    pathways: np.ndarray  # (pathways, samples)
    effects: np.ndarray  # (pathways,) the truth, in log10 units


def simulate_species(
    rng: np.random.Generator,
    case: np.ndarray,
    *,
    n_pathways: int = 30,
    effects: tuple[float, ...] = (),
    noise: float = 0.2,
    sd_sample: float = 0.0,
    sd_intercept: float = 0.4,
    prevalence: float = 1.0,
    detected: float = 1.0,
) -> SimulatedSpecies:
    """The first pathways have `effects`. Only a random share, `detected`, of values is kept."""
    shape = (n_pathways, len(case))
    log_species = np.minimum(rng.normal(-2.5, 0.7, len(case)), -0.9)
    truth = np.concatenate([effects, np.zeros(n_pathways - len(effects))])
    log_pathways = (
        log_species
        + rng.normal(0, sd_sample, len(case))
        + rng.normal(-2, sd_intercept, (n_pathways, 1))
        + np.outer(truth, case)
        + rng.normal(0, noise, shape)
    )
    present = rng.random(len(case)) < prevalence
    pathways = 10**log_pathways * present * (rng.random(shape) < detected)
    return SimulatedSpecies(10**log_species * present, pathways, truth)


def write_cohort(
    folder: Path,
    metadata: pd.DataFrame,
    species: dict[str, SimulatedSpecies],
    metaphlan_names: dict[str, str] | None = None,
) -> None:
    """Write pathabundance.tsv, metaphlan.tsv and metadata.tsv. Names are like `Genus_species`."""
    strata, clades = {}, {}
    for name, one in species.items():
        for k, values in enumerate(one.pathways, 1):
            stratum = f"g__{name.split('_')[0]}.s__{name}"
            strata[f"PWY-S{k:03}: simulated pathway {k}|{stratum}"] = values
        other = (metaphlan_names or {}).get(name, name)
        clades[f"{_FAMILY}|g__{other.split('_')[0]}|s__{other}"] = 100 * one.abundance

    humann = pd.DataFrame.from_dict(strata, "index", columns=metadata.index + "_Abundance")
    totals = humann.groupby(lambda id_: id_.split("|")[0]).sum()
    humann = pd.concat([totals, humann]).sort_index().rename_axis("# Pathway")
    humann.to_csv(folder / "pathabundance.tsv", sep="\t", float_format="%.6g")

    metaphlan = pd.DataFrame.from_dict(clades, "index", columns=metadata.index)
    metaphlan.loc["UNCLASSIFIED"] = np.maximum(100 - metaphlan.sum(), 0)
    with open(folder / "metaphlan.tsv", "w") as file:
        file.write("#mpa_simulated\n")
        metaphlan.rename_axis("clade_name").to_csv(file, sep="\t", float_format="%.6g")
    metadata.to_csv(folder / "metadata.tsv", sep="\t")


def simulate_metadata(rng: np.random.Generator, n_samples: int) -> pd.DataFrame:
    """Two studies, of which the first has seven cases in eight and the second one in eight."""
    first = np.arange(n_samples) < n_samples // 2
    case = (np.arange(n_samples) % 8 > 0) == first
    columns = {
        "disease": np.where(case, "case", "control"),
        "age": rng.integers(20, 80, n_samples),
        "study": np.where(first, "north", "south"),
    }
    return pd.DataFrame(columns, pd.Index([f"S{i:05}" for i in range(n_samples)], name="sample-id"))


def write_example(folder: Path, seed: int = 0) -> None:
    """Four species: with two true effects, with a study's effect, renamed, and too rare."""
    rng = np.random.default_rng(seed)
    metadata = simulate_metadata(rng, 160)
    case = (metadata["disease"] == "case").to_numpy()

    def draw(effects: tuple[float, ...] = (), prevalence: float = 0.85) -> SimulatedSpecies:
        return simulate_species(
            rng, case, effects=effects, sd_sample=0.2, prevalence=prevalence, detected=0.9
        )

    species = {
        "Eubacterium_rectale": draw((0.6, -0.5)),
        "Ruminococcus_torques": draw(),
        "Bacteroides_vulgatus": draw((-0.45,)),
        "Veillonella_atypica": draw(prevalence=0.02),
    }
    species["Eubacterium_rectale"].pathways[2, ~case] = 0
    species["Ruminococcus_torques"].pathways[0, metadata["study"] == "north"] *= 10
    write_cohort(folder, metadata, species, {"Bacteroides_vulgatus": "Phocaeicola_vulgatus"})
    (folder / "species-names.tsv").write_text(
        "id\tmetaphlan\ng__Bacteroides.s__Bacteroides_vulgatus\ts__Phocaeicola_vulgatus\n"
    )
