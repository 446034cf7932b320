"""Installs the package as users do, away from the checkout, and runs the main job with it."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import pytest
import yaml

from q2_strain.tests.conftest import CHECKOUT

pytestmark = pytest.mark.packaging

MAIN_JOB = """
import pathlib, pandas, qiime2, q2_strain
from qiime2.plugins.strain import actions
from q2_strain.simulate.genes import CLADE_SPECIES, PLANTED, write_example

package = pathlib.Path(q2_strain.__file__).parent
try:
    (package / "probe").touch()
except PermissionError:
    print("read-only", package)

write_example(pathlib.Path("."))
table = qiime2.Artifact.import_data(
    "FeatureTable[Frequency]", "genefamilies.tsv", "StrainHumannFormat"
)
metadata = qiime2.Metadata.load("metadata.tsv")
found = actions.analyze(table, metadata, "status", covariates=["age", "sex"])
genes, species = found.effects.view(pandas.DataFrame), found.fit.view(pandas.DataFrame)
assert set(PLANTED.values()) <= set(genes["name"][genes["call"] == "gene"])
assert list(species["species"][species["verdict"] == "clear"]) == [CLADE_SPECIES]
found.report.export_data("report")
"""
# Permissions do not bind root until it gives up this capability.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commit_a_copy(repository):
    """The sources as they are now, less whatever git would ignore."""
    shutil.copytree(
        CHECKOUT / "q2_strain", repository / "q2_strain", ignore=shutil.ignore_patterns("__py*")
    )
    for file in filter(Path.is_file, CHECKOUT.iterdir()):
        if file.name != ".git":
            shutil.copy(file, repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message", "Copy")


def new_environment(folder):
    """A virtual environment with this one's QIIME 2 and libraries, but not our package."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    site = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "q2_strain" not in entry.name and entry.name != "__pycache__":
            (site / entry.name).symlink_to(entry)
    return folder / "bin" / "python", site / "q2_strain"


def test_the_recipe_has_pips_requirements_but_for_the_one_that_brings_a_compiler():
    listed = re.search(r"(?ms)^dependencies = \[(.*?)^]", (CHECKOUT / "pyproject.toml").read_text())
    pips = set(re.findall(r'(?m)^ +"([\w-]+)', listed[1]))
    recipe = (CHECKOUT / "conda-recipe" / "meta.yaml").read_text()
    condas = set(re.findall(r"- ([\w-]+)", re.search(r"(?s)  run:(.*?)\n\n", recipe)[1]))
    assert condas == pips - {"cmdstanpy"} | {"python", "qiime2", "q2-types"}


def backdate(package):
    """Older numba knows a source by its time, which container images often fix."""
    for path in package.rglob("*.py"):
        os.utime(path, (1e9, 1e9))


def user_variables(cache):
    unset = ("NUMBA_CACHE_DIR", "PYTHONPATH")
    return {k: v for k, v in os.environ.items() if k not in unset} | {"XDG_CACHE_HOME": str(cache)}


def test_an_upgrade_reaches_the_callers_of_a_changed_kernel(tmp_path):
    commit_a_copy(repository := tmp_path / "repository")
    python, package = new_environment(tmp_path / "environment")
    stats = repository / "q2_strain" / "stats"
    start = "from q2_strain.runtime.compiled import kernel\n"
    (stats / "caller.py").write_text(
        f"{start}from q2_strain.stats.callee import inner\n@kernel\ndef outer(): return inner()\n"
    )
    script = "from q2_strain.stats.caller import outer; print(outer(), len(outer.stats.cache_hits))"
    options = {"cwd": tmp_path, "env": user_variables(tmp_path / "cache")}
    for version in (1, 2):
        (stats / "callee.py").write_text(f"{start}@kernel\ndef inner(): return {version}\n")
        (stats.parent / "__init__.py").write_text(f'__version__ = "{version}.0"\n')
        run(python, "-m", "pip", "install", "--no-compile", "--upgrade", repository, **options)
        backdate(package)
        cold, warm = (run(python, "-c", script, **options) for _ in "ab")
        assert (cold, warm) == (f"{version} 0\n", f"{version} 1\n")


def test_the_wheel_and_a_git_url_install_and_run_read_only(tmp_path):
    repository, dist = tmp_path / "repository", tmp_path / "dist"
    commit_a_copy(repository)
    sources = {
        str(path.relative_to(repository))
        for path in (repository / "q2_strain").rglob("*")
        if path.is_file()
    }
    run(sys.executable, "-m", "build", "--outdir", dist, repository)
    (wheel,), (sdist,) = dist.glob("*.whl"), dist.glob("*.tar.gz")
    with zipfile.ZipFile(wheel) as zipped, tarfile.open(sdist) as tarred:
        assert sources <= set(zipped.namelist())
        assert sources <= {name.partition("/")[2] for name in tarred.getnames()}

    variables = user_variables(tmp_path / "cache")
    (environment_file,) = (CHECKOUT / "environment-files").iterdir()
    (line,) = yaml.safe_load(environment_file.read_text())["dependencies"][-1]["pip"]
    git_url = line.partition("git+")[0] + f"git+{repository.as_uri()}"
    for number, source in enumerate([wheel, git_url]):
        python, package = new_environment(tmp_path / "environment")
        (work := tmp_path / f"work-{number}").mkdir()
        said = run(python, "-m", "pip", "install", "--no-compile", source, cwd=work)
        assert "Installing collected packages: q2-strain\n" in said
        backdate(package)  # so that the second install reuses the first's compiled kernels
        run("chmod", "-R", "a-w", package)
        try:
            said = run(*AS_A_USER, python, "-c", MAIN_JOB, cwd=work, env=variables)
        finally:
            run("chmod", "-R", "u+w", package)
        assert f"read-only {package}" in said
        assert (work / "report" / "index.html").is_file()
        shutil.rmtree(tmp_path / "environment")
