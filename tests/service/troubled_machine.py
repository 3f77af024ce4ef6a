"""As `sitecustomize`, it gives every process the troubles that are named by files beside it."""

import sys
import time
from pathlib import Path

HOUR = 3600


def has(trouble):
    return Path(__file__).with_name(trouble).exists()


real_time, real_clock = time.time, time.clock_gettime
time.time = lambda: real_time() - HOUR * has("clock change")
time.clock_gettime = lambda clock: real_clock(clock) + HOUR * has("suspend")

if "run" in sys.orig_argv:
    from egosense.runtime.windows.encoders import Encoders
    from egosense.runtime.windows.frames import FrameEncoder

    def slowed(encode):
        def run(*arguments):
            # More than ten times what either encoder takes.
            time.sleep(0.7 * has("slow"))
            return encode(*arguments)

        return run

    FrameEncoder.encode = slowed(FrameEncoder.encode)
    Encoders.encode_sound = slowed(Encoders.encode_sound)
