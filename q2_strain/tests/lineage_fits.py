"""The PGLMM on trees in memory, with the action's own defaults."""

from q2_strain.actions import pglmm
from q2_strain.tests.artifacts import as_metadata
from q2_strain.trees.folder import SpeciesTree
from q2_strain.trees.phylogenies import Phylogenies


def fit_trees(trees, metadata, outcome="y", **settings):
    """`trees` is one tree, or a tree for each species."""
    trees = trees if isinstance(trees, dict) else {"one": trees}
    source = Phylogenies({name: lambda n=name: SpeciesTree(n, trees[n]) for name in trees})
    return pglmm.pglmm(source, as_metadata(metadata), outcome, allow_empty=True, **settings)
