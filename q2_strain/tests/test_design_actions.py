"""Paired visits, change over time, levels and `where`, in every model and its report."""

import re

import numpy as np
import pandas as pd
import pytest

from q2_strain.simulate import pathways as simulate_pathways
from q2_strain.simulate.lineages import clade_near, random_tree
from q2_strain.simulate.mags import simulate_mags
from q2_strain.simulate.studies import FLARES, PAIRED, Effects, Nuisances
from q2_strain.tests.artifacts import (
    as_metadata,
    presence_artifact,
    run_of,
    table_artifact,
    tables_of,
    tree_artifact,
)
from q2_strain.tests.browser import open_report
from q2_strain.tests.gene_trials import fit_genes, messy_study
from q2_strain.tests.lineage_fits import fit_trees
from q2_strain.trees.newick import format_newick

LEVELS = {"levels": ["0", "1", "2"]}
REPEATED = {"visits": 4, "course": FLARES, "replaced_share": 0.8}
DESIGNS = {
    "paired": ({"visits": 2, "course": PAIRED, "replaced_share": 1}, {"subject": "code"}),
    "flares": (REPEATED, {"subject": "code"}),
    "marker": (REPEATED | {"is_binary": False}, {"subject": "code"}),
    "classes": ({"n_levels": 3}, LEVELS),
    "stages": ({"n_levels": 3}, LEVELS | {"ordered": True}),
    "classes over time": (REPEATED | {"n_levels": 3}, LEVELS | {"subject": "code"}),
    "stages over time": (REPEATED | {"n_levels": 3}, LEVELS | {"subject": "code", "ordered": True}),
}


def study_of(design, effects=Effects(gene=2.2), n=900):  # noqa: B008 (it is frozen)
    nuisances, options = DESIGNS[design]
    return messy_study(
        1, Nuisances(n, case_share=0.6, library_ratio=2, **nuisances), effects
    ), options


@pytest.mark.parametrize("design", DESIGNS)
def test_planted_genes_are_found_whatever_the_order_and_threads(design):
    study, options = study_of(design)
    genes = fit_genes(table_artifact(study.table), study.metadata, "y", **options)
    called = genes.loc[genes["call"] == "gene", "gene"]
    assert called.str.startswith("P").sum() >= 2 and called.str.startswith("G").sum() <= 1
    assert not genes["explained_by"].any()
    shuffled = table_artifact(study.table.sample(frac=1, axis=1, random_state=0))
    again = fit_genes(shuffled, study.metadata[::-1], "y", threads=2, **options)
    pd.testing.assert_frame_equal(again, genes)


@pytest.mark.browser
@pytest.mark.parametrize(
    "design, shown",
    [
        ("paired", "Each subject's samples stand side by side"),
        ("marker", "when a subject gains the gene"),
        ("classes", "effect at each level"),
        ("stages", "a trend from 0 to 1 to 2"),
    ],
)
def test_analyze_draws_the_design(strain, design, shown):
    study, options = study_of(design, n=160)
    table, people = table_artifact(study.table), as_metadata(study.metadata)
    results = strain.analyze(table, metadata=people, outcome="y", **options)
    assert run_of(results.effects)["design"] == run_of(results.fit)["design"]
    with open_report(results.report) as report:
        text = report.text()
        for tab in ("Genes", "Lineage", "Lineage checks"):
            report.open_section(study.table.index[0].split("|")[1], tab)
            text += report.text()
    assert shown in text


def test_pairs_that_lost_a_sample_claim_no_effect_between_people():
    study, options = study_of("paired", n=120)
    genes = fit_genes(
        table_artifact(study.table),
        study.metadata.drop(study.metadata.index[:24:3]),
        "y",
        **options,
    )
    assert genes["p_between"].count() > 500
    assert genes["estimate_between"].isna().all() and genes["estimate_within"].count() > 500


def test_a_change_within_people_is_not_averaged_away():
    rng, person = np.random.default_rng(0), np.arange(400) // 4
    carriage = rng.random((60, 400)) < 0.5
    carriage[0] = np.tile([False, False, True, True], 100)
    y = rng.normal(0, 5, 100)[person] + carriage[0] + rng.normal(0, 0.2, 400)
    people = pd.DataFrame({"y": y, "person": person}).rename("S{:03}".format)
    table = presence_artifact(carriage, people.index)
    gene = fit_genes(table, people, "y", subject="person").iloc[0]
    assert (gene["call"], gene["method"]) == ("gene", "within subjects")
    assert gene["estimate_within"] == pytest.approx(1, abs=0.06) and gene["q_value"] < 1e-15
    assert np.isnan(gene["estimate_between"])


def test_a_gene_that_only_flickers_within_people_keeps_its_effect_between_them():
    rng, person = np.random.default_rng(0), np.arange(600) // 6
    carried = rng.random((40, 100)) < 0.5
    y = (1.5 * carried[0] + rng.normal(size=100))[person] + rng.normal(0, 0.05, 600)
    people = pd.DataFrame({"y": y, "person": person}).rename("S{:03}".format)
    table = presence_artifact(carried[:, person] & (rng.random((40, 600)) < 0.9), people.index)
    gene = fit_genes(table, people, "y", subject="person").iloc[0]
    assert gene["method"] == "between subjects" and gene["p_value"] < 1.1 * gene["p_between"] < 1e-6


def test_a_third_label_is_refused_with_the_mends_that_the_action_has(strain):
    study, _ = study_of("classes", n=60)
    people = study.metadata.assign(y=np.array(["healthy", "CD", "UC"])[study.metadata["y"]])
    table = table_artifact(study.table)
    with pytest.raises(ValueError, match="`case`.*`levels`"):
        fit_genes(table, people, "y")
    with pytest.raises(ValueError, match=r"`case`\.$"):
        strain.gene_horseshoe(table, as_metadata(people), "y")
    with pytest.raises(ValueError, match="`levels` must list two or more"):
        fit_genes(table, people, "y", ordered=True)
    two = fit_genes(table, people, "y", levels=["healthy", "UC"])
    pd.testing.assert_frame_equal(
        two, fit_genes(table, people, "y", case=["UC"], control=["healthy"])
    )


def test_the_horseshoe_sends_a_changing_outcome_to_the_glm(strain):
    study, options = study_of("paired", n=60)
    with pytest.raises(ValueError, match="Use gene-glm"):
        strain.gene_horseshoe(
            table_artifact(study.table), as_metadata(study.metadata), "y", **options
        )


def test_where_is_filtering_first_and_its_losses_are_counted(strain):
    study = messy_study(2, Nuisances(120))
    table, people, where = table_artifact(study.table), study.metadata, "[age] < 60"
    young = people[people["age"] < 60]
    tree = tree_artifact(format_newick(study.tree))
    for action, data in ((strain.gene_glm, table), (strain.pglmm, tree)):
        (chosen,) = action(data, as_metadata(people), "y", where=where)
        (filtered,) = action(data, as_metadata(young), "y")
        pd.testing.assert_frame_equal(chosen.view(pd.DataFrame), filtered.view(pd.DataFrame))
        losses = {entry["reason"]: entry["count"] for entry in run_of(chosen)["dropped"]}
        assert losses["not selected by `where`"] == 120 - len(young)
    with pytest.raises(ValueError, match="No row of the metadata meets `where`"):
        fit_genes(table, people, "y", where="[age] < 0")


def _tree_and_clade(n, seed=0):
    rng = np.random.default_rng(seed)
    tree = random_tree(n, rng)
    return rng, tree, clade_near(tree, 0.35)


def test_a_clade_that_raises_the_stage_is_clearer_as_a_trend_than_in_any_cut():
    rng, tree, clade = _tree_and_clade(300)
    stage = np.digitize(2 * clade + rng.logistic(size=300), [-0.5, 0.7, 2])
    people = pd.DataFrame({"y": stage}, tree.names)
    tables = fit_trees(tree, people, levels=list("0123"), ordered=True).tables
    row, tips = tables["species"].iloc[0], tables["tips"]
    cuts = [fit_trees(tree, 1 * (people > cut)).tables["species"].iloc[0] for cut in range(3)]
    assert row["verdict"] == "clear" and row["elpd_diff"] > max(cut["elpd_diff"] for cut in cuts)
    assert (tips["elpd_pglmm"] - tips["elpd_base"]).sum() == pytest.approx(row["elpd_diff"])
    assert {"(beyond 1)", "(beyond 2)"} <= set(tables["parameters"]["parameter"])


def test_a_clade_of_one_class_is_found_in_the_comparison_that_holds_it():
    rng, tree, clade = _tree_and_clade(300)
    kind = np.where(rng.logistic(size=300) < 3 * clade - 1, "UC", "CD")
    people = pd.DataFrame({"y": np.where(rng.random(300) < 0.3, "healthy", kind)}, tree.names)
    tables = fit_trees(tree, people, levels=["healthy", "CD", "UC"]).tables
    row, steps = tables["species"].iloc[0], tables["steps"].set_index("comparison")
    assert (row["verdict"], row["comparison"]) == ("clear", "UC against CD")
    assert steps.loc["CD or UC against healthy", "verdict"] != "clear"
    assert row["elpd_diff"] == pytest.approx(steps["elpd_diff"].sum())


@pytest.mark.parametrize("effect", [0, 3])
def test_a_lineage_that_replaces_another_in_paired_visits(effect):
    rng, tree, clade = _tree_and_clade(240)
    pairs = rng.permutation(240).reshape(-1, 2)
    first = rng.logistic(size=120) < effect * (1 * clade[pairs[:, 0]] - clade[pairs[:, 1]])
    columns = {"y": 1 * np.column_stack([first, ~first]).ravel(), "person": np.arange(240) // 2}
    people = pd.DataFrame(columns, np.array(tree.names)[pairs.ravel()])
    tables = fit_trees(tree, people, subject="person").tables
    row, effects = tables["species"].iloc[0], tables["tips"].set_index("sample_id")["effect_mean"]
    assert (row["design"], row["n_subjects"]) == ("within subjects", 120)
    assert (row["verdict"] == "clear") == (row["p_value"] < 0.01) == bool(effect)
    assert not effect or np.corrcoef(effects[list(tree.names)], clade)[0, 1] > 0.8


def _pathway_fit(strain, people, score, **options):
    """The first pathway rises by 0.5 for each unit of `score`. People differ by far more."""
    rng, person = np.random.default_rng(0), pd.factorize(people["person"])[0]
    species = simulate_pathways.simulate_species(rng, score, n_pathways=12, effects=(0.5,))
    values = species.pathways * 10 ** rng.normal(0, 0.4, (12, person.max() + 1))[:, person]
    table = pd.DataFrame(values, [f"P{k:02}|g__A.s__A_b" for k in range(12)], people.index)
    abundance = pd.DataFrame([species.abundance], ["s__A_b"], people.index)
    tables = table_artifact(table), table_artifact(abundance)
    return strain.pathway_effects(*tables, as_metadata(people), "y", **options).effects


@pytest.mark.browser
@pytest.mark.parametrize(
    "y, each, options, design",
    [
        (np.arange(60) % 2, 2, {"subject": "person"}, "within subjects"),
        (np.arange(400) // 4 % 2, 4, {"subject": "person"}, "subjects"),
        (np.arange(300) % 3, 1, LEVELS | {"ordered": True}, "samples"),
        (np.arange(90) % 3, 3, LEVELS | {"subject": "person"}, "within subjects"),
    ],
)
def test_pathway_effects_in_each_design(strain, y, each, options, design):
    people = pd.DataFrame({"y": y, "person": np.arange(len(y)) // each}).rename("S{:03}".format)
    effects = _pathway_fit(strain, people, y / y.max(), **options)
    pathways = effects.view(pd.DataFrame).set_index("pathway")
    assert list(pathways.index[pathways["hit"]]) == ["P00"]
    assert pathways.loc["P00", "estimate"] == pytest.approx(0.5, abs=0.21)  # its prior shrinks it
    assert tables_of(effects)["species"]["design"].item() == design
    if "levels" in options:
        assert pathways.loc["P00", "estimate[1]"] < pathways.loc["P00", "estimate[2]"]
    with open_report(strain.plot_pathways(effects).visualization) as report:
        report.open_section("g__A.s__A_b")
        assert ("one subject" in report.figure_text()) == (design == "within subjects")


def test_pathways_refuse_unnamed_repeats(strain):
    people = pd.DataFrame({"y": np.arange(120) // 4 % 2, "person": np.arange(120) // 4})
    with pytest.raises(ValueError, match="`subject` to 'person'"):
        _pathway_fit(strain, people.rename("S{:03}".format), np.zeros(120))


def test_happi_counts_a_hosts_genomes_once(strain):
    mags = simulate_mags(genes=400, genomes=60, enriched=0)
    bins = mags.bins.join(mags.samples, on="sample_id")[["Completeness", "habitat"]]
    copies = bins.loc[bins.index.repeat(4)].rename_axis("host").reset_index().rename("g{}".format)
    table = table_artifact(
        mags.seen[copies["host"]].set_axis(copies.index, axis=1), "PresenceAbsence"
    )

    def p_values(**options):
        (fit,) = strain.happi(table, as_metadata(copies), "habitat", ["Completeness"], **options)
        return fit.view(pd.DataFrame).dropna(subset=["p_value"])

    with pytest.raises(ValueError, match="`subject` to 'host'"):
        p_values()
    assert (p_values(independent=True)["p_value"] < 0.05).mean() > 0.2
    named = p_values(subject="host")
    assert (named["p_value"] < 0.05).mean() < 0.08
    assert named["design_effect"].median() == pytest.approx(4, rel=0.05)
    halved = p_values(subject="host", where="[Completeness] > 60")
    assert halved["n_seen"].max() <= (copies["Completeness"] > 60).sum()
    with pytest.raises(ValueError, match=re.escape("use the asymptotic `test`")):
        p_values(subject="host", test="permutation")
