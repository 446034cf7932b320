"""Shared machines: full disks, job limits, other plugins' processes and other CPUs."""

import os
import subprocess
import sys

import numpy as np
import pytest

from q2_strain.actions.parameters import ALLOCATIONS, resolve_threads
from q2_strain.runtime.full_disk import FullDiskError, explain_full_disk
from q2_strain.stats.row_sums import sum_bits, sum_squares


def python(script, *arguments, **variables):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ALLOCATIONS)
def test_auto_threads_follow_the_schedulers_allocation(monkeypatch, name):
    monkeypatch.setenv(name, "1")
    assert [resolve_threads(threads) for threads in ("auto", 0, 3)] == [1, 1, 3]
    for text in ("0", "", "2(x3)", "100000"):
        monkeypatch.setenv(name, text)
        assert 1 <= resolve_threads("auto") <= os.cpu_count()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
def test_auto_threads_follow_cpu_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert resolve_threads("auto") == 1
    finally:
        os.sched_setaffinity(0, allowed)


WRITE_UNDER_LIMITS = """
import gc, pathlib, resource, sys
import numpy as np
from q2_strain.tables.biom_writer import Rows, write_biom
from q2_strain.data.draws import write_draws
from q2_strain.stats.posterior import Draws

path = pathlib.Path(sys.argv[1])
values = np.random.default_rng(0).random((2000, 100))
ids = [f"id{i}" for i in range(2000)]
for write in (
    lambda: write_biom(path, ids[:100], [Rows(ids, values)]),
    lambda: write_biom(path, ids[:100], [Rows(ids, values)], compress=False),
    lambda: write_draws(path, Draws({"a": values.reshape(2, 1000, 100)})),
):
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, 1 << 30))
    write()
    size = path.stat().st_size
    for limit in (0, 3000, size // 3, size * 2 // 3, size - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, 1 << 30))
        try:
            write()
        except OSError as error:
            print(path.stat().st_size, error)
        gc.collect()
"""


def test_hdf5_files_that_do_not_fit_give_an_error_and_no_crash(tmp_path):
    errors = python(WRITE_UNDER_LIMITS, tmp_path / "file", TMPDIR=str(tmp_path)).splitlines()
    assert len(errors) == 15
    assert all(e.startswith("0 There is no room") and f"{tmp_path}," in e for e in errors)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")
def test_only_a_full_disk_is_called_one(tmp_path):
    with (
        pytest.raises(FullDiskError, match="No space left.*TMPDIR"),
        explain_full_disk(),
        open("/dev/full", "wb", buffering=0) as full,
    ):
        full.write(b"x")
    with pytest.raises(FileNotFoundError), explain_full_disk():
        (tmp_path / "absent").read_text()


ANOTHER_PLUGIN = """
import gc, importlib, os, pkgutil
import numba
from numba.core import event

def copies_of_stderr():
    return sum(os.path.exists(f"/dev/fd/{n}") and os.path.sameopenfile(n, 2) for n in range(256))

before = copies_of_stderr()
import q2_strain.plugin_setup, q2_strain.models
for module in pkgutil.walk_packages(q2_strain.models.__path__, "q2_strain.models."):
    importlib.import_module(module.name)
assert copies_of_stderr() == before

collecting = set()
class Watch(event.Listener):
    on_start = on_end = lambda self, _: collecting.add(gc.isenabled())
with event.install_listener("numba:run_pass", Watch()):
    numba.njit(lambda x: x + 1)(1)
print(collecting)
"""


def test_loading_the_plugin_changes_nothing_for_others():
    assert python(ANOTHER_PLUGIN) == "{True}\n"


WITHOUT_THE_LOCK = """
import sys, h5py, numpy as np
del h5py._objects
from q2_strain.tables import biom_writer
from q2_strain.tables.table import Table

values = np.random.default_rng(0).random((1000, 100))
ids = [f"id{i}" for i in range(1000)]
biom_writer.write_biom(sys.argv[1], ids[:100], [biom_writer.Rows(ids, values)])
print(biom_writer._HDF5_LOCK, (Table(sys.argv[1]).read(np.arange(1000)).toarray() == values).all())
"""


def test_tables_are_written_without_h5pys_private_lock(tmp_path):
    assert python(WITHOUT_THE_LOCK, tmp_path / "table.biom") == "None True\n"


def test_each_cpu_has_cache_files_of_its_own(tmp_path):
    script = "import numpy; from q2_strain.stats.loops import dot; dot(*numpy.ones((2, 3)))"
    for cpu in ({}, {"NUMBA_CPU_NAME": "generic"}, {}):
        python(script, NUMBA_CACHE_DIR=str(tmp_path), **cpu)
    assert len(list(tmp_path.rglob("*.nbi"))) == len(list(tmp_path.rglob("*.nbc"))) == 2


def test_row_sums_equal_the_plain_ones():
    values = np.random.default_rng(0).normal(size=(3, 4, 77))
    np.testing.assert_allclose(sum_squares(values), (values**2).sum(axis=2))
    np.testing.assert_equal(sum_bits(np.packbits(values > 0, axis=2)), (values > 0).sum(axis=2))
