import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from q2_strain.stan import runner

PROGRAM = """
parameters { matrix[2, 3] m; }
model { for (i in 1:2) for (j in 1:3) m[i, j] ~ normal(10 * i + j, 0.1); }
"""


def test_a_missing_cmdstan_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "nowhere"))
    with pytest.raises(ValueError, match="conda install.*cmdstan"):
        runner.require_cmdstan()


@pytest.mark.stan
def test_a_cache_that_cannot_be_made_is_explained(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(ValueError, match="Set XDG_CACHE_HOME"):
        runner.compiled("pathways")


@pytest.mark.stan
def test_a_program_compiles_once_for_all_threads_and_again_when_edited(
    monkeypatch, tmp_path, capsys
):
    source = tmp_path / "programs" / "grid.stan"
    source.parent.mkdir()
    source.write_text(PROGRAM)
    monkeypatch.setattr(runner, "PROGRAMS", source.parent)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache"))
    before = os.getcwd()

    def sample(threads):
        rng = np.random.default_rng(0)
        return runner.sample("grid", {}, ["m"], chains=2, draws=100, rng=rng, threads=threads)["m"]

    with ThreadPoolExecutor(2) as pool:
        serial, parallel = pool.map(sample, [1, 2])
    assert capsys.readouterr().err.count("compiling") == 1
    assert (os.getcwd(), list(source.parent.iterdir())) == (before, [source])
    assert serial.shape == (2, 100, 2, 3)
    np.testing.assert_array_equal(serial, parallel)
    np.testing.assert_allclose(serial.mean(axis=(0, 1)), [[11, 12, 13], [21, 22, 23]], atol=0.05)

    source.write_text(PROGRAM + "not Stan")
    with pytest.raises(RuntimeError, match="could not compile grid.stan"):
        runner.compiled("grid")
