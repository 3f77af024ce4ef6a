"""Work done ahead on threads, with its results in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Given = TypeVar("Given")
Made = TypeVar("Made")


def prefetched(
    make: Callable[[Given], Made], inputs: Iterable[Given], workers: int
) -> Generator[Made, None, None]:
    """Unlike an executor's `map`, it holds only as many results as there are workers."""
    if not workers:
        yield from map(make, inputs)
        return
    with ThreadPoolExecutor(workers) as pool:
        waiting: deque[Future[Made]] = deque()
        for given in inputs:
            waiting.append(pool.submit(make, given))
            if len(waiting) > workers:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
