import numpy as np
import pytest
from polyagamma import random_polyagamma
from scipy import stats

from q2_strain.stats.polya_gamma import fill_polya_gamma


def draws(z, size):
    out = np.empty(size)
    fill_polya_gamma(np.random.default_rng(1), np.full(size, float(z)), out)
    return out


@pytest.mark.parametrize("z", [0, -0.7, 2, 3.1, 3.2, -6, 25])
def test_distribution_matches_the_polyagamma_package(z):
    reference = random_polyagamma(1, z, size=100_000, method="devroye", random_state=2)
    assert stats.ks_2samp(draws(z, 100_000), reference).pvalue > 0.001


@pytest.mark.parametrize("z", [1e-9, 1, 3, 4, 40, 5000])
def test_mean_is_exact(z):
    sample = draws(z, 1_000_000)
    assert abs(sample.mean() - np.tanh(z / 2) / (2 * z)) < 4 * sample.std() / 1000


@pytest.mark.parametrize("z", [np.nan, np.inf])
def test_a_value_that_is_not_finite_does_not_hang(z):
    assert np.isnan(draws(z, 1)).all()
