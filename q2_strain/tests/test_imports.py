"""The import formats in the framework, on the files that the tools themselves wrote."""

import csv
import gzip
import re

import biom
import h5py
import pandas as pd
import pytest
import qiime2
from q2_types.feature_table import BIOMV210Format

from q2_strain.tables.table import Table
from q2_strain.tests.reading import HUMANN, ROARY

pytestmark = pytest.mark.filterwarnings("ignore:Setting an item of incompatible:FutureWarning")

TYPES = {
    "StrainHumannFormat": "FeatureTable[Frequency]",
    "StrainMetaphlanFormat": "FeatureTable[RelativeFrequency]",
    "StrainPangenomeFormat": "FeatureTable[PresenceAbsence]",
    "StrainSheetFormat": "ImmutableMetadata",
}


def imported(path, view_type):
    artifact = qiime2.Artifact.import_data(TYPES[view_type], path, view_type=view_type)
    artifact.validate()
    return artifact


def as_frame(path, view_type):
    return imported(path, view_type).view(pd.DataFrame).T


def by_pandas(path, **options):
    options = {"sep": "\t", "quoting": csv.QUOTE_NONE, "float_precision": "round_trip", **options}
    return pd.read_csv(path, index_col=0, keep_default_na=False, **options)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(
        found, expected.astype(float), check_names=False, check_exact=True
    )


def test_every_humann_file(shared_data):
    paths = [
        path
        for folder in ("humann2", "humann3", "humann4", "joined")
        for path in (shared_data / "formats" / folder).iterdir()
        if "metaphlan" not in path.name
    ]
    assert len(paths) == 14
    for path in paths:
        is_biom = path.suffix == ".biom"
        expected = biom.load_table(path).to_dataframe(dense=True) if is_biom else by_pandas(path)
        expected.columns = [name.split("_Abundance")[0] for name in expected.columns]
        assert_same(as_frame(path, "StrainHumannFormat"), expected)


@pytest.mark.parametrize(
    ("name", "first_sample", "columns"),
    [
        ("metaphlan/mpa2_merged.txt", "SRS014459-Stool_profile", slice(1, 7)),
        ("metaphlan/mpa3_single.tsv", "mpa3_single", slice(2, 3)),
        ("metaphlan/mpa4_merged.txt", "SRS014472-Buccal_mucosa", slice(1, 7)),
        ("metaphlan/mpa4_single.txt", "mpa4_single", slice(2, 3)),
        ("humann4/demo_1_metaphlan_profile.tsv", "demo", slice(2, 3)),
        ("humann4/metaphlan4_taxonomy.tsv", "C1", slice(1, 7)),
        ("joined/metaphlan_taxonomic_profiles.tsv", "HD32R1_subsample", slice(1, 7)),
    ],
)
def test_every_metaphlan_file(shared_data, name, first_sample, columns):
    path = shared_data / "formats" / name
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    expected = {
        row[0]: [float(cell) / 100 for cell in row[columns]]
        for row in rows
        if re.search(r"\|s__[^|]+$", row[0])
    }
    found = as_frame(path, "StrainMetaphlanFormat")
    assert found.columns[0] == first_sample
    assert found.T.to_dict("list") == {name: pytest.approx(row) for name, row in expected.items()}


def test_every_pangenome_file(shared_data):
    folder = shared_data / "formats" / "pangenome"
    rtab = by_pandas(folder / "ppanggolin_gene_presence_absence.Rtab")
    for name in ("ppanggolin_gene_presence_absence.Rtab", "ppanggolin_matrix.csv.gz"):
        assert_same(as_frame(folder / name, "StrainPangenomeFormat"), rtab)

    summary = folder / "anvio7_gene_clusters_summary.txt.gz"
    with gzip.open(summary, "rt") as lines:
        pairs = {tuple(line.split("\t")[1:4:2]) for line in list(lines)[1:]}
    found = as_frame(summary, "StrainPangenomeFormat").stack()
    assert set(found[found == 1].index) == pairs and found.sum() == len(pairs)


@pytest.mark.parametrize(
    "name",
    [
        "quality/checkm2_quality_report.tsv",
        "quality/metawrap_50_5_bins.stats",
        "pangenome/anvio7_misc_data_layers.txt",
        "strainphlan4/metadata.txt",
    ],
)
def test_every_sheet(shared_data, name):
    path = shared_data / "formats" / name
    found = imported(path, "StrainSheetFormat").view(qiime2.Metadata).to_dataframe()
    pd.testing.assert_frame_equal(found, by_pandas(path), check_names=False, check_dtype=False)


def test_annotations_reach_the_actions_and_biom_format(tmp_path):
    (tmp_path / "t.csv").write_text(ROARY.replace("dnaA", "dna|A"))
    file = imported(tmp_path / "t.csv", "StrainPangenomeFormat").view(BIOMV210Format)
    table = Table(str(file))
    assert [list(table.block(name).genes) for name in table.species] == [["dna|A", "group_1"]]
    with h5py.File(str(file)) as hdf5:
        annotations = biom.Table.from_hdf5(hdf5).metadata("dna|A", "observation")
    assert annotations["Annotation"] == "initiator, chromosomal"


@pytest.mark.parametrize("content", ["Frequency", "PresenceAbsence"])
def test_a_folder_imports_as_either_type(tmp_path, content):
    for species in ("s__a", "s__b"):
        (tmp_path / f"{species}.tsv").write_text(f"gene\t{species}_1\nG\t1\n")
    artifact = qiime2.Artifact.import_data(
        f"FeatureTable[{content}]", tmp_path, view_type="StrainSpeciesFolderFormat"
    )
    assert artifact.view(pd.DataFrame).to_dict("list") == {"G|s__a": [1, 0], "G|s__b": [0, 1]}


@pytest.mark.parametrize("good_rows", [0, 100_000])
def test_a_fault_anywhere_is_a_validation_error(tmp_path, good_rows):
    good = "".join(f"UniRef90_{i}|g__X.s__X_y\t1\t2\t3\n" for i in range(good_rows))
    (tmp_path / "t.tsv").write_text(f"{HUMANN}{good}last|s__x\t1\tabc\t3\n")
    with pytest.raises(qiime2.plugin.ValidationError, match=f"Line {good_rows + 7} .*'abc'"):
        imported(tmp_path / "t.tsv", "StrainHumannFormat")
