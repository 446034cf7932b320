"""Reading species from a table, and the result folder."""

import biom
import h5py
import numpy as np
import pandas as pd
import pytest

from q2_strain.data.results import Result, ResultFolder, write_result
from q2_strain.tables import block as block_module
from q2_strain.tables import table as table_module
from q2_strain.tables.table import Table


@pytest.fixture
def table_of(tmp_path):
    """Written by biom-format, as another plugin's table would be."""

    def write(values, ids, edit=lambda file: None):
        values = np.asarray(values, dtype=float)
        samples = [f"s{i}" for i in range(values.shape[1])]
        with h5py.File(tmp_path / "t.biom", "w") as file:
            biom.Table(values, ids, samples).to_hdf5(file, "test")
            edit(file)
        return Table(tmp_path / "t.biom")

    return write


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("scattered", [False, True])
def test_blocks_hold_their_rows_whatever_the_order(table_of, monkeypatch, scattered, threads):
    monkeypatch.setattr(table_module, "CELLS_PER_READ", 40)
    monkeypatch.setattr(block_module, "CELLS_PER_CHUNK", 15)
    rng = np.random.default_rng(0)
    values = rng.random((90, 12)) * (rng.random((90, 12)) < 0.4)
    species = np.arange(90) % 9 if scattered else np.arange(90) // 10
    written, values[values < 0.1] = values.copy(), 0

    def store_zeros(file):
        data = file["observation/matrix/data"]
        data[:] = np.where(data[:] < 0.1, 0, data[:])

    table = table_of(written, [f"g{row}|s{code}" for row, code in enumerate(species)], store_zeros)
    for code in range(9):
        block = table.block(f"s{code}", threads)
        assert block.values.data.all()
        np.testing.assert_array_equal(block.values.toarray(), values[species == code])
        np.testing.assert_array_equal(block.genes_per_sample, (values[species == code] > 0).sum(0))
        for samples in ([3, 1], np.arange(12)[::-1]):
            expected = values[species == code][:, samples] > 0
            np.testing.assert_array_equal(block.presence(np.array(samples), threads), expected)


def test_only_a_species_genes_are_genes(table_of):
    ids = ["UNMAPPED", "READS_UNMAPPED", "UNGROUPED|g__X.s__X_y", "UNINTEGRATED|g__X.s__X_y"]
    ids += ["UniRef90_unknown|g__X.s__X_y", "UniRef90_unknown: NO_NAME|g__X.s__X_y", "A"]
    ids += ["A|unclassified", "A: kinase: α|β|g__X.s__X_y", "B: NO_NAME|s__X_z.t__SGB1"]
    table = table_of(np.ones((10, 2)), ids)
    named, unnamed = (table.block(species) for species in table.species)
    assert (named.species, *named.genes, *named.names) == ("g__X.s__X_y", "A", "kinase: α|β")
    assert (unnamed.species, *unnamed.genes, *unnamed.names) == ("s__X_z.t__SGB1", "B", "")
    assert sorted(entry["count"] for entry in table.dropped_rows()) == [1, 1, 6]


def test_community_totals_are_not_taken_for_one_species(table_of):
    with pytest.raises(ValueError, match="community totals only"):
        _ = table_of(np.ones((2, 2)), ["UNMAPPED", "UniRef90_A"]).species


@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
def test_a_bad_value_is_refused_with_its_row_and_column(table_of, value):
    with pytest.raises(ValueError, match=r"'b\|x' in sample 's1'"):
        table_of([[1, 1], [0, value]], ["a|x", "b|x"]).block("x")


def test_a_repeated_id_is_refused(table_of):
    def repeat(file):
        file["observation/ids"][1] = "a"

    with pytest.raises(ValueError, match="'a' more than once"):
        table_of(np.ones((2, 2)), ["a", "b"], repeat)


def test_results_come_back_exactly_and_no_cell_is_a_formula(tmp_path):
    text = [
        "007",
        "NA",
        "=1+1",
        "'=1",
        "-x",
        "@a",
        "'q",
        'a "b"',
        "tab\there",
        "two\nlines",
        "é",
        "",
    ]
    table = pd.DataFrame({"=name": text, "flag": [True, False] * 6, "count": np.arange(12)})
    table["value"] = [np.nan, 4e-300, -1 / 3, np.inf, *np.random.default_rng(0).random(8)]
    write_result(Result({"t": table, "empty": table[:0]}, {}), tmp_path)
    pd.testing.assert_frame_equal(ResultFolder(tmp_path).table("t"), table, check_exact=True)
    assert list(ResultFolder(tmp_path).table("empty")) == list(table)
    seen = pd.read_csv(tmp_path / "t.tsv", sep="\t", dtype=str, na_filter=False, header=None)[0]
    assert not seen.str.match("[=+@-]").any()
