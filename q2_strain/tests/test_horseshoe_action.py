import h5py
import numpy as np
import pandas as pd
import pytest

from q2_strain.data.results import ResultFolder
from q2_strain.models.genes import horseshoe as model
from q2_strain.simulate import genes as simulate
from q2_strain.stats import posterior
from q2_strain.tests.artifacts import as_metadata, presence_artifact, table_artifact, tables_of
from q2_strain.tests.horseshoe_example import AnpanExample, monte_carlo_z

SPECIES = simulate.GENE_SPECIES


@pytest.fixture(scope="module")
def cohort():
    return simulate.simulate_cohort(n_genes=60)


@pytest.fixture(scope="module")
def fit(strain, cohort):
    table = table_artifact(cohort.table)

    def fit(outcome="marker", metadata=cohort.metadata, table=table, **options):
        options = {"species": [SPECIES], "covariates": ["age", "sex"], "chains": 2} | options
        return strain.gene_horseshoe(table, as_metadata(metadata), outcome, **options).effects

    return fit


@pytest.fixture(scope="module")
def plain(fit):
    return tables_of(fit())


def test_matches_anpan(shared_data):
    example = AnpanExample(shared_data)
    found = example.fit()
    assert sorted(found.index) == sorted(example.expected.index)
    z = monte_carlo_z(found, example.expected)
    assert z.std() < 1.25 and z.abs().max() < 4.5
    assert z[["tau", "UniRef90_ABC000001", "UniRef90_ABC000005"]].abs().max() < 3
    assert found["ess"].min() > 400 and found["rhat"].max() < 1.01


@pytest.mark.parametrize("outcome", ["status", "marker"])
def test_calls_the_lone_causal_genes_and_flags_the_element(fit, outcome):
    effects = fit(outcome)
    effects.validate()
    genes = effects.view(pd.DataFrame).set_index("gene")
    assert genes.index[genes["call"] == "gene"].tolist() == ["UniRef90_X0001", "UniRef90_X0002"]
    assert genes.index[genes["block_hit"]].tolist() == list(simulate.PLANTED)
    assert genes.loc["UniRef90_X0001", "lower"] > 0 > genes.loc["UniRef90_X0002", "upper"]
    summary = tables_of(effects)["species"].iloc[0]
    assert (summary["n_hits"], summary["n_block_hits"]) == (2, 3)
    assert summary["ess"] <= genes["ess"].min()


def test_a_hit_must_pass_the_threshold(fit):
    genes = fit(effect_threshold=3.0).view(pd.DataFrame)
    assert (genes["lower"] > 0).any()
    assert (genes["call"] == "none").all() and not genes["block_hit"].any()


def test_results_are_in_the_columns_own_units(fit, plain, cohort):
    rescaled = cohort.metadata.assign(marker=cohort.metadata["marker"] * 8 + 100)
    other = tables_of(fit(metadata=rescaled.assign(age=rescaled["age"] * 4)))
    assert other["genes"]["call"].equals(plain["genes"]["call"])
    np.testing.assert_allclose(other["genes"]["estimate"] / 8, plain["genes"]["estimate"], atol=0.2)
    before, after = (t["parameters"].set_index("parameter")["estimate"] for t in (plain, other))
    assert after["(sigma)"] == pytest.approx(8 * before["(sigma)"], rel=0.01)
    assert after["age"] == pytest.approx(2 * before["age"], abs=0.005)
    assert after["(intercept)"] == pytest.approx(8 * before["(intercept)"] + 100, abs=1)


def test_threads_order_and_other_species_change_nothing(fit, plain, cohort):
    shuffled = cohort.table.sample(frac=1, random_state=0).sample(frac=1, random_state=1, axis=1)
    others = [SPECIES, simulate.NULL_SPECIES, simulate.RARE_SPECIES]
    tables = tables_of(fit(table=table_artifact(shuffled), species=others, threads=2))
    genes = tables["genes"]
    pd.testing.assert_frame_equal(genes[genes["species"] == SPECIES], plain["genes"])
    assert (genes["call"][genes["species"] != SPECIES] == "none").all()
    assert tables["species"]["status"].tolist() == ["fitted", "fitted", "skipped"]


def test_saved_draws_are_the_ones_summarised(fit):
    effects = fit(save_draws=True)
    folder = effects.view(ResultFolder)
    with h5py.File(folder.path / "draws" / f"{SPECIES}.nc") as file:
        draws = file["posterior/effect"][:]
        assert file["posterior/term"].asstr()[:].tolist()[:3] == ["age", "sex[male]", "(depth)"]
    assert draws.shape[:2] == (2, 1000)
    means = draws.mean(axis=(0, 1), dtype=float)
    np.testing.assert_allclose(means, folder.table("genes")["estimate"], atol=1e-5)


def test_repeated_samples_count_once(strain):
    rng = np.random.default_rng(0)
    people = simulate.draw_people(rng, np.zeros(60)).assign(person=lambda frame: frame.index)
    visits = people.iloc[np.repeat(np.arange(60), 10)].set_axis([f"v{i}" for i in range(600)])
    table = presence_artifact((rng.random((30, 60)) < 0.4).repeat(10, axis=1), visits.index)
    naive, merged = (
        tables_of(strain.gene_horseshoe(table, as_metadata(visits), "marker", **options).effects)
        for options in ({"chains": 2, "independent": True}, {"subject": "person"})
    )
    assert naive["species"]["n_hits"][0] > 0
    assert merged["species"].loc[0, ["n_samples", "n_hits"]].tolist() == [60, 0]


def test_no_call_comes_from_an_unconverged_fit(fit, monkeypatch):
    monkeypatch.setattr(posterior, "MIN_ESS", 10**6)
    with pytest.raises(ValueError, match="not converged at a thinning of 2.*max_thinning"):
        fit(max_thinning=2)


def test_limits_and_unknown_species_are_refused(fit, monkeypatch):
    with pytest.raises(ValueError, match="limit is 500,000,000; lower `draws`"):
        fit(draws=10**8)
    with pytest.raises(ValueError, match="no species 'g__Exemplum'"):
        fit(species=["g__Exemplum"])
    monkeypatch.setitem(model.MOST_GENES, "native", 10)
    with pytest.raises(ValueError, match="genes, and the native engine's limit is 10"):
        fit()


def test_one_gene_that_separates_the_outcome_gets_a_finite_effect(strain):
    people = simulate.draw_people(np.random.default_rng(0), np.zeros(40))
    table = presence_artifact([people["status"] == "case", np.ones(40)], people.index)
    (effects,) = strain.gene_horseshoe(table, as_metadata(people), "status")
    gene = effects.view(pd.DataFrame).iloc[0]
    assert gene["call"] == "gene" and 3 < gene["estimate"] < 30


@pytest.mark.stan
def test_the_stan_engine_gives_the_same_tables(strain):
    rng = np.random.default_rng(1)
    carriage = rng.random((6, 80)) < 0.5
    people = simulate.draw_people(rng, 4.0 * carriage[0])
    inputs = presence_artifact(carriage, people.index), as_metadata(people), "marker"
    native, stan = (
        tables_of(strain.gene_horseshoe(*inputs, engine=engine).effects)
        for engine in ("native", "stan")
    )
    assert stan["genes"]["call"].tolist() == ["gene"] + ["none"] * 5
    for name in ("genes", "parameters"):
        assert monte_carlo_z(native[name], stan[name]).abs().max() < 4
