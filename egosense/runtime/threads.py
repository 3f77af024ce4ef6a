"""Keeps NumPy and OpenCV to one thread while egosense computes, without changing the caller's."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import cv2
from threadpoolctl import OpenBLASController, ThreadpoolController

_lock = threading.Lock()
_users = 0
_restore = ExitStack()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Our arrays are too small to gain from those thread pools, whose idle threads spin.

    The limits are the whole process's, so the first thread in sets them and the last out restores.
    """
    global _users
    with _lock:
        if not _users:
            _restore.callback(_blas().limit(limits=1).restore_original_limits)
            # Else only this thread could change the limit again, and it may not be the last out.
            OpenBLASController.clear_controlling_thread()
            _restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()
                OpenBLASController.clear_controlling_thread()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
