"""Results that earlier versions stored open whole. The files in `stored/` are never rewritten."""

from pathlib import Path

import pytest
import qiime2

from q2_strain.data.phylogenies import Phylogenies
from q2_strain.data.results import FORMAT_VERSION
from q2_strain.tests.artifacts import tables_of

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
    assert len(stored.tree.names) == 16 and set(stored.depths) == set(stored.tree.names)
