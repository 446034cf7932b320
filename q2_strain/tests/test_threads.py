import threading
import time

import numpy as np
import pytest

from q2_strain.runtime.threads import map_threads, sum_threads


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_nested_calls_keep_their_order_and_never_use_more_threads_than_given(threads):
    running, counts = set(), []

    def leaf(value):
        running.add(threading.get_ident())
        time.sleep(0.001)
        counts.append(len(running))
        running.remove(threading.get_ident())
        return value

    sizes = [40, 0, 1, 7, 7, 3]
    found = map_threads(lambda size: map_threads(leaf, range(size), threads), sizes, threads)
    assert found == [list(range(size)) for size in sizes]
    assert max(counts) <= threads


def test_a_thread_with_nothing_left_joins_the_work_of_another():
    both_inside, takers = threading.Barrier(2, timeout=0.01), set()

    def leaf(_):
        if not takers:
            try:
                both_inside.wait()
                takers.add(threading.get_ident())
            except threading.BrokenBarrierError:
                both_inside.reset()

    map_threads(lambda size: map_threads(leaf, range(size), 2), [500, 0], 2)
    assert takers


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_is_raised_and_stops_the_rest(failing):
    started = []

    def work(item):
        started.append(item)
        time.sleep(0.002)
        if item == failing:
            raise ValueError("bad item")

    with pytest.raises(ValueError, match="bad item"):
        map_threads(work, range(2000), 2)
    assert len(started) < 2000


def test_a_sum_is_the_same_to_the_bit_on_any_number_of_threads():
    terms = np.random.default_rng(0).lognormal(0, 5, (37, 100)).astype(np.float32)
    sums = [sum_threads(np.copy, terms, threads) for threads in (1, 2, 3)]
    np.testing.assert_allclose(sums[0], terms.sum(axis=0, dtype=float), rtol=1e-5)
    assert all((other == sums[0]).all() for other in sums)
