"""Hours of wear with random switches and faults: `python -m benchmarks.soak`."""
