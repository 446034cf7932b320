"""Where a tree is rooted for the PGLMM, and which species get a verdict."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from q2_strain.simulate.lineages import clade_near, random_tree
from q2_strain.tests.artifacts import as_metadata, tree_artifact
from q2_strain.trees.newick import format_newick, parse_newick
from q2_strain.trees.tree import Tree


def lengthened(tree, tips, factor=300):
    length = tree.length.copy()
    length[tree.tips[tips]] *= factor
    return replace(tree, length=length)


def depths(tree):
    return pd.Series(tree.depth[tree.tips], tree.names).sort_index()


@pytest.mark.parametrize("seed", range(20))
def test_long_tips_do_not_move_the_backbone_root(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(int(rng.integers(8, 200)), rng)
    tips = rng.choice(len(tree.names), 3, replace=False)
    changed = [tree.names[tip] for tip in tips]
    before = depths(tree.backbone_rooted()).drop(changed)
    for start in (lengthened(tree, tips), lengthened(tree, tips).midpoint_rooted()):
        assert np.allclose(depths(start.backbone_rooted()).drop(changed), before)


def test_two_deep_clades_of_unequal_size_are_split_by_the_root():
    rng = np.random.default_rng(0)
    parent = [-1, 0, *[1] * 10, *[0] * 90]
    tree = Tree.from_parents(parent, [0, 20, *rng.random(100)], [f"S{i}" for i in range(100)])
    rooted = tree.backbone_rooted()
    start, stop = rooted.spans
    assert list((stop - start)[rooted.parent == 0]) == [10, 90]
    assert list(rooted.length[rooted.parent == 0]) == [10, 10]


def test_distances_are_path_lengths():
    tree = parse_newick("((a:1,b:2):3,(c:4,(d:5,e:6):7):8);")
    assert list(tree.distances(np.array([0, 4, 1, 2]), np.array([1, 3, 4, 3]))) == [3, 11, 26, 16]


def test_a_root_on_a_long_branch_is_moved_and_the_gain_stays(strain):
    rng = np.random.default_rng(1)
    tree = random_tree(200, rng)
    y = 1 * (rng.logistic(size=200) < 3 * clade_near(tree, 0.35) - 1)
    people = as_metadata(pd.DataFrame({"y": y}, tree.names))

    def fit(tree, **options):
        (found,) = strain.pglmm(tree_artifact(format_newick(tree)), people, "y", **options)
        return found.view(pd.DataFrame).iloc[0]

    dragged = lengthened(tree, [3], 3000).midpoint_rooted()
    mended, plain = fit(dragged), fit(tree, root="backbone")
    assert mended["root"] == "backbone" and mended["elpd_diff"] > 0.9 * plain["elpd_diff"] > 10
    assert fit(dragged, root="as-is")["elpd_diff"] < plain["elpd_diff"] / 2


def test_a_species_with_one_case_gets_no_verdict(strain):
    tree = random_tree(19, np.random.default_rng(0))
    people = as_metadata(pd.DataFrame({"y": [1] + [0] * 18}, tree.names))
    with pytest.raises(ValueError, match="1 cases and 18 controls; 3 of each are needed"):
        strain.pglmm(tree_artifact(format_newick(tree)), people, "y")
