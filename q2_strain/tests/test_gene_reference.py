"""The gene model on published data, and beside anpan's stored results."""

import subprocess

import numpy as np
import pandas as pd
import pytest
import qiime2

from q2_strain.tests.gene_trials import Pneumococcus, fit_genes

SETS = ["all-covered", "depth", "lineage", "case-only"]


def simulated(shared_data, name):
    stem = shared_data / "simulated" / name
    table = qiime2.Artifact.import_data(
        "FeatureTable[Frequency]", f"{stem}.genefamilies.tsv.gz", "StrainHumannFormat"
    )
    return table, pd.read_csv(f"{stem}.metadata.tsv", sep="\t", index_col=0)


def default_fit(shared_data, name):
    table, people = simulated(shared_data, name)
    return fit_genes(table, people[["crc", "age", "sex"]], "crc", covariates=["age", "sex"])


@pytest.mark.parametrize("name", SETS)
def test_coverage_calls(strain, shared_data, name):
    table, people = simulated(shared_data, name)
    for method, truth in (("adaptive", "well_covered"), ("kmeans", "anpan_well_covered")):
        calls = strain.call_coverage(table, method=method).coverage.view(pd.DataFrame)
        covered = people.index.isin(calls["sample_id"][calls["well_covered"]])
        least = 1 if (name, method) == ("all-covered", "adaptive") else 0.98
        assert (covered == people[truth]).mean() >= least


@pytest.mark.parametrize("name", SETS)
def test_estimates_equal_anpans_on_its_samples(strain, shared_data, name):
    table, people = simulated(shared_data, name)
    genes = fit_genes(
        table,
        people.loc[people["anpan_well_covered"], ["crc", "age", "sex"]],
        "crc",
        coverage=strain.call_coverage(table, method="none").coverage,
        covariates=["age", "sex"],
        adjust_depth=False,
        adjust_lineage=False,
    )
    ours = genes[genes["method"] == "logistic"].set_index("gene")
    theirs = pd.read_csv(shared_data / "simulated" / f"{name}.anpan.tsv.gz", sep="\t", index_col=0)
    assert len(ours) > 1000
    np.testing.assert_allclose(ours["estimate"], theirs["estimate"][ours.index], atol=1e-6)
    # R takes its standard errors from the weights of the step before the last.
    np.testing.assert_allclose(ours["std_error"], theirs["std_error"][ours.index], rtol=1e-3)


def test_depth_alone_makes_no_hits(shared_data):
    assert (default_fit(shared_data, "depth")["call"] != "none").sum() <= 1


def test_a_gene_of_cases_only_is_found(shared_data):
    gene = default_fit(shared_data, "case-only").set_index("gene").loc["UniRef90_G001999"]
    assert (gene["call"], gene["method"], gene["controls_present"]) == ("gene", "firth", 0)
    assert 3 < gene["estimate"] < 10


def test_only_the_causal_genes_stand_on_their_own(shared_data):
    called = default_fit(shared_data, "lineage").query("call == 'gene'")["gene"]
    assert list(called) == [f"UniRef90_G00199{digit}" for digit in "56789"]


@pytest.fixture(scope="module")
def pneumococcus(shared_data):
    return Pneumococcus(shared_data)


@pytest.mark.parametrize("shape", ["bmi", "lognormal", "zeros"])
def test_skewed_null_outcomes_give_no_hits(pneumococcus, shape):
    fits = (pneumococcus.fit(pneumococcus.skewed_null(seed, shape)) for seed in range(20))
    assert sum((genes["call"] != "none").any() for genes in fits) <= 1


def test_real_lineages_give_no_gene_calls(pneumococcus):
    calls = pd.concat(
        pneumococcus.fit(pneumococcus.lineage_outcome(s)[0])["call"] for s in range(20)
    )
    assert (calls == "lineage").sum() > 20 * 100 and (calls == "gene").sum() <= 20 * 0.5


def test_hmp2_through_the_artifact_api(strain, shared_data, tmp_path):
    folder = shared_data / "hmp2"
    table = qiime2.Artifact.import_data(
        "FeatureTable[Frequency]", str(folder / "pathabundance.tsv.gz"), "StrainHumannFormat"
    )
    metadata = qiime2.Metadata.load(str(folder / "metadata.tsv"))
    (effects,) = strain.gene_glm(
        table, metadata=metadata, outcome="shuffled", case=["ibd"], covariates=["sex"]
    )
    genes = effects.view(pd.DataFrame)
    assert genes["species"].nunique() > 20 and (genes["call"] == "none").all()
    strain.plot_genes(effects).visualization.export_data(str(tmp_path))
    assert (tmp_path / "index.html").is_file()


@pytest.mark.cli
def test_hmp2_through_the_cli_and_its_provenance_replays(shared_data, tmp_path):
    (tmp_path / "hmp2").symlink_to(shared_data / "hmp2")
    for command in (
        "tools import --type FeatureTable[Frequency] --input-format StrainHumannFormat "
        "--input-path hmp2/pathabundance.tsv.gz --output-path table.qza",
        "strain gene-glm --i-table table.qza --m-metadata-file hmp2/metadata.tsv --p-outcome group "
        "--p-case ibd --p-covariates sex consent_age --o-effects effects.qza",
        "strain plot-genes --i-effects effects.qza --o-visualization genes.qzv",
        "tools export --input-path effects.qza --output-path effects",
        "tools replay-provenance --in-fp genes.qzv --out-fp replay.sh",
    ):
        subprocess.run(["qiime", *command.split()], cwd=tmp_path, check=True)
    genes = pd.read_csv(tmp_path / "effects" / "genes.tsv", sep="\t")
    assert len(genes) > 1000 and genes["p_value"].dropna().between(0, 1).all()
    script = (tmp_path / "replay.sh").read_text()
    assert all(step in script for step in ("tools import", "strain gene-glm", "strain plot-genes"))
