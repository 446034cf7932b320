"""Runs of a pipeline that share the CLI's default recycle pool, in the framework's real cache."""

import pytest
import qiime2

from q2_strain.actions.recycling import own_recycle_pool
from q2_strain.data.results import ResultFolder
from q2_strain.tests.artifacts import presence_artifact

DEFAULT = "recycle_strain_analyze_" + "0" * 40


@pytest.fixture
def cache(tmp_path):
    return qiime2.Cache(str(tmp_path / "cache"))


def a_step(strain):
    table = presence_artifact([[1, 0], [1, 1]], ["a", "b"])
    return strain.call_coverage(table, method="none").coverage


def test_a_run_keeps_recording_after_another_deletes_the_default_pool(strain, cache):
    with cache.create_pool(DEFAULT), own_recycle_pool(cache):
        before = a_step(strain)
        cache.remove(DEFAULT)
        after = a_step(strain)
        assert {str(before.uuid), str(after.uuid)} <= cache.named_pool.get_data()
    cache.remove(DEFAULT)
    assert not cache.get_pools() and not cache.get_keys()
    assert len(after.view(ResultFolder).table("species")) == 1


def test_the_next_run_starts_with_a_failed_runs_steps_and_clears_them(strain, cache):
    with pytest.raises(KeyboardInterrupt), cache.create_pool(DEFAULT), own_recycle_pool(cache):
        done = str(a_step(strain).uuid)
        raise KeyboardInterrupt
    cache.remove(DEFAULT)
    with cache.create_pool(DEFAULT), own_recycle_pool(cache):
        assert {"coverage": done} in cache.named_pool.index.values()
    assert set(cache.get_pools()) == {DEFAULT}


def test_a_pool_that_the_user_named_is_used_as_it_is(cache):
    with cache.create_pool("recycle_strain_mine"), own_recycle_pool(cache):
        assert set(cache.get_pools()) == {cache.named_pool.name} == {"recycle_strain_mine"}
