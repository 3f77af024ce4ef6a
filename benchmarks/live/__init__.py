"""What live use costs, and how it holds up: `python -m benchmarks.live`."""
