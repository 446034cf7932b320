"""Messy studies with repeated samples or several levels, through every model."""

import warnings
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
from qiime2.plugins.strain import actions
from scipy import stats
from statsmodels.discrete.conditional_models import ConditionalLogit

from q2_strain.simulate.studies import (
    FLARES,
    PAIRED,
    SPECIES,
    STEADY,
    Effects,
    MessyStudy,
    Nuisances,
    simulate_study,
)
from q2_strain.tests.artifacts import as_metadata, table_artifact, tree_artifact
from q2_strain.trees.newick import format_newick
from validation.scoreboard.genomes import SOURCES, genomes_of
from validation.scoreboard.trials import gene_claims, lineage_claims

KINDS = ("design null", "design genes")
# How the outcome goes over a person's visits, if there are several; and what kind it is.
DESIGNS = {
    "paired": (PAIRED, "binary"),
    "flares": (FLARES, "binary"),
    "marker over time": (FLARES, "continuous"),
    "steady": (STEADY, "binary"),
    "classes": (None, "nominal"),
    "stages": (None, "ordinal"),
    "classes over time": (FLARES, "nominal"),
    "stages over time": (FLARES, "ordinal"),
}
MOST_SAMPLES = 700
GENES_FOR_HAPPI, PATHWAYS = 200, 20


def draw(kind: str, seed: int) -> tuple[MessyStudy, dict, dict]:
    """The study, how it was drawn, and the parameters that describe its design."""
    rng = np.random.default_rng([10 + KINDS.index(kind), seed])
    design = list(DESIGNS)[seed % len(DESIGNS)]
    (course, family), messy = DESIGNS[design], Nuisances.draw(rng)
    n_people = round(np.exp(rng.uniform(np.log(10 if course else 60), np.log(300))))
    visits = {None: 1, PAIRED: 2}.get(course, rng.uniform(2, min(8, MOST_SAMPLES / n_people)))
    n_studies = min(messy.n_studies, 1 + n_people // 25)
    messy = replace(
        messy,
        n_samples=round(n_people * visits),
        visits=visits,
        course=course or STEADY,
        replaced_share=rng.uniform(0, 1),
        is_binary=family != "continuous",
        n_levels=int(rng.integers(3, 5)) if family in ("nominal", "ordinal") else 2,
        case_share=rng.uniform(0.4, 0.75) if family in ("nominal", "ordinal") else messy.case_share,
        n_studies=n_studies,
    )
    size = min(3.0, rng.uniform(8, 20) / np.sqrt(n_people * (1 - messy.shallow_share)))
    effects, source = Effects(gene=size * (kind == "design genes")), SOURCES[seed % len(SOURCES)]
    study = simulate_study(rng, genomes_of(source, rng), messy, effects)
    model: dict = {"outcome": "y", "covariates": ["age"], "subject": "code" if course else None}
    model["group"] = "study" if n_studies > 1 else None
    if messy.n_levels > 2:
        model |= {"levels": list(map(str, range(messy.n_levels))), "ordered": family == "ordinal"}
    row = {"kind": kind, "seed": seed, "design": design, "source": source, "n_people": n_people}
    row |= {"given_tree": bool(rng.random() < 0.5)} | asdict(messy) | asdict(effects)
    return study, row, model


def run_trial(kind: str, seed: int) -> dict:
    study, row, model = draw(kind, seed)
    table, people = table_artifact(study.table), as_metadata(study.metadata)
    (coverage,) = actions.call_coverage(table)

    def p_values(metadata: pd.DataFrame, **changes: object) -> pd.DataFrame:
        """Of the planted genes, in the same study analysed in another way."""
        try:
            settings = {"coverage": coverage, "adjust_lineage": False} | model | changes
            return _planted(actions.gene_glm(table, as_metadata(metadata), **settings)[0])
        except ValueError:
            return _planted(None)

    try:
        (effects,) = actions.gene_glm(table, people, coverage=coverage, **model)
    except ValueError as error:
        return row | {"refused": str(error), "refused_repeats": False}
    row |= {"refused": "", "refused_repeats": False} | gene_claims(effects)
    if kind == "design null":
        genes = effects.view(pd.DataFrame)
        row |= {f"{test} < 0.05": (genes[test].dropna() < 0.05).mean() for test in TESTS}
        if row["given_tree"]:
            trees = tree_artifact(format_newick(study.tree))
        else:
            (trees,) = actions.gene_trees(table, coverage, allow_empty=True)
        (fit,) = actions.pglmm(trees, people, allow_empty=True, **model)
        row |= lineage_claims(fit.view(pd.DataFrame).iloc[0])
        return row | _other_models(study, model, np.random.default_rng(seed))

    ours = _planted(effects)
    row["power"] = _power(ours)
    if model["subject"]:
        one = study.metadata.sample(frac=1, random_state=0).drop_duplicates("code")
        row["power_of_one_sample"] = _power(p_values(one, subject=None))
    if row["design"] == "stages":
        cuts = (
            study.metadata.assign(y=1 * (study.metadata["y"] > k))
            for k in range(row["n_levels"] - 1)
        )
        plain = {"levels": None, "ordered": False}
        row |= {f"power_of_cut_{k}": _power(p_values(cut, **plain)) for k, cut in enumerate(cuts)}
    if row["design"] == "paired":
        row |= _beside_conditional_logit(study, coverage.view(pd.DataFrame), ours)
    return row


TESTS = ("p_value", "p_lineage")
POWER_LEVEL = 0.01


def _planted(effects) -> pd.DataFrame:
    genes = pd.DataFrame(columns=["gene", "p_value", "estimate"], dtype=float)
    genes = genes if effects is None else effects.view(pd.DataFrame)
    return genes.set_index("gene").reindex(["P0", "P1", "P2", "P3"])


def _power(planted: pd.DataFrame) -> float:
    return (planted["p_value"] < POWER_LEVEL).mean()


def _beside_conditional_logit(study: MessyStudy, calls: pd.DataFrame, ours: pd.DataFrame) -> dict:
    """On the same well-covered samples. It is told their true depths."""
    people = study.metadata.join(study.truth).loc[calls["sample_id"][calls["well_covered"]]]
    found, ratios = [], []
    for gene in ours.index:
        carried = 1.0 * (study.table.loc[f"{gene}|{SPECIES}", people.index] > 0)
        x = np.column_stack([carried, np.log(people["reads"])])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                full, null = (
                    ConditionalLogit(people["y"], own, groups=people["code"]).fit(disp=0)
                    for own in (x, x[:, 1:])
                )
            except (ValueError, np.linalg.LinAlgError):
                found.append(False)
                continue
        found.append(stats.chi2.sf(2 * (full.llf - null.llf), 1) < POWER_LEVEL)
        if full.pvalues.iloc[0] < POWER_LEVEL:
            ratios.append(ours.loc[gene, "estimate"] / full.params.iloc[0])
    return {"power_of_clogit": np.mean(found), "over_clogit": np.mean(ratios) if ratios else np.nan}


def _other_models(study: MessyStudy, model: dict, rng: np.random.Generator) -> dict:
    """The same people and strains as genomes of uneven quality, and as pathway abundances."""
    people, found = study.metadata.assign(reads=np.log(study.truth["reads"])), {}
    people = people[people["reads"] > -1]
    seen = study.table[people.index] > 0
    seen = seen[seen.mean(axis=1).between(0.1, 0.8)]
    seen = seen.sample(min(GENES_FOR_HAPPI, len(seen)), random_state=0)
    settings = {"covariates": [model["group"]] if model["group"] else None}
    settings |= {"subject": model["subject"], "reference": "0" if "levels" in model else None}
    try:
        genomes = table_artifact(seen, "PresenceAbsence")
        (fit,) = actions.happi(genomes, as_metadata(people), "y", quality=["reads"], **settings)
        found["happi p < 0.05"] = (fit.view(pd.DataFrame)["p_value"].dropna() < 0.05).mean()
    except ValueError:
        pass

    person = pd.factorize(people["code"])[0]
    logs = rng.normal(0, 0.3, (PATHWAYS, person.max() + 1))[:, person]
    abundance = np.exp(people["reads"].to_numpy()) / 1e4
    values = abundance * 10 ** (logs + rng.normal(0, 0.15, logs.shape))
    pathways = pd.DataFrame(values, [f"PWY{k}|{SPECIES}" for k in range(PATHWAYS)], people.index)
    species = pd.DataFrame([abundance], [SPECIES.split(".")[1]], people.index)
    try:
        tables = table_artifact(pathways), table_artifact(species)
        (fit,) = actions.pathway_effects(
            *tables, as_metadata(people), interval=0.95, chains=2, draws=500, **model
        )
        effects = fit.view(pd.DataFrame)
        found["pathway interval excludes 0"] = (effects["lower"] * effects["upper"] > 0).mean()
    except ValueError:
        pass
    return found
