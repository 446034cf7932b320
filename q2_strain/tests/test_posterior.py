import h5py
import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from q2_strain.data.draws import write_draws
from q2_strain.data.spool import species_file
from q2_strain.stats.posterior import (
    Convergence,
    Draws,
    convergence,
    screened_convergence,
    summarize,
)


def autoregressive(correlation, shape, seed=0):
    return lfilter([1], [1, -correlation], np.random.default_rng(seed).normal(size=shape), axis=1)


@pytest.mark.parametrize("correlation", [-0.7, 0, 0.6, 0.999])
@pytest.mark.parametrize("n_draws", [10, 200, 203])
@pytest.mark.parametrize("decimals", [1, 12])
def test_summary_equals_arviz_defaults_with_and_without_ties(n_draws, decimals, correlation):
    values = np.exp(autoregressive(correlation, (4, n_draws, 3, 2))).round(decimals)
    summary = summarize(values, [0.01, 0.5])
    axes = {"chain_axis": 0, "draw_axis": 1}
    np.testing.assert_allclose(summary.rhat, array_stats.rhat(values, **axes))
    np.testing.assert_allclose(summary.ess, array_stats.ess(values, **axes))
    np.testing.assert_allclose(summary.mean, values.mean(axis=(0, 1)))
    np.testing.assert_allclose(summary.sd, values.std(axis=(0, 1), ddof=1))
    np.testing.assert_allclose(summary.quantiles[0.01], np.quantile(values, 0.01, axis=(0, 1)))


def test_scalars_single_chains_constants_and_empty_variables():
    scalar = summarize(autoregressive(0, (1, 2000)))
    assert scalar.mean.shape == ()
    constant = summarize(np.ones((1, 2000)))
    empty = summarize(np.empty((1, 2000, 0)), [0.5])
    assert convergence(scalar, constant, empty).converged
    assert not convergence(constant, empty).converged


def test_convergence_needs_both_rules():
    assert Convergence(1.009, 401).converged
    assert not Convergence(1.01, 401).converged
    assert not Convergence(1.0, 400).converged


def test_screening_finds_the_one_parameter_that_mixes_badly():
    values = autoregressive(0, (4, 500, 300))
    values[:, :, 123] = autoregressive(0.9, (4, 500), seed=1)
    assert screened_convergence(values).ess == summarize(values[:, :, 123]).ess < 400


def test_draws_pool_chains_and_refuse_ragged_variables():
    draws = Draws({"b": np.stack([np.full((3, 2), chain) for chain in range(2)])})
    assert draws.pooled("b")[:, 0].tolist() == [0, 0, 0, 1, 1, 1]
    with pytest.raises(ValueError, match="chains, draws"):
        Draws({"a": np.zeros((2, 3)), "b": np.zeros((3, 2))})


def test_saved_draws_have_labelled_dimensions(tmp_path):
    draws = Draws({"effect": autoregressive(0, (2, 5, 2)), "sigma": np.ones((2, 5))})
    path = species_file(tmp_path, "a/b", ".nc")
    write_draws(path, draws, {"effect": ["gene"]}, {"gene": ["007", "β"]})
    with h5py.File(path) as file:
        effect = file["posterior/effect"]
        np.testing.assert_array_equal(effect, draws["effect"])
        assert [axis.keys() for axis in effect.dims] == [["chain"], ["draw"], ["gene"]]
        assert effect.dims[2][0].asstr()[:].tolist() == ["007", "β"]
