"""pathway-effects and plot-pathways through the framework."""

import itertools
import subprocess

import biom
import h5py
import numpy as np
import pandas as pd
import pytest
import qiime2
from q2_types.feature_table import BIOMV210Format
from scipy import special

from q2_strain.data.results import ResultFolder
from q2_strain.models.pathways.join import PathwayJoin
from q2_strain.models.pathways.points import read_points
from q2_strain.simulate.pathways import write_example
from q2_strain.study.analysis import build_analysis
from q2_strain.tables.table import Table
from q2_strain.tests.artifacts import pathway_tables, run_of
from q2_strain.tests.browser import open_report

RECTALE = "g__Eubacterium.s__Eubacterium_rectale"
TORQUES = "g__Ruminococcus.s__Ruminococcus_torques"
VULGATUS = "g__Bacteroides.s__Bacteroides_vulgatus"


def edited(table, edit):
    """A table after `edit` of its frame of features by samples."""
    frame = edit(table.view(pd.DataFrame).T)
    values = biom.Table(frame.to_numpy(), list(frame.index), list(frame.columns))
    return qiime2.Artifact.import_data(table.type, values)


def with_columns(inputs, **columns):
    return qiime2.Metadata(inputs["metadata"].to_dataframe().assign(**columns))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pathways")
    write_example(folder)
    return folder


@pytest.fixture(scope="module")
def inputs(folder):
    table, species_table = pathway_tables(folder / "pathabundance.tsv", folder / "metaphlan.tsv")
    metadata = qiime2.Metadata.load(str(folder / "metadata.tsv"))
    return {"table": table, "species_table": species_table, "metadata": metadata}


@pytest.fixture(scope="module")
def run(strain, inputs):
    defaults = inputs | {"outcome": "disease", "group": "study", "chains": 2}
    return lambda **changes: strain.pathway_effects(**defaults | changes).effects


@pytest.fixture(scope="module")
def effects(run):
    return run(save_draws=True)


def table_of(effects, name="pathways"):
    return effects.view(ResultFolder).table(name)


def hits(effects):
    return table_of(effects).query("hit")[["species", "pathway"]].to_numpy().tolist()


def test_the_true_effects_and_no_others_are_hits(effects):
    assert hits(effects) == [[RECTALE, "PWY-S001"], [RECTALE, "PWY-S002"]]
    np.testing.assert_allclose(table_of(effects).query("hit")["estimate"], [0.6, -0.5], atol=0.1)
    row = table_of(effects, "species").set_index("species").loc[RECTALE]
    found = row[["slope", "shift", "sigma", "sd_sample"]].astype(float)
    np.testing.assert_allclose(found, [1, 0, 0.2, 0.2], atol=0.07)
    assert row["converged"]
    assert effects.view(qiime2.Metadata).id_count == 60


def test_a_studys_pathway_is_a_hit_only_without_group(run):
    assert hits(run(group=None, species=[TORQUES])) == [[TORQUES, "PWY-S001"]]
    assert hits(run(group=None, covariates=["study", "age"], species=[TORQUES])) == []


def test_a_pathway_in_one_group_keeps_its_estimate_and_is_never_a_hit(run):
    found = table_of(
        run(species=[RECTALE], interval=0.001, effect_threshold=0, sample_effect=False)
    )
    (row,) = found.query("status == 'one-group'").itertuples()
    assert (row.pathway, row.n_controls, row.hit) == ("PWY-S003", 0, False)
    assert row.n_cases > 50 and row.lower * row.upper > 0


def test_hit_rules_can_be_set(run):
    assert hits(run(species=[RECTALE], effect_threshold=0.8)) == []
    assert hits(run(species=[RECTALE], min_slope=1.5)) == []


def test_unmatched_and_rare_species_are_listed_and_names_can_be_mapped(run, effects, folder):
    reasons = table_of(effects, "species").set_index("species")["reason"]
    assert "species_names" in reasons[VULGATUS]
    assert "fewer than 5" in reasons["g__Veillonella.s__Veillonella_atypica"]
    unmatched = table_of(effects, "unmatched")
    assert unmatched["name"].str.split("s__").str[-1].tolist() == [
        "Bacteroides_vulgatus",
        "Phocaeicola_vulgatus",
    ]
    names = qiime2.Metadata.load(str(folder / "species-names.tsv"))
    mapped = run(species_names=names, species=[VULGATUS])
    assert hits(mapped) == [[VULGATUS, "PWY-S001"]]
    assert table_of(mapped, "unmatched").empty


def test_threads_order_and_other_species_change_nothing(run, effects, inputs):
    backwards = {
        n: edited(inputs[n], lambda f: f.iloc[::-1, ::-1]) for n in ("table", "species_table")
    }
    alone = run(species=[RECTALE], threads=2, **backwards)
    expected = table_of(effects).query("species == @RECTALE")
    pd.testing.assert_frame_equal(table_of(alone), expected, check_exact=True)


@pytest.mark.parametrize("sample_effect", [False, True])
def test_units_change_no_effect(run, inputs, sample_effect):
    model = {"species": [RECTALE], "covariates": ["age"], "sample_effect": sample_effect}
    rescaled = run(
        table=edited(inputs["table"], lambda frame: frame * 1e6),
        species_table=edited(inputs["species_table"], lambda frame: frame * 100),
        metadata=with_columns(inputs, age=lambda frame: frame["age"] * 365 + 7),
        **model,
    )
    columns = ["estimate", "lower", "upper"]
    np.testing.assert_allclose(
        table_of(rescaled)[columns], table_of(run(**model))[columns], atol=1e-6
    )


def test_a_table_with_every_rank_counts_each_species_once(run, effects, inputs):
    def all_ranks(frame):
        genera = frame.rename(index=lambda name: name.rpartition("|")[0])
        return 100 * pd.concat([genera, frame, frame.rename(index="{}|t__GCF_1".format) / 2])

    found = run(species_table=edited(inputs["species_table"], all_ranks))
    np.testing.assert_allclose(
        table_of(found)["estimate"], table_of(effects)["estimate"], atol=1e-6
    )


def test_lost_samples_are_counted(run, effects, inputs):
    seen = read_points(effects.view(ResultFolder).path, RECTALE)["sample_id"].unique()

    def lose(frame):
        frame[seen[:2]] = 0
        return frame.drop(columns=seen[2:5])

    found = run(species=[RECTALE], species_table=edited(inputs["species_table"], lose))
    assert table_of(found, "species")["n_samples"][0] == len(seen) - 5
    dropped = {e["reason"]: e["count"] for e in run_of(found)["dropped"]}
    assert dropped["in the pathway table but not in the species table"] == 3
    assert dropped["with pathways of a species that is 0 in the species table"] == 2


def test_covariates_that_fail_within_a_species(run, effects, inputs):
    seen = read_points(effects.view(ResultFolder).path, RECTALE)["sample_id"]
    metadata = with_columns(
        inputs,
        flat=lambda frame: frame["age"].mask(frame.index.isin(seen), 1),
        copy=lambda frame: frame["disease"].where(frame.index.isin(seen), "other"),
    )
    found = run(metadata=metadata, covariates=["flat"], species=[RECTALE])
    assert table_of(found, "species")["note"][0] == "flat dropped as constant"
    with pytest.raises(ValueError, match="decide the outcome in its samples"):
        run(metadata=metadata, covariates=["copy"], species=[RECTALE])


def test_bad_input_is_refused_with_its_cause(run, inputs):
    table, species_table = inputs["table"], inputs["species_table"]
    genera = edited(species_table, lambda f: f.rename(index=lambda name: name.rpartition("|")[0]))
    halves = {
        "table": edited(table, lambda frame: frame.iloc[:, :80]),
        "species_table": edited(species_table, lambda frame: frame.iloc[:, 80:]),
    }
    refusals = {
        "swapped: `table` holds taxa": {"table": species_table, "species_table": table},
        "`species_table` holds pathways": {"species_table": table},
        "share no species": {
            "species_table": edited(species_table, lambda f: f.add_suffix("x", axis=0))
        },
        "No row of the species table is a species": {"species_table": genera},
        "share no sample": halves,
        "is continuous.*groups to compare": {"outcome": "age"},
        "No species could be fitted(.|\n)*fewer than 100": {"min_samples": 100},
        "Did you mean": {"species": ["Eubacterium_rectale"]},
    }
    for message, changes in refusals.items():
        with pytest.raises(ValueError, match=message):
            run(**changes)


def test_trim_pattern_applies_to_either_table(run, effects, inputs):
    suffixed = edited(inputs["species_table"], lambda frame: frame.add_suffix("_mpa"))
    with pytest.raises(ValueError, match="species table.*trim_pattern"):
        run(species_table=suffixed)
    assert hits(run(species_table=suffixed, trim_pattern="_mpa$")) == hits(effects)


def test_saved_draws_are_those_summarised(effects):
    with h5py.File(effects.view(ResultFolder).path / "draws" / f"{RECTALE}.nc") as file:
        means = file["posterior/effect"][:].mean(axis=(0, 1))
    np.testing.assert_allclose(means, table_of(effects).query("species == @RECTALE")["estimate"])


def test_each_line_runs_through_its_groups_points(effects):
    species = table_of(effects, "species").set_index("species").loc[RECTALE]
    points = read_points(effects.view(ResultFolder).path, RECTALE)
    points = points.merge(table_of(effects).query("species == @RECTALE"), on="pathway")
    line = points["control_intercept"] + species["slope"] * points["log10_species"]
    line += points["case"] * (species["shift"] + points["estimate"])
    gaps = (points["log10_pathway"] - line).groupby([points["pathway"], points["case"]]).mean()
    assert gaps.abs().max() < 0.1


def test_humann_4_strata_match_metaphlan_4_by_sgb(shared_data):
    folder = shared_data / "formats" / "humann4"
    artifacts = pathway_tables(
        folder / "humann4_joined_pathabundance.tsv.gz", folder / "metaphlan4_taxonomy.tsv"
    )
    tables = [Table(str(artifact.view(BIOMV210Format))) for artifact in artifacts]
    metadata = pd.DataFrame({"y": [0, 0, 0, 1, 1, 1]}, tables[0].sample_ids)
    join = PathwayJoin(*tables, build_analysis(metadata, "y"))
    assert set(join.match.matched_by.values()) == {"SGB"}
    assert not join.match.unmatched

    profile = pd.read_csv(folder / "metaphlan4_taxonomy.tsv", sep="\t", index_col=0)
    found = join.of_species("s__Alistipes_putredinis.t__SGB2318")
    expected = profile.filter(regex="SGB2318$", axis=0).iloc[0][found.sample_ids] / 100
    assert len(expected) > 0
    np.testing.assert_allclose(found.species_abundance, expected)


def sd_effect_by_quadrature(points):
    """Its posterior mean in the published model. The intercept's wide prior is taken as normal."""
    y, species = (points[name] - points[name].mean() for name in ("log10_pathway", "log10_species"))
    member = pd.get_dummies(points["pathway"], dtype=float).to_numpy()
    z = np.column_stack([np.ones(len(y)), species, member, member * points[["case"]].to_numpy()])
    residual, sigma = (y - species).to_numpy(), np.linspace(0.3, 0.55, 26)[:, None]
    gram, score, grid = z.T @ z, z.T @ residual, (np.arange(40) + 0.5) / 40
    density = []
    for sd_intercept, sd_effect in itertools.product(0.6 * grid, grid):
        sds = np.repeat([2.2, 1, sd_intercept, sd_effect], [1, 1, *[member.shape[1]] * 2])
        values, vectors = np.linalg.eigh(gram * np.outer(sds, sds))
        explained = ((sds * score) @ vectors) ** 2 / (values + sigma**2)
        deviance = (np.log1p(values / sigma**2) - explained / sigma**2).sum(axis=1, keepdims=True)
        deviance += residual @ residual / sigma**2 + 2 * len(y) * np.log(sigma)
        priors = -2 * np.log1p(sigma**2 / 18.75) - 3 * np.log1p(sd_intercept**2 / 31.25)
        density.append(special.logsumexp(priors - 3 * sd_effect - deviance / 2))
    return special.softmax(density) @ np.tile(grid, len(grid))


@pytest.mark.parametrize("outcome", ["group", "shuffled"])
def test_published_model_matches_anpan_on_hmp2(strain, shared_data, outcome):
    folder = shared_data / "hmp2"
    expected = pd.read_csv(folder / "expected.tsv", sep="\t").query("outcome == @outcome")
    tables = pathway_tables(folder / "pathabundance.tsv.gz", folder / "metaphlan.tsv.gz")
    strata = {id_.split("|")[-1] for id_ in tables[0].view(biom.Table).ids("observation")}
    names = {s: s.split(".")[-1] for s in strata if s.split(".")[-1] in set(expected["species"])}
    metadata = qiime2.Metadata.load(str(folder / "metadata.tsv"))
    arguments = {"metadata": metadata, "outcome": outcome, "case": ["ibd"], "species": list(names)}
    (effects,) = strain.pathway_effects(*tables, **arguments, sample_effect=False, draws=8000)

    found, species = table_of(effects), table_of(effects, "species")
    found = found.assign(pathway=found["feature_id"].str.split("|").str[0], term="effect")
    scalars = species.melt(
        "species", ["slope", "sigma", "sd_intercept", "sd_effect"], "term", "estimate"
    )
    ours = pd.concat([found, scalars]).replace({"species": names})
    both = expected.merge(ours, on=["species", "term", "pathway"], suffixes=("_anpan", ""))
    assert len(both) == len(expected) == len(ours)
    our_ess = both["species"].map(species.replace({"species": names}).set_index("species")["ess"])
    tolerance = np.maximum(0.01, 3 * both["sd"] * np.sqrt(1 / both["ess_bulk"] + 1 / our_ess))
    if outcome == "shuffled":
        # In one species anpan's own run is off the exact sd_effect, and every effect follows that.
        hardest = species.loc[species["sd_effect"].idxmax()]
        points = read_points(effects.view(ResultFolder).path, hardest["species"])
        exact, own = sd_effect_by_quadrature(points), both["species"] == names[hardest["species"]]
        assert hardest["sd_effect"] == pytest.approx(exact, abs=0.004)
        tolerance[own] += abs(both["mean"][own & (both["term"] == "sd_effect")].item() - exact)
    assert ((both["estimate"] - both["mean"]).abs() < tolerance).all()
    differ = both.query("term == 'effect' and hit != hit_anpan")
    margins = pd.concat([differ["q1"], differ["q99"], differ["mean"].abs() - 0.25], axis=1)
    assert (margins.abs().min(axis=1) < 0.02).all()
    if outcome == "shuffled":
        assert found["hit"].sum() > 25
        assert hits(strain.pathway_effects(*tables, **arguments).effects) == []


@pytest.mark.stan
def test_stan_engine_through_the_action(run, inputs):
    small = edited(inputs["table"], lambda f: f[f.index.str.contains("S00[1-6]")].iloc[:, ::5])
    arguments = {"table": small, "species": [RECTALE], "group": None}
    stan, native = table_of(run(engine="stan", draws=400, **arguments)), table_of(run(**arguments))
    assert list(stan) == list(native)
    assert ((stan["estimate"] - native["estimate"]).abs() < 0.3 * native["std_error"]).all()


@pytest.mark.browser
@pytest.mark.parametrize("sample_effect", [False, True])
def test_report(strain, run, inputs, sample_effect):
    name = "<b>bold</b> & pathway"
    table = edited(
        inputs["table"], lambda f: f.rename(index=lambda i: i.replace("simulated pathway", name))
    )
    with open_report(
        strain.plot_pathways(run(table=table, sample_effect=sample_effect))[0]
    ) as report:
        assert "2 hits in 1 species" in report.text()
        assert "1 pathway seen in one group only" in report.text()
        assert "Phocaeicola_vulgatus" in report.text()
        assert ("published model" in report.text()) != sample_effect
        report.open_section(RECTALE)
        assert f"PWY-S001: {name} 1" in report.figure_text()
        assert ("cases, with no effect" in report.figure_text()) == sample_effect
        report.shown.get_by_role("searchbox").fill("one-group")
        report.shown.get_by_role("cell", name="one-group").click()
        report.settle()
        assert f"PWY-S003: {name} 3. Effect" in report.text()


@pytest.mark.cli
def test_command_line(inputs, folder, tmp_path, effects):
    table, species_table = (inputs[n].save(str(tmp_path / n)) for n in ("table", "species_table"))
    command = [
        *("qiime", "strain", "pathway-effects", "--i-table", table),
        *("--i-species-table", species_table, "--m-metadata-file", folder / "metadata.tsv"),
        *("--m-species-names-file", folder / "species-names.tsv", "--p-outcome", "disease"),
        *("--p-group", "study", "--o-effects", tmp_path / "effects.qza"),
    ]
    subprocess.run(command, check=True)
    found = hits(qiime2.Artifact.load(tmp_path / "effects.qza"))
    assert found == [[VULGATUS, "PWY-S001"], *hits(effects)]
