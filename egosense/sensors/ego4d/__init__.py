"""An Ego4D download, read in place."""
