"""Tree folders as tools leave them give one tree a species."""

import pytest

from q2_strain.tests.reading import write_folder
from q2_strain.trees.folder import TreeFolder
from q2_strain.trees.newick import read_newick

TREE = "(a:1,(b:2,c:3):4);"
SEVERAL = f"{TREE}\n{TREE}\n"
NO_LENGTHS = "(a,(b,c));"
NEXUS = f"#NEXUS\nbegin trees;\ntree one = [&R] {TREE}\nend;\n"
BEST = "RAxML_bestTree.t__SGB1.StrainPhlAn4.tre"

# The species, its final tree, and what lies beside it.
FOLDERS = {
    "strainphlan": (
        "t__SGB1",
        BEST,
        {
            f"{BEST}.metadata": TREE,
            "RAxML_result.t__SGB1.StrainPhlAn4.tre": TREE,
            "RAxML_parsimonyTree.t__SGB2.StrainPhlAn4.tre": NO_LENGTHS,
            "tmpx1y2/gene_tree1/marker7.tre": TREE,
        },
    ),
    "treeshrink": ("t__SGB1", "treeshrink/RAxML_bestTree.t__SGB1.TreeShrink.tre", {BEST: TREE}),
    "phylophlan": (
        "sp",
        "RAxML_bestTree.sp_refined.tre",
        {"sp.tre": TREE, "sp_resolved.tre": TREE, "RAxML_result.sp_refined.tre": TREE},
    ),
    "phylophlan-iqtree": ("sp", "sp.tre.treefile", {"sp.tre.bionj": "(a:-1,b:1);"}),
    "iqtree": (
        "core",
        "core.aln.treefile",
        {
            "core.aln.bionj": TREE,
            "core.aln.contree": TREE,
            "core.aln.ufboot": SEVERAL,
            "core.aln.splits.nex": "#nexus\nBEGIN Splits;\nEND;",
        },
    ),
    "raxml-ng": (
        "s__X_y",
        "s__X_y.fasta.raxml.bestTree",
        {
            "s__X_y.fasta.raxml.startTree": SEVERAL,
            "s__X_y.fasta.raxml.mlTrees": SEVERAL,
            "s__X_y.fasta.raxml.bootstraps": SEVERAL,
            "s__X_y.fasta.raxml.support": TREE,
            "s__X_y.fasta.raxml.bestTreeCollapsed": TREE,
        },
    ),
    "raxml-runs": ("x", "RAxML_bestTree.x", {"RAxML_result.x.RUN.0": TREE}),
    "fasttree": ("x", "x.fasttree.nwk", {"x.log": f"NJ\t{TREE}", "x.nex": NEXUS}),
}


@pytest.mark.parametrize("tool", FOLDERS)
def test_the_final_tree_is_taken_and_the_rest_listed(tmp_path, tool):
    species, final, others = FOLDERS[tool]
    folder = TreeFolder(write_folder(tmp_path, {final: TREE, **others}))
    assert folder.files == {species: final}
    assert set(folder.skipped_files) == set(others)


@pytest.mark.parametrize(
    ("files", "species"),
    [
        (["A/core.aln.treefile", "A/core.aln.contree", "B/core.aln.treefile"], ["A", "B"]),
        (["RAxML_result.x.tre", "g__X.s__X_sp._1.nwk"], ["g__X.s__X_sp._1", "x"]),
        (["x.aln.tre", "x.fasta.tre"], ["x.aln", "x.fasta"]),
        (["IQtree.x.tre", "x.tre"], ["IQtree.x", "x"]),
        (["tmp/x.tre"], ["x"]),
    ],
)
def test_no_finished_tree_is_lost(tmp_path, files, species):
    assert list(TreeFolder(write_folder(tmp_path, dict.fromkeys(files, TREE))).files) == species


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_nexus_tips_are_translated_and_keep_their_underscores(tmp_path, encoding):
    text = (
        "#NEXUS\r\n[R-package APE; it's a comment]\r\nBEGIN TAXA;\r\n\tDIMENSIONS NTAX = 3;\r\nEND;"
        "BEGIN TREES;\r\n\tTRANSLATE\r\n\t\t1\ta_1,\r\n\t\t2\t'b; it''s',\r\n\t\t3\tKöln\r\n\t;\r\n"
        "\tTREE * 'a=b' [&lnP=-1] = [&R] (2[&x={1,2}]:[&r=1]1,(1:2,3:3):4);\r\nEND;\r\n"
    )
    (tmp_path / "sp.nex").write_bytes(text.encode(encoding))
    tree = TreeFolder(tmp_path).read("sp").tree
    assert tree.names == ("b; it's", "a_1", "Köln")
    assert list(tree.depth[tree.tips]) == [1, 6, 7]


def test_several_nexus_trees_are_refused(tmp_path):
    (tmp_path / "x.trees").write_text(NEXUS.replace("end;", f"tree two = {TREE}"))
    with pytest.raises(ValueError, match="x.trees: it holds 2 trees"):
        read_newick(tmp_path / "x.trees")
    assert "holds 2 trees" in TreeFolder(tmp_path).skipped_files["x.trees"]
