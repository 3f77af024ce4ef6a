"""When local drivers send.

Waking a process costs more than anything that it then does, so sound and motion travel in a few
batches a second. Each leaves just after a tick of the machine's clock, and a feed's time zero is
a tick too: a window's last samples set off the moment that it ends.
"""

import math
import time

TICK_SECONDS = 0.25


def last_tick(now: float, period: float = TICK_SECONDS) -> float:
    return math.floor(now / period) * period


def sleep_to_tick(period: float) -> None:
    now = time.monotonic()
    # A little past it, since some systems wake a sleeper early.
    time.sleep(last_tick(now, period) + period - now + 0.002)
