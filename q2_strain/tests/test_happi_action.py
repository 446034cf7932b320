import subprocess

import biom
import numpy as np
import pandas as pd
import pytest
import qiime2

from q2_strain.data.results import ResultFolder
from q2_strain.simulate.mags import simulate_mags, write_example
from q2_strain.stats.multiple_testing import benjamini_hochberg
from q2_strain.tests.artifacts import as_metadata, run_of, table_artifact
from q2_strain.tests.browser import open_report

STUDY = simulate_mags(genes=40, genomes=60, enriched=6)
SHEET = STUDY.bins.join(STUDY.samples, on="sample_id")
SITES = np.resize(["lake", "gut", "soil"], 60)


def genes_of(result):
    return result.view(pd.DataFrame).set_index("feature_id")


def two_species():
    first = STUDY.seen.rename(index="{}|s__A".format)
    second = simulate_mags(20, 60, 2, seed=1).seen.rename(index="{}|s__B".format)
    second.iloc[:, 40:] = False
    rare = pd.DataFrame([np.arange(60) < 4], ["g|s__rare"], first.columns)
    return pd.concat([first, second, rare])


@pytest.fixture(scope="module")
def happi(strain):
    usual = table_artifact(STUDY.seen)

    def run(table=usual, sheet=SHEET, **options):
        options = {"variable": "habitat", "quality": ["Completeness"]} | options
        return strain.happi(table, as_metadata(sheet), **options).enrichment

    return run


@pytest.fixture(scope="module")
def usual(happi):
    return genes_of(happi())


@pytest.fixture(scope="module")
def tm7(strain, shared_data):
    folder = shared_data / "tm7"
    table = qiime2.Artifact.import_data(
        "FeatureTable[PresenceAbsence]", str(folder / "presence.Rtab"), "StrainPangenomeFormat"
    )
    sheet = qiime2.Metadata.load(str(folder / "metadata.tsv"))
    (result,) = strain.happi(table, sheet, variable="site", quality=["mean_coverage"])
    return genes_of(result), pd.read_csv(folder / "expected.tsv", sep="\t", index_col=0)


def test_tm7_reaches_the_maximum(tm7):
    genes, expected = tm7
    assert (genes["statistic"] >= 0).all()
    assert (genes["penalized_loglik"] > expected["r_penalized_loglik"] - 1e-3).all()
    assert ((genes["statistic"] - expected["best_statistic"]).abs() < 0.1).mean() >= 0.99
    assert ((genes["estimate"] - expected["best_estimate"]).abs() < 0.01).mean() >= 0.99


def test_tm7_finds_the_papers_genes(tm7):
    genes, expected = tm7
    published = benjamini_hochberg(expected["preprint_p_value"]) < 0.05
    assert (genes.loc[published, "q_value"] < 0.05).sum() >= 160
    for test, hits in {"rao": 175, "lrt": 219, "fisher": 146}.items():
        assert (genes[f"q_{test}"] < 0.05).sum() == hits
        np.testing.assert_allclose(genes[f"p_{test}"], expected[f"{test}_p_value"], rtol=2e-3)


def test_a_simulated_study_is_recovered(happi):
    study = simulate_mags(genes=200, genomes=200, enriched=20)
    sheet = study.bins.join(study.samples, on="sample_id")
    result = happi(
        table_artifact(study.seen), sheet, epsilon_column="Contamination", epsilon_percent=True
    )
    genes, causal = genes_of(result), study.effects != 0
    assert (genes.loc[causal, "q_value"] < 0.05).all()
    assert (np.sign(genes["estimate"]) == np.sign(study.effects))[causal].all()
    assert (genes.loc[~causal, "q_value"] < 0.05).sum() <= 3
    assert (genes.loc[~causal, "q_rao"] < 0.05).sum() > 40

    truth = study.present.loc[:, sheet["habitat"] == "soil"].mean(axis=1)
    assert (genes["prevalence_soil"] - truth).abs().mean() < (
        genes["seen_soil"] - truth
    ).abs().mean() / 2
    posterior = result.view(biom.Table).to_dataframe(dense=True)[study.seen.columns]
    error = ((posterior - study.present) ** 2).to_numpy().mean()
    assert error < 0.5 * (study.seen != study.present).to_numpy().mean()


@pytest.mark.parametrize("options", [{}, {"test": "permutation", "resamples": 9}])
def test_units_and_reference_change_no_p_value(happi, options):
    sheet = SHEET.assign(site=SITES, far=SHEET["ph"] * -1e6 + 3e9)
    for first, second in (
        ({"variable": "ph"}, {"variable": "far"}),
        ({"variable": "site"}, {"variable": "site", "reference": "soil"}),
    ):
        one, other = (genes_of(happi(sheet=sheet, **o, **options)) for o in (first, second))
        np.testing.assert_allclose(one["p_value"], other["p_value"], rtol=1e-5)
    assert (one["df"] == 2).all()
    np.testing.assert_allclose(one["estimate_site[soil]"], -other["estimate_site[gut]"], atol=1e-3)
    assert one["p_fisher"].isna().all()


def test_order_and_threads_change_nothing(happi):
    options = {"test": "bootstrap", "resamples": 9}
    backwards = happi(
        table_artifact(STUDY.seen.iloc[::-1, ::-1]), SHEET[::-1], threads=2, **options
    )
    pd.testing.assert_frame_equal(genes_of(backwards)[::-1], genes_of(happi(**options)))


def test_also_test_adds_degrees_of_freedom(happi):
    joint = genes_of(happi(covariates=["ph"], also_test=["ph"]))
    adjusted = genes_of(happi(covariates=["ph"]))
    assert set(joint["df"]) == {2} and set(adjusted["df"]) == {1}
    np.testing.assert_allclose(joint["estimate"], adjusted["estimate"], atol=1e-3)
    assert (joint["statistic"] >= adjusted["statistic"] - 1e-6).all()


def test_reversed_quality_is_the_same_fit(happi, usual):
    sheet = SHEET.assign(missing=100 - SHEET["Completeness"])
    genes = genes_of(happi(sheet=sheet, quality=None, quality_reversed=["missing"]))
    np.testing.assert_allclose(genes["p_value"], usual["p_value"], rtol=1e-5)


def test_a_second_quality_column_can_only_raise_the_likelihood(happi, usual):
    genes = genes_of(happi(quality_reversed=["Contamination"]))
    assert (genes["penalized_loglik"] > usual["penalized_loglik"] - 1e-4).all()


@pytest.mark.parametrize("transposed", [False, True])
def test_moshpit_counts_with_busco_results_and_sample_metadata(happi, usual, transposed):
    counts = STUDY.seen * 3
    busco = STUDY.bins.rename(columns={"Completeness": "complete"})
    busco.loc["dereplicated-away"] = [70.0, 1.0, "S001"]
    result = happi(
        table_artifact(counts.T if transposed else counts),
        busco,
        quality=["complete"],
        sample_metadata=as_metadata(STUDY.samples),
    )
    pd.testing.assert_frame_equal(genes_of(result), usual)
    run = run_of(result)
    assert run["transposed"] == transposed
    assert [entry["count"] for entry in run["dropped"]] == [1]


def test_sample_ids_that_were_read_as_numbers_still_join(happi, usual):
    bins = STUDY.bins.assign(origin=np.arange(60) + 1.0)
    samples = STUDY.samples.rename(index=lambda id_: id_[1:])
    result = happi(sheet=bins, sample_metadata=as_metadata(samples), sample_column="origin")
    pd.testing.assert_frame_equal(genes_of(result), usual)


def test_collapse_by_merges_genes_and_counts_the_unannotated(happi):
    functions = ["a", "a!!!b", "b", "hypothetical protein"] + [""] * 36
    result = happi(table_artifact(STUDY.seen, COG=functions), collapse_by="COG")
    merged = pd.DataFrame({"a": STUDY.seen[:2].any(), "b": STUDY.seen[1:3].any()}).T
    pd.testing.assert_frame_equal(genes_of(result), genes_of(happi(table_artifact(merged))))
    assert run_of(result)["dropped"][0]["count"] == 37


def test_constant_genes_do_not_dilute_the_fdr(happi, usual):
    seen = STUDY.seen.copy()
    seen.loc["core"], seen.loc["never"] = True, False
    result = happi(table_artifact(seen))
    genes = genes_of(result)
    assert list(genes["status"][-2:]) == ["seen in every genome", "seen in no genome"]
    for column in ("q_value", "q_rao", "q_fisher"):
        np.testing.assert_allclose(genes[column], [*usual[column], np.nan, np.nan])
    assert result.view(qiime2.Metadata).id_count == 42


def test_sensitivity_equals_separate_runs(happi):
    result = happi(epsilon_sensitivity=[5.0, 0.0], epsilon_percent=True)
    rows = result.view(ResultFolder).table("sensitivity").query("epsilon == 0.05")
    np.testing.assert_array_equal(rows["q_value"], genes_of(happi(epsilon=0.05))["q_value"])


def test_a_gene_rarer_than_epsilon_gets_no_backwards_estimate(happi):
    seen = STUDY.seen.copy()
    seen.loc["rare"] = np.isin(np.arange(60), [1, 7, 13, 21])
    rare = genes_of(happi(table_artifact(seen), epsilon=0.15)).loc["rare"]
    assert rare["status"] == "seen less than epsilon"
    assert rare[["estimate", "p_value"]].isna().all()


def test_without_firth_a_separated_gene_keeps_its_test(happi):
    seen = STUDY.seen.copy()
    seen.loc["soil"] = SHEET["habitat"] == "soil"
    gene = genes_of(happi(table_artifact(seen), firth=False)).loc["soil"]
    assert gene["status"] == "no finite estimate" and np.isnan(gene["estimate"])
    assert gene["p_value"] < 1e-10
    assert gene["p_lrt"] == pytest.approx(7.5e-20, rel=0.05)  # χ² of 120 log 2


def test_species_are_fitted_apart_in_their_own_genomes(happi, usual):
    result = happi(table_artifact(two_species()))
    species = result.view(ResultFolder).table("species")
    assert list(species["status"]) == ["fitted", "fitted", "skipped"]
    assert list(species["n_genomes"]) == [60, 40, 4]
    first = genes_of(result).query("species == 's__A'")
    np.testing.assert_array_equal(first["q_species"], usual["q_value"])
    posterior = result.view(biom.Table).to_dataframe(dense=True)
    assert not posterior.loc["group_1|s__B", STUDY.seen.columns[40:]].any()


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"flat": 3.0}, {"quality": ["flat"]}, "'flat' is constant"),
        ({"grade": SITES}, {"quality": ["grade"]}, "'grade' is not numeric"),
        ({}, {"quality": None}, "at least one column in quality"),
        ({}, {"quality": ["completeness"]}, "Did you mean 'Completeness'"),
        ({"site": ["sea", *SITES[1:]]}, {"variable": "site"}, "one genome has the level 'sea'"),
        ({"twin": SHEET["habitat"]}, {"covariates": ["twin"]}, "aliased.*twin"),
        ({}, {"covariates": ["sample_id"]}, "limit is 40.*sample_id"),
        ({}, {"reference": "Soil"}, "Did you mean 'soil'"),
        ({}, {"epsilon": 1.0}, r"epsilon has the value 1.*\[0, 1\)"),
        ({}, {"epsilon_sensitivity": [-0.1]}, "epsilon_sensitivity has the value -0.1"),
        ({}, {"epsilon_column": "Contamination"}, "'Contamination'.*set epsilon_percent"),
        ({}, {"epsilon": 0.1, "epsilon_column": "Contamination"}, "not both"),
        ({"gaps": -SHEET["Completeness"]}, {"quality": ["gaps"]}, "'gaps'.*quality_reversed"),
        ({}, {"collapse_by": "COG"}, "no annotation 'COG'"),
        ({}, {"sample_column": "sample_id"}, "needs sample_metadata"),
    ],
)
def test_bad_input_is_named(happi, columns, options, message):
    with pytest.raises(ValueError, match=message):
        happi(sheet=SHEET.assign(**columns), **options)


@pytest.mark.browser
@pytest.mark.parametrize("detection", ["spline", "isotonic"])
def test_report_draws_the_picked_genes_posterior(strain, happi, detection):
    hostile = "<img src=x onerror=alert(1)>"
    result = happi(
        table_artifact(two_species()),
        SHEET.replace({"soil": hostile}),
        quality_reversed=["Contamination"],
        detection=detection,
        epsilon=0.02,
        epsilon_sensitivity=[0.0, 0.05],
    )
    notes = as_metadata(pd.DataFrame({"product": ["a pump"]}, index=["group_17"]))
    (visualization,) = strain.plot_happi(result, annotations=notes, max_genes=5)
    with open_report(visualization) as report:
        assert "top 5 of 60 genes" in report.text()
        assert ("Use the bootstrap test" in report.text()) == (detection == "isotonic")
        assert hostile in report.figure_text()
        report.open_section("s__B")
        report.shown.get_by_role("searchbox").fill("pump")
        report.shown.locator("tbody tr").click()
        report.settle()
        drawn = (
            report.shown.locator(".plot")
            .nth(1)
            .evaluate(
                "p => p.data.flatMap(t => t.text?.map((id, i) => [id.split('<')[0], t.y[i]]) ?? [])"
            )
        )
    expected = result.view(biom.Table).to_dataframe(dense=True).loc["group_17|s__B"]
    assert len(drawn) == 40
    np.testing.assert_allclose([y for _, y in drawn], expected[[i for i, _ in drawn]], atol=1e-3)


@pytest.mark.cli
def test_the_command_line_exports_the_posterior(happi, tmp_path):
    write_example(tmp_path)
    table = qiime2.Artifact.import_data(
        "FeatureTable[PresenceAbsence]",
        str(tmp_path / "gene_presence_absence.csv"),
        "StrainPangenomeFormat",
    )
    sheet = qiime2.Metadata.load(str(tmp_path / "metadata.tsv")).to_dataframe()
    happi(table, sheet, collapse_by="Annotation").save(str(tmp_path / "result.qza"))
    export = (
        "tools export --input-path result.qza --output-path p.biom --output-format BIOMV210Format"
    )
    subprocess.run(["qiime", *export.split()], cwd=tmp_path, check=True)
    assert biom.load_table(str(tmp_path / "p.biom")).shape == (300, 120)
