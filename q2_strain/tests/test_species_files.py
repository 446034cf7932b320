"""Species' names that no file system would take as they are."""

import h5py
import numpy as np
import pandas as pd
import qiime2

from q2_strain.data.results import Result, ResultFolder, write_result
from q2_strain.data.spool import Spool, species_file
from q2_strain.simulate.lineages import random_tree
from q2_strain.tests.artifacts import as_metadata, tables_of
from q2_strain.trees.folder import SpeciesTree, write_tree_folder

AWKWARD = ["s__Coli", "s__coli", "x" * 300 + "1", "x" * 300 + "2", "菌" * 40, ".hidden", "a/b"]


def assert_portable(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert len({str(path).lower() for path in files}) == len(files)
    assert all(len(path.name.encode()) <= 140 and path.name[0] != "." for path in files)


def test_each_species_finds_its_own_file_and_ordinary_names_stay(tmp_path):
    spool, names = Spool(), [*AWKWARD, "g__A.s__A_b"]
    for number, name in enumerate(names):
        spool.path("points", name, ".tsv").write_text(str(number))
    write_result(Result({}, {}, spool.attachments()), tmp_path)
    assert_portable(tmp_path)
    found = [species_file(tmp_path / "points", name, ".tsv") for name in names]
    assert [int(path.read_text()) for path in found] == list(range(len(names)))
    assert found[-1].name == "g__A.s__A_b.tsv"


def test_a_long_name_that_an_earlier_version_stored_is_found(tmp_path):
    (stored := tmp_path / f"{'x' * 200}.tsv").touch()
    assert species_file(tmp_path, "x" * 200, ".tsv") == stored


def test_trees_draws_and_reports_survive_collating_and_saving(strain, tmp_path):
    rng = np.random.default_rng(0)
    trees = {name: random_tree(30, rng) for name in AWKWARD}
    people = pd.DataFrame({"y": rng.normal(size=30)}, sorted(trees["a/b"].names))
    fits = []
    for part in (0, 1):
        folder = tmp_path / f"trees-{part}"
        write_tree_folder(folder, [SpeciesTree(name, trees[name]) for name in AWKWARD[part::2]])
        assert_portable(folder)
        given = qiime2.Artifact.import_data("StrainTrees", str(folder))
        fits += strain.pglmm(given, as_metadata(people), "y", save_draws=True)
    fit = qiime2.Artifact.load(strain.collate_fits(fits)[0].save(str(tmp_path / "fit.qza")))

    folder = fit.view(ResultFolder).path
    assert_portable(folder)
    means = tables_of(fit)["species"].set_index("species")["sigma_phylo"]
    for name in AWKWARD:
        with h5py.File(species_file(folder / "draws", name, ".nc")) as file:
            np.testing.assert_allclose(file["posterior/sigma_phylo"][:].mean(), means[name])
    strain.plot_pglmm(fit).visualization.export_data(str(tmp_path / "report"))
    assert_portable(tmp_path / "report")
