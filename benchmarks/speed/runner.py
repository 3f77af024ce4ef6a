"""One contender in a process of its own, so that its memory and threads are its own.

Arguments: its name, the sensor, the threads, and the files of inputs and outputs. Each line on
standard input asks for a turn, and is answered by a line of timings.
"""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import astuple
from functools import partial

import numpy as np
import psutil

from benchmarks.speed.contenders import CONTENDERS
from egosense.api.diagnostics.bench import time_once


def main() -> None:
    name, sensor, threads, inputs_file, outputs_file = sys.argv[1:]
    inputs, outputs = np.load(inputs_file), {}
    with redirect_stdout(sys.stderr):
        encode = CONTENDERS[name](sensor, int(threads))
    print("null", flush=True)

    def work(index: int) -> None:
        outputs[index] = np.array(encode(inputs[index]))

    for line in sys.stdin:
        indices = json.loads(line)
        # The other contenders have had the caches.
        work(indices[0])
        samples = [astuple(time_once(partial(work, index))) for index in indices]
        print(json.dumps([samples, psutil.Process().memory_info().rss]), flush=True)
    if outputs:
        np.save(outputs_file, [outputs[index] for index in range(len(inputs))])


main()
