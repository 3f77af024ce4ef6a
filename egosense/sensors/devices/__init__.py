"""Live sensors: their drivers, and the processes that run them."""
