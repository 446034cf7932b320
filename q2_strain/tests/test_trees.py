import numpy as np
import pandas as pd
import pytest
import qiime2
import skbio
from qiime2.plugin import ValidationError

from q2_strain.simulate.lineages import ladder_tree, random_tree
from q2_strain.tests.lineages import awkward_tree, tip_distances
from q2_strain.trees import newick
from q2_strain.trees.folder import SpeciesTree, TreeFolder, write_tree_folder
from q2_strain.trees.newick import format_newick, parse_newick, read_newick

SMALL = "(a:1,(b:2,c:3):4);"


def test_labels_are_kept_as_written_and_inner_ones_ignored():
    text = (
        "[&R] ((a_1:1,'b (it''s)':2e-1)95:1,\r\n (c.:0 , 007:1[&x=1])95:2,\"7\":1,d e:1)root:0.5;"
    )
    tree = parse_newick(text)
    assert tree.names == ("a_1", "b (it's)", "c.", "007", "7", "d e")
    np.testing.assert_allclose(tree.depth[tree.tips], [2, 1.2, 2, 3, 1, 1])
    assert parse_newick(format_newick(tree)).names == tree.names


def test_a_real_tree_reads_as_scikit_bio_reads_it(shared_data):
    path = shared_data / "pneumococcus" / "core_snps.final_tree.tre"
    theirs = skbio.TreeNode.read(str(path), convert_underscores=False).tip_tip_distances()
    tree = read_newick(path)
    np.testing.assert_allclose(tip_distances(tree), theirs.filter(sorted(tree.names)).data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(a:1,b,c:1);", "the tip 'b' has no length"),
        ("(a:1,(b:1,c:1));", "the clade from 'b' to 'c' has no length"),
        ("(a:1,b:-0.1);", "the tip 'b' has a negative length"),
        ("(a:1,b:1,a:2);", "'a' occurs 2 times"),
        ("(a:1,:1);", "tip 2, after 'a', has no name"),
        ("(a:0,5,b:1,5);", "'5' occurs 2 times|has no length"),
        (SMALL + "\n" + SMALL, "more than one tree"),
        ("(a:1,(b:1,c:1", "cut off"),
        ("(a:1,b:1));", "unexpected '\\)'"),
        ("(a:1,b:x);", "a length must follow"),
        ("(a:1,'b:1);", "quotes"),
        ("#NEXUS\nbegin trees;", "NEXUS with no tree"),
        ("", "not a Newick tree"),
    ],
)
def test_a_bad_tree_is_refused_with_its_file_and_fault(tmp_path, text, message):
    (tmp_path / "bad.tre").write_text(text)
    with pytest.raises(ValueError, match=f"bad.tre.*({message})"):
        read_newick(tmp_path / "bad.tre")


def test_the_limit_on_tips(monkeypatch):
    monkeypatch.setattr(newick, "MAX_TIPS", 3)
    assert len(parse_newick(SMALL).names) == 3
    with pytest.raises(ValueError, match="over 3 tips"):
        parse_newick("(a:1,b:1,c:1,d:1);")


def test_a_ladder_needs_no_recursion():
    tree = ladder_tree(10_000, np.random.default_rng(0))
    again = parse_newick(format_newick(tree))
    np.testing.assert_array_equal(again.parent, tree.parent)
    np.testing.assert_array_equal(again.length, tree.length)
    rooted = again.pruned(tree.names[::2]).midpoint_rooted()
    assert len(rooted.names) == 5000
    assert rooted.depth.max() == pytest.approx(tree.depth.max() / 2, rel=0.01)


@pytest.mark.parametrize("seed", range(25))
def test_pruning_and_rooting_keep_the_distances(seed):
    rng = np.random.default_rng(seed)
    tree = awkward_tree(rng.integers(12, 60), rng)
    kept = np.sort(rng.choice(len(tree.names), 3 + seed % 2, replace=False))
    pruned = tree.pruned(np.sort(tree.names)[kept])
    expected = tip_distances(tree)[np.ix_(kept, kept)]
    np.testing.assert_allclose(tip_distances(pruned), expected, atol=1e-12)
    rooted = tree.midpoint_rooted()
    np.testing.assert_allclose(tip_distances(rooted), tip_distances(tree), atol=1e-12)
    assert rooted.depth.max() == pytest.approx(tip_distances(tree).max() / 2)


def test_a_root_has_two_children():
    texts = [SMALL, "((a:1,b:1):1);", "(a:1,b:1,c:1);", "((a:1,b:1,c:1):1);"]
    assert [parse_newick(text).is_rooted for text in texts] == [True, True, False, False]


def test_a_strainphlan_folder_imports_and_lists_what_it_skips(tmp_path, capsys):
    (tmp_path / "more").mkdir()
    files = {
        "RAxML_bestTree.t__SGB1.StrainPhlAn4.tre": SMALL,
        "RAxML_parsimonyTree.t__SGB1.StrainPhlAn4.tre": "(a,(b,c));",
        "RAxML_info.t__SGB1.StrainPhlAn4.tre": "This is RAxML",
        "more/g__X.s__X_y.nwk": "\ufeff" + SMALL,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    (tmp_path / "plot.png").write_bytes(b"\x89PNG\xff")
    qiime2.Artifact.import_data("StrainTrees", str(tmp_path))
    said = capsys.readouterr().err
    assert all(name in said for name in ("plot.png", "RAxML_info", "RAxML_parsimonyTree"))
    assert list(TreeFolder(tmp_path).files) == ["g__X.s__X_y", "t__SGB1"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": "hello"}, "no Newick tree"),
        ({"x.tre": SMALL, "x.nwk": SMALL}, "both trees of 'x'"),
        ({"x.tre": SMALL, "y.tre": "(a:1,a:1);"}, "y.tre"),
    ],
)
def test_a_bad_folder_is_refused(tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(ValidationError, match=message):
        qiime2.Artifact.import_data("StrainTrees", str(tmp_path))


def test_odd_species_names_and_depths_survive_an_artifact(tmp_path):
    tree = random_tree(4, np.random.default_rng(1)).renamed(["007", "7", "NA", "a, b"])
    depths = pd.DataFrame({"depth": [0.1, -2.5, 1 / 3, 0.0], "core_share": 0.9}, tree.names)
    names = ["../a/b", "NA", "na", ".hidden", 'é "q"\t', "RAxML_result.x", "y" * 400, "1.0"]
    entries = [SpeciesTree(name, tree, depths) for name in names]
    write_tree_folder(tmp_path / "in", entries, {"rare": "too few samples"})
    qiime2.Artifact.import_data("StrainTrees", str(tmp_path / "in")).export_data(tmp_path / "out")

    folder = TreeFolder(tmp_path / "out")
    assert list(folder.files) == sorted(names)
    assert folder.skipped_species == {"rare": "too few samples"} and not folder.skipped_files
    assert all(folder.read(name).depths.equals(depths) for name in names)
