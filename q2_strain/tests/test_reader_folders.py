"""MIDAS's folders, folders with a file for each sample, and what the actions make of folders."""

import gzip

import lz4.frame
import numpy as np
import pandas as pd
import pytest
import qiime2

from q2_strain.readers import sample_tables, stream
from q2_strain.readers.metaphlan import read_metaphlan
from q2_strain.readers.midas import read_midas
from q2_strain.readers.sample_folder import read_humann_folder, read_metaphlan_folder
from q2_strain.readers.species_folder import read_species_folder
from q2_strain.simulate.lineages import random_tree
from q2_strain.tests.artifacts import as_metadata, table_artifact
from q2_strain.tests.reading import METAPHLAN, read_frame, read_text, write_folder
from q2_strain.trees.newick import format_newick

load = qiime2.Artifact.import_data


def matrix(*rows, heading="gene_id"):
    return "".join(
        f"{i}\t{a}\t{b}\n" for i, (a, b) in zip([heading, *"xyz"], ["ab", *rows], strict=True)
    )


COPIES = matrix((1.1, 0.9), (0.35, 0.349), (0.95, 0.0))
DEPTHS = matrix((11, 4.5), (3.5, 1.7), (9.5, 0))
STRICTER_CALLS = matrix((1, 1), (0, 0), (1, 0))
MIDAS_3 = "genes/Sp_1/Sp_1.genes_{}.tsv.lz4"


@pytest.mark.parametrize("reader", [read_midas, read_species_folder])
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Sp_1.tsv": COPIES}, [[1.1, 0.9], [0.35, 0], [0.95, 0]]),
        ({"Sp_1.txt": COPIES.replace("\n", "\t\r\n")}, [[1.1, 0.9], [0.35, 0], [0.95, 0]]),
        ({"Sp_1/genes_presabs.txt": STRICTER_CALLS}, [[1, 1], [0, 0], [1, 0]]),
        (
            {
                "Sp_1/genes_presabs.txt": STRICTER_CALLS,
                "Sp_1/genes_copynum.txt": COPIES,
                "Sp_1/genes_depth.txt": DEPTHS,
                "Sp_1/genes_reads.txt": DEPTHS,
                "Sp_1/readme.txt": "Description",
            },
            [[11, 4.5], [0, 0], [9.5, 0]],
        ),
        (
            {
                MIDAS_3.format("copynum"): lz4.frame.compress(COPIES.encode()),
                MIDAS_3.format("depth"): lz4.frame.compress(DEPTHS.encode()),
                "genes/genes_summary.tsv": "sample_name\tspecies_id\n",
                "temp/genes/Sp_1/cid.0_genes_depth.tsv": DEPTHS,
            },
            [[11, 4.5], [3.5, 0], [9.5, 0]],
        ),
    ],
    ids=["renamed", "padded", "calls", "midas-1", "midas-3"],
)
def test_midas_has_an_abundance_where_its_rule_says_present(
    tmp_path, monkeypatch, reader, files, expected
):
    monkeypatch.setattr(stream, "CHUNK_CHARACTERS", 18)
    table = read_frame(reader, write_folder(tmp_path, files))
    assert list(table.index) == ["x|Sp_1", "y|Sp_1", "z|Sp_1"]
    assert table[["a", "b"]].to_numpy().tolist() == expected


def test_other_abundances_under_midas_heading_stay_as_written(tmp_path):
    folder = write_folder(tmp_path, {"s.tsv": matrix((11, 0.2), (9, 0.1), (0.3, 0))})
    assert read_frame(read_species_folder, folder)["a"].tolist() == [11, 9, 0.3]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"s/genes_depth.txt": DEPTHS}, "In s: Only genes_presabs or genes_copynum"),
        ({"s.tsv": DEPTHS}, "In s.tsv: This is not known to be"),
        ({"s/genes_presabs.txt": COPIES}, "genes_presabs.txt: Row 'x', column 'a', holds 1.1"),
        ({"s/genes_copynum.txt": COPIES, "s/genes_depth.txt": DEPTHS.replace("y", "w")}, "same"),
        ({"s/genes_copynum.txt": COPIES, "s/genes_depth.txt": DEPTHS + "w\t1\t1\n"}, "same genes"),
        ({"s/genes_copynum.txt": COPIES, "s/genes_depth.txt": DEPTHS.replace("11", "0")}, "'x'"),
        ({"1/s/genes_copynum.txt": COPIES, "2/s/genes_copynum.txt": COPIES}, "Keep one"),
    ],
)
def test_a_bad_midas_folder_is_refused(tmp_path, files, message):
    with pytest.raises(ValueError, match=message):
        read_frame(read_midas, write_folder(tmp_path, files))


@pytest.mark.parametrize("band", [7, 10**6])
def test_a_file_for_each_sample_gives_the_joined_table(tmp_path, monkeypatch, band):
    monkeypatch.setattr(sample_tables, "CELLS_PER_BAND", band)
    rng = np.random.default_rng(0)
    ids = [f"UniRef90_{i}: é, {i}|s__x" for i in range(40)]
    joined = pd.DataFrame(rng.random((40, 6)) * (rng.random((40, 6)) < 0.6), ids, [*"abcdef"])
    files = {"a/a_pathabundance.tsv": "x", "a/a_humann_temp/a.log": "x"}
    for sample, values in joined.items():
        column = (
            values[values > 0].sample(frac=1, random_state=0).rename(f"{sample}_Abundance-RPKs")
        )
        text = column.to_csv(sep="," if sample == "b" else "\t", index_label="# Gene Family")
        files[f"{sample}/{sample}_genefamilies.tsv"] = (
            gzip.compress(text.encode()) if sample == "c" else text
        )
    table = read_frame(read_humann_folder, write_folder(tmp_path, files))
    pd.testing.assert_frame_equal(
        table.sort_index(), joined[joined.any(axis=1)].sort_index(), check_exact=True
    )


ONE = "# Gene Family\t{}\nUNMAPPED\t1\nG|s__x\t2\n"


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (ONE.format("a"), "'a' is in both a.tsv and b.tsv"),
        (ONE.format("b") + "G|s__x\t3\n", "In b.tsv: .*'G.s__x' is repeated"),
        (ONE.format("b") + "H|s__x\t-3\n", "In b.tsv: Line 4 .*holds -3"),
        (ONE.format("b") + "H|s__x", "In b.tsv: Line 4 .*stops before"),
        ("# Gene Family\tb\n", "In b.tsv: .*no rows"),
    ],
)
def test_a_bad_sample_file_is_named(tmp_path, second, message):
    with pytest.raises(ValueError, match=message):
        files = {"a.tsv": ONE.format("a"), "b.tsv": second}
        read_frame(read_humann_folder, write_folder(tmp_path, files))


def test_single_profiles_give_the_merged_table(tmp_path):
    rows = [line.split("\t") for line in METAPHLAN.splitlines()[2:]]
    head = "#mpa_v4\n#SampleID\tMetaphlan_Analysis\n#clade_name\tNCBI_tax_id\trelative_abundance\n"
    files = {
        f"{sample}_1_metaphlan_profile.tsv": head
        + "".join(f"{row[0]}\t2\t{row[i]}\n" for row in rows if float(row[i]))
        for i, sample in enumerate("ab", 1)
    }
    found = read_frame(read_metaphlan_folder, write_folder(tmp_path / "in", files))
    assert found.equals(read_text(read_metaphlan, tmp_path, METAPHLAN))


@pytest.mark.parametrize(
    ("view_type", "cells"),
    [
        ("StrainHumannFolderFormat", {"UNMAPPED": [1], "G|s__x": [2]}),
        ("StrainPathwayFolderFormat", {"PWY|s__x": [3]}),
        ("StrainMetaphlanFolderFormat", {"k__B|s__x": [0.4]}),
    ],
)
def test_each_format_takes_its_own_files_of_a_humann_run(tmp_path, capsys, view_type, cells):
    files = {
        "a_genefamilies.tsv": ONE.format("a"),
        "a_pathabundance.tsv": "# Pathway\ta_Abundance\nPWY|s__x\t3\n",
        "a_humann_temp/a_metaphlan_bugs_list.tsv": "#SampleID\tMetaphlan_Analysis\nk__B|s__x\t40\n",
        "b.tsv": ONE.format("b"),
    }
    table = load("FeatureTable[Frequency]", write_folder(tmp_path, files), view_type)
    assert table.view(pd.DataFrame).to_dict("list") == cells
    assert "'b.tsv'" in capsys.readouterr().err


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(3)
    y = pd.Series(np.arange(40) % 2, [f"G{i}" for i in range(40)], name="y")
    genes = pd.DataFrame(rng.integers(2, size=(30, 40)), [f"orf{i}" for i in range(30)], y.index)
    genes.loc["hit"] = y
    return genes, as_metadata(y.to_frame())


def test_a_pangenome_gives_the_same_from_a_folder_as_from_a_file(strain, tmp_path, study):
    genes, metadata = study
    genes.to_csv(tmp_path / "s__x.tsv", sep="\t", index_label="Gene")
    kind = "FeatureTable[PresenceAbsence]"
    file = load(kind, tmp_path / "s__x.tsv", "StrainPangenomeFormat")
    folder = load(kind, tmp_path, "StrainSpeciesFolderFormat")
    expected, *others = (
        strain.gene_glm(table, metadata, "y")[0].view(pd.DataFrame).set_index("gene").sort_index()
        for table in (file, folder, strain.filter_genes(folder)[0])
    )
    columns = ["estimate", "p_value", "q_value", "call"]
    for found in others:
        pd.testing.assert_frame_equal(found[columns], expected[columns])


def test_a_table_with_no_zeros_is_told_so(strain, tmp_path, capsys, study):
    (study[0] + 0.5).rename("{}|s__x".format).to_csv(tmp_path / "t.csv")
    table = load("FeatureTable[Frequency]", tmp_path / "t.csv", "StrainHumannFormat")
    assert "no zeros" in capsys.readouterr().err
    with pytest.raises(ValueError, match="no zeros.*pseudocount"):
        strain.filter_genes(table)


def test_analyze_takes_one_phylogeny_for_one_species(strain, tmp_path, study):
    genes, metadata = study
    tree = random_tree(30, np.random.default_rng(0)).renamed(list(genes.columns[:30]))
    (tmp_path / "t.nwk").write_text(format_newick(tree))
    phylogeny = load("Phylogeny[Rooted]", tmp_path / "t.nwk")
    one = table_artifact(genes.rename("{}|s__x".format), "PresenceAbsence")
    fit = strain.analyze(one, metadata, "y", trees=phylogeny, adjust_depth=False).fit
    species = fit.view(pd.DataFrame)
    assert species[["species", "n_tips"]].to_numpy().tolist() == [["s__x", 30]]
    two = table_artifact(genes.rename(lambda gene: f"{gene}|s__{len(gene)}"), "PresenceAbsence")
    with pytest.raises(ValueError, match="single tree needs a table of one species"):
        strain.split_trees(phylogeny, {"all": two})
