"""Depth and coverage from the core genes: in any unit, and whatever a genome's size."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from q2_strain.simulate import studies
from q2_strain.simulate.genes import sequence, simulate_strains
from q2_strain.simulate.studies import Effects, Nuisances
from q2_strain.tests.artifacts import as_metadata, table_artifact, tables_of
from q2_strain.tests.gene_trials import fit_genes, messy_study
from q2_strain.trees.phylogenies import Phylogenies

DEEPER_CASES = Nuisances(n_samples=500, library_ratio=3, reads=3, shallow_share=0.2)


def calls_of(strain, frame, **options):
    (coverage,) = strain.call_coverage(table_artifact(frame), **options)
    return coverage.view(pd.DataFrame).set_index("sample_id").reindex(frame.columns)


def frame_of(values):
    return pd.DataFrame(values).rename(index="g{}".format, columns="S{:03}".format)


@pytest.mark.parametrize("predictor", ["presence", "abundance"])
def test_every_unit_gives_the_same_findings_and_deeper_cases_give_none(predictor):
    fits = []
    for unit in studies.UNITS:
        study = messy_study(1, replace(DEEPER_CASES, unit=unit), Effects(gene=2))
        fits.append(
            fit_genes(table_artifact(study.table), study.metadata, "y", predictor=predictor)
        )
    hits = fits[0].loc[fits[0]["call"] != "none", "gene"]
    assert hits.str.startswith("P").sum() >= 3 and (~hits.str.startswith("P")).sum() <= 1
    for other in fits[1:]:
        pd.testing.assert_frame_equal(other, fits[0], rtol=1e-5)


def test_without_the_depth_terms_that_study_is_full_of_false_hits():
    study = messy_study(1, DEEPER_CASES)
    genes = fit_genes(table_artifact(study.table), study.metadata, "y", adjust_depth=False)
    assert (genes["q_value"] < 0.05).sum() > 100


def test_a_gene_tree_of_a_cpm_table_does_not_mistake_depth_for_lineage(strain):
    study = messy_study(2, DEEPER_CASES)
    (trees,) = strain.gene_trees(table_artifact(study.table))
    depths = trees.view(Phylogenies).readers[studies.SPECIES]().depths
    assert depths["depth"].corr(np.log(study.truth["reads"])) > 0.97
    (fit,) = strain.pglmm(trees, as_metadata(study.metadata), "y")
    assert fit.view(pd.DataFrame)["verdict"].item() == "none"


@pytest.mark.parametrize("share_large", [0.1, 0.5, 0.85])
@pytest.mark.parametrize("share_shallow", [0, 0.8])
def test_a_deep_sample_is_kept_whatever_its_genome_size(strain, share_large, share_shallow):
    rng = np.random.default_rng(0)
    is_large, is_shallow = rng.random((2, 300)) < [[share_large], [share_shallow]]
    carriage = np.vstack([simulate_strains(rng, 300, 800).carriage, np.tile(is_large, (250, 1))])
    calls = calls_of(strain, frame_of(sequence(rng, carriage, np.where(is_shallow, 0.15, 12))))
    assert list(calls["well_covered"]) == list(~is_shallow)
    assert not calls["mixed"].any()
    by_size = calls["depth"][~is_shallow].groupby(is_large[~is_shallow]).mean()
    assert abs(by_size[True] - by_size[False]) < 0.05


def test_a_sample_of_three_strains_is_marked_and_costs_no_other_its_place(strain):
    rng = np.random.default_rng(0)
    carriage = simulate_strains(rng, 200, 1000).carriage
    carriage[:, 0] = carriage[:, :3].any(axis=1)
    frame = frame_of(sequence(rng, carriage, rng.lognormal(2.7, 0.3, 200)))
    calls = calls_of(strain, frame)
    assert calls["well_covered"].all() and list(calls.index[calls["mixed"]]) == ["S000"]
    people = as_metadata(pd.DataFrame({"y": np.arange(200) % 2}, frame.columns))
    tables = tables_of(strain.gene_glm(table_artifact(frame), people, "y").effects)
    assert list(tables["samples"].query("mixed")["sample_id"]) == ["S000"]
    assert tables["species"]["n_mixed"].item() == 1


def test_common_mixtures_are_told_by_their_scarce_accessory_genes(strain):
    study = messy_study(3, Nuisances(reads=20, mixed_share=0.25))
    marked = calls_of(strain, study.table)["mixed"].groupby(study.truth["is_mixed"]).mean()
    assert marked[True] > 0.85 and marked[False] < 0.02


def test_a_species_that_is_really_two_keeps_both(strain):
    rng = np.random.default_rng(0)
    second = np.arange(200) < 50
    carriage = np.repeat([np.ones(200, bool), second, ~second], [150, 350, 350], axis=0)
    assert calls_of(strain, frame_of(sequence(rng, carriage, 15.0)))["well_covered"].all()


def test_a_table_with_no_core_loses_no_sample_and_no_effect():
    rng = np.random.default_rng(0)
    frame = frame_of(sequence(rng, rng.random((30, 300)) < 0.6, 20.0))
    people = pd.DataFrame({"y": 1 * ((frame.iloc[0] > 0) ^ (rng.random(300) < 0.2))})
    genes = fit_genes(table_artifact(frame), people, "y")
    assert list(genes.query("call != 'none'")["gene"]) == ["g0"]
    assert (genes["n_present"] + genes["n_absent"]).min() >= 297


def test_an_element_that_few_deep_samples_lack_is_not_taken_for_depth():
    rng = np.random.default_rng(0)
    carriage, lacks = simulate_strains(rng, 500, 600).carriage, np.arange(500) < 20
    frame = frame_of(sequence(rng, np.vstack([np.tile(~lacks, (30, 1)), carriage]), 30.0))
    people = pd.DataFrame({"y": 1 * (lacks | (rng.random(500) < 0.2))}, frame.columns)
    genes = fit_genes(table_artifact(frame), people, "y").set_index("gene")
    assert genes.loc["g0", "q_value"] < 1e-6


def test_the_order_of_rows_and_samples_changes_no_call(strain):
    frame = messy_study(4, replace(DEEPER_CASES, n_samples=120, mixed_share=0.1)).table
    shuffled = frame.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1)
    again = calls_of(strain, shuffled, threads=2).loc[frame.columns]
    pd.testing.assert_frame_equal(again, calls_of(strain, frame))
