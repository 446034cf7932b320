import io
import subprocess

import h5py
import numpy as np
import pandas as pd
import pytest
import qiime2
import skbio

from q2_strain.data.results import ResultFolder
from q2_strain.models.pglmm import units
from q2_strain.models.pglmm.run import across_species
from q2_strain.simulate import lineages as simulate
from q2_strain.tests.browser import open_report
from q2_strain.tests.lineage_fits import fit_trees as fit
from q2_strain.tests.lineages import tip_distances
from q2_strain.trees.folder import SpeciesTree, write_tree_folder
from q2_strain.trees.newick import format_newick, parse_newick
from q2_strain.trees.tree import Tree


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lineages")
    simulate.write_example(folder)
    return folder


@pytest.fixture(scope="module")
def example_fit(example, strain):
    trees = qiime2.Artifact.import_data("StrainTrees", str(example / "trees"))
    metadata = qiime2.Metadata.load(str(example / "metadata.tsv"))
    settings = {"covariates": ["age", "sex"], "clades": "subspecies", "save_draws": True}
    return strain.pglmm(trees, metadata, "disease", **settings).fit


@pytest.fixture
def small():
    rng = np.random.default_rng(0)
    tree = simulate.random_tree(60, rng)
    y = 3 * simulate.clade_near(tree, 0.4) + rng.normal(size=60)
    columns = {"y": y, "ill": 1.0 * (y > 1.5), "x": rng.normal(size=60)}
    columns["site"] = rng.choice(["a", "b", "c"], 60)
    return tree, pd.DataFrame(columns, pd.Index(tree.names, name="id"))


def row_of(*args, **settings):
    return fit(*args, **settings).tables["species"].iloc[0]


def test_the_example_finds_its_one_clade(example_fit):
    species = example_fit.view(pd.DataFrame).set_index("species")
    assert (species["verdict"] == "clear").tolist() == [True, False, False]
    assert species["q_value"]["t__SGB101"] == pytest.approx(3 * species["p_value"]["t__SGB101"])
    assert example_fit.view(qiime2.Metadata).id_count == 3
    folder = example_fit.view(ResultFolder)
    tips = folder.table("tips").query("species == 't__SGB101'")
    clades = folder.table("clades").query("species == 't__SGB101'").set_index("clade")
    inside = tips["given_clade"] == "B"
    contrast = tips["effect_mean"][inside].mean() - tips["effect_mean"][~inside].mean()
    assert clades["mean"]["B"] == pytest.approx(contrast) and clades["lower"]["B"] > 0
    assert abs(np.corrcoef(tips["clade"] == "clade 1", inside)[0, 1]) > 0.9
    with h5py.File(folder.path / "draws-tips" / "t__SGB101.nc") as file:
        saved = file["posterior/effect"][:].mean(axis=(0, 1))
    np.testing.assert_allclose(saved, tips["effect_mean"], atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "n", "sigma", "tolerance", "gain"),
    [
        ({"outcome": "stage", "case": ["late"], "covariates": None}, 286, 0.90, 0.05, 14.4),
        ({"outcome": "condition", "case": ["CRC"], "control": ["Control"]}, 760, 0.70, 0.05, 8.9),
        ({"outcome": "control_bmi"}, 428, 1.55, 0.1, 5.9),
    ],
)
def test_crc_matches_anpan(strain, shared_data, settings, n, sigma, tolerance, gain):
    crc = shared_data / "crc"
    tree = qiime2.Artifact.import_data("Phylogeny[Unrooted]", str(next(crc.glob("*.tre"))))
    metadata = qiime2.Metadata.load(str(crc / "metadata.tsv"))
    settings = {"covariates": ["age", "sex"], "root": "as-is"} | settings
    with pytest.raises(ValueError, match="trim_pattern to '_bowtie2"):
        strain.pglmm(tree, metadata, **settings)
    (result,) = strain.pglmm(tree, metadata, trim_pattern="_bowtie2$", **settings)
    row = result.view(pd.DataFrame).iloc[0]
    assert row["n_samples"] == n and row["rhat"] < 1.01 and row["ess"] > 400
    assert row["sigma_phylo"] == pytest.approx(sigma, abs=tolerance)
    assert row["elpd_diff"] == pytest.approx(gain, abs=1)
    theirs = pd.read_csv(crc / f"expected-{settings['outcome']}.tsv", sep="\t", index_col=0)
    ours = result.view(ResultFolder).table("tips").set_index("sample_id")
    assert ours["effect_mean"].corr(theirs["effect_mean"]) > 0.99


@pytest.mark.parametrize("outcome", ["y", "ill"])
def test_threads_and_other_species_change_nothing(small, outcome):
    tree, metadata = small
    trees = {"a": tree, "b": tree.pruned(tree.names[::2]), "c": tree.pruned(tree.names[:2])}
    whole = fit(trees, metadata, outcome, threads=2)
    parts = [fit({name: trees[name]}, metadata, outcome) for name in trees]
    stacked = {
        name: pd.concat([p.tables[name] for p in parts if name in p.tables], ignore_index=True)
        for name in whole.tables
    }
    collated = across_species(stacked, parts[0].run, {})
    assert collated.run == whole.run
    for name, table in whole.tables.items():
        pd.testing.assert_frame_equal(collated.tables[name], table, check_exact=True)


def test_order_units_and_the_start_of_an_unrooted_file_change_nothing(small):
    tree, metadata = small
    unrooted = skbio.TreeNode.read(io.StringIO(format_newick(tree)))
    tip_side, inner = sorted(unrooted.children, key=lambda child: len(child.children))
    tip_side.length += inner.length  # by hand, as scikit-bio 0.6.0 has no `unroot`
    unrooted.remove(inner)
    unrooted.extend(list(inner.children))
    results = []
    for factor, node in zip((1, 1e-5, 300), list(unrooted.non_tips())[::15], strict=False):
        written = parse_newick(str(unrooted.root_at(node)))
        assert not written.is_rooted
        scaled = Tree(written.parent, written.length * factor, written.names)
        shuffled = metadata.sample(frac=1, random_state=len(results))
        shuffled = shuffled.assign(y=7 + shuffled["y"] * factor, x=shuffled["x"] / factor)
        row = row_of(scaled, shuffled, covariates=["x"])
        results.append([row["sigma_phylo"] / factor, row["elpd_diff"], np.log(row["p_value"])])
    np.testing.assert_allclose(results, [results[0]] * 3, rtol=0.02)


def test_group_keeps_case_mix_from_passing_for_lineage():
    rng = np.random.default_rng(1)
    tree = simulate.random_tree(200, rng)
    study = np.where(rng.random(200) < 0.85, np.arange(200) // 50, rng.integers(4, size=200))
    y = rng.random(200) < np.array([0.1, 1.0, 0.3, 0.8])[study]
    metadata = pd.DataFrame({"y": 1 * y, "study": study}, list(tree.names))
    assert row_of(tree, metadata)["verdict"] == "clear"
    row = row_of(tree, metadata, group="study")
    assert row["verdict"] in ("none", "unclear") and row["p_value"] > 0.05


def test_one_wild_outcome_gives_no_clear_verdict():
    rng = np.random.default_rng(0)
    tree = simulate.random_tree(100, rng)
    row = row_of(tree, pd.DataFrame({"y": [1e4, *rng.normal(size=99)]}, list(tree.names)))
    assert row["elpd_diff"] > max(4, 2 * row["elpd_se"]) and row["pareto_k"] > 0.7
    assert row["verdict"] == "unclear" and row["n_high_pareto_k"] > 0


def test_offsets(small):
    tree, metadata = small
    shifted = metadata.assign(y=metadata["y"] + 100 * metadata["x"], x=100 * metadata["x"])
    expected = row_of(tree, metadata)["elpd_diff"]
    assert row_of(tree, shifted, offset="x")["elpd_diff"] == pytest.approx(expected, abs=0.3)

    metadata.loc[metadata["site"] == "a", "ill"] = 1
    cases, size = (metadata.groupby("site")["ill"].transform(how) for how in ("sum", "size"))
    metadata["odds"] = np.log((cases + 0.5) / (size - cases + 0.5))
    by_level, by_number = (row_of(tree, metadata, "ill", offset=o) for o in ("site", "odds"))
    assert by_level["elpd_base"] == by_number["elpd_base"]
    assert by_level["elpd_base"] > row_of(tree, metadata, "ill")["elpd_base"] + 3


def test_stored_depths_are_adjusted_for(small, strain, tmp_path):
    tree, metadata = small
    depths = pd.DataFrame({"depth": metadata["y"], "core_share": 1.0})
    metadata["y"] += 0.5 * metadata["x"]
    write_tree_folder(tmp_path, [SpeciesTree("s", tree, depths)], {"t": "one gene"})
    trees = qiime2.Artifact.import_data("StrainTrees", str(tmp_path))
    adjusted, plain = (
        strain.pglmm(trees, qiime2.Metadata(metadata), "y", adjust_depth=on).fit.view(pd.DataFrame)
        for on in (True, False)
    )
    assert plain["verdict"][0] == "clear" and adjusted["verdict"][0] != "clear"
    assert adjusted["reason"].tolist() == ["", "one gene"]


@pytest.mark.parametrize("outcome", ["disease", "level"])
def test_subjects_count_once(outcome):
    tree, metadata = simulate.repeated_samples(40, 5, np.random.default_rng(2))
    metadata["level"] = metadata.groupby("subject")["level"].transform("mean")
    metadata["side"] = np.where(np.arange(200) < 98, "left", "right")
    assert row_of(tree, metadata, outcome, independent=True)["verdict"] == "clear"
    tables = fit(tree, metadata, outcome, subject="subject", clades="side").tables
    row = tables["species"].iloc[0]
    assert (row["n_samples"], row["n_subjects"]) == (200, 40)
    assert row["verdict"] in ("none", "unclear") and row["p_value"] > 0.05
    expected = metadata.groupby("subject")[outcome].mean()[tables["tips"]["sample_id"]]
    np.testing.assert_allclose(tables["tips"]["outcome"], expected)
    assert tables["clades"].query("source == 'given'")["n_tips"].tolist() == [20, 20]


def test_one_sample_a_subject_is_the_plain_model(small):
    tree, metadata = small
    metadata["who"] = [f"P{i}" for i in np.random.default_rng(3).permutation(60)]
    assert row_of(tree, metadata, subject="who")["elpd_diff"] == row_of(tree, metadata)["elpd_diff"]


@pytest.mark.parametrize("outcome", ["y", "ill"])
def test_a_distance_matrix_finds_what_its_tree_does(small, strain, outcome):
    tree, metadata = small
    metadata["who"] = [
        f"P{i}{ill}" for i, ill in zip(np.arange(60) // 2, metadata["ill"], strict=True)
    ]
    distances = np.sqrt(np.triu(tip_distances(tree), 1))
    matrix = skbio.DistanceMatrix(distances + distances.T, sorted(tree.names))
    artifact = qiime2.Artifact.import_data("DistanceMatrix", matrix)
    result = strain.pglmm(artifact, qiime2.Metadata(metadata), outcome, independent=True).fit
    assert result.view(pd.DataFrame)["verdict"][0] == "clear"
    dense = result.view(ResultFolder).table("tips").set_index("sample_id")["effect_mean"]
    by_tree = fit(tree, metadata.drop(columns="who"), outcome).tables["tips"]
    by_tree = by_tree.set_index("sample_id")["effect_mean"]
    assert dense.corr(by_tree) > 0.95
    paired = strain.pglmm(artifact, qiime2.Metadata(metadata), outcome, subject="who").fit
    assert paired.view(pd.DataFrame)["p_value"][0] < 0.01


def test_degenerate_species_are_skipped_with_their_reasons(small, monkeypatch):
    tree, metadata = small
    a, b, c, d, e, f = metadata.groupby("ill").head(3).index
    trees = {
        "two": tree.pruned([a, b]),
        "cases": tree.pruned(metadata.index[metadata["ill"] == 1]),
        "clonal": Tree(tree.parent, 0 * tree.length, tree.names),
        "rooted at a tip": parse_newick(f"({a}:0,({b}:1,{c}:1,{d}:1,{e}:1,{f}:1):1);"),
        "elsewhere": tree.renamed([f"{name}." for name in tree.names]),
        "twins": parse_newick(f"(({a}:0,{b}:0,{d}:0):1,({c}:0,{e}:0,{f}:0,REF:1):1);"),
    }
    result = fit(trees, metadata, "ill")
    reasons = result.tables["species"].set_index("species")["reason"]
    assert reasons["twins"] == "" and "2 usable samples" in reasons["two"]
    assert "every sample is a case" in reasons["cases"] and "identical" in reasons["clonal"]
    assert reasons["rooted at a tip"] == ""
    as_written = fit(trees, metadata, "ill", root="as-is").tables["species"].set_index("species")
    assert f"{a!r} lies at the root" in as_written.loc["rooted at a tip", "reason"]
    assert r"trim_pattern to '\.$'" in reasons["elsewhere"]
    assert [entry["count"] for entry in result.run["dropped"]] == [1]
    assert row_of(trees["rooted at a tip"], metadata, "ill", root="midpoint")["status"] == "fitted"

    exact = metadata.assign(z=metadata["y"] - metadata["x"])
    assert "exactly" in row_of(tree, exact, covariates=["x", "z"])["reason"]
    monkeypatch.setattr(units, "MAX_DENSE_UNITS", 20)
    paired = metadata.assign(who=np.arange(60) // 2)
    assert "the limit is 20" in row_of(tree, paired, subject="who")["reason"]


def test_the_action_fails_if_nothing_is_fitted(strain, shared_data):
    trees = qiime2.Artifact.import_data(
        "StrainTrees", str(shared_data / "formats" / "strainphlan4")
    )
    metadata = qiime2.Metadata(pd.DataFrame({"y": [1.0, 0.0]}, pd.Index(["a", "b"], name="id")))
    with pytest.raises(ValueError, match="(?s)No species could be fitted.*t__SGB4933.*No id"):
        strain.pglmm(trees, metadata, "y")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outcome": "y", "offset": "site"}, "categorical"),
        ({"outcome": "y", "offset": "y"}, "cannot also be the offset"),
        ({"outcome": "ill", "offset": "age"}, "log odds"),
        ({"outcome": "y", "clades": "sites"}, "Did you mean 'site'"),
        ({"outcome": "ill", "subject": "site", "offset": "x"}, "does not change within"),
    ],
)
def test_bad_columns_are_refused(small, settings, message):
    tree, metadata = small
    with pytest.raises(ValueError, match=message):
        fit(tree, metadata.assign(age=60 + metadata["x"]), **settings)


@pytest.mark.cli
def test_the_command_line(example, tmp_path):
    tree = qiime2.Artifact.import_data("Phylogeny[Rooted]", str(next(example.glob("*/*SGB101*"))))
    command = ["qiime", "strain", "pglmm", "--p-outcome", "crp"]
    command += ["--i-phylogeny", tree.save(str(tmp_path / "tree")), "--o-fit", tmp_path / "fit.qza"]
    subprocess.run([*command, "--m-metadata-file", example / "metadata.tsv"], check=True)
    assert qiime2.Artifact.load(tmp_path / "fit.qza").view(pd.DataFrame)["verdict"][0] == "clear"


@pytest.mark.browser
def test_the_report(example_fit, strain):
    clades = example_fit.view(ResultFolder).table("clades").query("species == 't__SGB101'")
    with open_report(strain.plot_pglmm(example_fit).visualization) as report:
        assert "in 1 of 3 species: t__SGB101" in report.text()
        report.open_section("t__SGB101")
        report.shown.locator("tr.selectable").first.click()
        report.settle()
        size = clades["n_tips"].iloc[0]
        assert f"clade 1, {size} tips" in report.text() and f"of {size}" in report.text()
        report.shown.get_by_role("button", name="Zoom to the clade").click()
        report.settle()
        dot = report.shown.locator(".subplot.xy2 .point").first
        dot.scroll_into_view_if_needed()
        dot.hover(force=True)
        report.shown.locator(".hovertext").wait_for()
        dot.click(force=True)
        report.shown.get_by_text(f"This clade, {size} tips").wait_for()
        report.open_section("t__SGB101", "Lineage checks")
        assert "Pareto k" in report.figure_text() and "sex[male]" in report.text()
