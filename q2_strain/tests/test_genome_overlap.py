import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from q2_strain.models.genes.overlap import MOST_GENOMES
from q2_strain.simulate.genes import CLADE_SPECIES, GENE_SPECIES, simulate_cohort, simulate_strains
from q2_strain.simulate.reference_genomes import N_OF_THE_OTHER_SPECIES, simulate_references
from q2_strain.stats.genes.overlap import genome_overlap
from q2_strain.tests.artifacts import as_metadata, presence_artifact, table_artifact, tables_of
from q2_strain.tests.browser import open_report


def overlap_of(carriage):
    return genome_overlap(sparse.csr_array(np.asarray(carriage, dtype=float)))


@pytest.fixture(scope="module")
def references():
    return simulate_references()


@pytest.fixture(scope="module")
def effects(strain):
    cohort = simulate_cohort()
    table = table_artifact(cohort.table[cohort.table.index.str.contains("Exemplum")])
    return strain.gene_glm(table, metadata=as_metadata(cohort.metadata), outcome="status").effects


def test_shared_genes_are_the_sets_intersections():
    carriage = np.random.default_rng(0).random((300, 7)) < 0.4
    genes = [set(np.flatnonzero(genome)) for genome in carriage.T]
    assert overlap_of(carriage).shared.tolist() == [[len(a & b) for a in genes] for b in genes]


@pytest.mark.parametrize("seed", range(3))
def test_two_species_are_told_apart_in_any_order(references, seed):
    genomes = references.filter(like=CLADE_SPECIES, axis=0).filter(like="genome-C")
    shuffled = genomes.sample(frac=1, axis=1, random_state=seed)
    overlap = overlap_of(shuffled)
    assert overlap.is_split
    other = set(genomes.columns[-N_OF_THE_OTHER_SPECIES:])
    assert set(shuffled.columns[overlap.in_smaller_group]) == other


def test_clades_and_incomplete_genomes_are_one_species():
    rng = np.random.default_rng(1)
    carriage = simulate_strains(rng, 40, 1000).carriage
    carriage[:, :10] &= rng.random((1000, 10)) < 0.4
    assert not overlap_of(carriage).is_split


def test_real_pneumococci_are_one_species(shared_data):
    (path,) = (shared_data / "pneumococcus").glob("*.Rtab*")
    assert not overlap_of(pd.read_csv(path, sep="\t", index_col=0)).is_split


@pytest.mark.browser
def test_report_exposes_the_split_and_the_hits_carriers(strain, references, effects):
    lone = pd.DataFrame({"genome-G00": [1.0]}, ["gene|lonely"])
    genomes = table_artifact(pd.concat([references, lone]).fillna(0), "PresenceAbsence")
    with open_report(strain.plot_genome_overlap(genomes, effects).visualization) as report:
        assert f"The genomes of {CLADE_SPECIES} fall into two groups" in report.text()
        assert report.rows(0)[0][::2] == ["lonely", "1 genome; from 2 to 5,000 can be compared"]
        report.open_section(CLADE_SPECIES)
        assert "may be two species" in report.text()
        report.open_section(GENE_SPECIES)
        assert "may be two species" not in report.text()
        listed = pd.read_csv(report.download("Download TSV"), sep="\t").fillna("")
    hits = tables_of(effects)["genes"].query("call != 'none' and species == @GENE_SPECIES")
    assert dict(zip(listed["gene"], listed["genomes"], strict=True)) == {
        gene: " ".join(references.columns[references.loc[feature] > 0])
        for gene, feature in zip(hits["gene"], hits["feature_id"], strict=True)
    }


@pytest.mark.browser
@pytest.mark.parametrize(("n_genomes", "expected"), [(2, "smaller genome"), (230, "200 of 230")])
def test_few_and_many_genomes_are_drawn(strain, n_genomes, expected):
    carriage = simulate_strains(np.random.default_rng(2), n_genomes, 100).carriage
    genomes = presence_artifact(carriage, [f"<b>{number}" for number in range(n_genomes)])
    with open_report(strain.plot_genome_overlap(genomes).visualization) as report:
        assert expected in report.text()
        assert ("<b>1" in report.figure_text()) == (n_genomes == 2)


def test_genomes_that_share_no_gene_with_the_effects_are_refused(strain, references, effects):
    renamed = references.set_axis(references.index.str.replace("UniRef90", "UniRef50"))
    with pytest.raises(ValueError, match="share no gene.*UniRef50.*UniRef90"):
        strain.plot_genome_overlap(table_artifact(renamed, "PresenceAbsence"), effects)


@pytest.mark.parametrize("n_genomes", [1, MOST_GENOMES + 1])
def test_too_few_or_too_many_genomes_are_refused(strain, n_genomes):
    genomes = presence_artifact(np.ones((3, n_genomes)), [f"g{n}" for n in range(n_genomes)])
    with pytest.raises(ValueError, match="from 2 to 5,000 can be compared"):
        strain.plot_genome_overlap(genomes)
