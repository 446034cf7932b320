"""The pathway model: the paper's Fig. 5, false hits on real data, and study and depth effects."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import qiime2
from qiime2.plugins.strain.actions import pathway_effects

from benchmarks.harness import DATA, record
from q2_strain.models.pathways.fit import PathwayOptions, fit_pathways
from q2_strain.simulate.pathways import SimulatedSpecies, simulate_metadata, simulate_species
from q2_strain.stats.pathways.model import build_model
from q2_strain.tests.artifacts import pathway_tables

MODELS = {"default": True, "published": False}
EFFECTS = (0, 0.25, 0.5, 0.625, 0.75, 0.875, 1)
REPEATS = 100
SHUFFLES = 20
N_SAMPLES = 200


def fit(
    species: SimulatedSpecies,
    case: np.ndarray,
    rng: np.random.Generator,
    sample_effect: bool = True,
    study: np.ndarray | None = None,
) -> pd.DataFrame:
    rows, kept = species.pathways.any(axis=1), species.pathways.any(axis=0)
    # Two levels, coded as the action codes them.
    group = {} if study is None else {"group": np.sqrt(2) * (study - study.mean())[kept, None]}
    arrays = species.pathways[rows][:, kept], species.abundance[kept], case[kept]
    model = build_model(*arrays, group, sample_effect=sample_effect)
    found = fit_pathways(model, PathwayOptions(chains=2), rng)
    return pd.DataFrame(found.pathways).assign(truth=species.effects[rows])


def figure_5() -> None:
    """30 pathways, of which 3 are raised in cases, with noise of SD 1."""
    rng = np.random.default_rng(5)
    case = np.arange(N_SAMPLES) % 2 == 1
    fits = []
    for effect in np.repeat(EFFECTS, REPEATS):
        species = simulate_species(rng, case, effects=(effect,) * 3, noise=1, sd_intercept=1)
        fits += [
            fit(species, case, rng, on).assign(model=m, effect=effect) for m, on in MODELS.items()
        ]
    found = pd.concat(fits)
    true = found["truth"] != 0
    covered = found["truth"].between(found["lower"], found["upper"])
    rates = pd.DataFrame(
        {
            "power": found["hit"].astype(float).where(true),
            "false-positive rate": found["hit"].astype(float).mask(true),
            "relative error": (found["estimate"] / found["truth"] - 1).abs().where(true),
            "coverage": covered,
            "coverage of the true effects": covered.astype(float).where(true),
        }
    )
    rates = 100 * rates.groupby([found["effect"], found["model"]]).mean()
    for (effect, model), row in rates.iterrows():
        for name, value in row.dropna().items():
            record(f"Fig. 5, effect {effect:g}, {model}: {name}", value, "%")

    default, published = (rates.xs(m, level="model").loc[0.5:].mean() for m in MODELS)
    label, gap = "effects 0.5 to 1, default:", default - published
    share = 100 * default["power"] / published["power"]
    record(f"{label} share of the published model's power", share, "%", at_least=90)
    record(f"{label} false-positive rate", default["false-positive rate"], "%", at_most=2)
    record(
        f"{label} coverage less the published", gap["coverage"], "points", at_least=-3, at_most=3
    )
    record(
        f"{label} the same for true effects alone", gap["coverage of the true effects"], "points"
    )


def study_effect() -> None:
    """One pathway is ten times as abundant in the study that has seven eighths of the cases."""
    rng = np.random.default_rng(6)
    metadata = simulate_metadata(rng, N_SAMPLES)
    case, north = (metadata[["disease", "study"]] == ["case", "north"]).to_numpy().T
    for noise in (0.2, 1):
        hits = []
        for _ in range(REPEATS):
            species = simulate_species(rng, case, noise=noise, sd_sample=0.2)
            species.pathways[0, north] *= 10
            hits.append([fit(species, case, rng, study=s)["hit"][0] for s in (None, north)])
        without, adjusted = 100 * np.mean(hits, axis=0)
        record(f"a study's pathway is a hit, noise {noise}, without group", without, "%")
        record(f"a study's pathway is a hit, noise {noise}, with group", adjusted, "%", at_most=2)


def uneven_depth() -> None:
    """Cases have more reads. Values are not normalised, and the lowest fifth are lost."""
    rng = np.random.default_rng(7)
    case = np.arange(N_SAMPLES) % 2 == 1
    for n_pathways, fold in product((30, 5, 3, 2), (5.0, 2.0)):
        hits = []
        for _ in range(REPEATS):
            species = simulate_species(rng, case, n_pathways=n_pathways, sd_sample=0.2)
            species.pathways[:] *= fold**case * rng.lognormal(0, 0.5, N_SAMPLES)
            species.pathways[species.pathways < np.quantile(species.pathways, 0.2)] = 0
            hits.append([fit(species, case, rng, on)["hit"].sum() for on in MODELS.values()])
        for model, mean in zip(MODELS, np.mean(hits, axis=0), strict=True):
            record(f"{fold:g}-fold depth, {model}: false hits of {n_pathways}", mean)


def hmp2(folder: Path) -> None:
    tables = pathway_tables(folder / "pathabundance.tsv.gz", folder / "metaphlan.tsv.gz")
    labels = pd.read_csv(folder / "metadata.tsv", sep="\t", index_col=0)[["group"]]

    def count_hits(outcome: np.ndarray, sample_effect: bool) -> int:
        metadata = qiime2.Metadata(labels.assign(group=outcome))
        (effects,) = pathway_effects(
            *tables, metadata, "group", ["ibd"], sample_effect=sample_effect
        )
        return int(effects.view(pd.DataFrame)["hit"].sum())

    rng = np.random.default_rng(9)
    shuffles = [rng.permutation(labels["group"]) for _ in range(SHUFFLES)]
    for model, on in MODELS.items():
        record(f"hmp2, {model}: hits", count_hits(labels["group"], on))
        false = np.mean([count_hits(outcome, on) for outcome in shuffles])
        record(f"hmp2 shuffled, {model}: mean false hits", false, at_most=2 if on else None)


def main() -> None:
    figure_5()
    study_effect()
    uneven_depth()
    if (DATA / "hmp2").is_dir():
        hmp2(DATA / "hmp2")


if __name__ == "__main__":
    main()
