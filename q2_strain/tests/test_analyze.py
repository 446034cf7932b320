"""The pipeline: what it finds, and that how it is run changes nothing."""

import fcntl
import os
import re
import signal
import subprocess
import termios
import time

import pandas as pd
import pytest
import qiime2

from q2_strain.data.results import ResultFolder
from q2_strain.models.partitions import assign_species
from q2_strain.reports.pglmm import warnings
from q2_strain.simulate import genes as simulate
from q2_strain.tests.artifacts import run_of, tables_of
from q2_strain.tests.conftest import CHECKOUT

OUTPUTS = ["coverage", "effects", "fit"]
COMMAND = (
    "qiime strain analyze --i-table table.qza --m-metadata-file metadata.tsv --p-outcome status "
    "--p-covariates age sex --p-num-partitions 4"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    simulate.write_example(folder)
    path = str(folder / "genefamilies.tsv")
    table = qiime2.Artifact.import_data("FeatureTable[Frequency]", path, "StrainHumannFormat")
    table.save(str(folder / "table.qza"))
    return folder


@pytest.fixture(scope="module")
def inputs(folder):
    return {
        "table": qiime2.Artifact.load(str(folder / "table.qza")),
        "metadata": qiime2.Metadata.load(str(folder / "metadata.tsv")),
        "outcome": "status",
        "covariates": ["age", "sex"],
    }


@pytest.fixture(scope="module")
def whole(strain, inputs):
    return strain.analyze(**inputs, num_partitions=1)


def files_of(artifact):
    return {path.name: path.read_bytes() for path in artifact.view(ResultFolder).path.glob("*.tsv")}


def assert_same_tables(saved, whole):
    for name in OUTPUTS:
        assert files_of(qiime2.Artifact.load(str(saved / f"{name}.qza"))) == files_of(
            getattr(whole, name)
        )


def test_it_names_what_was_planted(whole):
    genes = whole.effects.view(pd.DataFrame)
    assert set(simulate.PLANTED.values()) <= set(genes["name"][genes["call"] == "gene"])
    species = whole.fit.view(pd.DataFrame).set_index("species")
    assert list(species.index[species["verdict"] == "clear"]) == [simulate.CLADE_SPECIES]
    assert not species["explained_by"].any() and not warnings(whole.fit.view(ResultFolder))
    assert "too few well-covered samples" in species.loc[simulate.RARE_SPECIES, "reason"]


def test_it_equals_the_action_run_alone(strain, inputs, whole):
    (alone,) = strain.gene_glm(**inputs)
    assert files_of(alone) == files_of(whole.effects)
    assert run_of(alone) == run_of(whole.effects)


@pytest.mark.parametrize("partitions, threads", [(4, 1), (99, 2)])
def test_partitions_and_threads_change_nothing(strain, inputs, whole, partitions, threads):
    parts = strain.analyze(**inputs, num_partitions=partitions, threads=threads)
    for name in OUTPUTS:
        ours, theirs = getattr(parts, name), getattr(whole, name)
        assert files_of(ours) == files_of(theirs)
        assert run_of(ours) == run_of(theirs)


def test_given_trees_are_matched_and_the_rest_listed(strain, inputs, folder, tmp_path):
    (newick,) = (path.read_text() for path in (folder / "trees").iterdir())
    for name in ("s__Exemplum_cladicum", "t__SGB7", "t__SGB8"):
        (tmp_path / f"RAxML_bestTree.{name}.StrainPhlAn4.tre").write_text(newick)
    trees = qiime2.Artifact.import_data("StrainTrees", str(tmp_path))
    names = pd.DataFrame({"tree": ["t__SGB7"]}, pd.Index([simulate.NULL_SPECIES], name="id"))
    fit = strain.analyze(
        **inputs, trees=trees, species_names=qiime2.Metadata(names), num_partitions=3
    ).fit
    species = tables_of(fit)["species"].set_index("species")
    given = species[species["tree_source"] == "given"]
    assert list(given.index) == [simulate.CLADE_SPECIES, simulate.NULL_SPECIES]
    assert (given["n_samples"] == 600).all() and (given["verdict"] == "clear").all()
    assert species.loc[simulate.GENE_SPECIES, "tree_source"] == "gene content"
    assert "matches no species" in species.loc["t__SGB8", "reason"]


def test_it_refuses_before_splitting(strain, inputs):
    with pytest.raises(ValueError, match="Did you mean 'status'"):
        strain.analyze(**inputs | {"outcome": "Status"})
    with pytest.raises(ValueError, match="no depth"):
        strain.analyze(**inputs | {"table": strain.filter_genes(inputs["table"]).presence})


@pytest.mark.parametrize("partitions", [1, 2])
def test_it_fails_with_the_reasons_if_no_gene_can_be_tested(strain, inputs, partitions):
    with pytest.raises(ValueError, match="(?s)No species could be fitted.*prevalence filter"):
        strain.analyze(**inputs, min_prevalence=0.499, num_partitions=partitions)


def test_parts_that_overlap_or_differ_are_not_collated(strain, inputs, whole):
    with pytest.raises(ValueError, match="more than one of the parts"):
        strain.collate_effects([whole.effects, whole.effects])
    (other,) = strain.gene_glm(**inputs | {"covariates": ["age"]})
    with pytest.raises(ValueError, match="differ in 'covariates'"):
        strain.collate_effects([whole.effects, other])


def test_partitions_get_about_equal_work():
    sizes = {"huge": 60_000_000} | {f"s{number}": 1_000_000 for number in range(40)}
    groups = assign_species(sizes, 3)
    assert groups[0] == ["huge"] and [len(group) for group in groups[1:]] == [20, 20]


@pytest.mark.cli
def test_worker_processes_change_nothing(folder, whole):
    manual = (CHECKOUT / "docs" / "cohorts.md").read_text()
    (folder / "local.toml").write_text(re.search("```toml\n(.*?)```", manual, re.DOTALL)[1])
    options = "--parallel-config local.toml --output-dir workers --no-recycle"
    subprocess.run(f"{COMMAND} {options}".split(), cwd=folder, check=True, timeout=600)
    assert_same_tables(folder / "workers", whole)
    assert list(folder.glob("runinfo/*/default/block-0/*/worker_1.log"))


def gene_fits_in(cache):
    """The gene-glm results that the cache's recycle pools hold."""
    records = cache.glob("pools/*/*/provenance/action/action.yaml")
    return {path.parents[2].name for path in records if "action: gene_glm_part" in path.read_text()}


def signal_after_two_fits(run, cache, number):
    # The cache's lock would outlive its holder, so strike while it is ours.
    while run.poll() is None:
        time.sleep(0.05)
        with qiime2.Cache(str(cache)).lock:
            if len(finished := gene_fits_in(cache)) >= 2:
                os.killpg(run.pid, number)
                return finished
    pytest.fail("The run ended too soon.")


def ancestors_of(path):
    effects = qiime2.Artifact.load(str(path))
    return {path.name for path in (effects._archiver.provenance_dir / "artifacts").iterdir()}


@pytest.mark.cli
@pytest.mark.parametrize("pool, kept", [("--recycle-pool rerun", 4), ("", 0)])
def test_a_killed_run_resumes_and_refits_nothing(folder, whole, tmp_path, pool, kept):
    cache, resumed = tmp_path / "cache", tmp_path / "resumed"
    qiime2.Cache(str(cache))
    command = f"{COMMAND} --use-cache {cache} {pool} --output-dir {resumed}".split()
    with subprocess.Popen(command, cwd=folder, start_new_session=True) as first:
        finished = signal_after_two_fits(first, cache, signal.SIGKILL)
    assert first.returncode == -signal.SIGKILL

    subprocess.run(command, cwd=folder, check=True, timeout=600)
    assert_same_tables(resumed, whole)
    assert finished <= ancestors_of(resumed / "effects.qza")
    assert len(gene_fits_in(cache)) == kept


@pytest.mark.cli
def test_a_run_outlasts_one_that_began_later_and_logs_each_step(folder, whole, tmp_path):
    cache, log = tmp_path / "cache", tmp_path / "log"
    qiime2.Cache(str(cache))
    command = f"{COMMAND} --use-cache {cache} --verbose --output-dir".split()
    with log.open("w") as file:
        options = {"cwd": folder, "stdout": file, "stderr": file, "start_new_session": True}
        slow = subprocess.Popen([*command, tmp_path / "slow"], **options)
    try:
        finished = signal_after_two_fits(slow, cache, signal.SIGSTOP)
        assert "Starting gene-glm-part for part 2 of 4" in log.read_text()
        subprocess.run([*command, tmp_path / "fast"], cwd=folder, check=True, timeout=600)
        assert finished <= gene_fits_in(cache)
    finally:
        slow.send_signal(signal.SIGCONT)
    assert slow.wait(600) == 0, log.read_text()
    assert_same_tables(tmp_path / "slow", whole)
    assert log.read_text().count("Starting") == 1 + 4 * 4 + 3 + 1
    assert not list((cache / "pools").iterdir())


def shown_on_a_terminal(command, **options):
    reader, writer = os.openpty()

    def take_the_terminal():
        fcntl.ioctl(writer, termios.TIOCSCTTY, 0)

    options |= {"stdout": writer, "stderr": writer, "start_new_session": True}
    with open(reader, "rb", buffering=0) as screen, open(writer, "wb"):
        subprocess.run(command, preexec_fn=take_the_terminal, check=True, **options)
        return screen.read(1 << 16).decode()


@pytest.mark.cli
def test_compiling_is_announced_once_without_verbose(folder, tmp_path):
    command = ["qiime", "strain", "call-coverage", "--i-table", "table.qza", "--o-coverage", "out"]
    options = {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    cold, warm = (shown_on_a_terminal(command, **options) for _ in "ab")
    assert (cold.count("is compiling"), warm.count("is compiling")) == (1, 0)
