"""From recordings to bundles."""
