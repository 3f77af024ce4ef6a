"""Memory, threads and file handles must stay flat, and every event must end."""

import argparse
import logging
import random
from pathlib import Path

from benchmarks.soak.real import soak_real
from benchmarks.soak.simulated import soak_simulated


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the public recordings")
    parser.add_argument("--hours", type=float, default=8, help="simulated; 0 leaves it out")
    parser.add_argument("--minutes", type=float, default=20, help="real; 0 leaves it out")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    if arguments.hours:
        for line in soak_simulated(arguments.hours, random.Random(0)):
            print(f"Simulated: {line}", flush=True)
    if arguments.minutes:
        for line in soak_real(arguments.minutes, arguments.data, random.Random(0)):
            print(f"Real: {line}", flush=True)


main()
