"""How closely devices' clocks are followed, in simulation."""

import argparse

from tests.virtual_devices.clocks import Device, worst_disagreement


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    seeds = parser.parse_args().seeds
    print("An hour of three streams, at +200, -200 and 0 ppm, each with 0 to 100 ms of jitter.")
    for jump in (-1000, -0.5, 0.5, 1000):
        devices = Device(200e-6, jump), Device(-200e-6), Device(0, period=0.25)
        worst = max(worst_disagreement(devices, seconds=3600, seed=seed) for seed in range(seeds))
        print(f"with a jump of {jump:+g} s: at most {worst * 1000:.0f} ms apart", flush=True)


if __name__ == "__main__":
    main()
