"""One species' units, which are its samples or its subjects, and how they are related."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from q2_strain.models.species_loop import Skip
from q2_strain.stats.pglmm.correlation import (
    Correlation,
    DenseCorrelation,
    TreeCorrelation,
    gower_covariance,
)
from q2_strain.study.analysis import SUBJECTS, Analysis
from q2_strain.study.matching import SampleMatch
from q2_strain.trees.folder import SpeciesTree
from q2_strain.trees.phylogenies import Distances
from q2_strain.trees.tree import Tree
from q2_strain.wording import some

MIN_UNITS = 5
MAX_DENSE_UNITS = 3000


@dataclass(frozen=True)
class Units:
    """Everything is in the order of the tree's tips."""

    analysis: Analysis
    correlation: Correlation
    tree: Tree  # where the correlation is dense, a clustering of it, which gives order and clades
    rooting: str


def relate(
    source: SpeciesTree | Distances,
    matched: SampleMatch,
    analysis: Analysis,
    root: str,
    adjust_depth: bool,
) -> Units:
    """`analysis` is of the matched samples, or of some of them."""
    rows = pd.Index(matched.ids).get_indexer(analysis.y.index)
    positions, is_merged = matched.positions[rows], analysis.layout == SUBJECTS
    people = analysis.y.index if analysis.subject is None else analysis.subject
    if people.nunique() < MIN_UNITS:
        kind = "samples" if analysis.subject is None else "subjects"
        raise Skip(f"{people.nunique()} usable {kind}; the model needs {MIN_UNITS}")
    n_units = people.nunique() if is_merged else len(people)
    is_dense = isinstance(source, Distances) or people.nunique() < len(people)
    if is_dense and n_units > MAX_DENSE_UNITS:
        raise Skip(
            f"{n_units:,} samples or subjects, and with `subject` or a distance matrix the limit "
            f"is {MAX_DENSE_UNITS:,}; use a tree, with one sample a subject"
        )
    if isinstance(source, Distances):
        return _from_distances(source.matrix, positions, analysis)
    names = [source.tree.names[position] for position in positions]
    if adjust_depth and source.depths is not None:
        if source.has_outdated_depths:
            raise ValueError(
                "These trees were built by q2-strain 0.1, whose depths are wrong for tables in CPM "
                "or relative abundance. Run gene-trees again."
            )
        if lacking := [name for name in names if name not in source.depths.index]:
            raise Skip(f"no depth is stored for {some(lacking)}; turn `adjust_depth` off")
        analysis = analysis.with_depths(source.depths.loc[names])
    tree, rooting = _rooted(source.tree, dict(zip(names, analysis.y.index, strict=True)), root)
    analysis = analysis.subset(tree.names)
    correlation = TreeCorrelation(tree.parent, tree.length)
    if not is_merged:
        return Units(analysis, correlation, tree, rooting)
    subjects, codes = analysis.by_subject()
    if is_dense:
        return _clustered(correlation.averaged(codes), subjects, rooting)
    tree = tree.renamed(subjects.y.index[codes])
    return Units(subjects.subset(tree.names), correlation, tree, rooting)


def _rooted(whole: Tree, ids: dict[str, str], root: str) -> tuple[Tree, str]:
    """The tree of the tips in `ids`, under their sample ids."""
    tree = whole.pruned(ids)
    if not tree.depth.any():
        raise Skip("all its strains are identical: no branch between them has any length")
    if root == "auto":
        root = "as-is" if whole.is_rooted and tree.has_sound_root else "backbone"
    if root == "backbone":
        tree = tree.backbone_rooted()
        # Where nearly all strains are identical, the backbone is the point that they sit on.
        root = "midpoint" if _tips_at_root(tree) else root
    if root == "midpoint":
        tree = tree.midpoint_rooted()
    if at_root := _tips_at_root(tree):
        raise Skip(
            f"the tip {some(at_root)} lies at the root, where its effect has no variance; "
            "set pglmm's `root` to midpoint"
        )
    return tree.renamed([ids[name] for name in tree.names]), root


def _tips_at_root(tree: Tree) -> list[str]:
    is_at_root = tree.depth[tree.tips] <= 1e-14 * tree.depth.max()
    return [tree.names[tip] for tip in np.flatnonzero(is_at_root)]


def _from_distances(matrix: np.ndarray, positions: np.ndarray, analysis: Analysis) -> Units:
    if len(positions) > 2 * MAX_DENSE_UNITS:
        raise Skip(f"over {2 * MAX_DENSE_UNITS:,} samples of a distance matrix; use a tree")
    distances = matrix[np.ix_(positions, positions)]
    if not distances.any():
        raise Skip("all its strains are identical: every distance is 0")
    covariance = gower_covariance(distances / distances.max())
    sd = _spread(covariance, analysis)
    if analysis.layout == SUBJECTS:
        analysis, codes = analysis.by_subject()
        # Sums serve as well as means, since each subject is scaled to unit variance.
        total = sparse.csr_array((1 / sd, (codes, np.arange(len(codes)))))
        covariance = total @ (total @ covariance).T
    return _clustered(covariance, analysis, "")


def _spread(covariance: np.ndarray, analysis: Analysis) -> np.ndarray:
    variance = np.diag(covariance)
    central = variance <= 1e-12 * variance.max()
    if central.any():
        raise Skip(
            f"{some(analysis.y.index[central])} lies at the very centre of all the others, where "
            "its effect has no variance; leave it out of the metadata"
        )
    return np.sqrt(variance)


def _clustered(covariance: np.ndarray, analysis: Analysis, rooting: str) -> Units:
    n, sd = len(covariance), _spread(covariance, analysis)
    unlikeness = np.maximum(1 - covariance / sd / sd[:, None], 0)
    merges = hierarchy.linkage(squareform(unlikeness, checks=False), "average")
    parent = np.full(2 * n - 1, -1)
    parent[merges[:, :2].astype(int)] = np.arange(n, 2 * n - 1)[:, None]
    height = np.concatenate([np.zeros(n), merges[:, 2]])
    tree = Tree.from_parents(parent, height[parent] - height, list(analysis.y.index))
    order = analysis.y.index.get_indexer(tree.names)
    correlation = DenseCorrelation(covariance[np.ix_(order, order)])
    return Units(analysis.subset(tree.names), correlation, tree, rooting)
