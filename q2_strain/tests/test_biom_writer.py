import biom
import h5py
import numpy as np
import pytest
from biom.cli.table_validator import _validate_table
from scipy import sparse

from q2_strain.runtime.threads import map_threads
from q2_strain.tables import biom_writer
from q2_strain.tables.biom_writer import Rows, write_biom
from q2_strain.tables.table import Table


def names(prefix, count):
    return [f"{prefix}{i}" for i in range(count)]


@pytest.mark.parametrize("compress", [True, False])
@pytest.mark.parametrize("block_cells", [700, 1 << 20])
def test_both_copies_of_the_matrix_equal_the_input(tmp_path, monkeypatch, compress, block_cells):
    monkeypatch.setattr(biom_writer, "BLOCK_CELLS", block_cells)
    rng = np.random.default_rng(0)
    dense = rng.lognormal(size=(3000, 90)) * (rng.random((3000, 90)) < rng.random(90))
    dense[:, [0, 40, 89]] = dense[100:300] = 0
    ids = names("gene|", 3000)
    cuts = [0, 0, *sorted(rng.integers(0, 3000, 50)), 3000]
    chunks = (
        Rows(ids[a:b], sparse.csr_array(dense[a:b])) for a, b in zip(cuts, cuts[1:], strict=False)
    )
    write_biom(tmp_path / "t.biom", names("s", 90), chunks, compress=compress)

    assert _validate_table(str(tmp_path / "t.biom"))[0]
    with h5py.File(tmp_path / "t.biom") as file:
        for axis in ("observation", "sample"):
            table = biom.Table.from_hdf5(file, axis=axis)
            assert list(table.ids("observation")) == ids
            np.testing.assert_array_equal(table.matrix_data.toarray(), dense)


@pytest.mark.parametrize("compress", [True, False])
def test_threads_can_write_and_read_tables_at_once(tmp_path, monkeypatch, compress):
    monkeypatch.setattr(biom_writer, "_HDF5_CHUNK", 64)
    rng = np.random.default_rng(0)
    tables = rng.lognormal(size=(16, 300, 90)) * (rng.random((16, 300, 90)) < 0.5)

    def write_and_read(number):
        path, rows = tmp_path / f"{number}.biom", Rows(names("gene", 300), tables[number])
        write_biom(path, names("s", 90), [rows], compress=compress)
        return Table(path).read(np.arange(300)).toarray()

    np.testing.assert_array_equal(map_threads(write_and_read, range(16), 4), tables)


def test_metadata_that_a_chunk_lacks_is_empty(tmp_path):
    one = np.array([[True]])
    chunks = [Rows(["a"], one, {"x/y": ["é"]}), Rows(["b"], one, {"z": ["2"]}), Rows(["c"], one)]
    write_biom(tmp_path / "t.biom", ["s"], chunks)
    found = biom.load_table(tmp_path / "t.biom").metadata(axis="observation")
    assert [(m["x/y"], m["z"]) for m in found] == [("é", ""), ("", "2"), ("", "")]


def test_ids_are_utf8(tmp_path):
    write_biom(tmp_path / "t.biom", ["Å"], [Rows(["β-lactamase"], np.ones((1, 1)))])
    table = Table(tmp_path / "t.biom")
    assert [*table.sample_ids, *table.feature_ids] == ["Å", "β-lactamase"]


def test_a_table_without_features_opens(tmp_path):
    write_biom(tmp_path / "t.biom", ["s", "t"], [])
    assert biom.load_table(tmp_path / "t.biom").shape == (0, 2)
