"""Results that earlier versions stored open whole. The files in `stored/` are never rewritten."""

from pathlib import Path

import pandas as pd
import pytest
import qiime2

from q2_strain.data.migrations import FORMAT_VERSION
from q2_strain.data.results import Result
from q2_strain.simulate.studies import Nuisances
from q2_strain.tests.artifacts import as_metadata, run_of, table_artifact, tables_of
from q2_strain.tests.gene_trials import fit_genes, messy_study
from q2_strain.trees.phylogenies import Phylogenies

STORED = Path(__file__).with_name("stored")
VERSIONS = range(1, FORMAT_VERSION + 1)
RESULTS = {
    "coverage": ("SampleData[StrainCoverage]", "plot_coverage"),
    "gene-effects": ("FeatureData[StrainGeneEffects]", "plot_genes"),
    "horseshoe-effects": ("FeatureData[StrainGeneEffects]", "plot_genes"),
    "lineage-fit": ("StrainLineageFit", "plot_pglmm"),
    "pathway-effects": ("FeatureData[StrainPathwayEffects]", "plot_pathways"),
    "enrichment": ("FeatureData[StrainEnrichment]", "plot_happi"),
}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", RESULTS)
def test_a_stored_result_keeps_every_row_and_column_and_is_drawn(strain, name, version):
    folder, (semantic_type, visualizer) = STORED / f"version-{version}" / name, RESULTS[name]
    artifact = qiime2.Artifact.import_data(semantic_type, str(folder))
    artifact.validate("max")
    tables = tables_of(artifact)
    for file in folder.glob("*.tsv"):
        header, *rows = file.read_text(encoding="utf-8").splitlines()
        assert len(tables[file.stem]) == len(rows)
        assert set(header.split("\t")) <= set(tables[file.stem])
    assert artifact.view(qiime2.Metadata).id_count
    assert getattr(strain, visualizer)(artifact).visualization.get_index_paths()


@pytest.mark.parametrize("version", VERSIONS)
def test_stored_trees_keep_their_tips_and_depths(version):
    trees = qiime2.Artifact.import_data("StrainTrees", str(STORED / f"version-{version}" / "trees"))
    stored = trees.view(Phylogenies).readers["s__Sim_a"]()
    assert len(stored.tree.names) == 16 and set(stored.depths.index) == set(stored.tree.names)


def stored(name, version=1):
    folder = STORED / f"version-{version}" / name
    return qiime2.Artifact.import_data(RESULTS.get(name, ["StrainTrees"])[0], str(folder))


def test_version_1_results_collate_and_their_report_says_that_they_are_old(strain, tmp_path):
    actions = {
        "coverage": strain.collate_coverage,
        "gene-effects": strain.collate_effects,
        "lineage-fit": strain.collate_fits,
    }
    joined = [action([stored(name)])[0] for name, action in actions.items()]
    for name, artifact in zip(actions, joined, strict=True):
        assert run_of(artifact)["fitted_in_version"] == 1
        pd.testing.assert_frame_equal(artifact.view(pd.DataFrame), stored(name).view(pd.DataFrame))
    strain.plot_cohort(*joined).visualization.export_data(tmp_path)
    assert "fitted by q2-strain 0.1" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_a_later_version_is_refused(tmp_path):
    stored("coverage").export_data(tmp_path)
    run = (tmp_path / "run.json").read_text().replace('version": 1', 'version": 99')
    (tmp_path / "run.json").write_text(run)
    with pytest.raises(qiime2.plugin.ValidationError, match="version 99.*Update q2-strain"):
        qiime2.Artifact.import_data(RESULTS["coverage"][0], str(tmp_path))


def test_version_1_depths_are_never_fitted(strain):
    study = messy_study(1, Nuisances(library_ratio=3, reads=3))
    table = table_artifact(study.table)
    (coverage,) = strain.call_coverage(table)
    tables = tables_of(coverage)
    tables["samples"] = tables["samples"].drop(columns=["core_share", "depth", "mixed"])
    run = {"format_version": 1, "action": "call-coverage"}
    old = qiime2.Artifact.import_data(RESULTS["coverage"][0], Result(tables, run))
    fits = [fit_genes(table, study.metadata, "y", coverage=calls) for calls in (old, coverage)]
    pd.testing.assert_frame_equal(*fits)
    with pytest.raises(ValueError, match="Run call-coverage again"):
        fit_genes(strain.filter_genes(table, old)[0], study.metadata, "y", coverage=old)
    people = pd.DataFrame({"y": [0, 1] * 8}, [f"S{number:05}" for number in range(16)])
    with pytest.raises(ValueError, match="Run gene-trees again"):
        strain.pglmm(stored("trees"), as_metadata(people), "y")
