"""Each model beside the R package's stored results, on small inputs that we simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import qiime2

from q2_strain.tests.artifacts import pathway_tables, table_artifact, tables_of

FOLDER = Path(__file__).with_name("from_r")
COVARIATES = ["age", "sex"]


def from_r(name):
    return pd.read_csv(FOLDER / f"{name}.tsv", sep="\t", index_col=0)


def imported(semantic_type, name, view_type=None):
    return qiime2.Artifact.import_data(semantic_type, str(FOLDER / name), view_type)


def metadata(folder=""):
    return qiime2.Metadata.load(str(FOLDER / folder / "metadata.tsv"))


def assert_same_means(ours, theirs):
    """To a tenth of a posterior SD, which is several of either sampler's Monte Carlo errors."""
    assert sorted(ours.index) == sorted(theirs.index)
    assert ((ours - theirs["mean"]).abs() / theirs["sd"]).max() < 0.1


@pytest.fixture(scope="module")
def as_anpan(strain):
    """Arguments of the gene models."""
    file = "g__Sim.s__Sim_a.genefamilies.tsv"
    table = imported("FeatureTable[Frequency]", file, "StrainHumannFormat")
    (coverage,) = strain.call_coverage(table, method="kmeans")
    return {"table": table, "metadata": metadata(), "coverage": coverage, "adjust_depth": False}


def test_coverage_calls(as_anpan):
    calls = as_anpan["coverage"].view(pd.DataFrame)
    assert set(calls["sample_id"][calls["well_covered"]]) == set(from_r("anpan-covered").index)


@pytest.mark.parametrize("outcome", ["case", "marker"])
def test_gene_glm(strain, as_anpan, outcome):
    model = {"outcome": outcome, "covariates": COVARIATES, "adjust_lineage": False}
    genes = strain.gene_glm(**as_anpan, **model).effects.view(pd.DataFrame).set_index("gene")
    theirs = from_r("anpan-genes").loc[outcome].set_index("gene")
    assert set(theirs.index) <= set(genes.index)
    # On purpose, a rare or separated gene gets Firth's fit, where anpan may drop it.
    ours = genes[genes["method"] != "firth"]
    assert len(ours) >= 25
    np.testing.assert_allclose(ours["estimate"], theirs["estimate"][ours.index], atol=1e-6)
    # R takes its standard errors from the weights of the step before the last.
    np.testing.assert_allclose(ours["std_error"], theirs["std.error"][ours.index], rtol=1e-3)


def test_gene_horseshoe(strain, as_anpan):
    """On the genes and samples that anpan keeps, as every gene's effect depends on the others."""
    theirs, table = from_r("anpan-horseshoe"), as_anpan["table"].view(pd.DataFrame).T
    table = table.rename(lambda id_: id_.partition("|")[0])
    kept = table_artifact(table.loc[theirs.index, from_r("anpan-covered").index])
    (coverage,) = strain.call_coverage(kept, method="none")
    model = as_anpan | {"table": kept, "coverage": coverage, "outcome": "case", "draws": 4000}
    genes = strain.gene_horseshoe(**model).effects.view(pd.DataFrame)
    assert_same_means(genes.set_index("gene")["estimate"], theirs)


@pytest.mark.parametrize("outcome", ["case", "marker"])
def test_pglmm(strain, outcome):
    tree = imported("Phylogeny[Rooted]", "tree.nwk")
    model = {"covariates": COVARIATES, "root": "as-is", "adjust_depth": False, "draws": 4000}
    if outcome == "marker":  # anpan's scales of 1 are in the outcome's units, and ours in its SDs
        one_unit = 1 / metadata().get_column(outcome).to_series().std()
        model |= {"intercept_scale": one_unit, "coefficient_scale": one_unit}
    tables = tables_of(strain.pglmm(tree, metadata(), outcome, **model)[0])
    ours = tables["tips"].set_index("sample_id")["effect_mean"].copy()
    ours["sigma_phylo"] = tables["species"]["sigma_phylo"].item()
    assert_same_means(ours, from_r(f"anpan-pglmm-{outcome}"))


def test_pathway_effects(strain):
    folder = FOLDER / "pathways"
    tables = pathway_tables(folder / "pathabundance.tsv", folder / "metaphlan.tsv")
    model = {"metadata": metadata("pathways"), "outcome": "disease", "sample_effect": False}
    (effects,) = strain.pathway_effects(*tables, **model, draws=4000)
    ours, theirs = effects.view(pd.DataFrame).set_index("feature_id"), from_r("anpan-pathways")
    assert_same_means(ours["estimate"], theirs)
    assert ours["hit"].to_dict() == theirs["hit"].to_dict()


def test_happi(strain):
    table = imported("FeatureTable[PresenceAbsence]", "mags/presence.Rtab", "StrainPangenomeFormat")
    (result,) = strain.happi(table, metadata("mags"), "habitat", ["Completeness"], reference="gut")
    ours, theirs = tables_of(result)["genes"].set_index("feature_id"), from_r("happi")
    gain = ours["penalized_loglik"] - theirs["penalized_loglik"]
    # R's EM may stop short of the maximum. Where it does not, the estimates agree.
    reached = gain.index[gain < 1e-3]
    assert (gain > -1e-3).all() and len(reached) >= 12
    np.testing.assert_allclose(ours["estimate"][reached], theirs["estimate"][reached], atol=0.05)
