"""Genomes of uneven quality: a MAG study's files, and the simulation of the happi paper."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

GENES_PER_FUNCTION = 2


@dataclass(frozen=True)
class MagStudy:
    seen: pd.DataFrame  # genes × bins, boolean
    present: pd.DataFrame  # the truth behind `seen`
    effects: pd.Series  # each gene's log odds ratio, soil against gut
    bins: pd.DataFrame  # Completeness, Contamination and sample_id
    samples: pd.DataFrame  # habitat and ph


def simulate_mags(
    genes: int = 600, genomes: int = 120, enriched: int = 30, seed: int = 0
) -> MagStudy:
    """One species from two habitats. The bins from soil are poorer, so every gene is seen less."""
    rng = np.random.default_rng(seed)
    soil = np.arange(genomes) % 2 == 1
    samples = pd.DataFrame(
        {"habitat": np.where(soil, "soil", "gut"), "ph": rng.normal(7, 0.5, genomes).round(1)},
        index=pd.Index([f"S{i + 1:03}" for i in range(genomes)], name="id"),
    )
    completeness = 100 * rng.beta(np.where(soil, 2.0, 4.0), np.where(soil, 1.6, 1.0)) * 0.8 + 20
    bins = pd.DataFrame(
        {
            "Completeness": completeness.round(2),
            "Contamination": rng.exponential(1.0, genomes).round(2),
            "sample_id": samples.index,
        },
        index=pd.Index([f"bin.{i + 1}" for i in range(genomes)], name="Name"),
    )

    names = pd.Index([f"group_{g + 1}" for g in range(genes)], name="Gene")
    effects = np.zeros(genes)
    effects[:enriched] = np.where(np.arange(enriched) // GENES_PER_FUNCTION % 2, -3.5, 3.5)
    is_core = rng.random(genes) < 0.4
    baseline = np.where(effects != 0, 0, np.where(is_core, 6, rng.normal(0, 1.2, genes)))
    log_odds = baseline[:, None] + effects[:, None] * (soil - 0.5)
    present = rng.random((genes, genomes)) < expit(log_odds)
    chance = np.where(present, completeness / 100, bins["Contamination"].to_numpy() / 100)
    seen = rng.random((genes, genomes)) < chance
    frames = (pd.DataFrame(values, names, bins.index) for values in (seen, present))
    return MagStudy(next(frames), next(frames), pd.Series(effects, names), bins, samples)


def paper_simulation(
    genomes: int,
    spread: float,
    effect: float,
    detection: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One gene of Trinh et al. (2023): the design, the coverage as a column, and the detections.

    The covariate follows coverage, the more closely the smaller `spread` is.
    """
    rank = np.linspace(0, 1, genomes)
    coverage, covariate = 10 + 30 * rank, rng.normal(rank, spread)
    seen = rng.random(genomes) < expit(effect * covariate) * detection(coverage)
    return np.column_stack([np.ones(genomes), covariate]), coverage[:, None], seen


def write_example(folder: Path, seed: int = 0) -> None:
    """A pangenome as Panaroo writes it, a quality report like CheckM2's, and sample metadata."""
    study = simulate_mags(seed=seed)
    number = np.arange(len(study.seen))
    annotations = pd.DataFrame(
        {
            "Non-unique Gene name": "",
            "Annotation": [f"simulated function {g // GENES_PER_FUNCTION + 1}" for g in number],
        },
        index=study.seen.index,
    )
    tags = pd.DataFrame({bin_: [f"{bin_}_{g:05}" for g in number] for bin_ in study.seen})
    tags = tags.set_axis(study.seen.index).where(study.seen, "")
    annotations.join(tags).to_csv(folder / "gene_presence_absence.csv")
    study.bins.to_csv(folder / "quality_report.tsv", sep="\t")
    study.samples.to_csv(folder / "samples.tsv", sep="\t")
    joined = study.bins.join(study.samples, on="sample_id").rename_axis("id")
    joined.to_csv(folder / "metadata.tsv", sep="\t")
    study.effects.rename("true_effect").rename_axis("id").to_csv(folder / "truth.tsv", sep="\t")
