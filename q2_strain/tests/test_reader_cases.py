"""The collected files that were once misread or refused, where they are at hand."""

import pandas as pd
import pytest

from q2_strain.readers.humann import read_humann
from q2_strain.readers.metaphlan import read_metaphlan
from q2_strain.readers.midas import read_midas
from q2_strain.readers.pangenome import read_pangenome
from q2_strain.readers.sheet import read_sheet
from q2_strain.readers.species_folder import read_species_folder
from q2_strain.study.matching import match_samples
from q2_strain.tests.reading import read_frame
from q2_strain.trees.folder import TreeFolder


@pytest.fixture(scope="module")
def cases(shared_data):
    if not (folder := shared_data.parent / "cases" / "files").is_dir():
        pytest.skip(f"no cases in {folder}")
    return folder


@pytest.mark.parametrize(
    ("reader", "name", "species"),
    [
        (read_pangenome, "dot-for-absent.csv", [""]),
        (read_pangenome, "PIRATE.gene_families.tsv", [""]),
        (read_pangenome, "panphlan-annotated.tsv", [""]),
        (read_pangenome, "samples-in-rows.csv", [""]),
        (read_midas, "midas", ["|Alpha_one_1", "|Beta_two_2"]),
        (read_midas, "midas-copy-numbers", ["|Alpha_one_1"]),
        (read_species_folder, "midas-copy-numbers", ["|Alpha_one_1"]),
    ],
)
def test_as_plain(cases, reader, name, species):
    plain = pd.read_csv(cases / "plain.Rtab", sep="\t", index_col=0)
    expected = pd.concat(plain.rename(f"{{}}{suffix}".format) for suffix in species)
    found = read_frame(reader, cases / name).select_dtypes(float)
    pd.testing.assert_frame_equal(found > 0, expected > 0, check_names=False)


def test_refusals(cases):
    with pytest.raises(ValueError, match="'hit'.*'G21', holds '.'"):
        read_frame(read_pangenome, cases / "dot-for-unknown.csv")
    known = read_sheet(cases / "ids-from-r.metadata.tsv").index
    with pytest.raises(ValueError, match="Only 30 of the 40.*'X1.b' and '1-b'"):
        match_samples(read_pangenome(cases / "ids-from-r.Rtab").sample_ids, known)


def test_samples(cases):
    assert len(read_pangenome(cases / "roary-through-r.csv").sample_ids) == 4
    assert read_metaphlan(cases / "metaphlan-visits.tsv").sample_ids == ["P7_1", "P7_2"]
    samples = read_humann(cases / "humann4-relab.tsv").sample_ids
    assert samples[:2] == ["S1", "S2"]
    assert set(read_metaphlan(cases / "metaphlan-merged-humann4.tsv").sample_ids) == set(samples)
    assert len(read_sheet(cases / "sheet-with-title.csv")) == 5
    assert read_sheet(cases / "sheet-from-r.tsv").y.equals(read_sheet(cases / "metadata.tsv").y)


@pytest.mark.parametrize(
    ("name", "species", "file"),
    [
        ("iqtree", "core", "core.aln.treefile"),
        ("phylophlan", "sp", "RAxML_bestTree.sp_refined.tre"),
        ("treeshrink", "t__SGB1815", "treeshrink/RAxML_bestTree.t__SGB1815.TreeShrink.tre"),
        ("nexus", "sp", "sp.tre"),
    ],
)
def test_trees(cases, name, species, file):
    folder = TreeFolder(cases / f"trees-{name}")
    assert folder.files == {species: file} and len(folder.read(species).tree.names) > 30
