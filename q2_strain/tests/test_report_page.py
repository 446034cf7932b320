import csv
import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from q2_strain.reports import page
from q2_strain.reports.figures import colour_bar, histogram, thin
from q2_strain.reports.opening import opening
from q2_strain.tests.browser import open_report

AWKWARD = [
    "</script><script>alert(1)</script>",
    "<b>bold</b>",
    "=1+1",
    "'@SUM(A1)",
    'say "a\tb"',
    "&lt; %{x} $x$",
    "007",
    "7",
]
SPECIES = "../<i>coli</i>"


def bars_figure():
    return {
        "data": [{"type": "bar", "x": AWKWARD, "y": np.arange(1, 9), "showlegend": False}],
        "layout": {
            "height": 480,
            "xaxis": {"type": "category", "title": {"text": page.markup("σ<sub>P</sub>")}},
            "yaxis": {"domain": [0, 0.75]},
        },
        "bars": {
            "columns": [
                colour_bar("<u>sick</u>", [0, 1] * 4, outcome=True, levels=("no", "<b>yes")),
                colour_bar("age", [20, 30, np.nan, 50, 60, 70, 80, 90]),
                colour_bar("site", ["a", "b", None, "c"] * 2),
            ],
            "domain": [0.8, 1],
        },
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    names = pd.DataFrame(
        {
            "gene": AWKWARD,
            "species": [SPECIES] + ["other"] * 7,
            "q_value": [0.5, 4e-120, np.nan, 1 / 3, 0.01, 0.2, np.inf, -0.3],
            "hit": [True, False] * 4,
            "n": pd.array([1, None, 3, 4, 5, 6, 7, 8], dtype="Int64"),
        }
    )
    species = pd.DataFrame(
        {
            "species": [SPECIES, "rare"],
            "status": ["fitted", "skipped"],
            "reason": ["", "<2 samples"],
        }
    )
    run = {
        "settings": {"covariates": ["age"]},
        "outcome": {"column": "<b>sick", "family": "binary", "case": ["y"], "control": ["n"]},
        "dropped": [{"what": "samples", "count": 3, "reason": "no outcome"}],
    }
    page.write_report(
        folder,
        "<h2>Title",
        [
            opening(run, species, AWKWARD[:2], counts={"genes": 12345}),
            page.table(names, "names", links={"species": "Genes"}, page_size=5),
        ],
        [
            page.Section(SPECIES, [page.paragraph("<b>first")], "Coverage"),
            page.Section(SPECIES, [page.figure(bars_figure(), "bars")], "Genes"),
        ],
    )
    return folder


@pytest.fixture(scope="module")
def opened(folder):
    with open_report(folder) as report:
        yield report


@pytest.fixture
def report(opened, folder):
    opened.page.goto("about:blank")
    opened.files.clear()
    opened.page.goto((folder / "index.html").as_uri())
    opened.settle()
    return opened


@pytest.mark.browser
def test_opening_tells_what_was_found_and_left_out(report):
    text = report.text()
    for expected in ["<h2>Title", *AWKWARD[:2], "12,345", "3 samples: no outcome."]:
        assert expected in text
    assert "The outcome is <b>sick: y (cases) against n, adjusted for age." in text
    assert report.rows(0) == [["rare", "skipped", "<2 samples"]]


@pytest.mark.browser
def test_table_sorts_filters_and_pages(report):
    table = report.shown.locator(".table").nth(1)
    assert [row[0] for row in report.rows(1)] == AWKWARD[:5]
    table.get_by_text("q_value", exact=True).click()
    assert [row[2] for row in report.rows(1)] == ["-0.300", "4.0e-120", "0.0100", "0.200", "0.333"]
    table.get_by_role("button", name="Next").click()
    assert [row[2] for row in report.rows(1)] == ["0.500", "∞", ""]
    for wanted, genes in [("q_value < 0.05 hit=yes", [AWKWARD[4]]), ("<B>", [AWKWARD[1]])]:
        table.locator("input").fill(wanted)
        assert [row[0] for row in report.rows(1)] == genes


@pytest.mark.browser
def test_download_keeps_precision_and_guards_formulas(report):
    text = report.download("Download TSV", 1).read_text(encoding="utf-8")
    rows = list(csv.DictReader(io.StringIO(text), delimiter="\t"))
    assert [row["gene"] for row in rows] == [*AWKWARD[:2], "'=1+1", "''@SUM(A1)", *AWKWARD[4:]]
    values = [float(row["q_value"] or "nan") for row in rows]
    np.testing.assert_array_equal(values, [0.5, 4e-120, np.nan, 1 / 3, 0.01, 0.2, np.inf, -0.3])


@pytest.mark.browser
def test_sections_load_only_when_opened(report):
    assert not [url for url in report.files if "/sections/" in url]
    report.shown.get_by_role("link", name=SPECIES).click()
    report.settle()
    assert len([url for url in report.files if "/sections/" in url]) == 1
    assert report.shown.locator(".plot").count() == 1
    report.open_section(SPECIES, "Coverage")
    assert "<b>first" in report.text()
    report.page.get_by_role("link", name="Overview").click()
    report.settle()
    assert "What was found" in report.text()


@pytest.mark.browser
def test_text_stays_text_in_labels_hovers_and_svg(report):
    report.open_section(SPECIES, "Genes")
    expected = {*AWKWARD, "<u>sick</u>", "<b>yes"}
    assert expected <= set(report.figure_text())
    assert "σ<sub>P</sub>" not in report.figure_text()
    report.page.evaluate(
        "Plotly.Fx.hover(document.querySelector('.plot'), [{curveNumber: 0, pointNumber: 1}])"
    )
    assert "<b>bold</b>" in report.page.locator(".hovertext").text_content()
    svg = ElementTree.parse(report.download("Save SVG"))
    assert expected <= {"".join(text.itertext()) for text in svg.iterfind(".//{*}text")}
    assert not svg.findall(".//{*}script")


def test_file_names_hold_no_text_of_the_user(folder):
    assert {path.name for path in folder.iterdir()} == {"index.html", "assets", "sections"}
    assert all(path.stem.isalnum() for path in (folder / "sections").iterdir())


def test_thinning_keeps_the_outline():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 50_000))
    x[7], y[8], y[9] = 9, -9, np.nan
    kept = thin(x, y, 1000)
    assert 400 < len(kept) <= 1000
    assert {7, 8} <= set(kept) and 9 not in kept
    assert thin([1, 1, np.nan], [2, 2, 2]).tolist() == [0, 1]


def test_histogram_counts_finite_values():
    assert histogram([0.1, 0.2, 1, np.nan], 2, (0, 1))["y"].tolist() == [2, 1]
