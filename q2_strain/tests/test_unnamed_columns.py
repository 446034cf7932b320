"""Repeats, confounders and codes for missing values that the user did not name."""

import numpy as np
import pandas as pd
import pytest

from q2_strain.data.results import ResultFolder
from q2_strain.reports import gene_wording, opening, pglmm
from q2_strain.reports.gene_calls import GeneCalls
from q2_strain.simulate.genes import clade_tree, simulate_strains
from q2_strain.simulate.studies import Effects, Nuisances
from q2_strain.study.analysis import build_analysis
from q2_strain.tests.artifacts import as_metadata, presence_artifact, table_artifact, tree_artifact
from q2_strain.tests.gene_trials import fit_genes, messy_study
from q2_strain.trees.newick import format_newick


@pytest.mark.parametrize("is_binary", [True, False])
def test_unnamed_repeats_are_refused_with_both_mends(strain, is_binary):
    study = messy_study(1, Nuisances(n_samples=150, visits=3, is_binary=is_binary))
    table, people = table_artifact(study.table), as_metadata(study.metadata)
    tree = tree_artifact(format_newick(study.tree))
    actions = {strain.gene_glm: table, strain.gene_horseshoe: table, strain.pglmm: tree}
    for action, data in (actions | {strain.analyze: table}).items():
        with pytest.raises(ValueError, match="'code' ties .*`subject` to 'code'.*`independent`"):
            action(data, metadata=people, outcome="y")
    for options, n in (
        ({"subject": "code"}, 50 if is_binary else 150),
        ({"independent": True}, 150),
    ):
        genes = fit_genes(table, study.metadata, "y", **options)
        assert (genes["n_present"] + genes["n_absent"]).max() in range(n - 3, n + 1)


def _isolates(labels, y, name, shares_strains=True):
    rng, codes = np.random.default_rng(0), pd.factorize(labels)[0]
    strains = simulate_strains(rng, len(y), 300).carriage
    carriage = strains[:, codes] if shares_strains else strains
    people = pd.DataFrame({"y": y, name: [f"L{label}" for label in labels]}).rename("S{}".format)
    carriage ^= rng.random(carriage.shape) < 0.01
    return fit_genes(presence_artifact(carriage, people.index), people, "y")


def test_lineages_outbreaks_and_plates_are_not_taken_for_repeats():
    even = np.arange(120) // 4
    with pytest.raises(ValueError, match="`independent`"):
        _isolates(even, even % 2, "id2")
    for name in ("ST", "mlst_type", "Sequence Type", "GPSC", "sublineage"):
        assert len(_isolates(even, even % 2, name))
    skewed = np.repeat(np.arange(21), [60, *[3] * 20])
    assert len(_isolates(skewed, skewed % 2, "id2"))
    outbreak = np.append(np.arange(60) // 6, np.arange(60, 120))
    assert len(_isolates(outbreak, 1 * (outbreak < 10), "id2"))
    assert len(_isolates(even, even % 2, "id2", shares_strains=False))


@pytest.fixture(scope="module")
def confounded():
    """One clade, and the gene g00001, are common in batch 2, which is mostly cases."""
    rng, n = np.random.default_rng(0), 500
    strains = simulate_strains(rng, n, 400, 3)
    odd = rng.random(n) < np.where(strains.clade == 0, 0.8, 0.1)
    strains.carriage[0] = causal = rng.random(n) < 0.4
    strains.carriage[1] = odd ^ (rng.random(n) < 0.08)
    y = 1 * (rng.logistic(size=n) < 3 * odd + 1.8 * causal - 2)
    columns = {
        "y": y,
        "batch": np.where(odd, 2, rng.choice([1, 3], n)),
        "symptom": y + rng.normal(0, 0.3, n),
        "stage": np.where(y == 1, np.where(strains.clade == 0, "late", "early"), None),
        "diagnosis": np.where(y == 1, np.where(strains.clade == 0, "CD", "UC"), "healthy"),
        "clade": np.array(list("ABC"))[strains.clade],
    }
    people = pd.DataFrame(columns).rename("S{:03}".format)
    tree = tree_artifact(format_newick(clade_tree(rng, people["clade"])))
    return presence_artifact(strains.carriage, people.index), tree, people


@pytest.mark.parametrize("covariates", [None, ["batch"]])
def test_hits_that_an_unnamed_column_removes_say_so(strain, confounded, covariates):
    table, _, people = confounded
    (effects,) = strain.gene_glm(table, as_metadata(people), "y", covariates=covariates)
    hits = effects.view(pd.DataFrame).set_index("gene").query("call != 'none'")
    named = fit_genes(table, people, "y", group="batch").query("call != 'none'")["gene"]
    assert list(hits.index[hits["explained_by"] == ""]) == list(named) == ["g00000"]
    assert len(hits) > 30 and set(hits["explained_by"]) == {"", "batch"}
    first, *rest = gene_wording.findings(GeneCalls(effects.view(ResultFolder)))
    batch = "batch (as levels)" if covariates else "batch"
    assert first.endswith(f"but for 1 of them not once {batch} is adjusted for.")
    assert f"but not once {batch} is adjusted for." in rest[0]


def test_the_horseshoe_marks_such_a_hit_too(strain, confounded):
    table, _, people = confounded
    (effects,) = strain.gene_horseshoe(table, as_metadata(people), "y")
    hits = effects.view(pd.DataFrame).query("call == 'gene'")
    assert dict(zip(hits["gene"], hits["explained_by"], strict=True)) == {
        "g00000": "",
        "g00001": "batch",
    }


def test_a_lineage_effect_that_a_column_removes_says_so_in_its_sentence(strain, confounded):
    _, tree, people = confounded
    (fit,) = strain.pglmm(tree, as_metadata(people), "y")
    assert list(fit.view(pd.DataFrame).loc[0, ["verdict", "explained_by"]]) == ["clear", "batch"]
    folder = fit.view(ResultFolder)
    assert "predict y, but not once batch is adjusted for:" in pglmm.findings(folder)[0]
    assert opening.outcome_sentence(folder.run)[0].endswith("adjusted for nothing.")
    (fit,) = strain.pglmm(tree, as_metadata(people.drop(columns="batch")), "y")
    assert list(fit.view(pd.DataFrame).loc[0, ["verdict", "explained_by"]]) == ["clear", ""]


def test_the_studies_explain_the_crc_trees_effect(strain, shared_data):
    import qiime2

    (file,) = (shared_data / "crc").glob("*.tre")
    people = qiime2.Metadata.load(str(shared_data / "crc" / "metadata.tsv"))
    options = {"case": ["CRC"], "control": ["Control"], "covariates": ["age", "sex"]}
    (fit,) = strain.pglmm(
        tree_artifact(file.read_text()), people, "condition", trim_pattern="_bowtie2$", **options
    )
    assert fit.view(pd.DataFrame)["explained_by"].item() == "study"


def test_true_genes_are_not_explained_away_by_a_symptom_of_the_outcome():
    study = messy_study(5, Nuisances(n_samples=400), Effects(gene=2))
    genes = fit_genes(table_artifact(study.table), study.metadata, "y")
    assert (genes["call"] == "gene").sum() >= 3 and not genes["explained_by"].any()


def _with_column(values):
    people = pd.DataFrame({"x": values, "y": np.arange(len(values)) % 2}).rename("S{}".format)
    return build_analysis(people, "x"), build_analysis(people, "y", covariates=["x"])


MEASUREMENTS = {
    "binary": lambda rng: rng.integers(2, size=200),
    "age": lambda rng: rng.integers(20, 100, 200),
    "bmi": lambda rng: rng.normal(26, 4, 200).round(1),
    "change": lambda rng: rng.normal(0, 6, 200).round(),
    "saturation": lambda rng: 100 - rng.poisson(2, 200),
    "lognormal": lambda rng: rng.lognormal(2, 1.5, 200).round(1),
    "counts": lambda rng: rng.lognormal(1, 1.5, 200).round(),
    "mostly zeros": lambda rng: rng.lognormal(1, 1.5, 200).round() * (rng.random(200) < 0.15),
    "three steps": lambda rng: rng.integers(-1, 2, 200),
}


@pytest.mark.parametrize(
    "kind, codes",
    [
        ("binary", [99] * 4),
        ("binary", [-9]),
        ("binary", [9] * 3),
        ("age", [999]),
        ("age", [-9, -9, 999]),
        ("age", [-1] * 5),
        ("age", [-8, -9, -1]),
        ("bmi", [99]),
        ("change", [-99, -99]),
        ("lognormal", [-9]),
        ("lognormal", [999] * 6),
        ("mostly zeros", [9999] * 2),
    ],
)
def test_a_code_for_a_missing_value_is_refused_by_name(kind, codes):
    values = np.append(codes, MEASUREMENTS[kind](np.random.default_rng(0)))
    with pytest.raises(ValueError, match=f"'x' has .*{codes[0]}.* for 'S0'.* leave those cells"):
        _with_column(values)
    people = pd.DataFrame({"x": values, "y": np.arange(len(values)) % 2}).rename("S{}".format)
    with pytest.raises(ValueError, match="code for a missing value"):
        build_analysis(people, "y", covariates=["x"])


@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_real_measurements_are_not_refused(kind):
    for seed in range(60):
        values = MEASUREMENTS[kind](np.random.default_rng(seed))
        assert len(_with_column(values)[0].y) == 200
