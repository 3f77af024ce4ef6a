from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cv2
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

from egosense.runtime.threads import single_threaded


def thread_counts():
    numpys = [pool for pool in threadpool_info() if "numpy" in pool["filepath"]]
    return [cv2.getNumThreads(), *(pool["num_threads"] for pool in numpys)]


@contextmanager
def two_threads():
    """As a program starts on two cores, with no thread in charge of OpenBLAS."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(2)
    with threadpool_limits(2):
        OpenBLASController.clear_controlling_thread()
        yield
    cv2.setNumThreads(before)


def test_the_callers_threads_come_back_when_the_last_of_two_overlapping_users_leaves():
    before = cv2.getNumThreads()
    cv2.setNumThreads(2)
    first, second = single_threaded(), single_threaded()
    with threadpool_limits(2):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert set(thread_counts()) == {1}
        second.__exit__(None, None, None)
        assert set(thread_counts()) == {2}
    cv2.setNumThreads(before)


def test_they_come_back_and_are_the_callers_to_set_when_the_two_users_are_on_different_threads():
    first, second = single_threaded(), single_threaded()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other, two_threads():
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert set(thread_counts()) == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert set(thread_counts()) == {2}
        with threadpool_limits(1):
            assert set(thread_counts()[1:]) == {1}
