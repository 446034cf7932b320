"""plot-coverage, plot-genes and plot-cohort, from real artifacts."""

import base64
import struct
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import qiime2

from q2_strain.data.results import ResultFolder
from q2_strain.reports.gene_calls import GeneCalls
from q2_strain.simulate.genes import CLADE_SPECIES, GENE_SPECIES, RARE_SPECIES, simulate_cohort
from q2_strain.simulate.reference_genomes import simulate_references
from q2_strain.tests.artifacts import as_metadata, table_artifact, tables_of
from q2_strain.tests.browser import open_report

ADHESIN, HYDROLASE = "<script>alert(1)</script>", "=1+1"
ELEMENT = {"UniRef90_X0003", "UniRef90_X0004", "UniRef90_X0005"}


@pytest.fixture(scope="module")
def cohort():
    cohort = simulate_cohort()
    ids = cohort.table.index.str.replace("UniRef90_X0001", ADHESIN)
    cohort.table.index = ids.str.replace("UniRef90_X0002", HYDROLASE)
    cohort.metadata["<b>sex"] = cohort.metadata["sex"].replace("male", "<i>male")
    return cohort


@pytest.fixture(scope="module")
def table(cohort):
    return table_artifact(cohort.table)


@pytest.fixture(scope="module")
def one_species(cohort):
    return cohort.table[cohort.table.index.str.endswith(GENE_SPECIES)]


@pytest.fixture(scope="module")
def coverage(strain, table):
    return strain.call_coverage(table).coverage


@pytest.fixture(scope="module")
def effects(strain, cohort, table):
    metadata = as_metadata(cohort.metadata)
    return strain.gene_glm(
        table, metadata=metadata, outcome="status", covariates=["age", "<b>sex"]
    ).effects


def plotted(report, nth=0):
    return report.shown.locator(".plot").nth(nth).evaluate("plot => plot.data")


def row_labels(report):
    return report.shown.locator(".plot").first.locator(".ytick").all_text_contents()


def read_download(report, nth):
    return pd.read_csv(report.download("Download TSV", nth), sep="\t", float_precision="round_trip")


def set_control(report, label, value):
    report.shown.get_by_label(label).fill(str(value))
    report.shown.get_by_label(label).blur()
    report.settle()


def test_genes_carried_together_form_one_block(effects):
    calls = GeneCalls(effects.view(ResultFolder))
    leads, total = calls.blocks("gene", 10)
    assert total == 3
    assert sorted(map(sorted, leads["genes"].str.split())) == [
        [ADHESIN],
        [HYDROLASE],
        sorted(ELEMENT),
    ]
    lead_of_each = calls.genes.loc[calls.genes["lead"], ["species", "call"]]
    assert (lead_of_each.to_numpy() == calls.genes[["species", "call"]].to_numpy()).all()


def test_an_element_larger_than_the_stored_carriage_is_one_block(
    strain, cohort, one_species, coverage
):
    copies = one_species.iloc[[-1] * 600]
    copies.index = [f"copy{number}|{GENE_SPECIES}" for number in range(600)]
    table, metadata = table_artifact(pd.concat([one_species, copies])), as_metadata(cohort.metadata)
    (effects,) = strain.gene_glm(
        table, metadata=metadata, outcome="status", coverage=coverage, adjust_lineage=False
    )
    leads, _ = GeneCalls(effects.view(ResultFolder)).blocks("unadjusted", 10)
    assert leads["n_genes"].max() == 603


@pytest.mark.browser
def test_gene_report_leads_with_the_calls_and_keeps_text_as_text(strain, effects):
    with open_report(strain.plot_genes(effects).visualization) as report:
        text = report.text()
        assert "5 genes in 3 blocks go with the outcome whatever the lineage" in text
        assert text.index("Genes that stand on their own") < text.index("All genes")
        assert report.rows(0)[0][0] == RARE_SPECIES
        assert {ADHESIN, HYDROLASE} < {row[1] for row in report.rows(1)}
        assert {ADHESIN, f"'{HYDROLASE}"} < set(read_download(report, 1)["gene"])

        report.open_section(GENE_SPECIES)
        labels = {f"{ADHESIN}: Adhesin", f"{HYDROLASE}: Bile salt hydrolase", "<b>sex", "<i>male"}
        assert labels <= set(report.figure_text())
        svg = ElementTree.parse(report.download("Save SVG"))
        assert labels <= {"".join(text.itertext()) for text in svg.iterfind(".//{*}text")}
        image = svg.find(".//{*}image").get("{http://www.w3.org/1999/xlink}href")
        (columns,) = struct.unpack(">I", base64.b64decode(image.partition(",")[2])[16:20])
        assert columns >= len(plotted(report)[0]["z"][0])

        listed = read_download(report, 0).set_index("feature_id")
        genes = tables_of(effects)["genes"].query("species == @GENE_SPECIES")
        assert sorted(listed["p_value"]) == sorted(genes["p_value"])


@pytest.mark.browser
def test_heatmap_shows_the_tables_own_carriage_and_outcomes(strain, cohort, one_species, effects):
    with open_report(strain.plot_genes(effects, max_genes=3).visualization) as report:
        report.open_section(GENE_SPECIES)
        for order in ("status", "age"):
            report.shown.get_by_label("Order samples by").select_option(order)
            report.settle()
            heatmap, status, *_ = (t for t in plotted(report) if t["type"] == "heatmap")
            samples = heatmap["text"][0]
            for label, drawn in zip(row_labels(report), heatmap["z"], strict=True):
                row = one_species[one_species.index.str.startswith(label.partition(":")[0])]
                assert drawn == (row[samples].iloc[0] > 0).tolist()
            assert status["z"][0] == (cohort.metadata["status"][samples] == "case").tolist()
        assert cohort.metadata["age"][samples].is_monotonic_increasing

        assert sum(label.endswith(" +2") for label in row_labels(report)) == 1
        report.shown.get_by_label("One row a block").uncheck()
        set_control(report, "Rows", 5)
        assert {label.partition(":")[0] for label in row_labels(report)} > ELEMENT


@pytest.mark.browser
def test_limits_and_annotations_choose_and_label_the_rows(strain, effects):
    genes = tables_of(effects)["genes"].query("species == @CLADE_SPECIES")
    wanted = genes.query("q_value <= 0.001 and abs(estimate) >= 1")
    first, second = wanted.iloc[0], wanted.iloc[1]
    notes = {"name": ["<b>by gene", "by feature"], "length": [300, 900]}
    annotations = as_metadata(pd.DataFrame(notes, [first["gene"], second["feature_id"]]))
    (visualization,) = strain.plot_genes(effects, annotations, 50, max_q=0.001, min_effect=1.0)
    with open_report(visualization) as report:
        report.open_section(CLADE_SPECIES)
        report.shown.get_by_label("One row a block").uncheck()
        report.settle()
        labels = row_labels(report)
        assert {label.partition(":")[0] for label in labels} == set(wanted["gene"])
        assert {f"{first['gene']}: <b>by gene", f"{second['gene']}: by feature"} <= set(labels)
        assert read_download(report, 0)["length"].sum() == 1200
        set_control(report, "Effect at least", 0)
        assert len(row_labels(report)) == (genes["q_value"] <= 0.001).sum() > len(wanted)
        set_control(report, "Effect at least", 99)
        assert "No gene passes these limits" in report.text()


def test_annotations_of_other_genes_are_refused(strain, effects):
    annotations = as_metadata(pd.DataFrame({"note": ["x"]}, ["K00001"]))
    with pytest.raises(ValueError, match="No id of the annotations .'K00001'. is a gene"):
        strain.plot_genes(effects, annotations)


@pytest.mark.browser
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"outcome": "status", "adjust_lineage": False}, "with no test for lineage"),
        ({"outcome": "marker", "subject": "person"}, "Change in marker"),
        ({"outcome": "status", "predictor": "abundance"}, "for tenfold abundance"),
        ({"outcome": "age", "alpha": 1e-9}, "No gene goes with the outcome"),
    ],
)
def test_one_species_is_drawn_on_the_first_page(strain, cohort, one_species, options, expected):
    people = cohort.metadata.assign(person=[f"p{n // 2}" for n in range(len(cohort.metadata))])
    (effects,) = strain.gene_glm(
        table_artifact(one_species), metadata=as_metadata(people), **options
    )
    with open_report(strain.plot_genes(effects).visualization) as report:
        assert expected in report.text() + " ".join(report.figure_text())
        assert len(row_labels(report)) == 20


@pytest.mark.browser
def test_horseshoe_results_are_drawn_with_their_own_intervals(strain, cohort, one_species):
    table = table_artifact(one_species.iloc[np.r_[:120, -20:0]])
    (effects,) = strain.gene_horseshoe(table, as_metadata(cohort.metadata), "status")
    genes = tables_of(effects)["genes"]
    hits = genes[genes["call"] == "gene"]
    with open_report(strain.plot_genes(effects).visualization) as report:
        assert "when all genes are fitted jointly" in report.text()
        assert "3 genes in 1 block go with the outcome together" in report.text()
        drawn = next(trace for trace in plotted(report) if "error_x" in trace)
        upper = np.add(drawn["x"], drawn["error_x"]["array"])
        np.testing.assert_allclose(sorted(upper), sorted(hits["upper"]))


@pytest.mark.browser
def test_coverage_report_draws_each_sample_and_the_references(strain, table):
    references = table_artifact(simulate_references(), "PresenceAbsence")
    (coverage,) = strain.call_coverage(table, references)
    samples = tables_of(coverage)["samples"]
    with open_report(strain.plot_coverage(coverage).visualization) as report:
        assert f"{samples['well_covered'].sum():,}" in report.text()
        report.open_section(GENE_SPECIES)
        own = samples[samples["species"] == GENE_SPECIES]
        for trace, (_, called) in zip(plotted(report), own.groupby("well_covered"), strict=True):
            assert trace["text"] == called["sample_id"].tolist()
            assert trace["x"] == called["n_genes"].tolist()
        assert np.nanmax(plotted(report, 1)[1]["x"]) == own["n_genes"].max()
        assert "reference mean" in report.figure_text()
        report.open_section(RARE_SPECIES)
        assert "2 of the 2 samples" in report.text()


@pytest.mark.browser
def test_coverage_of_a_presence_table_is_a_histogram(strain, one_species):
    (coverage,) = strain.call_coverage(table_artifact(one_species > 0, "PresenceAbsence"))
    with open_report(strain.plot_coverage(coverage).visualization) as report:
        assert sum(plotted(report)[1]["y"]) == one_species.any().sum()


@pytest.fixture(scope="module")
def trees(cohort, tmp_path_factory):
    """The planted clades of one species, and a tree of a species that the table lacks."""
    folder = tmp_path_factory.mktemp("trees")
    clades = cohort.metadata[:300].groupby("clade").groups.values()
    inner = (f"({','.join(f'{tip}:0.1' for tip in tips)}):1" for tips in clades)
    (folder / f"{CLADE_SPECIES}.nwk").write_text(f"({','.join(inner)});")
    (folder / "t__SGB1.nwk").write_text("((a:1,b:1):1,(c:1,d:1):1);")
    return qiime2.Artifact.import_data("StrainTrees", str(folder))


@pytest.mark.browser
def test_cohort_report_answers_first_and_links_each_page(strain, cohort, coverage, effects, trees):
    (fit,) = strain.pglmm(trees, as_metadata(cohort.metadata), "status")
    with open_report(strain.plot_cohort(coverage, effects, fit).visualization) as report:
        found = report.shown.locator(".findings").inner_text()
        assert CLADE_SPECIES in found and "Lineage clearly predicts status" in found
        assert "5 genes in 3 blocks" in found
        assert "1 tree matched no species of the table: t__SGB1" in report.text()
        assert [row[:2] for row in report.rows(0)] == [
            [RARE_SPECIES, "genes"],
            ["t__SGB1", "lineage"],
        ]
        assert [row[0] for row in report.rows(1)[:2]] == [CLADE_SPECIES, GENE_SPECIES]
        assert not [url for url in report.files if "/sections/" in url]
        for link, tab in ((1, "Coverage"), (2, "Genes"), (4, "Lineage")):
            report.shown.locator("table").nth(1).locator("tbody a").nth(link).click()
            report.settle()
            assert report.shown.locator(".tabs .current").inner_text() == tab
            assert report.figure_text()
            report.page.go_back()
            report.settle()


@pytest.mark.browser
def test_cohort_report_needs_no_fit(strain, coverage, effects):
    with open_report(strain.plot_cohort(coverage, effects).visualization) as report:
        assert report.rows(1)[0][0] == GENE_SPECIES


def test_cohort_report_refuses_results_of_two_outcomes(strain, cohort, coverage, effects, trees):
    (fit,) = strain.pglmm(trees, as_metadata(cohort.metadata), "marker")
    with pytest.raises(ValueError, match="different outcomes.*status.*marker"):
        strain.plot_cohort(coverage, effects, fit)
