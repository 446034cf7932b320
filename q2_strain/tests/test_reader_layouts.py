"""Cells that must not be guessed, what R writes, and the layouts of further tools."""

import bz2
import gzip
import io
import lzma
import zipfile

import lz4.frame
import openpyxl
import pandas as pd
import pytest

from q2_strain.readers import stream
from q2_strain.readers.humann import read_humann
from q2_strain.readers.metaphlan import read_metaphlan
from q2_strain.readers.pangenome import read_pangenome
from q2_strain.readers.sheet import read_sheet
from q2_strain.study.matching import match_samples
from q2_strain.tests.reading import HUMANN, METAPHLAN, read_text

ROARY = "Gene,Non-unique Gene name,Annotation,g1,g2\n"
PRESENCE = {
    "yes": "Gene,g1,g2\nx,Yes,no\ny,NO,yes\n",
    "present": "Gene,g1,g2\nx,present,absent\ny,absent,present\n",
    "dots-among-numbers": ROARY + "x,,p,98.75,.\ny,,p,.,100.00\n",
    "dashes-among-tags": "Gene,g1,g2\nx,a_1,-\ny,-,b_2\n",
    "zeros-among-tags": ROARY + "x,,p,a_1,0\ny,,p,0,b_2\n",
    "numbered-tags": ROARY + "x,,p,1204,\ny,,p,,77\n",
    "through-r": "Gene,Non.unique.Gene.name,No..isolates,g1,g2\nx,,1,a_1,\ny,,1,,b_2\n",
    "unknown-text": "Gene,Product,g1,g2,KO\nx,a kinase,1,0,K00001\ny,,0,1,K00002\n",
    "unknown-among-tags": "Gene,Product,g1,g2\nx,kinase,a_1,\ny,ATP synthase 2,,b_2\n",
    "ids-last": "g1,g2,Gene\n1,0,x\n0,1,y\n",
    "roary-reordered": "g1,Gene,Non-unique Gene name,g2\na_1,x,,\n,y,,b_2\n",
    "total": "Gene,g1,g2,Total\nx,1,0,1\ny,0,1,1\n",
    "no-first-heading": '"g1"\t"g2"\n"x"\t1\t0\n"y"\t0\t1\n',
    "spaces": '"g1" "g2"\n"x" 1 0\n"y" 0 1\n',
    "row-numbers": ",Gene,g1,g2\n0,x,1,0\n1,y,0,1\n",
    "row-numbers-twice": '"","X","ortholog","g1","g2"\n"1",1,"x",1,0\n"2",2,"y",0,1\n',
    "samples-in-rows": "sample_name,x,y\ng1,1,0\ng2,0,1\n",
    "title-with-comma": "Table S1, genes\northolog,g1,g2\nx,1,0\ny,0,1\n",
    "margin": ",,,\n,Gene,g1,g2\n,x,1,0\n,y,0,1\n",
    "panphlan": "\tannotation\tg1\tg2\nx\tNA\t\t1\t0\ny\tK1\t0\t1\n",
    "anvio-functions": "key\tg1\tg2\tKOfam\nx\t3\t0\tpolymerase\ny\t0\t1\t6-phosphatase\n",
    "pirate": (
        "allele_name\tgene_family\tconsensus_product\tthreshold\tmin_length(bp)\tcluster\t"
        "cluster_order\tg1\tg2\nx_1\tx\tp\t98\t300\t1\t1\t(a_1:a_2);a_3\t\n"
        "y_4\ty\tp\t50\t200\t1\t2\t\tb_1\n"
    ),
}


@pytest.mark.parametrize("layout", PRESENCE)
def test_each_layout_gives_the_plain_table(tmp_path, layout):
    table = read_text(read_pangenome, tmp_path, PRESENCE[layout]).select_dtypes(float)
    assert table.to_dict() == {"g1": {"x": 1, "y": 0}, "g2": {"x": 0, "y": 1}}


def test_an_unknown_text_column_is_kept_as_an_annotation(tmp_path):
    table = read_text(read_pangenome, tmp_path, PRESENCE["unknown-text"])
    assert list(table["KO"]) == ["K00001", "K00002"]


def test_numbered_genes_are_not_row_numbers(tmp_path):
    table = read_text(read_pangenome, tmp_path, ",g1,g2\n1,1,0\n2,0,1\n").select_dtypes(float)
    assert table.to_dict() == {"g1": {"1": 1, "2": 0}, "g2": {"1": 0, "2": 1}}


@pytest.mark.parametrize("chunk", [1, 10**6])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ROARY + "x,,p,1,.\ny,,p,0,1\n", "Line 2 .*'g2', holds '.'.*absent or unknown.*line 3"),
        ("Gene,g1,g2\nx,1,0\ny,1,-\n", "Line 3 .*'g2', holds '-'.*absent or unknown"),
        ("Gene,g1,g2\nx,,1\ny,0,1\n", "Line 2 .*'g1', is empty.*absent or unknown"),
        (ROARY + "x,,p,1,0\ny,,p,0,x1\n", "Line 3 .*'g2', holds 'x1'"),
        (ROARY + "x,,p,a_1,b_1\ny,,p,a_2,b_2\nz,,p,a_3,?\n", "Line 4 .*'g2', holds '\\?'"),
        (ROARY + "x,,p,a_1,b_1\ny,,p,not found,b_2\n", "Line 3 .*'g1', holds 'not found'"),
        (ROARY + "x,,p,a_1,b_1\ny,,p,-1,b_2\n", "Line 3 .*'g1', holds '-1'"),
        ("Gene,g1,g2,g3\nx,1,failed,0\ny,0,failed,1\n", "column 'g2', holds 'failed'"),
        ("Gene,g1,g2\nx,yes,no\ny,maybe,no\n", "Line 3 .*'g1', holds 'maybe'"),
        ("Gene,g1,g2\nx,0.9,1.1\ny,0.04,1\n", "holds '0.9'.*StrainMidasFormat"),
        ("Gene,g1\nx,1,0\ny,0,1\n", "Line 2 .*has 3 cells"),
    ],
)
def test_no_cell_is_guessed(tmp_path, monkeypatch, content, message, chunk):
    monkeypatch.setattr(stream, "CHUNK_CHARACTERS", chunk)
    with pytest.raises(ValueError, match=message) as error:
        read_text(read_pangenome, tmp_path, content)
    assert "write 0" not in str(error.value).lower()


@pytest.mark.parametrize(
    ("columns", "samples"),
    [
        ("P7_1_metaphlan_profile\tP7_2_metaphlan_profile", ["P7_1", "P7_2"]),
        ("S1_1_metaphlan\tS2_1_metaphlan", ["S1", "S2"]),
        ("S1-RELAB\tS2-RELAB", ["S1", "S2"]),
        ("S1_Abundance.RPKs\tS2_Abundance.RPKs.CPM", ["S1", "S2"]),
    ],
)
def test_suffixes_go_and_visits_stay(tmp_path, columns, samples):
    table = read_text(read_metaphlan, tmp_path, f"# taxonomy\t{columns}\nk__B|s__y\t10\t20\n")
    assert list(table.columns) == [*samples, "sgb"]


@pytest.mark.parametrize(("reader", "text"), [(read_humann, HUMANN), (read_metaphlan, METAPHLAN)])
def test_abundances_may_have_samples_in_rows(tmp_path, reader, text):
    rows = [line.split("\t") for line in text.splitlines() if "\t" in line]
    flipped = "\n".join(map("\t".join, zip(*rows, strict=True)))
    assert read_text(reader, tmp_path, flipped).equals(read_text(reader, tmp_path, text))


@pytest.mark.parametrize(("theirs", "ours"), [("1-b", "X1.b"), ("_a", "X_a"), ("007", "7")])
def test_ids_that_r_or_a_spreadsheet_changed_are_near_misses(theirs, ours):
    with pytest.raises(ValueError, match=f"Only 1 of the 2 ids.*{ours}"):
        match_samples(["G2", ours], ["G2", theirs])


def zipped(content, names=("t.tsv", "__MACOSX/._t.tsv")):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize(
    "compress", [gzip.compress, bz2.compress, lzma.compress, lz4.frame.compress, zipped]
)
def test_a_compressed_table_is_whole_or_refused(tmp_path, compress):
    packed = compress(HUMANN.encode())
    assert read_text(read_humann, tmp_path, packed).equals(read_text(read_humann, tmp_path, HUMANN))
    with pytest.raises(ValueError, match="cut off or damaged"):
        read_text(read_humann, tmp_path, packed[:-30])


def test_several_tables_in_one_file_are_refused(tmp_path):
    with pytest.raises(ValueError, match="2 files \\('a.tsv', 'b.tsv'\\)"):
        read_text(read_humann, tmp_path, zipped(HUMANN, ["a.tsv", "b.tsv"]))
    book = openpyxl.Workbook()
    for name in ("cases", "controls"):
        book.create_sheet(name).append(["id", "x"])
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(ValueError, match="2 sheets .*'cases', 'controls'"):
        read_sheet(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-16", "\r\n"), ("cp1252", "\r\n"), ("mac_roman", "\r")]
)
def test_excels_encodings(tmp_path, encoding, ending):
    text = f"id\tcity{ending}S1\tKöln{ending}S2\tSão Paulo{ending}"
    sheet = read_text(read_sheet, tmp_path, text.encode(encoding))
    assert sheet["city"].to_dict() == {"S1": "Köln", "S2": "São Paulo"}


RULE = "-" * 60
CHECKM = f"""\
[2024-01-01 10:00:00] INFO: CheckM v1.2.2, bins, threads
{RULE}
  Bin Id       Marker lineage      # genomes   5+    x
{RULE}
  S1      k__Bacteria (UID203)        5449     0   1.50
  S2      o__Clostridiales (UID1)      172     0   2.00
{RULE}
[2024-01-01 10:00:09] INFO: done
"""


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ('"x"\t"sex"\n"S1"\t1.5\t"m"\n"S2"\t2\t"f"\n', "x"),
        ('"x"\n"S1"\t1.5\n"S2"\t2\n', "x"),
        ('"sample_id" "x"\n"1" "S1" 1.5\n"2" "S2" 2\n', "x"),
        (",patient,x\n0,S1,1.5\n1,S2,2\n", "x"),
        ("x,X.SampleID\n1.5,S1\n2,S2\n", "x"),
        ("Table S1, genes by sample\nsample_id,x,sex\nS1,1.5,m\nS2,2,f\n", "x"),
        ("Table S1, revised, final\npatient,x\nS1,1.5\nS2,2\n", "x"),
        ("Exported,2024\nsample_id,x,sex\nS1,1.5,m\nS2,2,f\n", "x"),
        ("S1\t1.5\nS2\t2\n", "column_2"),
        (CHECKM, "x"),
    ],
)
def test_a_sheet_loses_no_row(tmp_path, content, column):
    assert read_text(read_sheet, tmp_path, content)[column].to_dict() == {"S1": 1.5, "S2": 2}


@pytest.mark.parametrize(
    "ids", [("UniRef90_A0", "UniRef90_B1"), ("g__X.s__X_y", "g__Z.s__Z_w"), ("dnaA", "group_1")]
)
@pytest.mark.parametrize("header", ["", "UniRef90\tname\n", "UniRef90_ID\tname\n", "locus\tname\n"])
def test_a_name_map_needs_no_header(tmp_path, ids, header):
    text = f"{header}{ids[0]}\tkinase, putative\n{ids[1]}\tpermease\n"
    names = read_text(read_sheet, tmp_path, text).iloc[:, 0]
    assert names.to_dict() == {ids[0]: "kinase, putative", ids[1]: "permease"}


def test_a_workbook_keeps_ids_dates_and_truth_as_they_show(tmp_path):
    frame = pd.DataFrame({"id": [7, "007"], "day": pd.to_datetime(["2020-01-02"] * 2), "ill": True})
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    expected = {"day": "2020-01-02", "ill": "TRUE"}
    assert read_sheet(tmp_path / "t.xlsx").to_dict("index") == {"7": expected, "007": expected}
