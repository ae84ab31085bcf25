import os
import threading
import time

import pytest

from epibridge import Workers
from epibridge.parallel import parallel_map, thread_count


@pytest.mark.parametrize("jobs", [1, 3])
def test_results_keep_their_order_and_few_items_are_taken_ahead(jobs):
    taken = []

    def slow_first(number):
        time.sleep(0.02 * (number == 0))
        return number**2

    with Workers(jobs):
        results = parallel_map(slow_first, (taken.append(number) or number for number in range(50)))
        assert next(results) == 0
        assert len(taken) <= 2 * jobs
        assert list(results) == [number**2 for number in range(1, 50)]


def test_nested_work_starts_no_more_threads():
    def threads_used(item):
        return set(parallel_map(lambda item: threading.get_ident(), range(8))) == {threading.get_ident()}

    with Workers(2):
        assert all(parallel_map(threads_used, range(4)))


def test_the_default_is_the_cores_that_the_process_is_allowed(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {4, 5, 6}, raising=False)
    assert thread_count() == 3
