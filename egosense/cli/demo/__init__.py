"""The demo: a simulated wearer, recognised by the real models over the real bus."""
