"""The studies that once gave wrong answers, where the reference data are at hand."""

import pandas as pd
import pytest
import qiime2

from q2_strain.tests.artifacts import tree_artifact


@pytest.fixture(scope="module")
def cases(shared_data):
    folder = shared_data.parent / "cases" / "studies"
    if not folder.is_dir():
        pytest.skip(f"no studies in {folder}")
    return folder


def analyze(strain, cases, name, blank=None, **options):
    file = str(cases / f"{name}.tsv.gz")
    table = qiime2.Artifact.import_data("FeatureTable[Frequency]", file, "StrainHumannFormat")
    people = qiime2.Metadata.load(str(cases / f"{name.split('.')[0]}.metadata.tsv"))
    if blank:
        people = qiime2.Metadata(people.to_dataframe().replace({"status": {blank: float("nan")}}))
    coverage, genes, fit, _ = strain.analyze(table, metadata=people, outcome="status", **options)
    hits = genes.view(pd.DataFrame).query("call != 'none'")
    return coverage.view(pd.DataFrame), hits, fit.view(pd.DataFrame).iloc[0]


@pytest.mark.parametrize("unit", ["rpk", "cpm"])
def test_library_size(strain, cases, unit):
    _, hits, fit = analyze(strain, cases, f"library-size.{unit}")
    assert hits.empty and fit["verdict"] == "none"


def test_large_genome_clade(strain, cases):
    calls, _, fit = analyze(strain, cases, "large-genome-clade")
    assert calls["well_covered"].all() and not calls["mixed"].any()
    assert fit["verdict"] == "clear" and fit["explained_by"] == ""


def test_one_mixed_sample(strain, cases):
    calls, _, fit = analyze(strain, cases, "one-mixed-sample")
    assert calls["well_covered"].all() and list(calls.query("mixed")["sample_id"]) == ["S00000"]
    assert fit["n_samples"] == 400


def test_repeats(strain, cases):
    with pytest.raises(ValueError, match="`subject` to 'subject_id'"):
        analyze(strain, cases, "repeats")
    _, hits, fit = analyze(strain, cases, "repeats", subject="subject_id")
    assert hits.empty and fit["verdict"] != "clear"


def test_missing_code(strain, cases):
    with pytest.raises(ValueError, match="'status' has 99"):
        analyze(strain, cases, "missing-code")
    _, hits, _ = analyze(strain, cases, "missing-code", blank=99)
    assert list(hits["gene"]) == ["G511"] and list(hits["explained_by"]) == [""]


def test_long_branch(strain, cases, shared_data):
    people = qiime2.Metadata.load(str(shared_data / "crc" / "metadata.tsv"))
    tree = tree_artifact((cases / "long-branch.nwk").read_text())
    (fit,) = strain.pglmm(tree, people, "stage", case=["late"], trim_pattern="_bowtie2$")
    assert fit.view(pd.DataFrame)["elpd_diff"].item() > 0.9 * 15.7
