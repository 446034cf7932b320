"""Each tool's layout gives the right table, and each fault an error that says where it is."""

import gzip

import biom
import h5py
import numpy as np
import pytest

from q2_strain.readers import files
from q2_strain.readers.humann import read_humann
from q2_strain.readers.metaphlan import read_metaphlan
from q2_strain.readers.pangenome import read_pangenome
from q2_strain.readers.sheet import read_sheet
from q2_strain.readers.species_folder import read_species_folder
from q2_strain.tables.features import SOLE_SPECIES
from q2_strain.tests.reading import (
    ANVIO,
    HUMANN,
    METAPHLAN,
    ROARY,
    RTAB,
    SHEET,
    read_frame,
    read_text,
    write_folder,
)


def test_humann_keeps_every_row_under_its_own_id(tmp_path):
    table = read_text(read_humann, tmp_path, HUMANN)
    assert list(table.index) == [line.split("\t")[0] for line in HUMANN.splitlines()[1:]]
    assert table.to_dict("list") == {
        "a": [10, 1.5, 1.5, 0, 0],
        "b": [20, 0, 0, 0, 100],
        "c": [30, 2e-12, 0, 2e-12, 0],
    }


@pytest.mark.parametrize(
    "suffix", ["_Abundance-CPM", "_Abundance-RELAB", "_Abundance", "_taxonomic_profile", ""]
)
def test_a_suffix_goes_and_never_decides_the_unit(tmp_path, suffix):
    other = read_text(read_humann, tmp_path, HUMANN.replace("_Abundance-RPKs", suffix))
    assert other.equals(read_text(read_humann, tmp_path, HUMANN))


@pytest.mark.parametrize("version", ["hdf5", "json"])
def test_humann_biom_equals_text(tmp_path, version):
    expected = read_text(read_humann, tmp_path, HUMANN)

    def through_biom(values):
        table = biom.Table(values, expected.index, [f"{s}_Abundance" for s in expected])
        if version == "json":
            (tmp_path / "t.biom").write_text(table.to_json("test"))
        else:
            with h5py.File(tmp_path / "t.biom", "w") as file:
                table.to_hdf5(file, "test")
        return read_frame(read_humann, tmp_path / "t.biom")

    # BIOM's JSON writer rounds to six decimals.
    np.testing.assert_allclose(through_biom(expected.to_numpy()), expected, atol=1e-6)
    assert through_biom(expected.to_numpy()).columns.equals(expected.columns)
    with pytest.raises(ValueError, match="Row 'UNMAPPED', column 'a_Abundance', holds -10"):
        through_biom(-expected.to_numpy())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\t100\t", "\t-1\t", "Line 6 .*UniRef90_B.*'b_Abundance-RPKs', holds -1.*negative"),
        ("\t100\t", "\t\t", "Line 6 .*'b_Abundance-RPKs', is empty"),
        ("\t100\t", "\tNaN\t", "Line 6 .*'NaN', which is not a number"),
        ("\t100\t", "\t1e999\t", "Line 6 .*finite"),
        ("\t100\t", "\t1,5\t", "Line 6 .*decimal point"),
        ("\t100\t0", "\t100", "Line 6 .*stops before column 'c_Abundance-RPKs'"),
        ("\t100\t0", "\t100\t0\t0", "Line 6 .*has 5 cells"),
        ('\t30.0\nUniRef90_A: 5"-kinase, putative\t', "\nU\t30.0\t", "Line 2 .*stops before"),
        ("UniRef90_B|s__X_z.t__SGB123", "UNMAPPED", "'UNMAPPED' is repeated, in rows 1 and 5"),
        ("UniRef90_B|s__X_z.t__SGB123", "", "Line 6 has no feature id"),
        ("UniRef90_B|s__X_z.t__SGB123", "Total", "'Total', looks like a sum"),
        ("b_Abundance-RPKs", "a", "sample id 'a' appears 2 times"),
        ("b_Abundance-RPKs", "", "column 2 has no name"),
        ("|", "_", "No row is stratified"),
        (HUMANN, METAPHLAN, "StrainMetaphlanFormat"),
        (HUMANN, "# Gene Family\ta\n", "no rows"),
        (HUMANN, "\n", "empty"),
    ],
)
def test_a_bad_humann_table_is_refused_with_its_place(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        read_text(read_humann, tmp_path, HUMANN.replace(old, new))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(HUMANN.encode())[:-20], "file is cut off"),
        (HUMANN.encode("utf-32"), "not UTF-8"),
        (b"\x89HDF\r\n\x1a\n" + bytes(100), "BIOM file is cut off"),
    ],
    ids=["gzip", "utf-32", "hdf5"],
)
def test_damaged_bytes_are_refused(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read_text(read_humann, tmp_path, content)


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(ValueError, match="Line 7 has over 100 characters"):
        read_text(read_humann, tmp_path, HUMANN + "x" * 1000)


def test_metaphlan_counts_each_species_once(tmp_path):
    assert read_text(read_metaphlan, tmp_path, METAPHLAN).to_dict("index") == {
        "k__B|g__X|s__X_y": {"a": 0.5, "b": 1.0, "sgb": "SGB1,SGB2_group"},
        "k__B|g__X|s__X_z": {"a": 0.3, "b": 0.0, "sgb": "SGB3"},
    }


def test_metaphlan_sgbs_are_summed_where_species_rows_were_cut(tmp_path):
    lines = [line for line in METAPHLAN.splitlines(True) if "t__" in line or "clade" in line]
    cut = read_text(read_metaphlan, tmp_path, "".join(lines))
    assert cut.equals(read_text(read_metaphlan, tmp_path, METAPHLAN))


@pytest.mark.parametrize(
    ("content", "sample"),
    [
        ("#SampleID\tMetaphlan2_Analysis\nk__B|s__y\t40\n", "s1"),
        ("ID\tx\n#SampleID\tMetaphlan2_Analysis\nk__B|s__y\t40\n", "x"),
        ("#mpa_v30\nclade_name\tNCBI_tax_id\tx\nk__B|s__y\t2|816\t40\n", "x"),
        (
            "#mpa_v30\n#metaphlan a.fq,b.fq\n#SampleID\tx\n"
            "#clade_name\tNCBI_tax_id\trelative_abundance\tadditional_species\n"
            "k__B\t2\t40\nk__B|s__y\t2|816\t40\tk__B|s__v,k__B|s__w\n",
            "x",
        ),
    ],
)
def test_metaphlan_layouts(tmp_path, content, sample):
    table = read_text(read_metaphlan, tmp_path, content, "s1_metaphlan_bugs_list.tsv")
    assert table.to_dict("index") == {"k__B|s__y": {sample: 0.4, "sgb": ""}}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("s__", "x__", "No row is a species"),
        ("50.0", "5000", "'a' sum to 5030"),
        ("X_z", "X_y", "repeated"),
    ],
)
def test_a_bad_metaphlan_table_is_refused(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        read_text(read_metaphlan, tmp_path, METAPHLAN.replace(old, new))


def test_rtab_ids_are_opaque_text_of_one_species(tmp_path):
    table = read_text(read_pangenome, tmp_path, RTAB)
    assert list(table.index) == ["rpmG~~~rpmG_2", "a|b, c", "42"]
    assert table.to_dict("list") == {
        "007": [1, 0, 1],
        "7": [1, 1, 0],
        "6259_5#14": [1, 0, 0],
        "species": [SOLE_SPECIES] * 3,
    }


def test_presence_of_several_species_keeps_them_apart(tmp_path):
    table = read_text(read_pangenome, tmp_path, "Gene\ta\nx|g__X.s__X_y\t1\nx|s__Z\t0\n")
    assert list(table.columns) == ["a"]


def test_roary_cells_are_presence_and_annotations_are_kept(tmp_path):
    table = read_text(read_pangenome, tmp_path, ROARY)
    assert table[["g1", "g2", "g3"]].to_numpy().tolist() == [[1, 1, 1], [0, 1, 0]]
    assert list(table["Annotation"]) == ["initiator, chromosomal", 'the "M" protein']
    assert list(table["No. isolates"]) == ["3", "1"]


@pytest.mark.parametrize(
    "content",
    [
        "Gene,Non-unique Gene name,Annotation,g1,g2\nx,,kinase,1_a;1_b,\ny,,,,-1_refound_2\n",
        '"Gene","Non-unique Gene name","g1","g2"\n"x","","a1" "b2",""\n"y","","","c3"',
        "\tg1\tg2\nx\t1\t0\ny\t0\t1\n",
        "\tannotation\tg1\tg2\nx\tK001\t1\t0\ny\t\t0\t1\n",
        "gene\tg1\tg2\nx\tTRUE\tFALSE\ny\tFALSE\tTRUE\n",
    ],
    ids=["panaroo", "ppanggolin", "panphlan", "annotated-panphlan", "logical"],
)
def test_pangenome_layouts(tmp_path, content):
    table = read_text(read_pangenome, tmp_path, content, "matrix.csv").select_dtypes(float)
    assert table.to_dict() == {"g1": {"x": 1, "y": 0}, "g2": {"x": 0, "y": 1}}


def test_anvio_clusters_take_a_function_with_its_own_accession(tmp_path):
    table = read_text(read_pangenome, tmp_path, ANVIO).drop(columns="species")
    assert table.to_dict("list") == {
        "g1": [1, 0],
        "g2": [1, 1],
        "COG20_FUNCTION_ACC": ["COG1", ""],
        "COG20_FUNCTION": ["Kinase", ""],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RTAB.replace("\t2\t", "\t0.4\t"), "column '7', holds '0.4'"),
        (ROARY.replace('"g2_050"', "NA"), "Line 3 .*column 'g2', holds 'NA'"),
        (ANVIO.replace("\tg2\t", "\t\t"), "Line 4 has no genome_name"),
    ],
)
def test_a_bad_pangenome_is_refused(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read_text(read_pangenome, tmp_path, content)


def test_a_folder_takes_species_from_rows_or_file_names(tmp_path):
    files = {
        "g__X.s__X_y.genefamilies.tsv": "# Gene Family\ta_Abundance-RPKs\tb\nG1\t1.5\t2\n",
        "part2.tsv": "# Gene Family\tc\ta\nG1|g__Z.s__Z_w\t3\t4\n",
        "s__V/gene_presence_absence.Rtab": "Gene\tb\nx|y\t1\n",
        ".DS_Store": "\0",
    }
    table = read_frame(read_species_folder, write_folder(tmp_path, files))
    assert table.drop(columns="measure").to_dict("index") == {
        "G1|g__X.s__X_y": {"a": 1.5, "b": 2, "c": 0},
        "G1|g__Z.s__Z_w": {"a": 4, "b": 0, "c": 3},
        "x|y|s__V": {"a": 0, "b": 1, "c": 0},
    }


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no files"),
        ({"s__a.tsv": RTAB, "README": "About these files"}, "In README: No line has two columns"),
        ({"one.tsv": HUMANN, "two.tsv": HUMANN}, "In two.tsv: .* is in one.tsv too"),
    ],
)
def test_a_bad_folder_is_refused(tmp_path, files, message):
    with pytest.raises(ValueError, match=message):
        read_frame(read_species_folder, write_folder(tmp_path, files))


def test_a_sheet_has_numbers_where_nothing_is_lost(tmp_path):
    sheet = read_text(read_sheet, tmp_path, SHEET)
    assert list(sheet.index) == ["007", "7"]
    np.testing.assert_array_equal(sheet["age"], [61.5, np.nan])
    assert list(sheet["Study name"]) == ["North, rural", "None"]
    assert list(sheet["barcode"]) == ["001", "1"]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (",x\na,1.5\nb,2\n", ["x"]),
        ("Name,x,sample_id\na,1.5,s\nb,2,t\n", ["x", "sample_id"]),
        ("x,sample_id\n1.5,a\n2,b\n", ["x"]),
        ('"","sample_id","x"\n"1","a",1.5\n"2","b",2\n', ["column_1", "x"]),
        ("contig set\tx\tsample_id\na\t1.5\ts\nb\t2\ts\n", ["x", "sample_id"]),
        ("genome;x;id\na;1,5;s\nb;2;t\n", ["x", "id_column"]),
        (
            '#SampleID\tx\tnote\n#q2:types\tnumeric\n# a comment\na\t1.5\t"1\n2"\nb\t2\t\n',
            ["x", "note"],
        ),
    ],
)
def test_a_sheets_ids_are_found(tmp_path, content, columns):
    sheet = read_text(read_sheet, tmp_path, content)
    assert list(sheet.columns) == columns
    assert sheet["x"].to_dict() == {"a": 1.5, "b": 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Name,x\na,1\na,2\n", "'a' in column 'Name' is repeated, on lines 2 and 3"),
        ("Name,x\na,1\n,2\n", "Line 3 has no id"),
        ("Name,x,x\na,1,2\n", "column name 'x' appears 2 times"),
        ('Name,x\na,"tall\nb,short\n', "quote on line 2"),
        ("Name;x;y\na;1,5;1.234\n", "'y', the point of 1.234"),
        ("Name,x\n#1,2\n", "Line 2 has the id '#1'"),
    ],
)
def test_a_bad_sheet_is_refused(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read_text(read_sheet, tmp_path, content)
