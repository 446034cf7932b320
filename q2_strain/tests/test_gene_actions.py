"""call-coverage, filter-genes and gene-glm through the Artifact API, on simulated cohorts."""

import numpy as np
import pandas as pd
import pytest
import qiime2
import statsmodels.api as sm
from scipy import stats

from q2_strain.models.genes import table_checks
from q2_strain.simulate import genes as simulate
from q2_strain.tests import gene_trials
from q2_strain.tests.artifacts import (
    as_metadata,
    presence_artifact,
    run_of,
    table_artifact,
    tables_of,
)
from q2_strain.tests.gene_trials import fit_genes

SPECIES = simulate.GENE_SPECIES
ADHESIN = f"UniRef90_X0001: Adhesin|{SPECIES}"


@pytest.fixture(scope="module")
def cohort():
    return simulate.simulate_cohort()


@pytest.fixture(scope="module")
def table(cohort):
    return table_artifact(cohort.table)


@pytest.fixture(scope="module")
def coverage(strain, table):
    return strain.call_coverage(table).coverage


@pytest.fixture(scope="module")
def effects(strain, table, cohort):
    metadata = as_metadata(cohort.metadata)
    return strain.gene_glm(
        table, metadata=metadata, outcome="status", covariates=["age"], all_terms=True
    ).effects


def covered_samples(cohort, coverage):
    """The species' well-covered samples, with their metadata, depth and the adhesin's value."""
    calls = coverage.view(pd.DataFrame).query("species == @SPECIES and well_covered")
    rows = cohort.metadata.join(calls.set_index("sample_id"), how="inner")
    return rows.assign(value=cohort.table.loc[ADHESIN], case=1 * (rows["status"] == "case"))


def test_planted_genes_are_called_and_the_clade_is_not(effects):
    genes = effects.view(pd.DataFrame)
    called = genes[genes["call"] == "gene"]
    assert set(simulate.PLANTED.values()) <= set(called["name"]) and len(called) <= 7
    assert (genes["call"][genes["species"] == simulate.CLADE_SPECIES] == "lineage").sum() > 20
    assert list(called.set_index("name")["block_size"][["Adhesin", "Integrase"]]) == [1, 3]
    np.testing.assert_allclose(genes["q_value"], stats.false_discovery_control(genes["p_value"]))
    within = genes.groupby("species")["p_value"].transform(stats.false_discovery_control)
    np.testing.assert_allclose(genes["q_species"], within)


def test_every_sample_and_gene_is_accounted_for(effects, cohort):
    species = tables_of(effects)["species"].set_index("species")
    assert "too few well-covered samples" in species.loc[simulate.RARE_SPECIES, "reason"]
    fitted = species.drop(simulate.RARE_SPECIES)
    samples = fitted[["n_samples", "n_undetected", "n_poorly_covered", "n_in_one_sided_levels"]]
    assert (samples.sum(axis=1) == len(cohort.metadata)).all()
    assert (fitted["n_genes"] + fitted["n_genes_filtered"] == 400).all()
    assert run_of(effects)["outcome"]["case"] == ["case"]


def test_the_median_log_abundance_is_of_the_genes_seen(cohort, coverage):
    values = cohort.table[cohort.table.index.str.endswith(SPECIES)]
    rows = covered_samples(cohort, coverage)
    expected = np.log10(values.where(values > 0)).median()[rows.index]
    np.testing.assert_allclose(rows["median_log_abundance"], expected, atol=1e-12)


def test_the_action_equals_statsmodels_in_every_term(effects, cohort, coverage):
    rows = covered_samples(cohort, coverage)
    centred = rows["depth"] - rows["depth"].mean()
    x = rows[["age", "depth"]].assign(square=centred**2, cube=centred**3, core=rows["core_share"])
    x = sm.add_constant(x.assign(gene=1 * (rows["value"] > 0)))
    theirs = sm.Logit(rows["case"], x).fit(disp=0)
    terms = tables_of(effects)["terms"].query("feature_id == @ADHESIN")
    depth_terms = ["(depth)", "(depth)^2", "(depth)^3", "(core share)"]
    assert list(terms["term"]) == ["(intercept)", "age", *depth_terms, "(gene)"]
    np.testing.assert_allclose(
        terms[["estimate", "std_error"]].T, [theirs.params, theirs.bse], 1e-6
    )
    gene = effects.view(pd.DataFrame).set_index("feature_id").loc[ADHESIN]
    cells = gene[["controls_absent", "controls_present", "cases_absent", "cases_present"]]
    assert list(cells) == list(pd.crosstab(rows["case"], x["gene"]).to_numpy().ravel())


def test_abundance_and_group_equal_statsmodels(table, cohort, coverage):
    options = {"predictor": "abundance", "group": "study", "adjust_depth": False}
    genes = fit_genes(table, cohort.metadata, "marker", **options).set_index("feature_id")
    rows = covered_samples(cohort, coverage)
    values = cohort.table.loc[genes.index[genes["species"] == SPECIES], rows.index]
    rows["log"] = np.log10(rows["value"].clip(lower=values[values > 0].min().min() / 2))
    theirs = sm.OLS.from_formula("marker ~ study + log", rows).fit()
    assert genes.loc[ADHESIN, "estimate"] == pytest.approx(theirs.params["log"], rel=1e-6)
    assert genes.loc[ADHESIN, "std_error"] == pytest.approx(theirs.bse["log"], rel=1e-6)


def test_a_subject_is_the_share_of_its_covered_samples(table, cohort, coverage):
    people = cohort.metadata.assign(person=[f"p{i // 3}" for i in range(len(cohort.metadata))])
    people["marker"] = people.groupby("person")["marker"].transform("mean")
    genes = fit_genes(table, people, "marker", subject="person").set_index("feature_id")
    rows = covered_samples(cohort, coverage)
    rows = rows.assign(gene=rows["value"] > 0, marker=people["marker"])
    by_person = rows[["marker", "depth", "core_share", "gene"]].groupby(people["person"])
    means = by_person.mean()[by_person.size() >= 2]
    theirs = sm.OLS.from_formula("marker ~ depth + I(depth**2) + core_share + gene", means).fit()
    assert genes.loc[ADHESIN, "estimate"] == pytest.approx(theirs.params["gene"], rel=1e-6)


def test_order_and_threads_change_nothing(effects, cohort):
    shuffled = cohort.table.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1)
    genes = fit_genes(
        table_artifact(shuffled), cohort.metadata[::-1], covariates=["age"], threads=2
    )
    pd.testing.assert_frame_equal(genes, effects.view(pd.DataFrame), check_exact=True)


@pytest.mark.parametrize("outcome", ["status", "marker"])
def test_units_change_no_p_value(table, cohort, outcome):
    before = fit_genes(table, cohort.metadata, outcome, covariates=["age"])
    people = cohort.metadata.assign(
        age=lambda m: m["age"] * 3e7, marker=lambda m: m["marker"] / 1e6
    )
    after = fit_genes(table_artifact(cohort.table * 1e-9), people, outcome, covariates=["age"])
    np.testing.assert_allclose(
        after[["p_value", "p_lineage"]], before[["p_value", "p_lineage"]], 1e-4
    )


def test_a_filtered_table_gives_the_same_result_and_keeps_its_depth(
    strain, table, cohort, coverage, effects
):
    (presence,) = strain.filter_genes(table, coverage)
    with pytest.raises(ValueError, match="no depth to adjust for"):
        fit_genes(presence, cohort.metadata)
    genes = fit_genes(presence, cohort.metadata, coverage=coverage, covariates=["age"])
    pd.testing.assert_frame_equal(genes, effects.view(pd.DataFrame))


def test_one_gene_of_interest_keeps_its_non_carriers(cohort, coverage, effects):
    table = table_artifact(cohort.table.loc[[ADHESIN]])
    alone = fit_genes(table, cohort.metadata, coverage=coverage, covariates=["age"]).iloc[0]
    among_all = effects.view(pd.DataFrame).set_index("feature_id").loc[ADHESIN]
    assert alone["n_absent"] == among_all["n_absent"] > 100
    assert alone["estimate"] == pytest.approx(among_all["estimate"])


def test_coverage_of_another_table_is_refused(strain, table, cohort):
    for other in (cohort.table[:400], cohort.table.iloc[:, :300]):
        (coverage,) = strain.call_coverage(table_artifact(other))
        with pytest.raises(ValueError, match="Make it from this table"):
            fit_genes(table, cohort.metadata, coverage=coverage)


def test_a_study_of_only_cases_is_left_out_and_counted(strain, table, cohort):
    people = cohort.metadata.copy()
    lopsided = people.index[people["status"] == "case"][:60]
    people.loc[lopsided, "study"] = "cases only"
    (effects,) = strain.gene_glm(
        table, metadata=as_metadata(people), outcome="status", group="study"
    )
    assert tables_of(effects)["species"]["n_in_one_sided_levels"].max() > 30
    without = fit_genes(table, people.drop(lopsided), group="study", min_prevalence=3.5 / 540)
    pd.testing.assert_frame_equal(effects.view(pd.DataFrame), without)


def test_degenerate_species_are_skipped_or_fitted(strain, cohort):
    people = cohort.metadata[:100]
    rng, case = np.random.default_rng(0), (people["status"] == "case").to_numpy()
    varied = rng.random((60, 100)) < 0.8
    blocks = {
        "absent": np.zeros((3, 100)),
        "all cases": varied * case,
        "clonal": np.vstack([np.ones((50, 100)), case ^ (rng.random(100) < 0.05)]),
        "few samples": varied * (np.arange(100) < 25),
        "identical": np.ones((20, 100)),
        "one gene": np.ones((1, 100)),
        "one sample": varied * (np.arange(100) < 1),
    }
    frames = {
        name: pd.DataFrame(2.0 * block, columns=people.index) for name, block in blocks.items()
    }
    frame = pd.concat(frames)
    table = table_artifact(frame.set_axis([f"g{row}|{name}" for name, row in frame.index]))
    (effects,) = strain.gene_glm(table, metadata=as_metadata(people), outcome="status")
    species = tables_of(effects)["species"].set_index("species")
    assert list(species.index[species["status"] == "fitted"]) == ["clonal", "few samples"]
    assert "one outcome" in species.loc["all cases", "reason"]
    assert "prevalence filter" in species.loc["identical", "reason"]
    assert species.loc["clonal", "lineage_reason"].startswith("clonal")
    assert "needs 30 samples" in species.loc["few samples", "lineage_reason"]
    assert species.loc["clonal", "note"] == "(depth) dropped as constant"
    assert list(effects.view(pd.DataFrame).query("species == 'clonal'")["call"]) == ["unadjusted"]
    with pytest.raises(ValueError, match="(?s)No species could be fitted.*too few"):
        strain.gene_glm(table, metadata=as_metadata(people[:8]), outcome="status")


def test_a_table_past_the_limit_is_refused(table, cohort, monkeypatch):
    monkeypatch.setattr(table_checks, "MOST_GENES", 399)
    with pytest.raises(ValueError, match="has 400 genes .* limits"):
        fit_genes(table, cohort.metadata)


@pytest.mark.parametrize("sizes, threshold", [([300, 330], 210), ([290, 290, 300, 310, 310], 280)])
def test_reference_genomes_set_the_fewest_genes(strain, table, cohort, sizes, threshold):
    ids = [id_.split("|")[0].split(":")[0] for id_ in cohort.table.index[:400]]
    genomes = pd.DataFrame({f"ref{i}": np.arange(400) < n for i, n in enumerate(sizes)}, ids)
    references = table_artifact(genomes, "PresenceAbsence")
    (coverage,) = strain.call_coverage(table, references, method="none")
    calls = coverage.view(pd.DataFrame)
    expected = (calls["n_genes"] >= threshold) | (calls["species"] != SPECIES)
    assert (calls["well_covered"] == expected).all() and not expected.all()
    with pytest.raises(ValueError, match="share no gene"):
        strain.call_coverage(table, presence_artifact(genomes.to_numpy(), genomes.columns))


def test_results_are_metadata_and_survive_saving(effects, coverage, tmp_path):
    loaded = qiime2.Artifact.load(effects.save(str(tmp_path / "effects.qza")))
    loaded.validate("max")
    assert ADHESIN in loaded.view(qiime2.Metadata).get_ids("[call] = 'gene' AND q_value < 0.01")
    calls = coverage.view(qiime2.Metadata).to_dataframe()
    assert (calls[simulate.RARE_SPECIES] == "True").sum() == 2


def test_lineage_test_finds_genes_and_elements_but_not_clades():
    trials = pd.DataFrame([gene_trials.clade_trial(seed) for seed in range(4)]).mean()
    assert trials["plain_false"] > 100 and trials["false"] <= 0.5 and trials["true"] >= 3.5
    assert gene_trials.block_trial(0, 1.2, 0)["element"] == 50
    assert gene_trials.block_trial(0, 0, 2.5)["private"] == 0


@pytest.mark.parametrize("outcome", ["status", "marker"])
def test_subject_holds_the_type_1_error(outcome):
    rates = pd.DataFrame([gene_trials.repeated_trial(seed, outcome, True) for seed in range(10)])
    assert rates.mean().between(0.03, 0.06).all()
