import numpy as np
import pandas as pd
import pytest
import qiime2
import skbio
from scipy.spatial.distance import pdist

from q2_strain.models.genes import trees as model
from q2_strain.simulate import genes as simulate
from q2_strain.stats.genes.neighbor_joining import join_neighbors
from q2_strain.stats.genes.trees import gene_tree, principal_scores
from q2_strain.tables.table import Table
from q2_strain.tests.artifacts import presence_artifact, table_artifact, tables_of
from q2_strain.trees.folder import TreeFolder
from q2_strain.trees.newick import format_newick
from q2_strain.trees.tree import Tree


def distances(tree, names):
    return tree.tip_tip_distances().filter(names).condensed_form()


def as_skbio(parent, length, names):
    return skbio.TreeNode.read([format_newick(Tree.from_parents(parent, length, names))])


def splits(tree):
    everyone = frozenset(tree.names)
    inside = {frozenset(tree.names[start:stop]) for start, stop in zip(*tree.spans, strict=True)}
    return inside | {everyone - clade for clade in inside}


def exported(trees, folder):
    trees.export_data(folder)
    return TreeFolder(folder)


@pytest.fixture(scope="module")
def cohort():
    return simulate.simulate_cohort(n_samples=200)


@pytest.mark.parametrize("size", [3, 4, 5, 30, 300])
@pytest.mark.parametrize("dimensions", [1, 2, 20])
def test_neighbor_joining_matches_scikit_bio(size, dimensions):
    rng = np.random.default_rng(size)
    points = rng.normal(size=(size, dimensions)) * rng.lognormal(size=(size, 1))
    names = [f"t{i}" for i in range(size)]
    expected = skbio.tree.nj(skbio.DistanceMatrix(pdist(points), names))
    found = as_skbio(*join_neighbors(points), names)
    atol = 1e-4 if skbio.__version__ == "0.6.0" else 1e-9  # that one rounds each branch
    np.testing.assert_allclose(distances(found, names), distances(expected, names), atol=atol)


def test_components_stop_before_the_first_small_eigenvalue():
    carriage = simulate.simulate_strains(np.random.default_rng(0), 300, 3000).carriage
    left, singular, _ = np.linalg.svd(carriage.T - carriage.mean(axis=1), full_matrices=False)
    count = np.argmax(singular**2 < singular[0] ** 2 / 10)
    assert count == 5
    expected = pdist(left[:, :count] * singular[:count])
    np.testing.assert_allclose(pdist(principal_scores(carriage)), expected, atol=0.01)


@pytest.mark.parametrize("kinds", [2, 3, 7])
def test_identical_samples_are_at_no_distance(kinds):
    rng = np.random.default_rng(kinds)
    kind = np.arange(60) % kinds
    names = [f"t{i}" for i in range(60)]
    tree = as_skbio(*gene_tree((rng.random((200, kinds)) < 0.5)[:, kind]), names)
    assert ((distances(tree, names) == 0) == (pdist(kind[:, None]) == 0)).all()


def test_recovers_the_clades_and_stores_depths(strain, cohort, tmp_path):
    table = table_artifact(cohort.table)
    (trees,) = strain.gene_trees(table)
    trees.validate()
    folder = exported(trees, tmp_path)
    entry = folder.read(simulate.CLADE_SPECIES)
    deep = entry.tree.pruned(entry.depths.query("core_share > 0.9").index)
    clades = cohort.metadata["clade"][list(deep.names)]
    assert len(clades) > 140
    assert {frozenset(tips.index) for _, tips in clades.groupby(clades)} <= splits(deep)

    calls = strain.call_coverage(table).coverage.view(pd.DataFrame)
    calls = calls[(calls["species"] == entry.species) & calls["well_covered"]]
    assert entry.depths.equals(calls.set_index("sample_id")[["depth", "core_share"]])
    assert folder.skipped_species == {
        simulate.RARE_SPECIES: "too few well-covered samples: 2, and 4 are needed"
    }


def test_order_threads_and_other_species_change_nothing(strain, cohort, tmp_path):
    shuffled = cohort.table.sample(frac=1, random_state=0).sample(frac=1, random_state=1, axis=1)
    name = simulate.NULL_SPECIES
    (alone,) = strain.gene_trees(table_artifact(cohort.table), species=[name])
    (together,) = strain.gene_trees(table_artifact(shuffled), threads=2)
    first, second = exported(alone, tmp_path / "a"), exported(together, tmp_path / "b")
    assert list(first.files) == [name]
    assert format_newick(first.read(name).tree) == format_newick(second.read(name).tree)


def test_depth_never_vanishes_unasked(strain, cohort, tmp_path):
    table = table_artifact(cohort.table)
    (coverage,) = strain.call_coverage(table)
    (presence,) = strain.filter_genes(table, coverage)
    with pytest.raises(ValueError, match="no depth to adjust for"):
        strain.gene_trees(presence)
    kept = exported(strain.gene_trees(presence, coverage).trees, tmp_path / "a")
    dropped = exported(strain.gene_trees(presence, adjust_depth=False).trees, tmp_path / "b")
    assert kept.read(simulate.NULL_SPECIES).depths["depth"].nunique() > 100
    assert dropped.read(simulate.NULL_SPECIES).depths is None


def test_no_tree_is_an_error_of_the_action_and_a_value_of_the_model(strain, tmp_path, monkeypatch):
    samples = list("abcdef")
    clonal = presence_artifact(np.repeat([[1], [1], [0]], 6, axis=1), samples)
    with pytest.raises(ValueError, match="no gene passes the prevalence filter"):
        strain.gene_trees(clonal)
    clonal.export_data(tmp_path / "table")
    built = model.gene_trees(Table(tmp_path / "table/feature-table.biom"), None, min_prevalence=0)
    built.write(tmp_path / "trees")
    assert not built.trees and len(TreeFolder(tmp_path / "trees").skipped_species) == 1

    monkeypatch.setattr(model, "MOST_TIPS", 5)
    with pytest.raises(ValueError, match="the limit for a tree is 5"):
        strain.gene_trees(presence_artifact(np.eye(6), samples))


def test_depth_does_not_pass_for_a_lineage_in_pglmm(strain, shared_data):
    path = shared_data / "simulated" / "depth.genefamilies.tsv.gz"
    table = qiime2.Artifact.import_data("FeatureTable[Frequency]", str(path), "StrainHumannFormat")
    metadata = qiime2.Metadata.load(str(path.with_name("depth.metadata.tsv")))
    trees = {on: strain.gene_trees(table, adjust_depth=on).trees for on in (True, False)}
    adjusted, naive = (
        tables_of(strain.pglmm(trees[on], metadata, "crc").fit)["species"].iloc[0] for on in trees
    )
    assert adjusted["verdict"] != "clear"
    assert naive["elpd_diff"] > adjusted["elpd_diff"] + 4
