import itertools
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from fewseg.lanes import Lanes, lane_count

PATIENCE = 20


@pytest.fixture(params=[1, 3])
def lanes(request):
    with Lanes(request.param) as lanes:
        yield lanes


def test_results_keep_their_order_though_jobs_end_in_another():
    together = threading.Barrier(3, timeout=PATIENCE)

    def job(number):
        together.wait()
        time.sleep((2 - number % 3) / 100)
        return number

    with Lanes(3) as lanes:
        assert list(lanes.each(job, range(9))) == list(range(9))


def test_only_a_few_items_are_drawn_ahead(lanes):
    numbers = itertools.count()
    assert list(itertools.islice(lanes.each(str, numbers), 10))[-1] == "9"
    assert next(numbers) <= 10 + lanes.count + 2


def test_jobs_may_have_jobs_of_their_own(lanes):
    def total(depth):
        return sum(lanes.each(total, [depth - 1] * 5)) if depth else 1

    assert total(3) == 125


def test_a_lone_job_shares_its_parts_with_the_idle_lanes():
    together = threading.Barrier(3, timeout=PATIENCE)
    with Lanes(3) as lanes:
        [arrivals] = lanes.each(lambda _: list(lanes.each(lambda _: together.wait(), range(3))), [0])
    assert sorted(arrivals) == [0, 1, 2]


def test_an_error_comes_in_its_turn(lanes):
    results = lanes.each(lambda divisor: 6 // divisor, [3, 2, 0, 1])
    assert (next(results), next(results)) == (2, 3)
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_giving_up_stops_a_long_job_that_has_begun():
    begun, deadline = threading.Event(), time.monotonic() + PATIENCE

    def job(is_long):
        if not is_long:
            return begun.wait(PATIENCE)
        begun.set()
        return all(lanes.each(lambda _: time.monotonic() < deadline, itertools.count()))

    with Lanes(2) as lanes:
        results = lanes.each(job, [False, True])
        assert next(results)
        results.close()
    assert time.monotonic() < deadline


def test_only_the_outermost_caller_pauses(lanes):
    pausing = []

    def pause():
        pausing.append(threading.current_thread())

    list(lanes.each(lambda _: list(lanes.each(str, range(4), pause)), range(3), pause))
    assert pausing == [threading.current_thread()] * 3


def test_lanes_have_one_core_each_and_other_threads_keep_theirs(cores):
    cores(3)
    with Lanes(2) as lanes, ThreadPoolExecutor(1) as later:
        assert set(lanes.each(lambda _: torch.get_num_threads(), range(6))) == {1}
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 3


def test_lanes_that_are_made_at_once_leave_the_setting_as_it_was(cores):
    cores(3)
    for _ in range(10):
        with ThreadPoolExecutor(4) as threads:
            assert set(threads.map(lambda _: Lanes(lane_count()).count, range(4))) == {3}


def test_a_busy_lane_keeps_none_of_the_parts_that_it_did_itself():
    alive = weakref.WeakSet()

    def parts():
        for _ in range(50):
            alive.add(part := threading.Event())
            yield part

    with Lanes(1) as lanes:
        [most] = lanes.each(lambda _: max(lanes.each(lambda _: len(alive), parts())), [0])
    assert most <= lanes.at_once + 1
